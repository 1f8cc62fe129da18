"""Where a map can be believed: ground that is like the samples, and ranks that hold when the samples change."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from deadzone.storage.exports import file_stem
from deadzone.storage.keys import content_key
from deadzone.storage.qgis import SPREAD, write_raster_style
from deadzone.storage.rasters.cog import Tile
from deadzone.storage.runs import RunFolder
from deadzone.tasks.encoding import stacked
from deadzone.tasks.evidence.extent import cell_size
from deadzone.tasks.mapping.applicability import Applicability, least_unlike
from deadzone.tasks.mapping.stability import RankSpread, Resampling
from deadzone.tasks.mapping.targets import Candidates
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.applicability import MUCH_UNLIKE, write_applicability
from deadzone.workflows.evidence.scoring import Predictor, in_parts, read_tiles, write_map
from deadzone.workflows.evidence.settings import APPLICABILITY
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.prospectivity.refits import Ranking, Refitting
from deadzone.workflows.prospectivity.settings import MappingStudy
from deadzone.workflows.study.samples import LabelledSamples
from deadzone.workflows.validation.models import StudyModel
from deadzone.workflows.wording import percent

METHOD = 1
FIGURES = "trust.json"


@dataclass(frozen=True)
class TrustPlan:
    study: MappingStudy
    models: list[str]  # those that learn from the samples
    applicability: Predictor | None  # gives `Applicability.signed`
    threshold: float
    refits: dict[str, list[Predictor]]

    @classmethod
    def of(
        cls, study: MappingStudy, models: Mapping[str, StudyModel], samples: LabelledSamples, pool: pd.DataFrame | None
    ) -> TrustPlan:
        """Each refit draws its negatives from the `pool`, or else from the samples' own."""
        models = _fitted(models)
        groups, applicability, threshold = np.asarray(samples.groups), None, np.nan
        if models and study.trust.applicability_cells:
            names = tuple(dict.fromkeys(name for model in models.values() for name in model.encoding.names))
            area = Applicability.of(features := samples.columns[list(names)], groups)
            signed, key = (
                partial(samples.gaps.over_draws, area.signed, least_unlike),
                content_key(METHOD, features, groups),
            )
            applicability = Predictor(APPLICABILITY, key, samples.gaps.needs(names), signed)
            threshold = area.threshold
        refits, rows, labels = {}, samples.columns, samples.labels
        if pool is not None:
            rows = stacked([rows[labels], samples.gaps.filled(pool)])
            groups, labels = np.resize(groups[labels], len(rows)), np.arange(len(rows)) < labels.sum()
        resampling = Resampling(groups, study.seed, study.trust.refits, int((~samples.labels).sum()))
        for name, model in models.items() if study.trust.spread_cells else ():
            own = rows[list(model.encoding.names)]
            refits[name] = Refitting(model.estimator, model.encoding, own, labels, resampling, samples.gaps).predictors(
                name
            )
        return cls(study, list(models), applicability, threshold, refits)

    def adapted(self, adapt: Callable[[Predictor], Predictor]) -> TrustPlan:
        refits = {name: list(map(adapt, predictors)) for name, predictors in self.refits.items()}
        return replace(self, applicability=self.applicability and adapt(self.applicability), refits=refits)

    def write(
        self, folder: RunFolder, executor: Executor, stack: Stack, candidates: Mapping[str, Candidates]
    ) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
        """Write the layers. Gives each model's targets, which the refits help to choose, and the figures of trust."""
        found: dict[str, pd.DataFrame] = {}
        figures, count = {}, self.study.targets.count
        if self.refits:
            found, figures["spread"] = self._write_spreads(folder, executor, stack, candidates)
        targets = {
            name: found[name] if name in found else each.targets(np.empty((0, len(each.probes))), count)
            for name, each in candidates.items()
        }
        if self.applicability:
            figures["applicability"] = write_applicability(
                self.applicability,
                self.threshold,
                folder,
                executor,
                stack.thinned(self.study.trust.applicability_cells),
            )
            for name in self.models:
                _add_dissimilarity(targets[name], self.applicability, stack)
        folder.write(FIGURES, lambda draft: draft.write_text(json.dumps(figures, indent=1), "utf-8"))
        return targets, figures

    def rankings(self, stack: Stack, coarse: Stack, probes: Mapping[str, np.ndarray]) -> dict[str, Ranking]:
        """Of the valid cells of `coarse`, and then of each model's `probes`, which are points on `stack`."""
        names = list(dict.fromkeys(name for predictors in self.refits.values() for name in predictors[0].columns))
        rows, cols = coarse.valid_cells()
        xy = np.vstack([coarse.grid.xy(rows, cols), *(probes[name] for name in self.refits)])
        values, areas = stack.columns(*stack.grid.cells(xy), names), coarse.grid.row_areas(rows)
        rankings, start = {}, len(rows)
        for name, predictors in self.refits.items():
            own = np.r_[: len(rows), start : (start := start + len(probes[name]))]
            rankings[name] = Ranking(
                predictors, {column: values[column][own] for column in predictors[0].columns}, areas
            )
        return rankings

    def _write_spreads(
        self, folder: RunFolder, executor: Executor, stack: Stack, candidates: Mapping[str, Candidates]
    ) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
        coarse, targets, fits = stack.thinned(self.study.trust.spread_cells), {}, {}
        probes = {name: stack.grid.xy(*np.divmod(candidates[name].probes, stack.grid.shape[1])) for name in self.refits}
        rankings, grid, ground = self.rankings(stack, coarse, probes), coarse.grid, coarse.mask.cells
        executor.run([ranking.job() for ranking in rankings.values()], "Refits")
        for name, ranking in rankings.items():
            percentiles, cells = partial(ranking.percentiles, executor.journal), ground + len(probes[name])
            spread = RankSpread.of(percentiles(), cells, 100 - self.study.targets.top)
            tiles = _scattered(coarse, np.array([spread.deviation, spread.in_top]))
            write_map(folder, spread_file(name), grid, ["rank_spread", "in_top"], tiles)
            write_raster_style(folder, spread_file(name), SPREAD)
            at_probes = np.reshape([fit[ground:] for fit in percentiles()], (spread.fits, len(probes[name])))
            own = candidates[name].targets(at_probes, self.study.targets.count)
            nearest = ground + KDTree(probes[name]).query(own[["peak_x", "peak_y"]].to_numpy())[1]
            targets[name] = own.assign(
                peak_rank_spread=spread.deviation[nearest].round(2), peak_in_top=spread.in_top[nearest].round(3)
            )
            fits[name] = spread.fits
        return targets, {"refits": self.study.trust.refits, "fitted": fits, "cell_m": max(cell_size(grid))}


