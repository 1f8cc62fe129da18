"""The kinds of study. Each is a module with `prepare`, imported only when it is needed."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

from deadzone.storage.runs import RunFolder
from deadzone.workflows.executor import Executor
from deadzone.workflows.results import Results
from deadzone.workflows.study import read_toml

KINDS = {
    "validation": "deadzone.workflows.validation.study",
    "mapping": "deadzone.workflows.mapping.study",
    "regression": "deadzone.workflows.regression.study",
}


class Plan(Protocol):
    """A study whose inputs were read and checked, as `prepare(path)` gives it."""

    @property
    def inputs(self) -> Sequence[Path]: ...

    @property
    def fingerprint(self) -> str:
        """Changes with any setting or data that the outputs depend on."""

    @property
    def estimators(self) -> list[Any]:
        """Those that the study may name by an import path."""

    def check(self) -> Results:
        """What was found, and what the run will cost."""

    def run(self, folder: RunFolder, executor: Executor) -> Results: ...


def kind_of(study: Path) -> str:
    settings = read_toml(study)
    if settings.get("kind") == "regression":
        return "regression"
    return "mapping" if {"evidence", "occurrences"} & settings.keys() else "validation"


def module_of(kind: str) -> ModuleType:
    return import_module(KINDS[kind])
