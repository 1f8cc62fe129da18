"""The rows of a regression study, read and checked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deadzone.errors import InputError
from deadzone.storage.columns import Table
from deadzone.storage.dates import read_times
from deadzone.storage.keys import content_key
from deadzone.tasks.boosting.diagnostics import FEWEST_ROWS
from deadzone.tasks.geodesy import Ruler
from deadzone.tasks.models.registry import family_named
from deadzone.tasks.validation.leaks import idle_features, looks_like_identifier
from deadzone.workflows.regression.settings import USUAL_MODELS, RegressionStudy
from deadzone.workflows.regression.splits import PARTS, split_rows
from deadzone.workflows.study.samples import open_samples, other_columns, read_features, read_groups
from deadzone.workflows.wording import listed

FEWEST_TRAINING_ROWS, FEWEST_ROWS_IN_FOLDS = 10, 25
SAME_RANKS = 0.9999


@dataclass(frozen=True)
class Rows:
    """What a model is fitted to or scored on."""

    columns: pd.DataFrame  # the two coordinates, then all that any model uses; categories have dtype `category`
    y: np.ndarray
    times: np.ndarray | None = None

    def __getitem__(self, chosen: np.ndarray) -> Rows:
        columns = self.columns[chosen].reset_index(drop=True)
        return Rows(columns, self.y[chosen], None if self.times is None else self.times[chosen])

    def only(self, names: list[str]) -> Rows:
        return replace(self, columns=self.columns[names])

    @cached_property
    def key(self) -> str:
        return content_key(frame_key(self.columns), self.y, self.times)


@dataclass(frozen=True)
class Observations:
    rows: Rows
    parts: np.ndarray  # "train", "validation" or "test"
    target: str
    features: dict[str, list[str]]  # by model
    ruler: Ruler
    groups: np.ndarray | None
    notes: list[str]

    @property
    def coords(self) -> np.ndarray:
        return self.rows.columns.iloc[:, :2].to_numpy()

    @property
    def xy(self) -> list[str]:
        return list(self.rows.columns)[:2]

    @property
    def crs(self) -> str:
        return "local" if self.ruler.crs is None else self.ruler.crs.to_wkt()

    @property
    def scored_parts(self) -> list[str]:
        return [part for part in PARTS[1:] if (self.parts == part).any()]

    @property
    def trainable(self) -> np.ndarray:
        """The training rows of a fixed split, or with folds all."""
        return train if (train := self.parts == "train").any() else ~train

    @cached_property
    def points(self) -> np.ndarray:
        return self.ruler.points(self.coords)

    @property
    def units(self) -> np.ndarray:
        """Codes of the rows that are held out together."""
        return np.arange(len(self.parts)) if self.groups is None else self.groups


def frame_key(frame: pd.DataFrame) -> str:
    return content_key(list(frame.columns), pd.util.hash_pandas_object(frame, index=False).to_numpy())


def read_observations(study: RegressionStudy, layers: Sequence[str] = ()) -> Observations:
    """The table's rows. Features that are `layers` have no column yet, and win over a column of their name."""
    section, split = study.samples, study.split
    table, coords, ruler = open_samples(section)
    target = table.find(str(section.target))
    y = table.measurements(target)
    xy = [table.find(section.x), table.find(section.y)] if section.x and section.y else ["x", "y"]
    if xy[0] == xy[1] or target in xy:
        raise InputError(f"{table.path}: x, y and target must be three different columns. Correct [samples].")

    def spelt(names: Sequence[str] | None) -> list[str]:
        return [name if name in xy or name in layers else table.find(name) for name in names or ()]

    usual = spelt(section.features)
    notes: list[str] = []
    if layers and not set(usual) & set(layers):
        usual = (usual or xy) + [name for name in layers if name != target]
    elif section.features is None and not (study.models and all(model.features for model in study.models)):
        usual, notes = _usual_features(table, study, xy)
    features = {model.name: spelt(model.features) or usual or xy for model in study.models or USUAL_MODELS}
    wanted = list(dict.fromkeys(name for names in features.values() for name in names))
    for role, name in (("target", target), ("split", split.column)):
        if name and table.find(name) in wanted:
            raise InputError(f"{table.path}: '{name}' is the {role}, so it cannot be a feature. Take it out of those.")
    times = read_times(table, split.time, split.date_order) if split.time else None
    known = dict(zip(xy, coords.T, strict=True)) | ({table.find(split.time): times} if split.time else {})
    own = [name for name in dict.fromkeys(xy + wanted) if name not in layers]
    columns = read_features(table, [name for name in own if name not in known], section.categorical, gaps=True)
    groups = read_groups(table, section.group)
    parts = split_rows(table, split, times, groups, study.seed)
    _check_target(table, target, y, study)
    if split.is_fixed:
        _check_parts(table, target, y, parts)
    found = Observations(Rows(columns.assign(**known)[own], y, times), parts, target, features, ruler, groups, notes)
    chosen = spelt(section.features) + [name for model in study.models for name in spelt(model.features)]
    return replace(
        found,
        notes=[
            *table.remarks,
            *notes,
            *_copies_of_target(found, table, chosen),
            *_blind(found, study),
            *(_remarks(found) if split.is_fixed else []),
            *idle_features(columns),
        ],
    )


