"""Layers derived from vector files and point samples."""

from __future__ import annotations

import re
from functools import partial
from itertools import chain
from typing import Annotated, Any

import numpy as np
import shapely
from pydantic import Field, model_validator

from deadzone.errors import InputError, first_few, suggestion
from deadzone.storage.columns import Table
from deadzone.tasks.evidence.areas import Areas, categories
from deadzone.tasks.evidence.contacts import contacts
from deadzone.tasks.evidence.interpolation import InverseDistance
from deadzone.tasks.evidence.proximity import as_rays, density, distance, point_density
from deadzone.tasks.evidence.shapes import on_grid, segments, units_per_metre
from deadzone.workflows.evidence.operation import Context, Operation, Radius
from deadzone.workflows.evidence.windows import Recipe
from deadzone.workflows.study.vectors import Selection, Source
from deadzone.workflows.wording import counted

FARTHEST_METRES = 1e6
Units = Annotated[list[str | int], Field(min_length=1)]


class VectorOperation(Operation, Source):
    @property
    def wanted(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return (self.column,) if hasattr(self, "column") else ()

    def unused(self, selection: Selection) -> dict[str, np.ndarray]:
        """By reason, the rows that the layer cannot use."""
        return {"no location": shapely.is_missing(selection.shapes)}

    def remarks(self, selection: Selection) -> list[str]:
        table, remarks = selection.table, selection.table.remarks
        for reason, rows in self.unused(selection).items():
            if numbers := table.frame.index[rows & selection.chosen].tolist():
                remarks.append(
                    f"'{self.name}' leaves out {counted(len(numbers), table.row_word)} of {table.path.name} with "
                    f"{reason}: {first_few(numbers)}."
                )
        return remarks

    def _shapes(self, context: Context) -> np.ndarray:
        """One for each row of the file, or None."""
        shapes = context.selections[self.name].on(context.grid)
        # Features outside the grid count, but a file that lies wholly far away has the wrong CRS.
        nearest = np.fmin.reduce(shapely.distance(shapely.envelope(shapes), shapely.box(*context.grid.bounds)))
        if not nearest < FARTHEST_METRES * units_per_metre(context.grid.crs):
            raise InputError(
                f"all of {self.path} lies over 1,000 km from the grid. Check its CRS, and the order of x and y."
            )
        return shapes

    def _polygons(self, shapes: np.ndarray) -> np.ndarray:
        """Which rows are polygons."""
        if not (found := shapely.get_dimensions(shapes) == 2).any():
            raise InputError(f"{self.path} holds no polygons. Give a map of areas.")
        return found


class Distance(VectorOperation):
    edges: bool = False

    def recipe(self, context: Context) -> Recipe:
        shapes = self._shapes(context)
        ends, areas = segments(shapes, context.grid), Areas.of(shapes[:0] if self.edges else shapes, context.grid)
        return self._recipe(context, partial(distance, as_rays(ends), areas), data=(ends, areas.starts))


class OfUnits(VectorOperation):
    column: str

    def unused(self, selection: Selection) -> dict[str, np.ndarray]:
        others = shapely.get_dimensions(selection.shapes)
        unnamed = _unit_names(selection, self.column) == ""
        return super().unused(selection) | {"no area": np.isin(others, [0, 1]), f"no value in '{self.column}'": unnamed}


class ContactDistance(OfUnits):
    between: Annotated[list[Units], Field(min_length=1, max_length=2)] | None = None
    tolerance: Radius = 1.0

    def recipe(self, context: Context) -> Recipe:
        selection = context.selections[self.name]
        units = _unit_names(selection, self.column)
        kept = self._polygons(self._shapes(context)) & (units != "")
        if self.between:
            known = sorted(set(units[kept]))
            sides = [[str(unit) for unit in side] for side in self.between]
            for unit in chain(*sides):
                if unit not in known:
                    raise InputError(f"{self.path}, column '{self.column}' has no '{unit}'. {suggestion(unit, known)}")
            kept &= len(sides) == 1 or np.isin(units, sides[0] + sides[1])
            units = np.isin(units, sides[0])
        lines = contacts(selection.shapes[kept], units[kept], self.tolerance * units_per_metre(selection.crs))
        if not len(lines):
            raise InputError(f"these units never meet in {self.path}. Choose others, or give a larger tolerance.")
        ends = segments(on_grid(lines, selection.crs, context.grid), context.grid)
        return self._recipe(context, partial(distance, as_rays(ends), None), data=ends)


class LineDensity(VectorOperation):
    radius: Radius

    def recipe(self, context: Context) -> Recipe:
        ends = segments(self._shapes(context), context.grid)
        if (ends[:, 0] == ends[:, 1]).all():
            raise InputError(f"{self.path} holds no lines. Give lines, or polygons for their outlines.")
        return self._recipe(context, partial(density, as_rays(ends), self.radius), data=ends)


class PointDensity(VectorOperation):
    radius: Radius

    def recipe(self, context: Context) -> Recipe:
        shapes = self._shapes(context)
        if (others := shapely.get_dimensions(shapes) > 0).any():
            raise context.selections[self.name].table.error("geometry", others, 'not a point. Use op = "line-density".')
        ends = context.grid.ruler.points(shapely.get_coordinates(shapes))[:, None].repeat(2, axis=1)
        return self._recipe(context, partial(point_density, as_rays(ends), self.radius), data=ends)


class Categories(OfUnits):
    fill: str | None = None
    codes: dict[str, Annotated[int, Field(ge=0, lt=2**23)]] = Field(default={})

    def recipe(self, context: Context) -> Recipe:
        shapes, units = self._shapes(context), _unit_names(context.selections[self.name], self.column)
        kept = self._polygons(shapes) & (units != "")
        names = sorted({*units[kept].tolist(), *filter(None, [self.fill])})
        numbered = not self.codes and all(re.fullmatch(r"0|[1-9][0-9]{0,6}", name) for name in names)
        free = enumerate((name for name in names if name not in self.codes), max(self.codes.values(), default=0) + 1)
        codes = self.codes | {name: int(name) if numbered else code for code, name in free}
        if len(set(codes.values())) < len(codes):
            raise InputError("two of its categories have one code. Give each its own in `codes`.")
        areas = Areas.of(shapes[kept], context.grid, np.array([codes[unit] for unit in units[kept]]))
        compute = partial(categories, areas, codes[self.fill] if self.fill else np.nan)
        legend = {} if numbered else {code: name for name, code in codes.items()}
        return self._recipe(context, compute, data=(vars(areas), codes), legend=legend)


class Idw(VectorOperation):
    column: str = ""
    columns: list[str] = Field(default=[])
    log: bool | list[str] = False
    power: Annotated[float, Field(gt=0, le=20)] = 2.0
    neighbours: Annotated[int, Field(ge=1, le=1000)] = 12
    radius: Radius | None = None

    @model_validator(mode="before")
    @classmethod
    def _listed_columns(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given | {"column": "", "columns": given["column"]} if isinstance(given.get("column"), list) else given

    @model_validator(mode="after")
    def _some_column(self) -> Idw:
        if bool(self.column) == bool(self.columns):
            raise ValueError("give either a `column`, or several `columns`")
        if isinstance(self.log, list) and (unknown := set(self.log) - {self.column, *self.columns}):
            raise ValueError(f"`log` names '{min(unknown)}', which is none of its columns. Add it, or take it out")
        return self

    def layers_made(self) -> list[Any]:
        return [self._one_of_several(name, column=name) for name in self.columns] or [self]

    @property
    def is_logarithm(self) -> bool:
        return self.log is True or self.column in (self.log or ())

    @property
    def wanted(self) -> tuple[str, ...]:
        return tuple(self.columns) or (self.column,)

    def recipe(self, context: Context) -> Recipe:
        table, shapes = context.selections[self.name].table, self._shapes(context)
        if (others := shapely.get_dimensions(shapes) > 0).any():
            raise table.error("geometry", others, "not a point. Give each sample a point.")
        values = self._values(context.selections[self.name])
        xy, rows = shapely.get_coordinates(np.where(np.isnan(values), np.array(None), shapes), return_index=True)
        if not len(rows):
            raise InputError(f"{self.path}, column '{self.column}' has no values. Choose another column.")
        if self.is_logarithm:
            values = self._logarithms(values, table)
        points = context.grid.ruler.points(xy)
        compute = InverseDistance.of(points, values[rows], self.power, self.neighbours, self.radius)
        return self._recipe(context, compute, data=(compute.points, compute.values))

    def unused(self, selection: Selection) -> dict[str, np.ndarray]:
        return super().unused(selection) | {f"no value in '{self.column}'": np.isnan(self._values(selection))}

    def _logarithms(self, values: np.ndarray, table: Table) -> np.ndarray:
        """An assay of 0 is below detection, and counts as half the least that was detected."""
        if (values < 0).any() or not (values > 0).any():
            raise table.error(self.column, values <= 0, "a number with no logarithm. Take this column out of `log`.")
        return np.asarray(np.log10(np.where(values == 0, values[values > 0].min() / 2, values)))

    def _values(self, selection: Selection) -> np.ndarray:
        values = np.full(len(selection.chosen), np.nan)
        values[selection.chosen] = selection.table.only(selection.chosen).measurements(self.column, gaps=True)
        return values


def _unit_names(selection: Selection, column: str) -> np.ndarray:
    """A column as text, with 12 for 12.0 and "" for no value."""
    names = selection.table.text(column, gaps=True).fillna("").str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    return np.asarray(names, dtype=str)
