"""Which rows each fit of a regression study learns from, which it predicts, and which choose its settings."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from deadzone.errors import InputError
from deadzone.tasks.validation.matching import PlaceTree, deal, matched_folds, random_folds
from deadzone.tasks.validation.zones import centres_of
from deadzone.workflows.regression.observations import Observations

FINAL = -1  # the search whose settings go into maps and predictions
USUAL_FOLDS, INNER_FOLDS, FAR_BLOCKS = 10, 5, 4
ENOUGH_NEAR, ENOUGH_TO_TUNE = 4000, 1000  # held-out rows
FEWEST_TO_LEARN_FROM = 5
SMALL_TABLE, TEAMS_OF_A_SMALL_TABLE = 300, 5


@dataclass(frozen=True)
class Holdout:
    """`kind` is "test" for the map, "near" the samples, "far" from them, or "split" for the study's own parts."""

    kind: str
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Design:
    holdouts: list[Holdout]
    searches: dict[int, list[Holdout]]
    search_of_row: np.ndarray  # whose settings predict it. That search never sees it.
    fold: np.ndarray | None = None

    @classmethod
    def of_split(cls, found: Observations, seed: int, with_map: bool) -> Design:
        """The paper's protocol. Bands are learnt from the validation rows, and for a map from far blocks too."""
        train, validation, units = found.parts == "train", found.parts == "validation", found.units
        holdouts = [Holdout("split", train, np.ones_like(train))]
        if not validation.any():
            inner = train & (np.random.default_rng(seed).permutation(len(train)) % INNER_FOLDS == 0)
            holdouts.append(Holdout("validation", train & ~inner, inner))
        if with_map:
            holdouts += _far_blocks(found.points, units, train)
        return cls(holdouts, {FINAL: [Holdout("inner", train, validation)]}, np.full(len(train), FINAL))

    @classmethod
    def of_folds(cls, found: Observations, ground: np.ndarray, folds: int, seed: int, tuned: bool) -> Design:
        """The folds form teams. Each team gets the settings that were tuned on the other teams alone."""
        points, units, everything = found.points, found.units, np.ones(len(found.parts), dtype=bool)
        fold = matched_folds(points, ground, units, folds, seed)
        near = _holdouts("near", random_folds(units, folds, seed), everything, ENOUGH_NEAR)
        holdouts = [*_holdouts("test", fold, everything), *near, *_far_blocks(points, units, everything)]
        team = fold % (teams := team_count(len(fold), folds))
        seen = {search: team != search for search in [FINAL, *range(teams)]} if tuned else {}
        searches = {search: _inner(points, ground, units, rows, seed) for search, rows in seen.items()}
        return cls(holdouts, searches, team, fold)


def team_count(rows: int, folds: int) -> int:
    """Half of a small table is too little to tune on, and its fits are cheap."""
    return min(TEAMS_OF_A_SMALL_TABLE, folds) if rows <= SMALL_TABLE else 2


def _holdouts(kind: str, fold: np.ndarray, among: np.ndarray, enough: float = np.inf) -> list[Holdout]:
    """One for each fold, until they hold `enough` rows."""
    found: list[Holdout] = []
    for number in np.unique(fold[among]):
        if sum(each.test.sum() for each in found) < enough:
            found.append(Holdout(kind, among & (fold != number), among & (fold == number)))
    return found


def _inner(points: np.ndarray, ground: np.ndarray, units: np.ndarray, rows: np.ndarray, seed: int) -> list[Holdout]:
    own, fold = np.unique(units[rows], return_inverse=True)[1], np.full(len(rows), -1)
    if not own.any():
        raise InputError("Too few groups are left to tune on. Use more [split] folds, or pin the models' params.")
    fold[rows] = matched_folds(points[rows], ground, own, min(INNER_FOLDS, own.max() + 1), seed)
    return _holdouts("inner", fold, rows, ENOUGH_TO_TUNE)


def _far_blocks(points: np.ndarray, units: np.ndarray, among: np.ndarray) -> list[Holdout]:
    own, fold = np.unique(units[among], return_inverse=True)[1], np.full(len(among), -1)
    fold[among] = deal(points[among], PlaceTree(centres_of(points[among], own)).clusters(FAR_BLOCKS)[own], FAR_BLOCKS)
    blocks = _holdouts("far", fold, among, ENOUGH_NEAR)
    return [each for each in blocks if each.train.sum() >= max(among.sum() / 2, FEWEST_TO_LEARN_FROM)]
