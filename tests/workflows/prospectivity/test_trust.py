import json
import shutil

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
from gis import cell_xy, field, outputs, small_study, write_raster
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier

import deadzone
from deadzone import InputError, applicability, rank_spread
from deadzone.storage.migration import open_stored
from deadzone.tasks.mapping.stability import Resampling
from deadzone.workflows.evidence.sources import matching_files
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.running import prepare
from deadzone.workflows.study.reading import WrittenStudy

SHAPE, CODES = (530, 70), (3, 70, 500, 9)
MODELS = '[[models]]\ntype = "ridge"\n[[models]]\nname = "ready"\ntype = "layer"\nfeatures = ["expert"]'


def matrix(frame, samples):
    numbers = (frame[["grav", "mag"]] - samples[["grav", "mag"]].mean()) / samples[["grav", "mag"]].std(ddof=0)
    return np.column_stack([numbers, *(frame["rock"] == code for code in CODES)])


def plain_applicability(cells, samples):
    X, groups = matrix(samples, samples), samples["group"].to_numpy()
    threshold = np.quantile(np.where(groups[:, None] == groups, np.inf, cdist(X, X)).min(1), 0.99, method="higher")
    distances = cdist(matrix(cells, samples), X).min(1)
    return distances, (distances > threshold) | ~cells["rock"].isin(samples["rock"]).to_numpy(), threshold


def plain_percentiles(samples, scaled_by, ground, others):
    ridge = RidgeClassifier().fit(matrix(samples, scaled_by), samples["label"])
    ranked, scores = (ridge.decision_function(matrix(cells, scaled_by)) for cells in (ground, others))
    return 100 * np.append(rankdata(ranked) - 0.5, (ranked < scores[:, None]).sum(1)) / len(ranked)


def read(path, out):
    """A layer's valid cells, beside the evidence under their centres."""
    with rasterio.open(path) as file:
        bands = file.read()
        xy = np.column_stack(file.xy(*np.nonzero(~np.isnan(bands[0]))))
        cells = deadzone.sample_stack(out, xy).astype({"rock": int})
        return cells.assign(
            x=xy[:, 0], y=xy[:, 1], **dict(zip(file.descriptions, bands[:, ~np.isnan(bands[0])], strict=True))
        )


