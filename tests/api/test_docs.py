"""The manual's examples run, and its reference leaves nothing out."""

import inspect
import re
import shlex
import tomllib
from pathlib import Path

import pytest
from gis import small_study

import deadzone
from deadzone.cli import app
from deadzone.tasks.models import registry
from deadzone.tasks.models.building import build_estimator
from deadzone.tasks.models.registry import types
from deadzone.workflows.evidence import settings as evidence
from deadzone.workflows.prospectivity import settings as mapping
from deadzone.workflows.regression import settings as regression
from deadzone.workflows.study.sections import Model, Samples, Validation

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
WITHOUT_EXAMPLE = {"InputError", "RunError", "Results", "LeaveOneOut", "DeadZoneKFold", "predict"}  # see the tutorials


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture
def follow(tmp_path, monkeypatch, cli):
    """Do what a page says, and give the variables that its Python leaves."""
    monkeypatch.chdir(tmp_path)

    def run(page):
        variables = {}
        for language, code in blocks(page):
            if language == "python":
                exec(code, variables)
            elif language == "toml":
                Path("study.toml").write_text(code, "utf-8")
            else:
                for line in code.splitlines():
                    done = cli(*shlex.split(line, comments=True)[1:])
                    assert done.returncode == 0, done.stderr
        return variables

    return run


def test_the_python_reference(follow):
    variables = follow("python.md")
    assert variables["result"]["auc"].min() > 0.7 and variables["results"]["auc"].sel(model="ridge").min() > 0.7
    examples = "".join(code for _, code in blocks("python.md"))
    assert {name for name in deadzone.__all__ if f"deadzone.{name}" not in examples} <= WITHOUT_EXAMPLE


def test_the_validation_tutorial_shows_what_it_says(follow):
    results = follow("tutorial-validation.md")["results"]
    near, far, _ = results["auc"].sel(model="coordinates", scheme="lpo").values
    assert near > 0.7 and far < 0.6
    arsenic, elevation = results["layer_loss"].sel(model="logistic", radius=0).values
    assert arsenic > elevation > 0 > results["layer_loss_low"].sel(model="logistic", radius=0, layer="elevation")


def test_the_regression_tutorial(follow):
    variables = follow("tutorial-regression.md")
    errors = variables["pd"].read_csv("prices.csv")["kriging-boost"] - variables["houses"]["price"][650:].to_numpy()
    assert errors.abs().mean() < 15


def test_every_key_type_command_and_name_is_in_the_reference():
    study_file, python = ((DOCS / page).read_text("utf-8") for page in ("study-file.md", "python.md"))
    keys = [*Samples.model_fields, *Validation.model_fields, *Model.model_fields, *types(regression=False)]
    commands = [f"deadzone {command.callback.__name__.replace('_', '-')}" for command in app.registered_commands]
    assert [name for name in keys + commands if f"`{name}" not in study_file] == []
    assert [name for name in deadzone.__all__ if f"`{name}" not in python] == []
    functions = [each for name in deadzone.__all__ if inspect.isfunction(each := getattr(deadzone, name))]
    arguments = {name for function in functions for name in inspect.signature(function).parameters}
    assert arguments - set(re.findall(r"\w+", "".join(re.findall(r"^\| (`.*?`) \|", python, re.MULTILINE)))) == set()
    assert all(callable(getattr(deadzone, name)) for name in deadzone.__all__)
    (model,) = tomllib.loads(blocks("study-file.md")[0][1])["models"]
    assert build_estimator(model["type"], model["params"])[-1].class_weight == {0: 1, 1: 10}


@pytest.mark.parametrize(
    ("page", "sections"),
    [
        ("evidence.md", [evidence.Evidence, evidence.GridSettings, *evidence.OPERATIONS.values()]),
        ("maps.md", [mapping.Occurrences, mapping.Targets, mapping.Trust]),
        ("regression.md", [regression.Split, regression.TuningSettings, regression.Diagnostics]),
    ],
)
def test_the_further_keys_are_described_and_their_examples_are_valid(page, sections):
    quoted = re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", (DOCS / page).read_text("utf-8"))))
    assert {key for section in sections for key in section.model_fields} - set(quoted) == set()
    examples = [tomllib.loads(code) for language, code in blocks(page) if language == "toml"]
    for example in examples:
        if example.get("kind") == "regression":
            regression.RegressionStudy.model_validate(example)
        else:
            mapping.MappingStudy.model_validate({"evidence": {}, "occurrences": {"path": "mines.csv"}} | example)
    assert examples


def test_the_architectures_family_is_a_whole_one(monkeypatch, tmp_path, client):
    monkeypatch.setattr(registry, "FAMILIES", list(registry.FAMILIES))
    exec(next(code for language, code in blocks("architecture.md") if language == "python"), file := {})
    registry.FAMILIES += file["FAMILIES"]
    study = small_study(tmp_path, models='[[models]]\ntype = "naive-bayes"')
    results = deadzone.run(study, tmp_path / "run", client=client, progress=False)
    assert results["auc"].sel(model="naive-bayes").min() > 0.6 and results.map()["score"].notnull().all()


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *DOCS.glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
    for page in pages:
        for link, anchor in re.findall(r"\]\(([^)#:]*)#([^)]+)\)", page.read_text("utf-8")):
            titles = re.findall(r"^#+ (.*)", (page.parent / (link or page.name)).read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], page