def _usual_features(table: Table, study: RegressionStudy, xy: list[str]) -> tuple[list[str], list[str]]:
    """The coordinates and every column that has no other role; and notes that say so."""
    others = other_columns(table, study.samples, [study.split.column, study.split.time])
    names = [name for name in others if name not in xy]
    labels = [name for name in names if _labels_rows(table, name)]
    excluded = set(map(table.find, study.samples.exclude))
    features = [name for name in xy + names if name not in labels and name not in excluded]
    notes = [f"'{name}' only labels the rows, so it is not a feature." for name in labels]
    return features, [f"Features: {', '.join(features)}.", *notes]


def _labels_rows(table: Table, name: str) -> bool:
    if table.is_numeric(name):
        return looks_like_identifier(name, table.numbers(name, gaps=True))
    return bool(table.text(name, gaps=True).str.casefold().isin(PARTS).all())


def _check_target(table: Table, target: str, y: np.ndarray, study: RegressionStudy) -> None:
    if np.ptp(y) == 0:
        raise InputError(f"{table.path}: the target '{target}' is constant ({y[0]:g}). Name a column that varies.")
    if study.samples.transform == "log" and y.min() < 0:
        raise InputError(
            f"{table.path}: '{target}' goes down to {y.min():g}, and has no logarithm. Remove `transform`."
        )
    if not study.split.is_fixed and len(y) < FEWEST_ROWS_IN_FOLDS:
        raise InputError(f"{table.path} has {len(y)} rows, and folds need at least {FEWEST_ROWS_IN_FOLDS}. Add rows.")


def _check_parts(table: Table, target: str, y: np.ndarray, parts: np.ndarray) -> None:
    for part, fewest in zip(PARTS, (FEWEST_TRAINING_ROWS, FEWEST_ROWS, FEWEST_ROWS), strict=True):
        values = y[parts == part]
        if part == "validation" and not len(values):
            continue
        if len(values) < fewest:
            raise InputError(
                f"{table.path}: the split leaves {len(values)} {part} rows of {len(y)}, and at least {fewest} are "
                "needed. Add rows, or change [split]."
            )
        if np.ptp(values) == 0:
            raise InputError(f"{table.path}: the target '{target}' is constant in the {part} rows. Change [split].")


def _copies_of_target(found: Observations, table: Table, chosen: list[str]) -> list[str]:
    """A column that ranks the rows as the target does is refused, or pointed out if the study names it."""
    train = found.rows[found.trainable]
    step = len(train.y) // 5000 + 1
    numbers = train.columns.iloc[::step, 2:].select_dtypes("number")
    numbers = numbers.loc[:, numbers.nunique() > FEWEST_TRAINING_ROWS]
    agreement = numbers.corrwith(pd.Series(train.y)[::step], method="spearman").abs()
    notes = []
    for name in agreement.index[agreement >= SAME_RANKS]:
        notes.append(f"'{name}' ranks the rows as the target '{found.target}' does, so it seems to give it away.")
        if name not in chosen:
            raise InputError(f"{table.path}: {notes[-1]} Add it to `exclude` in [samples].")
    return notes


def _blind(found: Observations, study: RegressionStudy) -> list[str]:
    """Trees know where a row is only from their features. The other types always know."""
    models = study.models or USUAL_MODELS
    trees = [model.name for model in models if not family_named(model.type, regression=True).knows_place]
    if not (blind := [name for name in trees if not set(found.xy) & set(found.features[name])]):
        return []
    return [f"The features of {listed(blind)} lack the coordinates. To learn from place too, add {listed(found.xy)}."]


def _remarks(found: Observations) -> list[str]:
    train, test = found.parts == "train", found.parts == "test"
    places: Any = found.coords @ [1, 1j]
    notes = []
    if repeated := np.isin(places[test], places[train]).sum():
        notes.append(
            f"{repeated:,} of the {test.sum():,} test rows lie at the very place of a training row, "
            "which flatters the scores if you will predict at new places."
        )
    if found.groups is not None and (shared := np.isin(found.groups[test], found.groups[train]).sum()):
        notes.append(f"{shared:,} test rows share a group with a training row: only a random split keeps groups whole.")
    return notes
