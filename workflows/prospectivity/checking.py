"""What `deadzone check` says of a study from GIS files."""

from __future__ import annotations

import math
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from affine import Affine

from deadzone.errors import first_few
from deadzone.storage.rasters.raster import Raster
from deadzone.tasks.evidence.extent import cell_size
from deadzone.tasks.evidence.grid import Grid, crs_label
from deadzone.tasks.mapping.targets import MOST_PROBES
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.engine.progress import duration, expected_time
from deadzone.workflows.evidence.scoring import Function, Predictor
from deadzone.workflows.evidence.stack import Stack, lattice_stride
from deadzone.workflows.evidence.stacking import StackPlan
from deadzone.workflows.evidence.windows import TILE, grid_of
from deadzone.workflows.prospectivity.draws import redrawn_validation
from deadzone.workflows.prospectivity.gap_findings import gap_findings
from deadzone.workflows.prospectivity.maps import mappable, predictor_of
from deadzone.workflows.prospectivity.sampling import Sampling
from deadzone.workflows.prospectivity.top_ground import TargetGround
from deadzone.workflows.prospectivity.trust import TrustPlan
from deadzone.workflows.summary import Summary
from deadzone.workflows.validation.plan import ValidationPlan
from deadzone.workflows.wording import Subject, area, length

MOST_CELLS_PREVIEWED = 10_000_000
CELLS_OF_A_TRIAL = 4096
SCORES_FOR_A_LAYERS_REASONS = 25_000
ROWS_LISTED = 20
SECONDS_WORTH_SAVING = 60
# Measured: compressing a chunk; ranking, compressing and drawing a map; starting, and writing the report.
SECONDS_TO_STORE_A_CELL, SECONDS_TO_WRITE_A_MAP_CELL, SECONDS_ALONE = 4e-9, 2e-7, 9
SECONDS_TO_DRAW_FROM_A_CELL = 1e-8


def check_plan(
    plan: StackPlan, sample: Callable[[Stack], tuple[Sampling, TargetGround]], doubts: Callable[[Stack], list[str]]
) -> Summary:
    """Build the stack in a scratch folder (coarser, if it is large), and sample it as a run would."""
    grid = plan.grid
    rows = [_as_read(raster) for raster in plan.rasters]
    factor = math.ceil(math.sqrt(grid.size / MOST_CELLS_PREVIEWED))
    shape = math.ceil(grid.shape[0] / factor), math.ceil(grid.shape[1] / factor)
    preview = plan.on(Grid(grid.crs, grid.transform @ Affine.scale(factor), shape)) if factor > 1 else plan
    with tempfile.TemporaryDirectory() as scratch, Executor() as executor:
        stack = preview.compute(Path(scratch) / "layers", executor)
        sampling, ground = sample(stack)
        study, listing, rules = sampling.study, sampling.listing, ground.rules
        validation = ValidationPlan.of(sampling.samples, study, sampling.path, worth_by_default=True)
        on_samples = [*sampling.notes, *gap_findings(study, stack, sampling.table, listing)]
        mapped = {name: validation.models[name] for name in mappable(validation.models, stack.names)}
        predictors = [predictor_of(name, model, validation.samples) for name, model in mapped.items()]
        by_model = _validation_seconds(validation)
        seconds = {
            "stack": _stack_seconds(plan, stack),
            "validation": sum(by_model.values()),
            "maps": _map_seconds(predictors, stack) * factor**2,
            "reasons": sum(
                _map_seconds([each], stack) / stack.mask.cells * len(each.columns) * SCORES_FOR_A_LAYERS_REASONS
                for each in predictors
            ),
        }
        if study.draws > 1:
            seconds[f"{study.draws} draws"] = _draws_seconds(sampling, validation, factor)
        seconds |= _trust_seconds(TrustPlan.of(study, mapped, sampling.samples, None), stack, factor)
    writing = SECONDS_TO_WRITE_A_MAP_CELL * grid.size * len(predictors)
    for operation in study.evidence.derived:
        if operation.name in [raster.name for raster in plan.rasters]:
            continue
        layer = stack.layers[operation.name]
        found = layer.lowest, layer.highest, 1 - layer.cells / stack.grid.size
        rows.append(_row(operation.name, operation.op, grid, layer.legend is not None, *found))
    notes = [
        f"The grid has {grid.shape[0]:,} x {grid.shape[1]:,} cells of {_cell(grid)} in {crs_label(grid.crs)}; "
        f"{stack.mask.cells / stack.grid.size:.1%} of them are valid ground.",
        f"Features: {', '.join(sampling.features)}.",
        *doubts(stack),
        *on_samples,
        f"Targets will be of {area(rules.min_area)} to {area(rules.max_area)}, {length(rules.spacing)} apart, and over "
        f"{length(rules.deposit_buffer)} from a known deposit.",
        f"{expected_time(sum(seconds.values()), SECONDS_ALONE + writing)} The work, on one core: "
        f"{', '.join(f'{stage} {duration(taken)}' for stage, taken in seconds.items())}.",
    ]
    if by_model[slowest := max(by_model, key=by_model.__getitem__)] > SECONDS_WORTH_SAVING:
        notes.append(
            f"Validating '{slowest}' takes {duration(by_model[slowest])} of that. For a first look, give fewer "
            "`radii` or `pairs` in [validation]."
        )
    if factor > 1:
        notes.append(f"Derived layers and valid ground were judged on cells {factor} times as wide: a run may differ.")
    tables = {"Layers": pd.DataFrame(rows)}
    if (changed := listing[listing["reason"] != ""]).size:
        tables["Rows merged or left out"] = _by_reason(changed)
    return Summary(tables, list(map(Subject.of(study.subject).say, notes)))


