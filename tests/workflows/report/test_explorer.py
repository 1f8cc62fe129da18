"""The map, the table and the cards, driven in a browser."""

import pandas as pd
import pytest
import shapely
from gis import NORTH, WEST, small_study, write_shapes

import deadzone

HOSTILE = '</script><img src=x onerror="window.ran=1">$$a$$'
SIDE = 20_000


@pytest.fixture(scope="module")
def results(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("explorer")
    model = f"[targets]\nwithin = 'licence.gpkg'\n[[models]]\ntype = 'ridge'\nname = '{HOSTILE}'"
    study = small_study(folder, (200, 200), models=model, trust="")
    write_shapes(folder / "licence.gpkg", [shapely.box(WEST, NORTH - SIDE, WEST + SIDE - 500, NORTH)])
    pd.read_csv(folder / "deposits.csv").assign(name=HOSTILE).to_csv(folder / "deposits.csv", index=False)
    return deadzone.run(study, folder / "run", client=client, progress=False)


@pytest.fixture(params=[(1366, 768), (390, 800)], ids=["laptop", "phone"])
def page(results, browser, request):
    page, trouble = (
        browser.new_page(offline=True, viewport=dict(zip(["width", "height"], request.param, strict=True))),
        [],
    )
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda sent: sent.url.startswith(("data:", "file:", "blob:")) or trouble.append(sent.url))
    page.goto((results.path / "report.html").as_uri())
    page.wait_for_selector("#map[data-ready]")
    yield page
    assert not trouble and page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= request.param[0]


def pixel(page, x, y):
    """Where a place is, while the whole map shows."""
    page.locator("#map").evaluate("map => map.scrollIntoView({block: 'center'})")
    box = page.locator("#map").bounding_box()
    scale = 1.02 * SIDE / min(box["width"], box["height"])
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    return middle[0] + (x - WEST - SIDE / 2) / scale, middle[1] - (y - NORTH + SIDE / 2) / scale


def place_read(page):
    return [float(number.split()[0]) for number in page.inner_text("#readout p").split(" · ")[-1].split(", ")]


def test_the_pointer_reads_values_and_a_click_opens_a_card(page, results):
    target = results.targets.query("status == 'new'").iloc[2]
    page.mouse.move(*pixel(page, target["peak_x"], target["peak_y"]))
    assert place_read(page) == pytest.approx([target["peak_x"], target["peak_y"]], abs=60)
    assert float(page.locator("#readout b").first.inner_text()) == pytest.approx(target["peak_percentile"], abs=0.4)
    page.mouse.click(*pixel(page, target["peak_x"], target["peak_y"]))
    card = page.locator(".card:visible")
    assert card.count() == 1 and all(text in card.inner_text() for text in (target["id"], target["reasons"], HOSTILE))
    deposit = pd.read_csv(results.path / "samples.csv").iloc[0]
    page.mouse.move(*pixel(page, deposit["x"], deposit["y"]))
    assert HOSTILE in page.inner_text("#readout p")


def test_layers_switch_and_the_map_zooms_and_pans(page):
    pictures = [page.locator("#map").screenshot()]
    for change in lambda: page.select_option("#layer", label="rock"), lambda: page.uncheck("input[name=points]"):
        change()
        page.wait_for_timeout(300)
        pictures.append(page.locator("#map").screenshot())
    assert len(set(pictures)) == 3 and set(page.locator("#legend span").all_inner_texts()) == {"3", "70", "500"}
    page.click("#closer")
    x, y = pixel(page, WEST + 14_000, NORTH - 10_000)
    page.mouse.move(x, y)
    assert place_read(page)[0] == pytest.approx(WEST + 12_000, abs=60)
    page.mouse.down()
    page.mouse.move(x - 80, y, steps=8)
    page.mouse.up()
    page.mouse.wheel(0, -300)
    page.wait_for_timeout(300)
    page.mouse.move(x - 81, y)
    assert place_read(page)[0] == pytest.approx(WEST + 12_000, abs=400)  # the ground went with the pointer


def test_the_table_sorts_and_opens_cards(page, results):
    page.get_by_role("button", name="km²").click()
    areas = [float(text) for text in page.locator("#targets td:nth-child(4)").all_inner_texts()]
    assert areas == sorted(areas) and len(areas) == (results.targets["status"] == "new").sum()
    row = page.locator("#targets tbody tr").first
    row.click()
    assert row.locator("td").nth(1).inner_text() in page.locator(".card:visible h3").inner_text()


@pytest.mark.parametrize("scripts", [True, False])
def test_it_prints_as_a_paper_with_ten_cards(results, browser, scripts):
    page = browser.new_page(offline=True, java_script_enabled=scripts)
    page.goto((results.path / "report.html").as_uri())
    page.emulate_media(media="print")
    assert page.locator(".card:visible").count() == page.locator("#targets tbody tr:visible").count() == 10
    assert page.locator(".still img").is_visible() and not page.locator("#map").is_visible()
