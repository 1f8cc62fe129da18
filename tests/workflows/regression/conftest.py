import numpy as np
import pandas as pd
import pytest

STUDY = """\
kind = "regression"
{rest}
[samples]
table = "soil.csv"
x = "east"
y = "north"
crs = "EPSG:32735"
target = "grade"
{samples}
"""


@pytest.fixture(scope="session")
def soil():
    random = np.random.default_rng(0)
    east, north = random.uniform(0, 5000, (2, 240)).round()
    table = pd.DataFrame({"east": 500_000 + east, "north": 8_600_000 + north, "depth": random.normal(size=240)})
    table["rock"], table["unit"] = random.choice(["basalt", "shale"], 240), random.choice([30, 10, 20], 240)
    signal = 3 * np.sin(east / 500) * np.cos(north / 700) + table["depth"] + (table["rock"] == "shale")
    return table.assign(grade=signal + (table["unit"] == 20) + random.normal(0, 0.2, 240))


@pytest.fixture(scope="session")
def write_study(soil):
    """`rest` holds inline tables, such as `split = { column = "part" }`."""

    def write(folder, rest="", samples="", table=None):
        folder.mkdir(exist_ok=True)
        (soil if table is None else table).to_csv(folder / "soil.csv", index=False)
        (folder / "study.toml").write_text(STUDY.format(rest=rest, samples=samples))
        return folder / "study.toml"

    return write
