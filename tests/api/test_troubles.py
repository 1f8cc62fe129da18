"""The studies in ../shared/data/troubles, as they are and as `init` drafts them."""

import re

import pytest

import deadzone

RIGHT = {
    "antimeridian": r"40 x 40 cells.*30 deposits",
    "dms": "30 deposits",
    "filter-grouped-numbers": "10 deposits",
    "gbif-absent": "20 deposits",
    "gbif-stray-quotes": "30 deposits",
    "kmz": "30 deposits",
    "less-than-feature": r"As +1 .*80 samples",
    "mixed-utm-zones": "80 samples",
    "netcdf-valid-range": r"lai\.nc.* 5\.9 ",
    "raster-mask": r"81\.2% of them are valid",
    "rgb-image": "is a picture",
    "shp-no-cpg-utf8": "26 deposits",
    "totals-row": "30 deposits",
    "units-row": "all +80.*line 2 is left out",
}
REFUSED = {
    "cp1252-csv": 'encoding = "cp1252"',
    "lod-word-feature": "detection limit.*such as <0.5",
    "negative-limits": 'negatives = "limits"',
    "tiles": "tiles of one layer",
}
DRAFTED = dict.fromkeys(["cp1252-csv", "filter-grouped-numbers", "shp-no-cpg-utf8"], "30 deposits") | {
    "lod-word-feature": "detection limit",
    "mixed-utm-zones": "zones 35, 36. Give the CRS",
    "negative-limits": r"soil_As_ppm +idw.* m +0\.398 ",  # the logarithm of half the limit of 5
    "rgb-image": "no evidence.*is a picture",
    "tiles": "40 x 40 cells",
    "units-row": "Which column is to be predicted",
}


def said(check):
    try:
        return repr(check())
    except deadzone.InputError as error:
        return f"Refused: {error}"


@pytest.mark.parametrize("name", [*RIGHT, *REFUSED])
def test_each_trouble_gives_its_right_result(shared, tmp_path, name):
    folder, draft = shared / "data/troubles" / name, tmp_path / "draft.toml"
    expected = f"^(?!Refused).*{RIGHT[name]}" if name in RIGHT else f"^Refused.*{REFUSED[name]}"
    assert re.search(expected, said(lambda: deadzone.check(folder / "study.toml")), re.DOTALL)
    drafted = said(lambda: deadzone.draft_study(folder, draft) and deadzone.check(draft))
    assert re.search(DRAFTED.get(name) or expected, drafted, re.DOTALL), drafted
