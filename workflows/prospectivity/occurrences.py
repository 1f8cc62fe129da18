"""Where the labelled samples lie, and what became of each row of the user's file."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from deadzone.errors import InputError
from deadzone.storage.columns import Table
from deadzone.tasks.evidence.extent import describe_bounds
from deadzone.tasks.evidence.grid import Grid, crs_label
from deadzone.tasks.mapping.deposits import leaders, occupied_cells
from deadzone.tasks.validation.arguments import as_groups
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.prospectivity.settings import Occurrences
from deadzone.workflows.study.samples import open_samples, read_features, read_groups
from deadzone.workflows.study.sections import Samples
from deadzone.workflows.study.vectors import Selection, Source, settle_crs

NAME = re.compile(r"((dep(osit)?|site|mine|prospect|occ(urrence)?)[ _]?)?name|deposit|prospect", re.IGNORECASE)


@dataclass(frozen=True)
class SitesOnGrid:
    """The rows of the files of deposits, or of a labelled table, placed on the grid."""

    selections: list[Selection]
    grid: Grid
    xy: np.ndarray  # a point for each row, in the grid's CRS; NaN where there is none
    owners: np.ndarray  # with `cells`, pairs of a row and a cell that it occupies
    cells: np.ndarray
    names: np.ndarray  # codes of the column `group`, or -1
    titles: np.ndarray | None = None  # what each is called
    labels: np.ndarray | None = None  # of a table with true absences
    columns: pd.DataFrame | None = None  # that table's own features
    absent: np.ndarray | None = None  # the records that say that nothing was found

    @classmethod
    def of_occurrences(cls, section: Occurrences, selections: list[Selection], grid: Grid) -> SitesOnGrid:
        tables, groups = [each.table for each in selections], None
        if section.group:
            groups = as_groups(pd.concat([table.text(section.group, gaps=True) for table in tables]))
        absent = [each.chosen & absence_records(each.table, section.where) for each in selections]
        present = [replace(each, chosen=each.chosen & ~own) for each, own in zip(selections, absent, strict=True)]
        if not any(each.chosen.any() for each in present):
            raise InputError(f"{tables[0].path}: every record says that nothing was found. Give presences.")
        sites = cls._placed(present, grid, groups, section.footprint, section.footprint_cells)
        titles = np.concatenate([_titles(table, section.name) for table in tables])
        return replace(sites, titles=titles, absent=np.concatenate(absent))

    @classmethod
    def of_source(cls, source: Source, grid: Grid, default_crs: str | int | None) -> SitesOnGrid:
        return cls._placed([source.read(default_crs)], grid, None)

    @classmethod
    def of_table(cls, section: Samples, columns: list[str], grid: Grid, default_crs: str | int | None) -> SitesOnGrid:
        table, coords, ruler = open_samples(section)
        crs = settle_crs(table.path, ruler.crs, "local" if section.crs == "local" else None, default_crs, coords)
        selection = Selection(table, shapely.points(coords), crs, np.ones(len(coords), dtype=bool))
        sites = cls._placed([selection], grid, read_groups(table, section.group))
        labels = table.labels(str(section.label), section.positive)
        return replace(sites, labels=labels, columns=read_features(table, columns, section.categorical))

    @classmethod
    def _placed(
        cls, selections: list[Selection], grid: Grid, groups: np.ndarray | None, radius: float = 0, count: int = 1
    ) -> SitesOnGrid:
        shapes = np.concatenate([each.on(grid) for each in selections])
        xy = np.full((len(shapes), 2), np.nan)
        xy[~shapely.is_missing(shapes)] = shapely.get_coordinates(shapely.point_on_surface(shapes))
        try:
            owners, cells = occupied_cells(shapes, grid, radius, count)
        except InputError as error:
            raise InputError(f"{selections[0].table.path}: {error}") from None
        ends = np.cumsum([len(each.chosen) for each in selections])
        for selection, end in zip(selections, ends, strict=True):
            own = slice(end - len(selection.chosen), end)
            if selection.chosen.any() and not ((owners >= own.start) & (owners < end)).any():
                raise _off_the_grid(selection, shapes[own], grid)
        return cls(selections, grid, xy, owners, cells, np.full(len(shapes), -1) if groups is None else groups)

    @property
    def path(self) -> Path:
        return self.selections[0].table.path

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

    @property
    def deposits(self) -> pd.DataFrame:
        """The place and the name of each. One without a name is called after its row."""
        names = pd.Series([f"unnamed ({name})" for name in self.row_names])
        names = names if self.titles is None else names.mask(pd.notna(self.titles), self.titles)
        table = pd.DataFrame({"x": self.xy[:, 0], "y": self.xy[:, 1], "name": names})
        return table[np.isfinite(self.xy).all(axis=1) & (True if self.labels is None else self.labels)].reset_index(
            drop=True
        )

    @cached_property
    def row_names(self) -> list[str]:
        return [
            f"{table.row_word} {number}{f' of {table.path.name}' if len(self.selections) > 1 else ''}"
            for table in (each.table for each in self.selections)
            for number in table.frame.index
        ]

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
        reasons = np.where(wanted == 0, "outside the grid", "").astype(object)
        reasons[np.concatenate([shapely.is_missing(each.shapes) for each in self.selections])] = "no location"
        reasons[~np.concatenate([each.chosen for each in self.selections])] = "does not meet the filter"
        if self.absent is not None:
            reasons[self.absent] = "a record of absence"
        gaps = stack.at(places[0][~valid], places[1][~valid], features).isna().groupby(self.owners[~valid]).any()
        for row, lacking in zip(gaps.index, gaps.to_numpy(), strict=True):
            cause = f"no data in {', '.join(gaps.columns[lacking])}" if lacking.any() else "outside the boundary"
            reasons[row] = f"{wanted[row] - counts[row]} of its {wanted[row]} cells: {cause}" if counts[row] else cause
        merged = (first != np.arange(size)) & (self.labels is None)
        for row in np.flatnonzero(merged):
            tie = "has the group of" if self.names[row] == self.names[first[row]] >= 0 else "shares cells with"
            joined = f"{tie} the deposit of {self.row_names[first[row]]}"
            reasons[row] = "; ".join(filter(None, [joined, reasons[row]]))
        listing = pd.DataFrame(
            {
                "x": self.xy[:, 0],
                "y": self.xy[:, 1],
                "status": np.select([counts == 0, merged], ["left out", "merged"], "used"),
                "reason": reasons,
                "group": pd.Series(groups, dtype="Int64").mask(counts == 0),
                "cells": counts,
            }
        )
        kept = np.sort(np.unique(cells, return_index=True)[1]) if self.labels is None else np.arange(len(cells))
        return SampledSites(owners[kept], cells[kept], groups[owners[kept]], self._by_row(listing))

    def _by_row(self, listing: pd.DataFrame) -> pd.DataFrame:
        """With each row's number in its file, and the rows that hold no data."""
        parts, start = [], 0
        for table in (each.table for each in self.selections):
            word = table.row_word if len(self.selections) == 1 else "row"
            own = listing.iloc[start : (start := start + len(table.frame))].copy()
            own.insert(0, word, table.frame.index)
            if table.left_out:
                margins = pd.DataFrame({word: list(table.left_out), "reason": list(table.left_out.values())})
                own = pd.concat([own, margins.assign(status="left out", cells=0)]).sort_values(word)
            parts.append(own if len(self.selections) == 1 else own.assign(file=table.path.name))
        return pd.concat(parts, ignore_index=True)


def _titles(table: Table, column: str | None) -> np.ndarray:
    named = [column] if column else sorted(filter(NAME.fullmatch, table.names), key=len)
    return np.asarray(table.text(named[0], gaps=True), object) if named else np.full(len(table.frame), None)


def _off_the_grid(selection: Selection, shapes: np.ndarray, grid: Grid) -> InputError:
    given = shapely.get_coordinates(selection.shapes)
    swapped = grid.holds(*grid.cells(grid.adopt(given[:, ::-1], selection.crs))).any()
    return InputError(
        f"{selection.table.path}: no row lies on the grid. In {crs_label(grid.crs)} they cover "
        f"{describe_bounds(tuple(shapely.total_bounds(shapes)))}, and the grid {describe_bounds(grid.bounds)}. "
        + ("x and y seem to be swapped: x is the longitude or easting." if swapped else "Check their crs.")
    )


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
