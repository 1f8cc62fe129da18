"""Prospectivity maps: scores and their percentiles as a GeoTIFF, and ranked targets with their reasons."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from deadzone.errors import InputError
from deadzone.storage.keys import content_key
from deadzone.storage.qgis import RANK, write_raster_style
from deadzone.storage.rasters.cog import map_file, write_cog
from deadzone.storage.rasters.store import Layer
from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.evidence.distribution import Distribution
from deadzone.tasks.evidence.grid import Grid
from deadzone.tasks.models.routes import fit_scorer
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.evidence.scoring import COORDINATES, Predictor, mean_of, read_tiles, score_stack
from deadzone.workflows.evidence.windows import TILE
from deadzone.workflows.prospectivity.reasons import Reasons
from deadzone.workflows.prospectivity.target_tables import one_table, target_findings, write_targets
from deadzone.workflows.prospectivity.top_ground import TargetGround
from deadzone.workflows.prospectivity.trust import TrustPlan, trust_findings, trust_notes
from deadzone.workflows.study.samples import LabelledSamples
from deadzone.workflows.validation.models import StudyModel

METHOD = 4  # raised when any map's values change
BANDS = ("score", "percentile")


def predictor_of(name: str, model: StudyModel, samples: LabelledSamples) -> Predictor:
    """A model, fitted to all samples."""
    columns = model.encoding.names
    try:
        scorer = fit_scorer(model.estimator, model.encoding, samples.columns, samples.labels)
    except ValueError as error:
        raise InputError(f"Model '{name}' cannot be fitted to the samples: {error}. Change its params.") from None
    key = content_key(METHOD, model.estimator, samples.columns[list(columns)], samples.labels, model.encoding.scales)
    if not (gappy := tuple(name for name in columns if name in samples.gaps.fillers)):
        return Predictor(name, key, columns, scorer, is_additive=model.family.is_additive)
    columns, scorer = samples.gaps.needs(columns), partial(samples.gaps.mean_score, scorer)
    return Predictor(name, content_key(key, samples.columns[list(columns)]), columns, scorer, partial_layers=gappy)


def mappable(models: Mapping[str, StudyModel], layers: Iterable[str]) -> list[str]:
    """The models whose every feature is known everywhere."""
    everywhere = {*layers, *COORDINATES}
    return [name for name, model in models.items() if everywhere >= set(model.encoding.names)]


@dataclass(frozen=True)
class Mapmaker:
    predictors: Sequence[Predictor]
    ground: TargetGround
    trust: TrustPlan
    reasons: Reasons | None  # without them, the targets get no files either

    def write(self, run: StoredRun, folder: RunFolder, executor: Executor) -> StoredRun:
        """`run` has its `deposits`."""
        stack, candidates, tops = self.ground.stack, {}, {}
        grid, maps = stack.grid, score_stack(folder, executor, stack, self.predictors)
        with ExitStack() as background:  # GDAL compresses on its own threads while the targets are found
            for name, scores in maps.items():
                if lacking := stack.mask.cells - scores.cells:
                    raise InputError(f"Model '{name}' gives no score to {lacking:,} cells. Change its params.")
                spread = Distribution.of(grid, grid.windows(*TILE), scores.chunks.read, scores.cells)
                background.enter_context(folder.writing(map_file(name), partial(_write_map, grid, scores, spread)))
                write_raster_style(folder, map_file(name), RANK)
                candidates[name], tops[name] = self.ground.candidates(scores, spread)
            targets, trust = self.trust.write(folder, executor, stack, candidates)
            rules = asdict(self.ground.rules) | {"tops": tops}
            run = replace(run, maps=list(maps), trust=trust, rules=rules)
            if self.reasons:
                means = {name: mean_of(grid, scores) for name, scores in maps.items()}
                explained = self.reasons.explain(self.predictors, means, targets, executor)
                run = replace(run, explanations=explained.explanations, responses=explained.responses)
                targets = explained.targets
        licences = pd.DataFrame({"geometry": self.ground.licences}) if self.ground.within else None
        run = replace(run, targets=one_table(targets, run.deposits, grid), licences=licences)
        if self.reasons:
            write_targets(folder, run, grid.crs)
        barren = [
            f"'{name}' has no new target: its highest ground is too small, too near the known deposits, or one wide "
            "tie."
            for name, own in targets.items()
            if name != run.leading_map and not (own["status"] == "new").any()
        ]
        findings = [*run.findings, *target_findings(run), *trust_findings(trust)]
        return replace(run, findings=findings, notes=[*run.notes, *barren, *trust_notes(trust)])


def _write_map(grid: Grid, scores: Layer, spread: Distribution, path: Path) -> None:
    tiles = ((window, [values, spread.percentiles(values)]) for window, values in read_tiles(grid, scores))
    write_cog(path, grid.crs, grid.transform, grid.shape, BANDS, tiles)
