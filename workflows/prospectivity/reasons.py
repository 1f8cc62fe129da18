"""Why each target is one, and what to beware of there."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deadzone.tasks.evidence.interpolation import InverseDistance
from deadzone.tasks.mapping.targets import LEADING
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.coverage import ancestry
from deadzone.workflows.evidence.explaining import Explainer, GroundSample
from deadzone.workflows.evidence.scoring import Predictor
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.wording import joined

MOST_REASONS = 3
WORTH_NAMING = 0.2  # of the largest contribution
USUAL = 15  # percentiles either side of the median
UNLIKE, EDGE, GAP, LONE = "lies on unlike ground", "lies on an edge", "lies in a gap of a layer", "rests on one sample"
EDGE_CELLS = 2
ANOMALOUS = 30  # percentiles from the median


@dataclass(frozen=True)
class Explained:
    targets: dict[str, pd.DataFrame]  # by model, with `rock_unit`, `reasons` and `cautions`
    explanations: pd.DataFrame
    responses: pd.DataFrame


@dataclass(frozen=True)
class Reasons:
    stack: Stack
    interpolated: Mapping[str, InverseDistance]  # the samples behind each layer that has some

    def explain(
        self,
        predictors: Sequence[Predictor],
        means: Mapping[str, float],
        targets: Mapping[str, pd.DataFrame],
        executor: Executor,
    ) -> Explained:
        """Each target is explained at its peak."""
        names = list(dict.fromkeys([*(name for each in predictors for name in each.columns), *self.interpolated]))
        ground = GroundSample.of(self.stack, names)
        explainers = {each.name: Explainer(each, ground, means[each.name]) for each in predictors}
        peaks = {
            model: self.stack.columns(*self.stack.cells(own[["peak_x", "peak_y"]].to_numpy()), names)
            for model, own in targets.items()
        }
        jobs = {model: explainers[model].contributions_job(own, LEADING) for model, own in peaks.items()}
        executor.run([*jobs.values(), *(each.responses_job for each in explainers.values())], "Reasons")
        tables, described = [], {}
        for model, own in targets.items():
            columns = explainers[model].predictor.columns
            table = pd.DataFrame(
                {
                    "model": model,
                    "id": own["id"].repeat(len(columns)).to_numpy(),
                    "layer": np.tile(columns, len(own)),
                    "value": np.ravel([ground.as_text(name, peaks[model][name]) for name in columns], "F"),
                    "ground_percentile": np.ravel(
                        [ground.percentiles(name, peaks[model][name]) for name in columns], "F"
                    ),
                    "contribution": explainers[model].contributions(jobs[model], executor.journal).ravel(),
                }
            )
            table = table.iloc[np.lexsort([-table["contribution"], table.index // len(columns)])]
            tables.append(table)
            described[model] = self._described(own, table, ground)
        responses = pd.concat([each.responses(executor.journal) for each in explainers.values()], ignore_index=True)
        return Explained(described, pd.concat(tables, ignore_index=True), responses)

    def _described(self, targets: pd.DataFrame, explanations: pd.DataFrame, ground: GroundSample) -> pd.DataFrame:
        lines = np.split(explanations.iloc[:, 2:].to_numpy(object), len(targets)) if len(targets) else []
        peaks = targets[["peak_x", "peak_y"]].to_numpy()
        flags = {
            UNLIKE: targets.get("unlike_share", np.zeros(len(targets))) > 0.5,
            EDGE: self._on_edge(targets),
            GAP: [any(value == "" for _, value, *_ in own) for own in lines],
            LONE: [self._is_lone(peak, _leading(own), ground) for peak, own in zip(peaks, lines, strict=True)],
        }
        cautions = ["; ".join(np.compress(own, list(flags))) for own in zip(*flags.values(), strict=True)]
        coded = [name for name in self.stack.names if name in ground.legends]
        rock = min(coded, key=lambda name: name not in ground.columns, default=None)
        units = ground.as_text(rock, self.stack.layers[rock].chunks.at(*self.stack.cells(peaks))) if rock else ""
        return targets.assign(rock_unit=units, reasons=list(map(_sentence, lines)), cautions=cautions)

    def _on_edge(self, targets: pd.DataFrame) -> np.ndarray:
        """Where filters and interpolation leave artefacts, and the anomaly may go on unseen."""
        if targets.empty:
            return np.zeros(0, dtype=bool)
        rows, cols = np.divmod(np.concatenate(targets["members"].tolist()), self.stack.grid.shape[1])
        down, across = EDGE_CELLS * np.array([[1, -1, 0, 0], [0, 0, 1, -1]])[..., None]
        valid = self.stack.mask.chunks.at((rows + down).ravel(), (cols + across).ravel()).reshape(4, -1).all(axis=0)
        return np.bincount(np.repeat(np.arange(len(targets)), targets["cells"]), ~valid) > 0

    def _is_lone(self, peak: np.ndarray, leading: np.ndarray, ground: GroundSample) -> bool:
        """Whether a leading reason is an anomaly that falls over half the way to the median without one sample."""
        point = self.stack.grid.ruler.points(peak[None])[0]
        layers = [name for name, *_ in leading if name in self.stack.layers]
        for name in self.interpolated.keys() & {
            each for layer in layers for each in ancestry(layer, self.stack.layers)
        }:
            own, *others = ground.percentiles(name, self.interpolated[name].without_each(point)) - 50
            if abs(own) > ANOMALOUS and np.any(np.sign(own) * np.array(others) < abs(own) / 2):
                return True
        return False


def _leading(lines: np.ndarray) -> np.ndarray:
    """Of a target's layer, value, percentile and contribution, the greatest first."""
    return np.asarray(lines[lines[:, 3] > max(WORTH_NAMING * lines[0, 3], 0)][:MOST_REASONS])


def _sentence(lines: np.ndarray) -> str:
    if not len(leading := _leading(lines)):
        return "No layer lifts it above the mean of the ground."
    against = f", despite {_phrase(*lines[-1, :3])}" if lines[-1, 3] < -WORTH_NAMING * lines[0, 3] else ""
    return f"It scores for {joined([_phrase(*line[:3]) for line in leading])}{against}."


def _phrase(layer: str, value: str, percentile: float) -> str:
    if not value:
        return f"the likely values of {layer}"
    if np.isnan(percentile):
        return f"{layer} '{value}'"
    if abs(percentile - 50) < USUAL:
        return f"middling {layer}"
    share = max(round(min(percentile, 100 - percentile)), 1)
    return f"high {layer} (top {share}%)" if percentile > 50 else f"low {layer} (bottom {share}%)"