@pytest.fixture(scope="module")
def finished(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("trust")
    study = small_study(folder / "in", SHAPE, occurrences="footprint_cells = 4", models=MODELS, trust="")
    grav, rock = field(SHAPE, 1), np.take(CODES, np.digitize(field(SHAPE, 2), [-0.5, 0.5]))
    grav[:20, :20], grav[300:302, 30:33], rock[100, 50] = np.nan, 40, 9
    for name, values in {"grav": grav, "rock": rock.astype("int16"), "expert": field(SHAPE, 3)}.items():
        write_raster(folder / f"in/{name}.tif", values)
    return deadzone.run(study, folder / "run", client=client, progress=False)


def test_applicability_is_scipys_distance_to_the_nearest_sample(finished):
    out = finished.path
    cells, samples = read(out / "maps/applicability.tif", out), pd.read_csv(out / "samples.csv")
    distances, unlike, threshold = plain_applicability(cells, samples)
    assert len(cells) == 530 * 70 - 400 and cells["unlike"][(cells["grav"] == 40) | (cells["rock"] == 9)].sum() == 7
    np.testing.assert_allclose(cells["dissimilarity"], distances, atol=1e-6)
    np.testing.assert_array_equal(cells["unlike"], unlike)
    figures = json.loads((out / "trust.json").read_text())["applicability"]
    assert [figures["threshold"], figures["unlike_share"]] == pytest.approx([threshold, unlike.mean()])
    places = geopandas.GeoSeries.from_xy(cells["x"], cells["y"]).sindex
    targets = geopandas.read_file(out / "targets.gpkg", layer="new").set_index("model")
    for target in targets.loc["ridge"].itertuples():
        inside = places.query(target.geometry, "contains")
        expected = distances[inside].mean(), unlike[inside].mean()
        assert (target.dissimilarity, target.unlike_share) == pytest.approx(expected, abs=1e-4)
    assert targets.loc["ready", ["unlike_share", "peak_rank_spread"]].isna().all(axis=None)


def test_the_spread_is_that_of_scikit_learn_refitted_to_whole_deposits_and_other_backgrounds(finished):
    out, pool = finished.path, open_stored(finished.path).pool
    cells, samples = read(out / "maps/spread/ridge.tif", out), pd.read_csv(out / "samples.csv")
    assert 9000 < len(cells) <= 10_000 and ((cells[["x", "y"]] - 50) % 100 == 0).all(axis=None)
    rows = pd.concat(
        [samples.query("label == 1"), pool.assign(label=0, group=0).astype({"rock": int})], ignore_index=True
    )
    resampling, labels = Resampling(rows["group"].to_numpy(), 0, 20, 300), rows["label"].to_numpy() == 1
    drawn = [rows.iloc[resampling.rows(labels, refit)] for refit in range(20)]
    repeats = pd.concat(drawn).query("label == 1").index.value_counts()
    assert (repeats == 20).all() and len(pool) == 3000 and all((each["label"] == 0).sum() == 300 for each in drawn)
    assert drawn[0].query("label == 1")["group"].nunique() < samples.query("label == 1")["group"].nunique()
    ranks = [plain_percentiles(each, samples, cells, cells[:1])[:-1] for each in drawn]
    np.testing.assert_allclose(cells["rank_spread"], np.std(ranks, axis=0, ddof=1), atol=0.02)
    assert np.abs(cells["in_top"] - np.mean(np.array(ranks) >= 98, axis=0)).sum() < 0.2


def test_a_new_area_is_judged_by_the_studys_samples(finished, tmp_path, client):
    out = finished.path
    shutil.copytree(out.parent / "in", tmp_path / "new", ignore=shutil.ignore_patterns("*.toml", "*.csv"))
    write_raster(tmp_path / "new/mag.tif", field(SHAPE) + 3)
    east = deadzone.predict(out, tmp_path / "new/*.tif", tmp_path / "east", model="ridge", client=client).path
    cells = read(east / "maps/applicability.tif", east)
    np.testing.assert_array_equal(cells["unlike"], plain_applicability(cells, pd.read_csv(out / "samples.csv"))[1])
    assert cells["unlike"].mean() > 0.2 and pd.read_csv(east / "targets.csv")["peak_rank_spread"].notna().all()


def test_a_wide_glob_never_takes_a_runs_own_maps_as_evidence(finished):
    files = matching_files(["**/*.tif"], finished.path.parent)
    assert sorted(file.stem for file in files) == ["expert", "grav", "mag", "rock"]


def test_each_draw_is_the_study_on_another_background(tmp_path, client):
    study = small_study(tmp_path / "in", occurrences="draws = 3", trust="applicability_cells = 1100")
    assert "3 draws" in deadzone.check(study).notes[-1]
    results = deadzone.run(study, out := tmp_path / "run", client=client, progress=False)
    table, plan = pd.read_csv(out / "draws.csv"), prepare(WrittenStudy.of(study))
    assert list(table) == ["draw", "model", "radius_m", "auc"] and len(table) == 9
    sampling = plan.sampling(Stack.open(out / "stack.zarr"))[0]
    draws = [draw.columns.assign(label=draw.labels) for draw in (sampling.samples, *map(sampling.redrawn, (1, 2)))]
    assert pd.concat(draws).duplicated(["x", "y"]).groupby(pd.concat(draws)["label"]).mean().round(1).tolist() == [
        0,
        0.7,
    ]
    for samples, auc in zip(draws, table.query("model == 'ridge'")["auc"], strict=True):
        arguments = matrix(samples, samples), samples["label"], samples[["x", "y"]]
        expected = deadzone.evaluate({"ridge": RidgeClassifier()}, *arguments, radii=[0], pairs=500, confidence=None)
        assert auc == pytest.approx(expected["auc"].item())
    assert results["draw_auc"].sel(draw=0).values.tolist() == results["auc"].sel(scheme="lpo").values.tolist()
    coarse = read(out / "maps/applicability.tif", out)
    assert coarse[["x", "y"]].to_numpy()[:2].tolist() == cell_xy([1, 1], [1, 4]).tolist()
    distances = plain_applicability(coarse, pd.read_csv(out / "samples.csv"))[0]
    np.testing.assert_allclose(coarse["dissimilarity"], distances, atol=1e-6)
    expected = outputs(out)
    for name in ("journal", "cache"):
        shutil.rmtree(out / name)
    again = deadzone.run(study, out, client=client, progress=False)
    assert outputs(out) == expected and again.notes == results.notes
    assert not list(out.glob("journal/*")) and not (out / "cache").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"occurrences": "draws = 2", "shape": (16, 20)}, "every draw would be the same"),
        ({"trust": "spread_cells = 10"}, "1000 or more"),
        ({"models": '[[models]]\nname = "Applicability"\ntype = "ridge"'}, "Rename that model"),
    ],
)
def test_settings_that_would_mislead_are_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        deadzone.check(small_study(tmp_path / "in", **settings))


def test_from_python_one_row_in_a_hundred_of_like_ground_is_flagged_and_every_new_category():
    random = np.random.default_rng(0)
    X, new = (pd.DataFrame({"a": random.normal(size=4000), "b": random.gamma(2, 500, 4000)}) for _ in range(2))
    X, new = X.assign(rock="tuff", flat=0.1), new.assign(rock=["slate"] + ["tuff"] * 3999, flat=0.1)
    new.loc[1, "flat"] = 0.1001
    found = applicability(X, new[["rock", "flat", "b", "a"]])
    assert found["unlike"][:2].all() and 0.005 < found["unlike"].mean() < 0.02
    copies = applicability(X[:500].loc[np.arange(500).repeat(4)], new, groups=np.arange(500).repeat(4))
    assert copies.attrs["threshold"] == pytest.approx(applicability(X[:500], new).attrs["threshold"], rel=0.1)
    with pytest.raises(InputError, match="'b' has missing values"):
        applicability(X, new.assign(b=np.nan))


def test_from_python_ranks_settle_as_deposits_are_added():
    random, spreads = np.random.default_rng(0), []
    new = random.normal(size=(500, 3))
    for deposits in (10, 1000):
        y = np.arange(2000) < deposits
        spreads.append(rank_spread(RidgeClassifier(), random.normal(size=(2000, 3)) + y[:, None], y, new))
    assert spreads[0]["rank_spread"].mean() > 4 * spreads[1]["rank_spread"].mean() > 0
    assert spreads[0]["in_top"].sum() == pytest.approx(10)
    y = np.arange(500) < 6  # a covariance needs four different deposits
    assert 2 <= rank_spread(QuadraticDiscriminantAnalysis(), new, y, new).attrs["fits"] < 20
