"""The tables of a study file that concern rasters: [evidence], [occurrences], [targets] and [trust]."""

from __future__ import annotations

import re
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field, PlainValidator, ValidationInfo, model_validator

from deadzone.errors import suggestion
from deadzone.tasks.lengths import metres
from deadzone.workflows.mapping import raster_ops, vector_ops
from deadzone.workflows.mapping.features import Source
from deadzone.workflows.mapping.operation import Operation
from deadzone.workflows.study import Length, Section, Study, StudyPath

APPLICABILITY = "applicability"
FEWEST_CELLS = 1000


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


Names = Annotated[list[str], BeforeValidator(_listed)]


class Mosaic(Operation):
    """It becomes a raster like those of `layers`, before the grid is chosen."""

    path: Annotated[Names, Field(min_length=1)]
    band: Annotated[int, Field(ge=1)] | None = None


OPERATIONS: dict[str, type[Operation]] = {
    "mosaic": Mosaic,
    "distance": vector_ops.Distance,
    "contact-distance": vector_ops.ContactDistance,
    "line-density": vector_ops.LineDensity,
    "categories": vector_ops.Categories,
    "idw": vector_ops.Idw,
    "median-deviation": raster_ops.MedianDeviation,
    "mean": raster_ops.Mean,
    "gradient": raster_ops.Gradient,
    "arithmetic": raster_ops.Arithmetic,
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


class GridSettings(Section):
    crs: str | int | None = None
    resolution: Annotated[Resolution, PlainValidator(_resolution)] | None = None
    like: StudyPath | None = None
    boundary: Annotated[Source, BeforeValidator(_source)] | None = None

    @model_validator(mode="after")
    def _like_alone(self) -> GridSettings:
        if self.like and (self.crs or self.resolution):
            raise ValueError("`like` sets the CRS and the cells. Remove it, or crs and resolution")
        return self


class Evidence(Section):
    layers: Names = Field(default=[])
    categorical: Names = Field(default=[])
    exclude: Names = Field(default=[])
    crs: str | int | dict[str, str | int] | None = None
    nodata: dict[str, Annotated[list[float], BeforeValidator(_listed)]] = Field(default={})
    grid: GridSettings = GridSettings()
    derived: list[Annotated[Operation, PlainValidator(_operation)]] = Field(default=[], max_length=1000)

    @property
    def default_crs(self) -> str | int | None:
        """For any file that states none."""
        return None if isinstance(self.crs, dict) else self.crs


class Occurrences(Source):
    group: str | None = None
    footprint: Length = 0.0
    footprint_cells: Annotated[int, Field(ge=1, le=100_000)] = 1
    background: Annotated[int, Field(ge=1, le=10_000_000)] = 2000
    background_weight: str | None = None
    draws: Annotated[int, Field(ge=1, le=1000)] = 1

    @model_validator(mode="after")
    def _one_footprint(self) -> Occurrences:
        if self.footprint and self.footprint_cells > 1:
            raise ValueError("both footprint and footprint_cells are given. Keep one")
        return self


class Targets(Section):
    top: Annotated[float, Field(gt=0, le=25)] = 2.0
    count: Annotated[int, Field(ge=1, le=100_000)] = 100


class Trust(Section):
    applicability_cells: Annotated[int, Field(ge=0)] = 2_000_000
    spread_cells: Annotated[int, Field(ge=0, le=10_000_000)] = 10_000
    refits: Annotated[int, Field(ge=2, le=1000)] = 20

    @model_validator(mode="after")
    def _enough_cells(self) -> Trust:
        if any(0 < cells < FEWEST_CELLS for cells in (self.applicability_cells, self.spread_cells)):
            raise ValueError(
                f"so few cells cannot stand for the ground. Give {FEWEST_CELLS} or more, or 0 for no layer"
            )
        return self


class MappingStudy(Study):
    evidence: Evidence
    occurrences: Occurrences | None = None
    targets: Targets = Targets()
    trust: Trust = Trust()

    @property
    def draws(self) -> int:
        return self.occurrences.draws if self.occurrences else 1

    @model_validator(mode="after")
    def _no_clash(self) -> MappingStudy:
        if any(model.name.casefold() == APPLICABILITY for model in self.models):
            raise ValueError(f"'{APPLICABILITY}' names a map of its own. Rename that model")
        if self.draws > 1 and "refits" in self.trust.model_fields_set:
            raise ValueError("with occurrences.draws, each draw is one refit. Remove trust.refits, or the draws")
        return self

    @model_validator(mode="after")
    def _one_source_of_samples(self) -> MappingStudy:
        if (self.samples is None) == (self.occurrences is None):
            raise ValueError(
                "[evidence] needs either [occurrences] (deposits) or [samples] (a labelled table). Give one"
            )
        return self
