"""The table [evidence], and the list of its ops."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field, PlainValidator, ValidationInfo, field_validator, model_validator

from deadzone.errors import suggestion
from deadzone.storage.exports import file_stem
from deadzone.storage.memory import InMemory
from deadzone.tasks.lengths import metres
from deadzone.workflows.evidence import raster_ops, vector_ops
from deadzone.workflows.evidence.operation import Operation
from deadzone.workflows.study.sections import Section, StudyPath, as_data
from deadzone.workflows.study.vectors import Source

APPLICABILITY = "applicability"  # the name of a map, which no model may have


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _grids(given: Any) -> Any:
    """A dict gives each array its layer's name."""
    if isinstance(given, dict):
        if not all(isinstance(each, InMemory) for each in given.values()):
            raise ValueError("a dict of layers holds an xarray DataArray for each name. Give files as a list")
        return [replace(each, name=file_stem(name)) for name, each in given.items()]
    return list(map(as_data, _listed(given)))


MOST_DERIVED = 1000
Names = Annotated[list[str], BeforeValidator(_listed)]
Grids = Annotated[list[str | InMemory], PlainValidator(_grids)]


class Mosaic(Operation):
    """It becomes a raster like those of `layers`, before the grid is chosen."""

    path: Annotated[Grids, Field(min_length=1)]
    band: Annotated[int, Field(ge=1)] | None = None


OPERATIONS: dict[str, type[Operation]] = {
    "mosaic": Mosaic,
    "distance": vector_ops.Distance,
    "contact-distance": vector_ops.ContactDistance,
    "line-density": vector_ops.LineDensity,
    "point-density": vector_ops.PointDensity,
    "categories": vector_ops.Categories,
    "idw": vector_ops.Idw,
    "median-deviation": raster_ops.MedianDeviation,
    "mean": raster_ops.Mean,
    "gradient": raster_ops.Gradient,
    "arithmetic": raster_ops.Arithmetic,
    "rank": raster_ops.Rank,
    "log-ratio": raster_ops.LogRatio,
    "fill": raster_ops.Fill,
    "log": raster_ops.Log,
    "classes": raster_ops.Classes,
    "fuzzy": raster_ops.Fuzzy,
    "fuzzy-overlay": raster_ops.FuzzyOverlay,
}


class Resolution(NamedTuple):
    size: float
    in_degrees: bool


def _resolution(given: Any) -> Resolution:
    degrees = re.fullmatch(r"\s*(\d*\.?\d+(?:e-?\d+)?)\s*(?:deg|degrees?|°)\s*", str(given))
    if not (size := float(degrees[1]) if degrees else metres(given)):
        raise ValueError("a cell cannot have a size of 0. Give its side")
    return Resolution(size, bool(degrees))


def _operation(given: Any, info: ValidationInfo) -> Operation:
    op = str(given.get("op", "")) if isinstance(given, dict) else ""
    if op not in OPERATIONS:
        raise ValueError(f"unknown op '{op}'. {suggestion(op, OPERATIONS)}")
    return OPERATIONS[op].model_validate(given, context=info.context)


def _source(given: Any) -> Any:
    return given if isinstance(given, dict) else {"path": given}


SourceOrPath = Annotated[Source, BeforeValidator(_source)]


class GridSettings(Section):
    crs: str | int | None = None
    resolution: Annotated[Resolution, PlainValidator(_resolution)] | None = None
    like: StudyPath | None = None
    boundary: SourceOrPath | None = None

    @model_validator(mode="after")
    def _like_alone(self) -> GridSettings:
        if self.like and (self.crs or self.resolution):
            raise ValueError("`like` sets the CRS and the cells. Remove it, or crs and resolution")
        return self


class Evidence(Section):
    layers: Grids = Field(default=[])
    categorical: Names = Field(default=[])
    exclude: Names = Field(default=[])
    partial: Names | None = None  # by default, found from their coverage
    crs: str | int | dict[str, str | int] | None = None
    nodata: dict[str, Annotated[list[float], BeforeValidator(_listed)]] = Field(default={})
    grid: GridSettings = GridSettings()
    derived: list[Annotated[Operation, PlainValidator(_operation)]] = Field(default=[], max_length=MOST_DERIVED)

    @field_validator("derived")
    @classmethod
    def _one_for_each_layer(cls, blocks: list[Operation]) -> list[Operation]:
        if len(layers := [layer for block in blocks for layer in block.layers_made()]) > MOST_DERIVED:
            raise ValueError(f"these make {len(layers):,} layers. Keep at most {MOST_DERIVED:,}")
        return layers

    @property
    def default_crs(self) -> str | int | None:
        """For any file that states none."""
        return None if isinstance(self.crs, dict) else self.crs


class AnyStudy(BaseModel):
    """A study of which only the evidence matters."""

    evidence: Evidence
