import shutil
from html import unescape

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from gis import cell_xy, field, small_study, write_raster
from scipy.spatial.distance import cdist
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score
from studies import TABLE_STUDY, belt_table, write_study

import deadzone
from deadzone import InputError
from deadzone.workflows.prospectivity.api import missed_deposits, new_ground_auc, prediction_rates, quoted_auc

MODEL = '=1+1<img src=x onerror="window.ran=1">$a$'
FEATURE = "@</td><script>window.ran=1</script>"
RADII = 'radii = [0, "5 km"]'


def model(name, kind="ridge", more=""):
    return f"[[models]]\nname = '{name}'\ntype = '{kind}'\n{more}\n"


@pytest.fixture(scope="module")
def run(tmp_path_factory, client):
    def run(table, extra="", text=TABLE_STUDY):
        study = write_study(tmp_path_factory.mktemp("study"), extra, table, text)
        return deadzone.run(study, study.parent / "run", client=client, progress=False)

    return run


@pytest.fixture(scope="module")
def table():
    """A clear signal in `a`, and deposits of two samples each."""
    table = belt_table(200, 50).rename(columns={"c": FEATURE})
    table["a"] += table["gold"]
    table["mine"] = np.where(table["gold"], (table["gold"].cumsum() - 1) // 2, 100 + table.index)
    return table


@pytest.fixture(scope="module")
def skilled(run, table):
    text = TABLE_STUDY.replace('"c"]', f"'{FEATURE}']\ngroup = 'mine'\nstandardize = false")
    text = text.replace(RADII, 'radii = [0, "2 km", "5 km", "40 km"]\ncontrol = true\nimportance = true')
    text = text.replace("baseline = false", "")
    blind = model("blind", more=f"features = ['{FEATURE}']")
    return run(table, model(MODEL, more="params = { alpha = 2 }") + blind, text)


@pytest.fixture(scope="module")
def mapped(tmp_path_factory, client):
    study = small_study(tmp_path_factory.mktemp("mapped"), (80, 600), occurrences="draws = 2", trust="")
    grav = field((80, 600), 1)
    grav[:, 540:] = -9999
    write_raster(study.parent / "grav.tif", grav, nodata=-9999)
    study.write_text(study.read_text().replace("radii = [0]", "radii = [0, 1000, 3000]"))
    return deadzone.run(study, study.parent / "run", client=client, progress=False)


def regression(run, target):
    coords = np.random.default_rng(0).uniform(0, 50_000, (600, 2)) + np.array([400_000, 7_400_000])
    rain = np.random.default_rng(1).normal(size=600)
    text = f"""
        kind = "regression"
        samples = {{ table = "belt.csv", x = "x", y = "y", crs = "EPSG:3067", target = '{FEATURE}' }}
        tuning = {{ trials = 2 }}
        validation = {{ radii = [0, "10 km"], points = 5 }}
    """
    frame = pd.DataFrame({"x": coords[:, 0], "y": coords[:, 1], "rain": rain, FEATURE: target(coords[:, 0], rain)})
    return run(frame, model(MODEL, "lightgbm") + model("dry", "lightgbm", 'features = ["x"]'), text)


@pytest.fixture(scope="module")
def regressed(run):
    return regression(run, lambda x, rain: np.sin(x / 5000) + rain)


def findings(results):
    return (results.path / "findings.txt").read_text("utf-8")


def test_the_new_ground_figure_is_the_curve_read_at_each_negatives_distance(skilled, table):
    places, known = (table.loc[table["gold"] == label, ["x", "y"]] for label in (0, 1))
    distances, quoted = cdist(places, known).min(axis=1), quoted_auc(skilled)
    curve = skilled.dataset.sel(model="ridge", scheme="lpo")
    assert curve["pairs_skipped"].values.astype(bool).tolist() == [False, False, False, True]
    expected = np.interp(distances, curve["radius"][:3], curve["auc"][:3]).mean()
    near, new = (quoted.sel(model="ridge", ground=ground) for ground in ("near", "new"))
    assert new["auc"].item() == pytest.approx(expected)
    assert new["ci_low"] < expected < new["ci_high"]
    for figure in "auc", "ci_low", "ci_high":
        assert near[figure].item() == pytest.approx(curve[figure].values[0])
    assert quoted.beyond_last_radius == pytest.approx(np.mean(distances > 5000))
    assert f"{np.mean(distances > 5000):.0%} beyond 5 km, the last radius without skipped pairs" in findings(skilled)
    X, y, coords = table[["a", "b", FEATURE]], table["gold"], table[["x", "y"]]
    curves = deadzone.evaluate(RidgeClassifier(), X, y, coords, curve["radius"], groups=table["mine"])
    assert new_ground_auc(curves, known, places)["auc"].item() == pytest.approx(expected)


def test_a_map_is_weighted_by_its_valid_cells(mapped):
    samples = pd.read_csv(mapped.path / "samples.csv")
    cells = cell_xy(*np.indices((80, 540)).reshape(2, -1))
    distances = cdist(cells, samples.loc[samples["label"] == 1, ["x", "y"]]).min(axis=1)
    curve, quoted = mapped["auc"].sel(model="ridge", scheme="lpo"), quoted_auc(mapped.path)
    expected = np.interp(distances, curve["radius"], curve).mean()
    assert quoted["auc"].sel(model="ridge", ground="new").item() == pytest.approx(expected)
    assert quoted.beyond_last_radius == pytest.approx(np.mean(distances > 3000))
    assert prediction_rates(mapped).shares_of == "ground"


def test_targets_and_unlike_ground_reach_the_page(mapped):
    page, best = (mapped.path / "report.html").read_text("utf-8"), pd.read_csv(mapped.path / "targets.csv").iloc[0]
    assert f"{best['peak_x']:.0f}, {best['peak_y']:.0f}" in page and best["reasons"] in unescape(page)
    assert "Orange ground is unlike any sample" in page and "Lowest and highest AUC of 2" in page


def test_the_findings_name_equals_losers_and_the_baseline(skilled):
    said = findings(skilled)
    assert "no model beats chance" not in said
    tie = next(line for line in said.splitlines() if "cannot tell" in line)
    equals, losers = tie.split("is clearly better than")
    assert "'ridge'" in equals and MODEL in equals and "'blind'" not in equals and "'blind'" in losers
    assert "clearly beats that." in said
    assert "of the negatives" in said and "of the ground" not in said
    assert set(said.splitlines()) <= set(skilled.notes)


def test_rates_and_misses_come_from_one_refit_a_pair(skilled, table):
    X, y, mines = table[["a", "b", FEATURE]].to_numpy(), table["gold"].to_numpy(), table["mine"].to_numpy()
    near = cdist(table[["x", "y"]], table[["x", "y"]]) <= 5000
    listed = missed_deposits(skilled, radius=5000, top=0.05).query("model == 'ridge'")
    worst, outcomes = listed.iloc[0], []
    for i in np.flatnonzero(mines == mines[worst["row"]]):
        for j in np.flatnonzero(y == 0):
            train = ~near[i] & ~near[j] & (mines != mines[i])
            scores = RidgeClassifier().fit(X[train], y[train]).decision_function(X[[i, j]])
            outcomes.append(scores[0] > scores[1])
    assert worst["search_share"] == pytest.approx(1 - np.mean(outcomes))
    assert (worst["x"], worst["y"]) == tuple(table.loc[worst["row"], ["x", "y"]])
    rates = prediction_rates(skilled).sel(model="ridge", radius=5000)
    assert rates["prediction_rate"].sel(top=0.05).item() == pytest.approx(1 - len(listed) / 25)
    auc = skilled["auc"].sel(model="ridge", scheme="lpo", radius=5000).item()
    assert 1 - rates["search_share"].mean().item() == pytest.approx(auc)
    fitted = roc_auc_score(y, RidgeClassifier().fit(X, y).decision_function(X))
    assert np.trapezoid(rates["success_rate"], rates["top"]) == pytest.approx(fitted, abs=0.006)
    written = pd.read_csv(skilled.path / "deposits.csv").query("model == 'ridge' and radius_m == 5000")
    assert written.set_index("row").loc[worst["row"], "search_share"] == pytest.approx(worst["search_share"])


def test_on_noise_no_model_beats_chance_though_the_best_of_many_looks_good(run):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 12))).add_prefix("n")
    models = "".join(model(name, more=f"features = ['{name}']") for name in noise)
    results = run(belt_table().join(noise).assign(a=noise["n0"] ** 2, b=noise["n1"] ** 2), models)
    assert results["auc"].sel(scheme="lpo").max() > 0.6
    assert "no model beats chance" in findings(results)
    assert "no model beats chance" in (results.path / "report.html").read_text("utf-8")


