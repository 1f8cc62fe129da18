"""The samples of a study from rasters: deposits and background, or a labelled table, with the layers' values."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from deadzone.errors import InputError
from deadzone.storage.rasters.store import Layer
from deadzone.tasks.evidence.grid import Window
from deadzone.tasks.mapping.background import EFFORT_SHARE, draw_background
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.evidence.windows import TILE
from deadzone.workflows.prospectivity.occurrences import SampledSites, SitesOnGrid
from deadzone.workflows.prospectivity.settings import MappingStudy
from deadzone.workflows.study.samples import MOST_CATEGORIES, LabelledSamples
from deadzone.workflows.wording import counted

FEWEST_SITES = 10


def sample_table(study: MappingStudy, sites: SitesOnGrid, settled: SampledSites, stack: Stack) -> pd.DataFrame:
    """The rows of samples.csv: x, y, label, group, and every layer's raw value."""
    grid, groups = stack.grid, settled.groups
    labels = np.ones(len(groups), dtype=bool) if sites.labels is None else sites.labels[settled.owners]
    if (deposits := len(np.unique(groups[labels]))) < 2 or (sites.labels is not None and labels.all()):
        causes = settled.listing["reason"][settled.listing["status"] != "used"].value_counts()
        raise InputError(
            f"{sites.path}: {counted(deposits, 'deposit')}{' and no absences' if deposits > 1 else ''} on valid "
            f"ground, too few to validate{''.join(f'; {count} x {cause}' for cause, count in causes.head(3).items())}. "
            "Add more, or widen the area."
        )
    # `check` samples a coarser copy of the stack.
    rows, cols = stack.cells(sites.grid.xy(*np.divmod(settled.cells, sites.grid.shape[1])))
    cells = rows * grid.shape[1] + cols
    if study.occurrences:
        background = _background(study, study.seed, stack, cells, sites.path)
        cells = np.append(cells, background)
        labels = np.append(labels, np.zeros(len(background), dtype=bool))
        groups = np.append(groups, groups.max() + 1 + pd.factorize(background)[0])  # a site's repeats are one group
    own = [] if sites.columns is None else [sites.columns.iloc[settled.owners].reset_index(drop=True)]
    return pd.concat([_table(stack, cells, labels.astype(int), groups), *own], axis=1)


def redrawn(samples: LabelledSamples, draw: int, study: MappingStudy, stack: Stack) -> LabelledSamples:
    """The same deposits, with another background."""
    assert study.occurrences is not None
    rows, cols = stack.cells(samples.coords[samples.labels])
    deposits = rows * stack.grid.shape[1] + cols
    section = study.occurrences.model_copy(update={"background": study.occurrences.background + 1})
    if (
        draw == 1
        and len(_background(study.model_copy(update={"occurrences": section}), 0, stack, deposits, samples.source))
        < section.background
    ):
        raise InputError(
            f"{samples.source}: the background takes all {(~samples.labels).sum():,} cells that can be drawn, so every "
            "draw would be the same. Lower occurrences.background, or remove `draws`."
        )
    cells = np.append(deposits, _background(study, (study.seed, draw), stack, deposits, samples.source))
    table = _table(stack, cells, samples.labels, np.asarray(samples.groups))
    return labelled(table, samples.features, study, stack, samples.source)


def all_draws(samples: LabelledSamples, study: MappingStudy, stack: Stack) -> list[LabelledSamples]:
    return [samples, *(redrawn(samples, draw, study, stack) for draw in range(1, study.draws))]


def _table(stack: Stack, cells: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> pd.DataFrame:
    rows, cols = np.divmod(cells, stack.grid.shape[1])
    x, y = stack.grid.xy(rows, cols).T
    return pd.concat([pd.DataFrame({"x": x, "y": y, "label": labels, "group": groups}), stack.at(rows, cols)], axis=1)


def labelled(
    table: pd.DataFrame, features: Sequence[str], study: MappingStudy, stack: Stack, source: Path
) -> LabelledSamples:
    for name in features:
        if table[name].dtype == "category" and (count := table[name].nunique()) > MOST_CATEGORIES:
            raise InputError(
                f"Layer '{name}' has {count:,} categories among the samples, and the limit is {MOST_CATEGORIES:,}. "
                "Merge its units, or take it out of `categorical` if it holds measurements."
            )
    samples = LabelledSamples(
        source,
        table.drop(columns=["label", "group"]),
        tuple(features),
        table["label"].to_numpy() == 1,
        table[["x", "y"]].to_numpy(),
        stack.grid.ruler,
        table["group"].to_numpy(),
        study.standardize,
        {name: layer.legend for name, layer in stack.layers.items() if layer.legend},
    )
    return samples.filled(
        stack.partial, [name for name in features if name in stack.names and name not in stack.partial]
    )


def _background(
    study: MappingStudy, seed: int | tuple[int, int], stack: Stack, deposits: np.ndarray, path: Path
) -> np.ndarray:
    section = study.occurrences
    assert section is not None
    looked_at = _effort_cells(study, seed, stack, deposits)
    weight: Layer | None = stack.layers.get(section.background_weight or "")
    if weight and weight.lowest < 0:
        raise InputError(
            f"background_weight: '{section.background_weight}' goes down to {weight.lowest:g}, and weights are "
            '0 or more. Pass it through op = "fuzzy" first.'
        )

    def weights(window: Window) -> np.ndarray:
        valid = stack.mask.chunks.read(*window)
        return valid * np.nan_to_num(weight.chunks.read(*window)) if weight else valid

    taken, count = np.append(deposits, looked_at), section.background - len(looked_at)
    cells = np.append(looked_at, draw_background(stack.grid, stack.grid.windows(*TILE), weights, taken, count, seed))
    if not len(cells):
        raise InputError(f"{path}: no valid ground is left for the background. Give smaller deposits or a wider area.")
    return cells


def _effort_cells(study: MappingStudy, seed: int | tuple[int, int], stack: Stack, deposits: np.ndarray) -> np.ndarray:
    """Where the sites are too few for their share of the background, each is taken several times."""
    if (section := study.occurrences) is None or section.effort is None:
        return deposits[:0]
    sites = SitesOnGrid.of_source(section.effort, stack.grid, study.evidence.default_crs)
    if len(cells := np.setdiff1d(sites.valid_cells(stack), deposits)) < FEWEST_SITES:
        raise InputError(
            f"{sites.path}: as effort, it has {counted(len(cells), 'site')} on valid ground apart from the deposits, "
            f"and needs {FEWEST_SITES}. Give all the places where people looked, or remove `effort`."
        )
    return np.resize(np.random.default_rng(seed).permutation(cells), int(EFFORT_SHARE * section.background))


def sample_notes(study: MappingStudy, table: pd.DataFrame, listing: pd.DataFrame) -> list[str]:
    positive = table["label"] == 1
    others, statuses = int((~positive).sum()), listing["status"].value_counts()
    notes = [
        f"{table['group'][positive].nunique():,} deposits in {positive.sum():,} cells, and {others:,} "
        f"{'background cells' if study.occurrences else 'absences'}. Of the file's {len(listing):,} rows, "
        f"{statuses.get('merged', 0):,} are merged and {statuses.get('left out', 0):,} left out."
    ]
    if study.occurrences and others < study.occurrences.background:
        notes.append(
            f"The background is every cell that can be drawn, fewer than the {study.occurrences.background:,} asked."
        )
    return notes
