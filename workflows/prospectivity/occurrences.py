"""Where the labelled samples lie, and what became of each row of the user's file."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from deadzone.errors import InputError
from deadzone.storage.columns import Table
from deadzone.tasks.evidence.extent import describe_bounds
from deadzone.tasks.evidence.grid import Grid, crs_label
from deadzone.tasks.mapping.deposits import leaders, occupied_cells
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.prospectivity.settings import Occurrences
from deadzone.workflows.study.samples import open_samples, read_features, read_groups
from deadzone.workflows.study.sections import Samples
from deadzone.workflows.study.vectors import Selection, Source, settle_crs


@dataclass(frozen=True)
class SitesOnGrid:
    """The rows of a file of deposits, or of a labelled table, placed on the grid."""

    selection: Selection
    grid: Grid
    xy: np.ndarray  # a point for each row, in the grid's CRS; NaN where there is none
    owners: np.ndarray  # with `cells`, pairs of a row and a cell that it occupies
    cells: np.ndarray
    names: np.ndarray  # codes of the column `group`, or -1
    labels: np.ndarray | None = None  # of a table with true absences
    columns: pd.DataFrame | None = None  # that table's own features
    absent: np.ndarray | None = None  # the records that say that nothing was found

    @classmethod
    def of_occurrences(cls, section: Occurrences, selection: Selection, grid: Grid) -> SitesOnGrid:
        groups = read_groups(selection.table, section.group)
        absent = selection.chosen & absence_records(selection.table, section.where)
        if not (present := selection.chosen & ~absent).any():
            raise InputError(f"{selection.table.path}: every record says that nothing was found. Give presences.")
        sites = cls._placed(
            replace(selection, chosen=present), grid, groups, section.footprint, section.footprint_cells
        )
        return replace(sites, absent=absent)

    @classmethod
    def of_source(cls, source: Source, grid: Grid, default_crs: str | int | None) -> SitesOnGrid:
        return cls._placed(source.read(default_crs), grid, None)

    @classmethod
    def of_table(cls, section: Samples, columns: list[str], grid: Grid, default_crs: str | int | None) -> SitesOnGrid:
        table, coords, ruler = open_samples(section)
        crs = settle_crs(table.path, ruler.crs, "local" if section.crs == "local" else None, default_crs, coords)
        selection = Selection(table, shapely.points(coords), crs, np.ones(len(coords), dtype=bool))
        sites = cls._placed(selection, grid, read_groups(table, section.group))
        labels = table.labels(str(section.label), section.positive)
        return replace(sites, labels=labels, columns=read_features(table, columns, section.categorical))

    @classmethod
    def _placed(
        cls, selection: Selection, grid: Grid, groups: np.ndarray | None, radius: float = 0, count: int = 1
    ) -> SitesOnGrid:
        shapes, path = selection.on(grid), selection.table.path
        xy = np.full((len(shapes), 2), np.nan)
        xy[~shapely.is_missing(shapes)] = shapely.get_coordinates(shapely.point_on_surface(shapes))
        try:
            owners, cells = occupied_cells(shapes, grid, radius, count)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if not len(cells):
            given = shapely.get_coordinates(selection.shapes)
            swapped = grid.holds(*grid.cells(grid.adopt(given[:, ::-1], selection.crs))).any()
            raise InputError(
                f"{path}: no row lies on the grid. In {crs_label(grid.crs)} they cover "
                f"{describe_bounds(tuple(shapely.total_bounds(shapes)))}, and the grid {describe_bounds(grid.bounds)}. "
                + ("x and y seem to be swapped: x is the longitude or easting." if swapped else "Check their crs.")
            )
        return cls(selection, grid, xy, owners, cells, np.full(len(shapes), -1) if groups is None else groups)

    @property
    def path(self) -> Path:
        return self.selection.table.path

    def valid_cells(self, stack: Stack) -> np.ndarray:
        """The different cells that they occupy on its valid ground."""
        rows, cols = stack.cells(self.grid.xy(*np.divmod(self.cells, self.grid.shape[1])))
        return np.unique((rows * stack.grid.shape[1] + cols)[stack.mask.chunks.at(rows, cols) > 0])

    @property
    def known(self) -> np.ndarray:
        """Points on every known deposit, used or not: its cells' centres, and the middle of each off the grid."""
        deposit = np.isfinite(self.xy).all(axis=1) & (True if self.labels is None else self.labels)
        on_grid = self.grid.xy(*np.divmod(self.cells[deposit[self.owners]], self.grid.shape[1]))
        return np.vstack([on_grid, self.xy[deposit & ~np.isin(np.arange(len(deposit)), self.owners)]])

    def settle(self, stack: Stack, features: list[str]) -> SampledSites:
        """Keep the cells on valid ground, and join the occurrences that share one."""
        size = len(self.xy)
        places = stack.cells(self.grid.xy(*np.divmod(self.cells, self.grid.shape[1])))
        valid = stack.mask.chunks.at(*places).astype(bool)
        owners, cells = self.owners[valid], self.cells[valid]
        counts, wanted = np.bincount(owners, minlength=size), np.bincount(self.owners, minlength=size)
        # Rows of a table stay samples of their own, even in one cell.
        first = leaders(size, owners, cells if self.labels is None else owners, self.names)
        groups = np.zeros(size, np.int64)
        groups[counts > 0] = np.unique(first[counts > 0], return_inverse=True)[1] + 1
        table = self.selection.table
        reasons = np.where(wanted == 0, "outside the grid", "").astype(object)
        reasons[shapely.is_missing(self.selection.shapes)] = "no location"
        reasons[~self.selection.chosen] = "does not meet the filter"
        if self.absent is not None:
            reasons[self.absent] = "a record of absence"
        gaps = stack.at(places[0][~valid], places[1][~valid], features).isna().groupby(self.owners[~valid]).any()
        for row, lacking in zip(gaps.index, gaps.to_numpy(), strict=True):
            cause = f"no data in {', '.join(gaps.columns[lacking])}" if lacking.any() else "outside the boundary"
            reasons[row] = f"{wanted[row] - counts[row]} of its {wanted[row]} cells: {cause}" if counts[row] else cause
        merged = (first != np.arange(size)) & (self.labels is None)
        for row in np.flatnonzero(merged):
            tie = "has the group of" if self.names[row] == self.names[first[row]] >= 0 else "shares cells with"
            joined = f"{tie} the deposit of {table.row_word} {table.frame.index[first[row]]}"
            reasons[row] = "; ".join(filter(None, [joined, reasons[row]]))
        listing = pd.DataFrame(
            {
                table.row_word: table.frame.index,
                "x": self.xy[:, 0],
                "y": self.xy[:, 1],
                "status": np.select([counts == 0, merged], ["left out", "merged"], "used"),
                "reason": reasons,
                "group": pd.Series(groups, dtype="Int64").mask(counts == 0),
                "cells": counts,
            }
        )
        if table.left_out:
            margins = {table.row_word: list(table.left_out), "reason": list(table.left_out.values())}
            listing = pd.concat([listing, pd.DataFrame(margins).assign(status="left out", cells=0)])
            listing = listing.sort_values(table.row_word, ignore_index=True)
        kept = np.sort(np.unique(cells, return_index=True)[1]) if self.labels is None else np.arange(len(cells))
        return SampledSites(owners[kept], cells[kept], groups[owners[kept]], listing)


def absence_records(table: Table, where: str | None) -> np.ndarray:
    """In Darwin Core, as GBIF gives it: the records of a search that found nothing, unless the filter chooses them."""
    names = {name.casefold().replace("_", ""): name for name in table.names}
    status = names.get("occurrencestatus") or names.get("occurrence")  # a shapefile cuts names at ten letters
    absent = np.zeros(len(table.frame), dtype=bool)
    if status and status.casefold() in (where or "").casefold():
        return absent
    if status:
        absent |= table.text(status, gaps=True).str.casefold().isin(["absent", "notdetected", "not detected"])
    if count := names.get("individualcount"):
        absent |= table.text(count, gaps=True).str.fullmatch(r"0(\.0)?", na=False).to_numpy(dtype=bool)
    return np.asarray(absent)


@dataclass(frozen=True)
class SampledSites:
    """The cells that become samples, and a line for each row of the file."""

    owners: np.ndarray
    cells: np.ndarray
    groups: np.ndarray  # from 1
    listing: pd.DataFrame