def test_nothing_is_quoted_from_skipped_pairs_or_from_pooling(run):
    starved = run(belt_table(), text=TABLE_STUDY.replace(RADII, 'radii = ["35 km"]'))
    assert np.isfinite(starved["auc"].sel(model="ridge", scheme="lpo").item())
    assert findings(starved).startswith("No AUC can be quoted") and quoted_auc(starved)["auc"].isnull().all()
    pooled = run(belt_table(), text=TABLE_STUDY.replace('"lpo", ', ""))
    assert findings(pooled).startswith("No AUC is quoted")
    with pytest.raises(InputError, match='Add "lpo"'):
        quoted_auc(pooled)


def test_regression_findings_give_the_test_error_and_call_noise_noise(regressed, run):
    rows = pd.read_csv(regressed.path / "predictions.csv").query("split == 'test'")
    rmse = np.sqrt(np.mean((rows[f"'{MODEL}"] - rows[f"'{FEATURE}"]) ** 2))
    assert f"'{MODEL}' has the lowest error. It has an RMSE of {rmse:.3g}" in findings(regressed)
    assert "clearly better than 'dry'" in findings(regressed) and "beats chance" not in findings(regressed)
    noise = regression(run, lambda x, rain: np.random.default_rng(2).normal(size=len(x)))
    assert "no model beats chance" in findings(noise)


