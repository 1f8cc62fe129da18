"""Where a map can be believed: ground that is like the samples, and ranks that hold when the samples change."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deadzone.storage.exports import file_stem
from deadzone.storage.keys import content_key
from deadzone.storage.rasters.cog import Tile, map_file, write_cog
from deadzone.storage.runs import RunFolder
from deadzone.tasks.evidence.extent import cell_size
from deadzone.tasks.mapping.applicability import Applicability, least_unlike
from deadzone.tasks.models.routes import encoding_for
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.scoring import Predictor, in_parts, read_tiles, score_stack, write_map
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.prospectivity.map_figure import Marks, Thumbnail, draw_applicability, draw_spread
from deadzone.workflows.prospectivity.refits import Ranking, Refitting
from deadzone.workflows.prospectivity.settings import APPLICABILITY, MappingStudy
from deadzone.workflows.study.samples import LabelledSamples
from deadzone.workflows.validation.models import StudyModel
from deadzone.workflows.wording import length, percent

METHOD = 1
FIGURES = "trust.json"
DRAWS, RESAMPLES = "background draws", "resamples of the deposits"


@dataclass(frozen=True)
class TrustPlan:
    study: MappingStudy
    models: list[str]  # those that learn from the samples
    applicability: Predictor | None  # gives `Applicability.signed`
    threshold: float
    refits: dict[str, list[Predictor]]
    across: str  # what differs between the refits

    @classmethod
    def of(cls, study: MappingStudy, models: Mapping[str, StudyModel], draws: Sequence[LabelledSamples]) -> TrustPlan:
        """`draws` begins with the study's own samples."""
        samples, models = draws[0], _fitted(models)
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
        refits = {}
        for name, model in models.items() if study.trust.spread_cells else ():
            tables = [draw.columns[list(model.encoding.names)] for draw in draws]
            fits = [
                Refitting(
                    model.estimator,
                    encoding_for(model.estimator, each, draw.standardize),
                    each,
                    draw.labels,
                    gaps=draw.gaps,
                )
                for each, draw in zip(tables, draws, strict=True)
            ]
            if len(draws) == 1:
                fits = [replace(fits[0], resampling=(groups, study.seed, at)) for at in range(study.trust.refits)]
            refits[name] = [fit.predictor(name) for fit in fits]
        return cls(study, list(models), applicability, threshold, refits, DRAWS if draws[1:] else RESAMPLES)

    def adapted(self, adapt: Callable[[Predictor], Predictor]) -> TrustPlan:
        refits = {name: list(map(adapt, predictors)) for name, predictors in self.refits.items()}
        return replace(self, applicability=self.applicability and adapt(self.applicability), refits=refits)

    def write(self, folder: RunFolder, executor: Executor, stack: Stack, marks: Mapping[str, Marks]) -> dict[str, Any]:
        """Write the layers and their figures, and add columns to each model's targets."""
        figures = {}
        if self.applicability:
            figures["applicability"] = self._write_applicability(self.applicability, folder, executor, stack, marks)
        if self.refits:
            figures["spread"] = self._write_spreads(folder, executor, stack, marks)
        folder.write(FIGURES, lambda draft: draft.write_text(json.dumps(figures, indent=1), "utf-8"))
        return figures

    def rankings(self, stack: Stack, coarse: Stack, peaks: Mapping[str, np.ndarray]) -> dict[str, Ranking]:
        """Of the valid cells of `coarse`, and then of each model's `peaks`, which are points on `stack`."""
        names = list(dict.fromkeys(name for predictors in self.refits.values() for name in predictors[0].columns))
        rows, cols = coarse.valid_cells()
        xy = np.vstack([coarse.grid.xy(rows, cols), *(peaks[name] for name in self.refits)])
        values, areas = stack.columns(*stack.grid.cells(xy), names), coarse.grid.row_areas(rows)
        rankings, start = {}, len(rows)
        for name, predictors in self.refits.items():
            own = np.r_[: len(rows), start : (start := start + len(peaks[name]))]
            rankings[name] = Ranking(
                predictors, {column: values[column][own] for column in predictors[0].columns}, areas
            )
        return rankings

    def _write_applicability(
        self, predictor: Predictor, folder: RunFolder, executor: Executor, stack: Stack, marks: Mapping[str, Marks]
    ) -> dict[str, Any]:
        coarse = stack.thinned(self.study.trust.applicability_cells)
        layer = score_stack(folder, executor, coarse, [predictor], "applicability")[predictor.name]
        grid, picture, areas = coarse.grid, Thumbnail(coarse.grid), np.zeros(2)
        tiles = (
            (window, [np.abs(signed), np.where(np.isnan(signed), signed, np.signbit(signed))])
            for window, signed in read_tiles(grid, layer)
        )
        about: dict[str, Any] = {"crs": grid.crs, "transform": grid.transform, "shape": grid.shape, "tiles": tiles}
        with folder.writing(map_file(predictor.name), partial(write_cog, bands=("dissimilarity", "unlike"), **about)):
            for window, signed in read_tiles(grid, layer):
                picture.add(window, signed)
                valid = ~np.isnan(signed)
                areas += np.array([valid & np.signbit(signed), valid]).sum(axis=2) @ grid.row_areas(window[0])
            draw_applicability(folder, picture, self.threshold, next(iter(marks.values())).deposits)
            for name in self.models:
                _add_dissimilarity(marks[name].targets, predictor, stack)
        share = float(areas[0] / areas[1])
        return {"threshold": self.threshold, "unlike_share": share, "cell_m": max(cell_size(grid))}

    def _write_spreads(
        self, folder: RunFolder, executor: Executor, stack: Stack, marks: Mapping[str, Marks]
    ) -> dict[str, Any]:
        coarse, fits = stack.thinned(self.study.trust.spread_cells), {}
        peaks = {name: marks[name].targets[["peak_x", "peak_y"]].to_numpy() for name in self.refits}
        rankings, grid, ground = self.rankings(stack, coarse, peaks), coarse.grid, coarse.mask.cells
        executor.run([ranking.job() for ranking in rankings.values()], "Rank spread")
        for name, ranking in rankings.items():
            spread, picture = ranking.spread(executor.journal, 100 - self.study.targets.top), Thumbnail(grid)
            marks[name].targets["peak_rank_spread"] = spread.deviation[ground:].round(2)
            marks[name].targets["peak_in_top"] = spread.in_top[ground:].round(3)
            tiles = list(_scattered(coarse, np.array([spread.deviation, spread.in_top]), picture))
            write_map(folder, spread_file(name), grid, ["rank_spread", "in_top"], tiles)
            draw_spread(folder, name, picture, f"{spread.fits} {self.across}", marks[name])
            fits[name] = spread.fits
        asked = len(next(iter(self.refits.values())))
        return {"across": self.across, "refits": asked, "fitted": fits, "cell_m": max(cell_size(grid))}


