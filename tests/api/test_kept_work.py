"""No stale result is served, and nothing that a user made is lost."""

import errno
import ntpath
import os
import resource
import shutil
import signal
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
from gis import CRS, TRANSFORM, bands, field, small_study, write_raster
from studies import write_study

import deadzone
from deadzone.storage import keys
from deadzone.storage.runs import RunFolder
from deadzone.storage.status import read_status, write_status
from deadzone.workflows.running import fingerprint_of, prepare
from deadzone.workflows.study.reading import WrittenStudy


def edit(file, old, new):
    assert old in file.read_text("utf-8")
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")


@pytest.fixture(scope="module")
def finished(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("kept")
    deadzone.run(small_study(folder / "project"), folder / "run", client=client, progress=False)
    return folder


@pytest.fixture
def here(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def rerun(here, client):
    return deadzone.run(here / "project/study.toml", here / "run", client=client, progress=False)


def test_an_edited_study_keeps_the_earlier_run_with_the_users_layer_in_it(here, client):
    targets = here / "run/targets.gpkg"
    geopandas.read_file(targets, layer="new").to_file(targets, layer="my picks")
    with rasterio.Env(GDAL_PAM_ENABLED=True), rasterio.open(here / "run/maps/ridge.tif") as file:
        file.stats()
    assert (here / "run/maps/ridge.tif.aux.xml").exists()
    before = deadzone.quoted_auc(here / "run")["auc"].values
    edit(here / "project/study.toml", "background = 300", "background = 200")
    assert "earlier/001" in rerun(here, client).notes[-1]
    assert len(geopandas.read_file(here / "run/earlier/001/targets.gpkg", layer="my picks"))
    np.testing.assert_array_equal(deadzone.quoted_auc(here / "run/earlier/001")["auc"], before)
    assert (here / "run/earlier/001/report.html").exists() and not (here / "run/maps/ridge.tif.aux.xml").exists()


def test_outputs_that_a_user_changed_outlive_a_rerun(here, client):
    targets = here / "run/targets.gpkg"
    geopandas.read_file(targets, layer="new").to_file(targets, layer="my picks")
    (here / "run/results.zarr/my notes.txt").write_text("mine")
    (here / "run/targets.csv").write_text("sorted;and;saved;by;a;spreadsheet")
    (here / "run/maps/ridge.tif").unlink()
    results = rerun(here, client)
    assert "You had changed results.zarr" in results.notes[-1] and len(results.targets)
    assert (here / "run/earlier/001/results.zarr/my notes.txt").exists() and (here / "run/maps/ridge.tif").exists()
    assert len(geopandas.read_file(targets, layer="my picks"))


def test_a_study_that_is_edited_during_its_run_is_reported_as_it_was_read(tmp_path, client, monkeypatch):
    study, claim = small_study(tmp_path, occurrences='footprint = "150 m"'), RunFolder.claim
    edit(study, "radii = [0]", 'radii = [0]\nhold_out_groups = "false"')
    monkeypatch.setattr(
        RunFolder, "claim", lambda *given, **named: edit(study, "= 300", "= 777") or claim(*given, **named)
    )
    results = deadzone.run(study, tmp_path / "run", client=client, progress=False)
    assert "background = 300" in (page := (tmp_path / "run/report.html").read_text()) and "background = 777" not in page
    assert any("hold_out_groups = false" in finding for finding in results.findings)


def test_another_project_with_the_same_file_names_is_refused(here, client):
    other = small_study(here / "other", shape=(70, 90))
    with pytest.raises(deadzone.InputError, match="another study"):
        deadzone.run(other, here / "run", client=client)


def test_a_second_area_does_not_replace_the_first(here, client):
    first, second = (small_study(here / name, shape).parent for name, shape in [("a", (50, 60)), ("b", (60, 70))])
    deadzone.predict(here / "run", first, here / "maps", client=client, progress=False)
    with pytest.raises(deadzone.InputError, match="another area"):
        deadzone.predict(here / "run", second, here / "maps", client=client, progress=False)
    assert bands(here / "maps/maps/ridge.tif").shape[1:] == (50, 60)


@pytest.mark.parametrize("share", [0.3, 0.7, 0.95, 0.999])
def test_a_map_that_the_disk_cuts_short_is_not_published(tmp_path, share):
    from deadzone.storage.atomic import atomic_write
    from deadzone.storage.rasters.cog import write_cog

    def write(path):
        values, window = np.random.default_rng(0).random((1024, 1024)), (slice(0, 1024), slice(0, 1024))
        with atomic_write(path) as draft:
            write_cog(draft, CRS, TRANSFORM, values.shape, ["score"], [(window, [values])])

    write(tmp_path / "whole.tif")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * (tmp_path / "whole.tif").stat().st_size), limits[1]))
    try:
        with pytest.raises(OSError) as refusal:
            write(tmp_path / "cut.tif")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert refusal.value.errno == errno.ENOSPC and [file.name for file in tmp_path.iterdir()] == ["whole.tif"]


