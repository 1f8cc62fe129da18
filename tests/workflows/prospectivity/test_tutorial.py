import re
import shlex
import tomllib
from pathlib import Path

import geopandas
import rasterio
from numpy.testing import assert_array_equal
from typer.testing import CliRunner

from deadzone.cli import app
from deadzone.workflows.prospectivity.demo import write_demo

TUTORIAL = Path(__file__).resolve().parents[3] / "docs" / "tutorial-maps.md"


def test_the_tutorial_runs_as_written(tmp_path, monkeypatch, client):
    monkeypatch.chdir(tmp_path)
    write_demo(Path("demo/demo-inputs"))
    workers = {"run": ["--scheduler", client.scheduler.address], "predict": ["--workers", "1"]}
    names = {}
    for language, text in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text("utf-8"), re.S):
        if language == "toml":
            Path("belt.toml").write_text(text)
        elif language == "python":
            exec(text, names)
        for line in text.splitlines() if language == "sh" else ():
            command, _, file = line.partition(" > ")
            arguments = shlex.split(command)[1:]
            result = CliRunner().invoke(app, arguments + workers.get(arguments[0], []), catch_exceptions=False)
            assert result.exit_code == 0, result.output
            if file:
                Path(file).write_text(result.stdout)
    assert tomllib.loads(Path("draft.toml").read_text())["occurrences"]["path"].endswith("deposits.csv")
    assert 0 < len(geopandas.read_file("shortlist.gpkg")) < len(names["targets"]) and names["evidence"]["valid"].all()
    assert Path("runs/belt/report.html").exists() and Path("elsewhere/figures/applicability.png").exists()
    for name in ("ridge", "applicability", "spread/ridge"):
        with rasterio.open(f"runs/belt/maps/{name}.tif") as own, rasterio.open(f"elsewhere/maps/{name}.tif") as new:
            assert_array_equal(own.read(), new.read())