def _by_reason(changed: pd.DataFrame) -> pd.DataFrame:
    """A regional file has thousands of rows off the grid, which would bury the few that matter."""
    word = changed.columns[0]
    if len(changed) <= ROWS_LISTED:
        return changed[[word, "status", "reason"]]
    kinds = changed["reason"].str.replace(r"\d+ of its \d+ cells", "some cells", regex=True)
    kinds = kinds.str.replace(rf"the deposit of {word} \d+", "another deposit", regex=True)
    rows = changed.assign(reason=kinds).groupby(["status", "reason"])[word]
    first = rows.agg(lambda own: first_few(own.tolist()))
    return pd.DataFrame({"rows": rows.size(), f"{word}s": first}).reset_index()


def _validation_seconds(validation: ValidationPlan) -> dict[str, float]:
    """By model, so that a user can see which one to drop."""
    plans = {name: replace(validation.auc, models={name: model}) for name, model in validation.auc.models.items()}
    return {
        name: replace(validation, analyses=replace(validation.analyses, plan=plan)).seconds()
        for name, plan in plans.items()
    }


def _as_read(raster: Raster) -> dict[str, Any]:
    raster.refuse_sentinel()
    return _row(
        raster.name,
        f"{len(raster.tiles)} tiles" if raster.tiles else raster.path.name,
        grid_of(raster),
        raster.legend is not None,
        *raster.survey[:3],
    )


def _row(name: str, source: str, grid: Grid, coded: bool, lowest: float, highest: float, gaps: float) -> dict[str, Any]:
    return {
        "layer": name,
        "from": source,
        "kind": "categories" if coded else "continuous",
        "CRS": crs_label(grid.crs),
        "cell": _cell(grid),
        "lowest": lowest,
        "highest": highest,
        "nodata": f"{gaps:.1%}",
    }


def _cell(grid: Grid) -> str:
    return " x ".join(dict.fromkeys(f"{float(f'{side:.4g}'):,g}" for side in cell_size(grid))) + " m"


def _stack_seconds(plan: StackPlan, preview: Stack) -> float:
    """From one tile of each layer on the real grid. Its inputs are stood in for by a piece of the preview."""
    grid, total = plan.grid, 0.0
    windows = grid.windows(*TILE)
    window = windows[len(windows) // 2 if len(windows) > 8 else 0]
    shape = [span.stop - span.start for span in window]
    for name in plan.names:
        recipe = plan.recipes[name]
        piece = [slice(0, min(length, end)) for length, end in zip(shape, preview.grid.shape, strict=True)]
        padding = [
            (halo, halo + length - span.stop) for halo, length, span in zip(recipe.halo, shape, piece, strict=True)
        ]
        inputs = [np.pad(preview.layers[source].chunks.read(*piece), padding, "symmetric") for source in recipe.inputs]
        began = time.perf_counter()
        recipe.compute(grid, window, *inputs, **preview.layers[name].from_data)
        total += (time.perf_counter() - began) / math.prod(shape) + SECONDS_TO_STORE_A_CELL
    return total * grid.size


def _draws_seconds(sampling: Sampling, validation: ValidationPlan, factor: int) -> float:
    study, stack, other = sampling.study, sampling.stack, redrawn_validation(validation, sampling.redrawn(1), 1)
    return (study.draws - 1) * (other.seconds() + SECONDS_TO_DRAW_FROM_A_CELL * stack.grid.size * factor**2)


def _trust_seconds(trust: TrustPlan, stack: Stack, factor: int) -> dict[str, float]:
    """A refit is timed on two sizes of lattice, to tell its fit from its cells."""
    settings, valid, seconds = trust.study.trust, stack.mask.cells * factor**2, {}
    if trust.applicability:
        share = factor**2 / lattice_stride(valid, settings.applicability_cells) ** 2
        seconds["applicability"] = _map_seconds([trust.applicability], stack) * share
    if trust.refits:
        cells, lattice = valid / lattice_stride(valid, settings.spread_cells) ** 2, stack.thinned(CELLS_OF_A_TRIAL)
        each = 0.0
        for ranking in trust.rankings(stack, lattice, dict.fromkeys(trust.refits, np.empty((0, 2)))).values():
            refit, one = ranking.refits[0].function, {name: values[:1] for name, values in ranking.cells.items()}
            fit, whole = (_seconds(refit, columns) for columns in (one, ranking.cells))
            each += fit + max(whole - fit, 0) * (cells + MOST_PROBES / 2) / lattice.mask.cells
        seconds["refits"] = each * settings.refits
    return seconds


def _seconds(function: Function, columns: dict[str, np.ndarray]) -> float:
    function({name: values[:1] for name, values in columns.items()})  # compiling
    began = time.perf_counter()
    function(columns)
    return time.perf_counter() - began


def _map_seconds(predictors: Sequence[Predictor], stack: Stack) -> float:
    """From a trial of each on a run of valid cells."""
    window = max(stack.grid.windows(*TILE), key=lambda window: np.count_nonzero(stack.mask.chunks.read(*window)))
    rows, cols = (
        line[:CELLS_OF_A_TRIAL] + span.start
        for line, span in zip(np.nonzero(stack.mask.chunks.read(*window)), window, strict=True)
    )
    total = 0.0
    for predictor in predictors:
        total += (
            _seconds(predictor.function, stack.columns(rows, cols, predictor.columns)) / len(rows) * stack.mask.cells
        )
    return total