OWN = """
from pathlib import Path
from sklearn.base import BaseEstimator, ClassifierMixin

class Own(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def decision_function(self, X):
        import helper
        return helper.SIGN * float(Path(helper.__file__).with_name("factor.txt").read_text()) * X[:, 0]
"""


def test_a_users_own_code_is_computed_again(tmp_path, cli):
    study = write_study(tmp_path, '[[models]]\nname = "own"\ntype = "mine.Own"')
    (tmp_path / "mine.py").write_text(OWN)
    (tmp_path / "helper.py").write_text("SIGN = 1")
    aucs = []
    for factor in "1", "-1":  # which no digest of code could see
        (tmp_path / "factor.txt").write_text(factor)
        assert cli("run", study, "--workers", 1, cwd=tmp_path, PYTHONPATH=str(tmp_path)).returncode == 0
        aucs.append(pd.read_csv(tmp_path / "runs/study/auc.csv").query("model == 'own'")["auc"].iloc[0])
    assert aucs[0] != 0.5 and aucs[1] == pytest.approx(1 - aucs[0])


def test_an_unfinished_run_sees_an_edit_to_any_code_that_its_estimator_imports(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)
    found = set()
    for sign in "1", "-1":
        (tmp_path / "helper.py").write_text(f"SIGN = {sign}")
        found.add(keys.content_key(__import__("mine").Own()))
    assert len(found) == 2


def fingerprint(study):
    return fingerprint_of(prepare(written := WrittenStudy.of(study)), written)


def test_each_ingredient_changes_the_key(tmp_path, monkeypatch):
    study = small_study(tmp_path)
    changes = [
        lambda: None,
        lambda: write_raster(tmp_path / "grav.tif", field((80, 120), 5)),
        lambda: write_raster(tmp_path / "grav.tif", field((80, 120), 5), nodata=0.5),
        lambda: edit(tmp_path / "deposits.csv", "x,y\n", "x,y\n400050,7499950\n"),
        lambda: edit(tmp_path / "deposits.csv", "x,y\n", "x,y\nm,m\n"),
        lambda: edit(study, '["rock"]', "[]"),
        lambda: edit(study, "background = 300", "background = 301"),
        lambda: edit(study, "radii = [0]", "radii = [0]\nhold_out_groups = false"),
        lambda: edit(study, 'type = "ridge"', 'type = "ridge"\nparams = { alpha = 2 }'),
        lambda: edit(study, "[evidence]", "seed = 1\n[evidence]"),
        *(lambda name=name: upgrade(monkeypatch, name) for name in ("scikit-learn", "lightgbm", "pyproj", "rasterio")),
    ]
    found = [(change(), fingerprint(study))[1] for change in changes]
    assert len(set(found)) == len(changes) and fingerprint(study) == found[-1]


def upgrade(monkeypatch, library):
    before = metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: "99" if name == library else before(name))
    monkeypatch.setattr(
        keys, "_version", keys._version.__wrapped__ if hasattr(keys._version, "cache_info") else keys._version
    )