def spread_file(model: str) -> str:
    return f"maps/spread/{file_stem(model)}.tif"


def trust_notes(figures: Mapping[str, Any]) -> list[str]:
    notes = []
    if area := figures.get("applicability"):
        notes.append(
            f"Ground unlike any training sample is {percent(area['unlike_share'])} of the area (a dissimilarity over "
            f"{area['threshold']:.3g}, or a category that no sample has). No AUC speaks for that ground."
        )
    if spread := figures.get("spread"):
        notes.append(
            f"The spread of ranks is across {spread['refits']} {spread['across']}, at each target's peak "
            f"and at cells {length(spread['cell_m'])} apart."
            + (" It leaves out the luck of which deposits are known." if spread["across"] == DRAWS else "")
        )
        notes += [
            f"'{name}' could be fitted to only {count} of them, so its spread is {'missing' if count < 2 else 'rough'}."
            for name, count in spread["fitted"].items()
            if count < spread["refits"]
        ]
    return notes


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


def _scattered(stack: Stack, bands: np.ndarray, picture: Thumbnail) -> Iterator[Tile]:
    """Tiles from values in the order of `Stack.valid_cells`. The first band goes to the picture too."""
    start = 0
    for window, mask in read_tiles(stack.grid, stack.mask):
        tile = np.full((len(bands), *mask.shape), np.nan, np.float32)
        tile[:, mask > 0] = bands[:, start : (start := start + int(np.count_nonzero(mask)))]
        picture.add(window, tile[0])
        yield window, list(tile)
