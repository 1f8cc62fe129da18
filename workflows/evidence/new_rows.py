"""A run's models applied to the rows of a new table. Layers that it has no column for are read from the run's stack."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from deadzone.errors import InputError, first_few
from deadzone.storage.columns import Table
from deadzone.storage.dates import read_times
from deadzone.storage.memory import Data
from deadzone.storage.places import coordinates
from deadzone.storage.stored_run import StoredRun
from deadzone.storage.tables import read_table
from deadzone.tasks.encoding import category_names
from deadzone.tasks.evidence.grid import as_crs, crs_text, reproject
from deadzone.tasks.geodesy import Ruler
from deadzone.tasks.validation.leaks import named_as_identifier
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.scoring import Predictor, values_of
from deadzone.workflows.evidence.stack import STACK, Stack
from deadzone.workflows.study.locating import in_one_crs


@dataclass(frozen=True)
class PredictedRows:
    table: pd.DataFrame
    coords: np.ndarray  # in the study's CRS
    ruler: Ruler
    notes: list[str]


def predict_rows(run: StoredRun, source: Data, predictors: Sequence[Predictor], executor: Executor) -> PredictedRows:
    names = list(dict.fromkeys([*run.axes, *(name for predictor in predictors for name in predictor.columns)]))
    table = _read(run, source, names)
    coords, ruler = _coordinates(table, run)
    columns, notes = pd.DataFrame(coords, columns=run.axes), table.remarks
    given = {name.casefold() for name in table.names}
    if layers := [name for name in names if name in run.layers and name.casefold() not in given]:
        sampled, gaps = sample_layers(Stack.open(run.path / STACK), coords, run.crs, layers)
        columns, notes = columns.join(sampled), notes + gaps
    columns = columns.assign(**{name: _column(table, name, run) for name in names if name not in columns})

    jobs = [predictor.job(columns) for predictor in predictors]
    executor.run(jobs, "Predictions")
    written = columns[run.axes].rename_axis("row").reset_index()
    for predictor, job in zip(predictors, jobs, strict=True):
        for suffix, values in zip(("", "_low", "_high"), values_of(job, executor.journal, len(coords)), strict=False):
            written.insert(written.shape[1], predictor.name + suffix, values, allow_duplicates=True)
    for name in table.names:
        if named_as_identifier(name) and name not in written:
            written[name] = table.frame[name].to_numpy()
    opening = f"Predicted {len(written):,} rows with {', '.join(predictor.name for predictor in predictors)}."
    return PredictedRows(written, coords, ruler, [opening, *notes, *_new_categories(columns, run)])


def sample_layers(stack: Stack, coords: np.ndarray, crs: str, names: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The layers under points, and a note about those that lack a value. "local" points are in the grid's CRS."""
    values = stack.at(*stack.cells(coords, None if crs == "local" else crs), names)
    if not len(gaps := np.flatnonzero(values.isna().any(axis=1))):
        return values, []
    note = f"{len(gaps):,} rows ({first_few(gaps.tolist())}; counted from 0) lie off the grid or on no data in a layer."
    return values, [f"{note} They are kept, with missing values."]


def _read(run: StoredRun, source: Data, names: list[str]) -> Table:
    """As the study's own table was read. A column that ran through 0 there holds no detection limits."""
    assert run.features is not None
    section = run.settings.get("samples") or {}
    lowest = run.features.select_dtypes("number").min()
    negatives = section.get("negatives") or dict.fromkeys(lowest.index[lowest < 0], "values")
    return replace(read_table(source, names, encoding=section.get("encoding")), negatives=negatives)


def _coordinates(table: Table, run: StoredRun) -> tuple[np.ndarray, Ruler]:
    """In the study's CRS. A GIS file's own points come before columns, whose CRS nothing states."""
    sites = run.settings.get("occurrences") or run.settings.get("samples") or {}
    own, names = [str(sites.get(axis)).casefold() for axis in "xy"], {name.casefold() for name in table.names}
    if (
        not table.has_geometry
        and run.kind == "mapping"
        and sites.get("crs")
        and names >= set(own)
        and not names >= set(run.axes)
    ):
        coords = in_one_crs(table, coordinates(table, own[0], own[1]), sites["crs"])
        coords = reproject(coords, crs_text(sites["crs"]), crs_text(run.crs))
    elif not table.has_geometry:
        coords = in_one_crs(table, coordinates(table, run.axes[0], run.axes[1]), run.crs)
    elif table.crs is None or as_crs(crs_text(run.crs)).is_engineering:
        coords = coordinates(table, None, None)
    else:
        coords = reproject(coordinates(table, None, None), crs_text(table.crs), run.crs)
    try:
        return coords, Ruler.at(coords, None if run.crs == "local" else run.crs)
    except InputError as error:
        cause = str(error).partition(" Give ")[0]
        remedy = "Give coordinates in it, or a GIS file or GeoDataFrame, which states its own."
        raise InputError(f"{table.path} is read in the study's CRS. {cause} {remedy}") from None


def _column(table: Table, name: str, run: StoredRun) -> np.ndarray | pd.Categorical:
    assert run.features is not None
    split = run.settings.get("split") or {}
    if name.casefold() == (split.get("time") or "").casefold():
        return read_times(table, name, split.get("date_order"))
    if run.features[name].dtype != "category":
        return table.measurements(name, gaps=True)
    if name not in run.layers:
        return pd.Categorical(table.text(name, gaps=True))
    if table.is_numeric(name):
        return pd.Categorical(table.numbers(name, gaps=True))
    codes = {label: code for code, label in (Stack.open(run.path / STACK).layers[name].legend or {}).items()}
    return pd.Categorical(table.text(name, gaps=True).map(lambda label: codes.get(label, -1), na_action="ignore"))


def _new_categories(columns: pd.DataFrame, run: StoredRun) -> list[str]:
    assert run.features is not None
    notes = []
    for name in columns.select_dtypes("category"):
        seen, known = (set(category_names(each[name].dropna().unique())) for each in (columns, run.features))
        if new := sorted(seen - known):
            notes.append(
                f"No training row has {first_few(list(map(repr, new)))} in '{name}', so such cells count as missing."
            )
    return notes