def test_our_regressors_keys_follow_the_library_within_them(monkeypatch):
    before = keys.content_key(deadzone.MoranLGBMRegressor())
    upgrade(monkeypatch, "lightgbm")
    assert keys.content_key(deadzone.MoranLGBMRegressor()) != before


def test_odd_names_and_idle_layers(tmp_path, client):
    models = "".join(f'[[models]]\nname = "{name}"\ntype = "ridge"\n' for name in ("NA", "金" * 90))
    study = small_study(tmp_path, models=models)
    shutil.copy(tmp_path / "mag.tif", tmp_path / "twin.tif")
    write_raster(tmp_path / "flat.tif", np.ones((80, 120), np.float32))
    notes = " ".join(deadzone.run(study, tmp_path / "run", client=client, progress=False).notes)
    assert "no targets" not in notes and len(list((tmp_path / "run/maps").glob("*.tif"))) == 2
    assert "'twin' is a copy of 'mag'" in notes and "'flat' has the same value" in notes


def test_a_model_that_hangs_is_named(tmp_path, client, monkeypatch, capsys):
    import time

    from sklearn.linear_model import RidgeClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    monkeypatch.setattr("deadzone.workflows.engine.dispatch.SECONDS_BEFORE_A_TASK_IS_NAMED", 0.5)
    slow = make_pipeline(FunctionTransformer(lambda X: (time.sleep(0.8), X)[1]), RidgeClassifier())
    X = np.random.default_rng(0).normal(size=(20, 2))
    deadzone.evaluate({"stuck": slow}, X, X[:, 0] > 0, X, pairs=1, client=client, progress=True)
    assert "for model 'stuck', lpo" in capsys.readouterr().err


# Windows, as far as it can be simulated.


def test_names_that_the_console_cannot_show(tmp_path, cli):
    small_study(tmp_path / "Łódź")
    (tmp_path / "Łódź/grav.tif").rename(tmp_path / "Łódź/δ18O Kittilä.tif")
    console = {"cwd": tmp_path, "PYTHONIOENCODING": "cp437", "PYTHONUTF8": "0"}
    assert cli("init", "Łódź", "--out", "s.toml", **console).returncode == 0
    assert cli("init", "Łódź", "--out", "s.toml", **console).returncode == 2
    command, environment = [sys.executable, "-m", "deadzone"], os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output([*command, "init", tmp_path / "Łódź"], env=environment)
    assert printed == (tmp_path / "s.toml").read_bytes()
    assert b"20 deposits" in subprocess.check_output([*command, "check", tmp_path / "s.toml"], env=environment)


def test_a_study_and_its_run_on_two_drives(tmp_path, monkeypatch):
    monkeypatch.setattr(os.path, "relpath", lambda *_: ntpath.relpath("C:/study.toml", "D:/run"))
    for fingerprint in "ab":
        with RunFolder.claim(
            tmp_path / "run", kind="mapping", study=tmp_path / "s.toml", inputs=[], fingerprint=fingerprint
        ):
            pass
    assert RunFolder.read(tmp_path / "run").manifest.study == str(tmp_path / "s.toml")


def test_replacing_a_file_that_another_program_has_open(tmp_path, monkeypatch):
    refusals, replace = iter([True] * 4), Path.replace

    def windows_replace(source, target):
        if next(refusals, False) or target.name == "open.csv":
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", windows_replace)
    monkeypatch.setattr("deadzone.storage.atomic.SECONDS_TO_WAIT_FOR_A_READER", 0.3)
    write_status(tmp_path, {"line": "lost"})
    assert read_status(tmp_path) is None
    with (
        RunFolder.claim(tmp_path / "run", kind="mapping", study=tmp_path, inputs=[], fingerprint="") as folder,
        pytest.raises(deadzone.RunError, match=r"open\.csv.*close it"),
        folder.publish("open.csv") as draft,
    ):
        draft.write_text("")
    assert RunFolder.read(tmp_path / "run").manifest.finished


def test_status_of_a_folder_that_cannot_be_written(here, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(os, "open", refuse)
    assert deadzone.status(here / "run").notes == ["Finished."]
