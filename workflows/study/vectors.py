"""The keys that name a vector file or a table of points, and its shapes as read and checked."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from deadzone.errors import InputError
from deadzone.storage.memory import Data
from deadzone.tasks.datums import is_tied
from deadzone.tasks.evidence.grid import Grid, as_crs, check_datum, crs_text, transformer
from deadzone.tasks.geodesy import check_coordinates, look_like_degrees
from deadzone.workflows.study.sections import StudyPath, TableKeys

if TYPE_CHECKING:
    from deadzone.storage.columns import Table


@dataclass(frozen=True)
class Selection:
    """Every row of a file, and which of them meet its filter."""

    table: Table
    shapes: np.ndarray  # valid, in `crs`; None for a row that has none
    crs: str
    chosen: np.ndarray

    def on(self, grid: Grid) -> np.ndarray:
        """Each row's shape in the grid's CRS; None for a row that is not chosen or cannot be placed."""
        from deadzone.tasks.evidence.shapes import on_grid

        try:
            check_datum(self.crs, grid)
            return on_grid(np.where(self.chosen, self.shapes, np.array(None)), self.crs, grid)
        except InputError as error:
            raise InputError(f"{self.table.path}: {error}") from None

    @property
    def places(self) -> tuple[np.ndarray, str]:
        """A point on each chosen shape, and their CRS."""
        import shapely

        return shapely.get_coordinates(shapely.point_on_surface(self.shapes[self.chosen])), self.crs

    @property
    def area(self) -> Grid:
        """The box around the chosen shapes."""
        import shapely

        from deadzone.tasks.evidence.extent import footprint, narrowest_box
        from deadzone.tasks.evidence.shapes import single_parts

        return footprint(self.crs, narrowest_box(shapely.bounds(single_parts(self.shapes[self.chosen])), self.crs))


class SourceKeys(TableKeys):
    layer: str | None = None
    x: str | None = None
    y: str | None = None
    crs: str | int | None = None
    where: str | None = None


class Source(SourceKeys):
    path: StudyPath

    def read(self, default_crs: Any = None, wanted: Iterable[str | None] = ()) -> Selection:
        import shapely

        from deadzone.storage.filters import matching
        from deadzone.storage.vectors import features_of
        from deadzone.tasks.evidence.shapes import repaired
        from deadzone.workflows.study.locating import in_one_crs

        features = features_of(self.read_table(self.path, [self.x, self.y, *wanted], self.layer), self.x, self.y)
        chosen = matching(features.table, self.where)
        if shapely.is_missing(features.shapes[chosen]).all():
            raise InputError(f"{self.path}: no row has a location. Give a file with coordinates.")
        shapes = features.shapes
        if self.x is not None and (named := self.crs or default_crs):
            xy = in_one_crs(features.table, np.column_stack([shapely.get_x(shapes), shapely.get_y(shapes)]), named)
            shapes = np.where(shapely.is_missing(shapes), np.array(None), shapely.points(xy))
        crs = settle_crs(self.path, features.crs, self.crs, default_crs, shapely.get_coordinates(shapes))
        return Selection(features.table, repaired(shapes), crs, chosen)


def settle_crs(path: Data, stated: Any, given: Any, default: Any, xy: np.ndarray) -> str:
    """The CRS that a file states, or else the one that the study gives, if its coordinates can be in it."""
    try:
        stated = None if stated is None else crs_text(stated)
        if stated and given is not None:
            # GeoJSON claims degrees whatever it holds.
            plausible = not as_crs(stated).is_geographic or look_like_degrees(xy)
            if plausible and is_tied(as_crs(stated)) and transformer(stated, crs_text(given)) is not None:
                raise InputError(f"the file says that its CRS is {as_crs(stated).name}. Remove its crs from the study.")
        if given is None and stated is None and default is None:
            example = "EPSG:4326" if look_like_degrees(xy) else "EPSG:28354"
            raise InputError(
                f'it states no CRS. Give its own in the study, such as crs = "{example}"; '
                'or crs = "local" in [evidence] if all files are in metres on one local grid.'
            )
        crs = crs_text(given) if given is not None else stated or crs_text(default)
        if as_crs(crs).is_geographic or (crs != stated and as_crs(crs).is_projected):
            check_coordinates(xy, as_crs(crs))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return crs
