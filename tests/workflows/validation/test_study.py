import numpy as np
import pandas as pd
import pytest
import xarray as xr
from plain_loop import belt
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from studies import TABLE_STUDY, belt_table, journalled, write_study

import deadzone
from deadzone import InputError
from deadzone.tasks.models.registry import types


def test_the_files_agree_with_evaluate_and_with_each_other(tmp_path, client):
    study = write_study(tmp_path, '[[models]]\nname = "=knn"\ntype = "knn"\nparams = { n_neighbors = 9 }\n')
    results = deadzone.run(study, tmp_path / "run", client=client)
    X, y, coords = belt()
    expected = deadzone.evaluate(KNeighborsClassifier(9), scale(X), y, coords, [0, 5000])["auc"].values[0]
    table = pd.read_csv(tmp_path / "run/auc.csv")
    assert list(table)[:7] == ["model", "scheme", "radius_m", "auc", "pairs_scored", "pairs_skipped", "train_rows"]
    np.testing.assert_allclose(table[(table["model"] == "'=knn") & (table["scheme"] == "lpo")]["auc"], expected)
    stored = xr.open_zarr(tmp_path / "run/results.zarr")
    np.testing.assert_allclose(stored["outcome"].mean("pair"), results["auc"].sel(scheme="lpo"))
    assert stored["label"][stored["positive"].values].all()
    assert {"auc_by_model.pdf", "auc_by_scheme.png"} <= {file.name for file in (tmp_path / "run/figures").iterdir()}


def test_every_type_runs(tmp_path, client):
    small = {"lightgbm": "n_estimators = 5, min_data_in_leaf = 3", "xgboost": "n_estimators = 5, max_depth = 2"}
    models = "".join(
        f'[[models]]\ntype = "{kind}"\nparams = {{ {small.get(kind, "")} }}\n'
        + 'features = ["a"]\n' * (kind == "layer")
        for kind in types(regression=False)
        if kind != "ridge"
    )
    models += """[[models]]
        name = "piped"
        type = "sklearn.pipeline.Pipeline"
        params.steps = [{ type = "sklearn.decomposition.PCA" }, { type = "svm", params = { class_weight = { 1 = 9 } } }]
    """
    text = TABLE_STUDY.replace('[0, "5 km"]', "[0]").replace('["lpo", "loo"]', '["lpo", "kfold-pooled"]\npairs = 90')
    results = deadzone.run(write_study(tmp_path, models, text=text), tmp_path / "run", client=client)
    assert results["auc"].sizes["model"] == len(types(regression=False)) + 1
    assert results["auc"].notnull().all() and results["auc"].min() > 0.5


def test_only_new_folds_cost_and_stale_results_go(tmp_path, client, capsys):
    def run(**changes):
        before = journalled(tmp_path / "run")
        results = deadzone.run(write_study(tmp_path, **changes), tmp_path / "run", client=client)
        return results["auc"].sel(scheme="lpo", radius=0).values[0], journalled(tmp_path / "run") - before

    auc, cost = run()
    assert run() == (auc, 0)
    assert run(text=TABLE_STUDY.replace('name = "ridge"', 'name = "renamed"').replace(', "loo"', "")) == (auc, 0)
    assert not (tmp_path / "run/figures/auc_by_scheme.png").exists()
    assert xr.open_zarr(tmp_path / "run/results.zarr")["model"].values.tolist() == ["renamed"]
    assert 0 < run(text=TABLE_STUDY.replace('"5 km"', '"5 km", "9 km"'))[1] < 0.6 * cost
    changed, recomputed = run(table=belt_table().assign(a=lambda table: table["c"] ** 2))
    assert changed < auc - 0.05 and recomputed > 0.9 * cost


@pytest.mark.parametrize("occupant", ["notes", "file", "study"])
def test_a_folder_that_holds_something_else_is_left_alone(tmp_path, client, occupant):
    out = tmp_path / "out"
    if occupant == "study":
        other = write_study(tmp_path / "other", text=TABLE_STUDY.replace("belt.csv", "other.csv"))
        (other.parent / "belt.csv").rename(other.parent / "other.csv")
        deadzone.run(other, out, client=client)
    else:
        out.mkdir() if occupant == "notes" else None
        (out / "auc.csv" if occupant == "notes" else out).write_text("mine")
    before = {file: file.read_bytes() for file in [out, *out.rglob("*")] if file.is_file()}
    with pytest.raises(InputError, match="--out"):
        deadzone.run(write_study(tmp_path / "mine"), out, client=client)
    assert {file: file.read_bytes() for file in [out, *out.rglob("*")] if file.is_file()} == before


def spoilt(column, row, value):
    table = belt_table().astype({column: object})
    table.loc[row, column] = value
    return table


@pytest.mark.parametrize(
    ("old", "new", "table", "message"),
    [
        ("belt.csv", "gone.csv", None, "gone.csv does not exist"),
        ('"gold"', '"golt"', None, "belt.csv has no column 'golt'. Did you mean 'gold'"),
        ("radii", "radi", None, "study.toml: validation: unknown key 'radi'. Did you mean 'radii'"),
        ('"5 km"', "-5", None, r"validation.radii\[2\]: -5 is negative"),
        ('"5 km"', '"5 parsecs"', None, "not a length"),
        ('"loo"', '"lou"', None, "'loo'"),
        ('type = "ridge"', 'type = "rige"', None, "model 'ridge'.*Did you mean 'ridge'"),
        ('type = "ridge"', 'type = "os.system"', None, "not a scikit-learn estimator"),
        ('type = "ridge"', 'type = "ridge"\nparams = { alfa = 1 }', None, "Did you mean 'alpha'"),
        ('type = "ridge"', 'type = "lightgbm"\nparams = { num_leafs = 9 }', None, "Did you mean 'num_leaves'"),
        ('type = "ridge"', 'type = "ridge"\nparams = { alpha = -1 }', None, "'alpha' parameter"),
        ('type = "ridge"', 'type = "ridge"\n[[models]]\ntype = "ridge"', None, "own name"),
        ('"c"]', '"gold"]', None, "also a feature"),
        ("[samples]", "[samples", None, "not valid TOML"),
        ('crs = "EPSG:3067"', "", belt_table().assign(x=25.0, y=67.0), "look like degrees.*EPSG:4326"),
        ("", "", spoilt("a", 3, "lost"), "column 'a', line 5: 'lost' is not a number"),
        ("", "", spoilt("b", 0, ""), "column 'b', line 2: no value"),
        ("", "", spoilt("b", 7, -9999), "line 9: -9999 looks like a no-data code"),
        ("", "", spoilt("gold", 1, 2), "line 3: '2' beside"),
        ("", "", belt_table().assign(gold=0), "only one class"),
        ("", "", belt_table().assign(c=lambda table: 5 * table["gold"]), "'c' alone separates"),
        ('features = ["a", "b", "c"]', "", belt_table().eval("far = (1 - gold) * x"), "'far' alone separates"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(tmp_path, old, new, table, message):
    with pytest.raises(InputError, match=message):
        deadzone.run(write_study(tmp_path, table=table, text=TABLE_STUDY.replace(old, new)), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_bare_study_gets_defaults_and_no_identifier(tmp_path):
    table = belt_table().sort_values("gold").assign(number=range(150), rock=["basalt", "granite", "till"] * 50)
    text = TABLE_STUDY[: TABLE_STUDY.index("features")]
    notes = deadzone.check(write_study(tmp_path, table=table, text=text)).notes
    assert notes[:2] == ["Features: a, b, c, rock.", "'number' looks like an identifier, so it is not a feature."]
