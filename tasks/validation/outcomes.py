"""From folds to their records, and from records to AUC."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from deadzone.tasks.learners.refit import Refit
from deadzone.tasks.validation.folds import Batches, Folds, Pairs
from deadzone.tasks.validation.zones import Block, Sites

SKIPPED = -1
# A pair's outcome is counted in halves: 2 if the positive scores higher, 1 on a tie, 0 if lower.
PAIR_RECORD = np.dtype([("halves", "i1"), ("train_rows", "<i4")])
ROW_RECORD = np.dtype([("score", "<f8"), ("train_rows", "<i4")])  # a skipped row scores NaN


@dataclass(frozen=True, eq=False)
class FoldScorer:
    """The folds of one model at one radius."""

    route: Refit
    folds: Folds
    sites: Sites
    radius: float

    def __call__(self, start: int, stop: int) -> bytes:
        block = self.folds.block(start, stop, self.sites, self.radius)
        return score_block(self.route, block, record_type(self.folds)).tobytes()


def record_type(folds: Folds) -> np.dtype:
    return PAIR_RECORD if isinstance(folds, Pairs) else ROW_RECORD


def skipped_records(folds: Folds) -> np.ndarray:
    records = np.zeros(folds.size if isinstance(folds, Pairs) else len(folds.order), record_type(folds))
    records[_result_field(records)] = SKIPPED if isinstance(folds, Pairs) else np.nan
    return records


def score_block(route: Refit, block: Block, record: np.dtype) -> np.ndarray:
    train_rows, defined = route.census(block)
    margins = np.full(len(block), np.nan)
    if defined.any():
        margins[defined] = route.margins(block if defined.all() else block[defined])
    records = np.empty(len(block), record)
    records[_result_field(records)] = (
        np.where(defined, np.sign(margins) + 1, SKIPPED) if record == PAIR_RECORD else margins
    )
    records["train_rows"] = train_rows
    return records


def pair_outcomes(records: np.ndarray) -> np.ndarray:
    """1, ½ or 0 for each pair, and NaN for a skipped one."""
    return np.array([0, 0.5, 1, np.nan], dtype=np.float32)[records["halves"]]


def _result_field(records: np.ndarray) -> str:
    return "halves" if records.dtype == PAIR_RECORD else "score"


@dataclass(frozen=True)
class Auc:
    auc: float
    pairs_scored: int
    pairs_skipped: int
    train_rows: float  # the mean over the folds that were scored


def pair_auc(pairs: Pairs, records: np.ndarray, deposits: np.ndarray) -> Auc:
    """The mean outcome, taken within each deposit first."""
    scored = records["halves"] != SKIPPED
    count = int(np.count_nonzero(scored))
    if not count:
        return Auc(np.nan, 0, pairs.size, np.nan)
    owners = deposits[pairs.rows(0, pairs.size)[0]]
    auc = _mean_over_deposits(records["halves"] * scored / 2, scored, owners)
    return Auc(auc, count, pairs.size - count, float(records["train_rows"].sum(where=scored, dtype=np.int64) / count))


def pooled_auc(batches: Batches, records: np.ndarray, labels: np.ndarray, deposits: np.ndarray) -> Auc:
    """One AUC of the scores from all folds."""
    return _ranked(batches, records, labels, deposits, np.array([0, len(records)]))


def averaged_auc(batches: Batches, records: np.ndarray, labels: np.ndarray, deposits: np.ndarray) -> Auc:
    """The mean of each fold's own AUC."""
    return _ranked(batches, records, labels, deposits, batches.offsets)


def _ranked(batches: Batches, records: np.ndarray, labels: np.ndarray, deposits: np.ndarray, edges: np.ndarray) -> Auc:
    aucs, pairs, scored_pairs = [], 0, 0
    for rows, scores in zip(np.split(batches.order, edges[1:-1]), np.split(records["score"], edges[1:-1]), strict=True):
        positive, scored = labels[rows], ~np.isnan(scores)
        hits, others = scores[positive & scored], np.sort(scores[~positive & scored])
        pairs += int(positive.sum()) * int((~positive).sum())
        scored_pairs += len(hits) * len(others)
        if len(hits) and len(others):
            beaten = (np.searchsorted(others, hits, "left") + np.searchsorted(others, hits, "right")) / 2
            counts = np.full(len(hits), len(others))
            aucs.append(_mean_over_deposits(beaten, counts, deposits[rows[positive & scored]]))
    if not aucs:
        return Auc(np.nan, 0, pairs, np.nan)
    return Auc(float(np.mean(aucs)), scored_pairs, pairs - scored_pairs, mean_train_rows(batches, records))


def mean_train_rows(batches: Batches, records: np.ndarray) -> float:
    of_folds = records[batches.offsets[:-1]]
    sizes = of_folds["train_rows"][~np.isnan(of_folds["score"])]
    return float(sizes.mean()) if len(sizes) else np.nan


def _mean_over_deposits(wins: np.ndarray, counts: np.ndarray, owners: np.ndarray) -> float:
    totals = np.bincount(owners, weights=counts)
    return float(np.mean(np.bincount(owners, weights=wins)[totals > 0] / totals[totals > 0]))