def test_a_second_run_keeps_the_page_and_a_lost_one_comes_back_the_same(mapped, client):
    page, study = mapped.path / "report.html", mapped.path.parent / "study.toml"
    written, first = page.stat().st_mtime_ns, page.read_bytes()
    assert deadzone.run(study, mapped.path, client=client, progress=False).notes == mapped.notes
    assert page.stat().st_mtime_ns == written
    page.unlink()
    deadzone.run(study, mapped.path, client=client, progress=False)
    assert page.read_bytes() == first


def test_names_stay_text_in_a_spreadsheet_and_a_notebook(skilled):
    for name in "quoted.csv", "rates.csv", "deposits.csv", "variograms.csv":
        cells = set(pd.read_csv(skilled.path / name).iloc[:, 0])
        assert cells & {f"'{MODEL}", f"'{FEATURE}"} and not cells & {MODEL, FEATURE}
    shown = skilled._repr_html_()
    assert MODEL in unescape(shown) and shown.count("<img") == 1 and "<script" not in shown
    assert shown.count("<table") == len(skilled.tables)


def test_results_lead_with_the_findings_print_as_text_and_stand_for_their_folder(skilled):
    shown = unescape(skilled._repr_html_())
    assert shown.index(skilled.findings[0]) < shown.index("<img") < shown.index("<table") < shown.index("The report:")
    assert skilled.findings[0] in repr(skilled) and "DataFrame" not in repr(skilled)
    assert "auc" in skilled and "targets" not in skilled
    assert deadzone.status(skilled).notes == ["Finished."]
    largest = float(skilled["radius"][-1])
    assert missed_deposits(skilled, f"{largest / 1000} km").equals(missed_deposits(skilled, largest))


def test_mistaken_calls_say_what_to_give(skilled, regressed):
    with pytest.raises(InputError, match=r"no radius 5\. Give one of"):
        missed_deposits(skilled, radius=5)
    with pytest.raises(InputError, match="between 0 and 1"):
        missed_deposits(skilled, top=20)
    with pytest.raises(InputError, match="no validated prospectivity study"):
        prediction_rates(regressed)
    with pytest.raises(InputError, match="`evaluate`"):
        new_ground_auc(xr.Dataset(), [[0, 0]], [[1, 1]])


@pytest.mark.parametrize("study", ["skilled", "mapped", "regressed"])
def test_the_page_alone_shows_every_figure_in_a_browser_and_prints(study, request, browser, tmp_path):
    results = request.getfixturevalue(study)
    alone = tmp_path / "report.html"
    shutil.copy(results.path / alone.name, alone)
    # The page's own policy would hide a name that had become a script.
    page, asked, complaints = browser.new_page(offline=True, bypass_csp=True), [], []
    page.on("request", lambda sent: asked.append(sent.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(alone.as_uri())
    assert [url for url in asked if not url.startswith(("data:", "blob:"))] == [alone.as_uri()] and not complaints
    assert page.locator("h2").first.inner_text() == "Findings"
    assert page.locator("#findings li").all_inner_texts() == findings(results).replace("`", "").splitlines()
    widths = page.eval_on_selector_all("img", "pictures => pictures.map(picture => picture.naturalWidth)")
    assert len(widths) == len(list(results.path.glob("figures/*.png"))) and min(widths) > 500
    assert page.evaluate("window.ran") is None and bool(page.locator("script").count()) == (study == "mapped")
    page.eval_on_selector_all("details", "folds => folds.forEach(fold => fold.open = true)")
    if study != "mapped":
        assert MODEL in page.locator("td").all_inner_texts() and FEATURE in page.inner_text("main")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 673, "height": 1000})  # A4, within the margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 673
    assert page.pdf(format="A4").count(b"/Subtype /Image") >= len(widths)
