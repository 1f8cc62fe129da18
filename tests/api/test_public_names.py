"""Each public name shows its signature to a type checker, and has a docstring whose example runs."""

import contextlib
import doctest
import inspect
import re

import pytest
from mypy import api as mypy

import deadzone
from deadzone.workflows.demo import run_demo


@pytest.fixture(scope="module")
def after_the_demo(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("examples")):
        run_demo("prospectivity", None, None)
        yield


@pytest.mark.parametrize("name", deadzone.__all__)
def test_the_docstring_names_each_parameter_and_its_example_runs(name, after_the_demo):
    thing = getattr(deadzone, name)
    text = inspect.getdoc(thing)
    if name not in ("InputError", "RunError", "Results"):
        listed = " ".join(
            line.partition(" : ")[0] for line in text.partition("Parameters\n")[2].splitlines() if line[:1] != " "
        )
        assert set(inspect.signature(thing).parameters) <= set(re.findall(r"\w+", listed))
    failed, tried = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, name, None, None))
    assert tried and not failed


def test_a_type_checker_sees_every_name(tmp_path):
    lines = ["import deadzone", *(f"reveal_type(deadzone.{name})" for name in deadzone.__all__), "deadzone.evalute"]
    (tmp_path / "user.py").write_text("\n".join(lines))
    said = mypy.run([str(tmp_path / "user.py"), "--config-file=", "--ignore-missing-imports"])[0]
    assert len(re.findall(r'Revealed type is "def \(', said)) == len(deadzone.__all__) and '"evalute"' in said
