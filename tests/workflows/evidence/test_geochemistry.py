import tomllib

import numpy as np
import pandas as pd
import pytest
import shapely
from gis import CRS, cell_xy, field, small_study, write_raster, write_shapes
from scipy.stats import rankdata

import deadzone
from deadzone import InputError


def test_init_accounts_for_every_column_and_takes_logarithms(tmp_path):
    small_study(tmp_path / "in")
    random = np.random.default_rng(0)
    assays = {f"El{number} (ppm)": random.lognormal(size=80).round(3) for number in range(55)}
    others = {
        "Y_ppm": random.lognormal(size=80),
        "pH": random.normal(6, 0.5, 80),
        "SampleID": np.arange(80),
        "lab": "A",
    }
    places = cell_xy(random.integers(0, 80, 80), random.integers(0, 120, 80))
    table = pd.DataFrame(assays | others).assign(x=places[:, 0], y=places[:, 1])
    table.to_csv(tmp_path / "in/soil.csv", index=False)
    write_shapes(tmp_path / "in/tenements.gpkg", [shapely.box(*places.min(axis=0), *places.max(axis=0))])
    text = deadzone.draft_study(tmp_path / "in", tmp_path / "draft.toml")
    study = tomllib.loads(text)
    (block,) = study["evidence"]["derived"]
    assert block["columns"] == [*assays, "Y_ppm", "pH"] and block["log"] == block["columns"][:-1]
    assert "as identifiers: SampleID" in text and "as text: lab" in text
    assert "tenements" in study["targets"]["within"] and "boundary" not in study["evidence"]["grid"]
    stack = deadzone.build_stack(tmp_path / "draft.toml", tmp_path / "stack")
    found = deadzone.sample_stack(stack, places[:5])
    np.testing.assert_allclose(found["soil_El3_ppm"], np.log10(table["El3 (ppm)"][:5]), atol=1e-5)
    np.testing.assert_allclose(found["soil_pH"], table["pH"][:5], atol=1e-5)


def test_ranks_and_centred_log_ratios(tmp_path):
    parts = {name: np.exp(field((60, 70), seed)).clip(0.5) for seed, name in enumerate(["cu", "zn", "pb"])}
    layers = [write_raster(tmp_path / f"{name}.tif", values) for name, values in parts.items()]
    derived = [
        {"name": "clr", "op": "log-ratio", "layers": list(parts)},
        {"name": "ranked", "op": "rank", "layer": "cu"},
    ]
    stack = deadzone.build_stack(layers, tmp_path / "out", derived=derived, crs=CRS)
    np.testing.assert_allclose(stack["ranked"].values.ravel(), (rankdata(parts["cu"]) - 0.5) / 4200, atol=1e-3)
    logs = np.log(list(parts.values()))
    np.testing.assert_allclose([stack[f"clr_{name}"] for name in parts], logs - logs.mean(axis=0), atol=1e-6)
    write_raster(tmp_path / "zn.tif", logs[1])
    with pytest.raises(InputError, match="'zn' goes down to"):
        deadzone.build_stack(layers, tmp_path / "out", derived=derived)