def spread_file(model: str) -> str:
    return f"maps/spread/{file_stem(model)}.tif"


def trust_findings(figures: Mapping[str, Any]) -> list[str]:
    if (share := figures.get("applicability", {}).get("unlike_share", 0)) < MUCH_UNLIKE:
        return []
    return [f"No AUC speaks for ground that is unlike any training sample: {percent(share)} of the area."]


def trust_notes(figures: Mapping[str, Any]) -> list[str]:
    spread = figures.get("spread", {"fitted": {}})
    return [
        f"'{name}' could be fitted to only {count} of {spread['refits']} resamples, so its spread is "
        f"{'missing' if count < 2 else 'rough'}."
        for name, count in spread["fitted"].items()
        if count < spread["refits"]
    ]


def _fitted(models: Mapping[str, StudyModel]) -> dict[str, StudyModel]:
    """A ready map learns nothing from the samples, so neither layer says anything of it."""
    return {name: model for name, model in models.items() if model.family.learns}


def _add_dissimilarity(targets: pd.DataFrame, predictor: Predictor, stack: Stack) -> None:
    """From every cell of each target, however coarse the layer."""
    targets["dissimilarity"] = targets["unlike_share"] = np.nan
    if len(targets):
        rows, cols = np.divmod(np.concatenate(targets["members"].tolist()), stack.grid.shape[1])
        signed = in_parts(predictor.function, stack.columns(rows, cols, predictor.columns))
        owners, areas = np.repeat(np.arange(len(targets)), targets["cells"]), stack.grid.row_areas(rows)
        for column, values in ("dissimilarity", np.abs(signed)), ("unlike_share", np.signbit(signed)):
            targets[column] = (np.bincount(owners, values * areas) / np.bincount(owners, areas)).round(4)


def _scattered(stack: Stack, bands: np.ndarray) -> Iterator[Tile]:
    """Tiles from values in the order of `Stack.valid_cells`."""
    start = 0
    for window, mask in read_tiles(stack.grid, stack.mask):
        tile = np.full((len(bands), *mask.shape), np.nan, np.float32)
        tile[:, mask > 0] = bands[:, start : (start := start + int(np.count_nonzero(mask)))]
        yield window, list(tile)
