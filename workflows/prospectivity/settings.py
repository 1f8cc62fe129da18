"""The tables of a study from GIS files, beside [evidence]: [occurrences], [targets] and [trust]."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import Field, PlainValidator, ValidationInfo, model_validator

from deadzone.storage.memory import InMemory
from deadzone.storage.suffixes import GIS_FILES
from deadzone.workflows.evidence.settings import APPLICABILITY, Evidence, SourceOrPath
from deadzone.workflows.study.sections import Area, Length, Section, Study
from deadzone.workflows.study.vectors import Selection, Source, SourceKeys

FEWEST_CELLS = 1000


def _files(given: Any, info: ValidationInfo) -> list[Source]:
    """Each is a path, or a table with keys of its own."""
    if not (listed := given if isinstance(given, list) else [given]):
        raise ValueError("the list is empty. Give a file")
    return [
        Source.model_validate(each if isinstance(each, dict) else {"path": each}, context=info.context)
        for each in listed
    ]


class Occurrences(SourceKeys):
    path: Annotated[list[Source], PlainValidator(_files)]
    name: str | None = None
    group: str | None = None
    footprint: Length = 0.0
    footprint_cells: Annotated[int, Field(ge=1, le=100_000)] = 1
    background: Annotated[int, Field(ge=1, le=10_000_000)] = 2000
    background_weight: str | None = None
    effort: SourceOrPath | None = None
    absences: SourceOrPath | None = None
    draws: Annotated[int, Field(ge=1, le=1000)] = 1

    def read(self, default_crs: Any) -> list[Selection]:
        """A file takes the keys that it does not give itself. Among several, a GIS file needs no `x`, `y` or `crs`."""
        selections = []
        for source in self.path:
            shared = {key: getattr(self, key) for key in SourceKeys.model_fields if key not in source.model_fields_set}
            is_gis = (
                hasattr(source.path.value, "crs")
                if isinstance(source.path, InMemory)
                else source.path.suffix.lower() in GIS_FILES
            )
            own_crs = default_crs
            if len(self.path) > 1 and is_gis:
                shared, own_crs = (
                    {key: shared[key] for key in shared.keys() - {"x", "y", "crs"}},
                    self.crs or default_crs,
                )
            selections.append(source.model_copy(update=shared).read(own_crs, [self.group, self.name]))
        return selections

    @model_validator(mode="after")
    def _one_footprint(self) -> Occurrences:
        if self.footprint and self.footprint_cells > 1:
            raise ValueError("both footprint and footprint_cells are given. Keep one")
        if self.effort and self.background_weight:
            raise ValueError("both effort and background_weight say where people looked. Keep one")
        return self


class Targets(Section):
    top: Annotated[float, Field(gt=0, le=25)] = 2.0
    count: Annotated[int, Field(ge=1, le=100_000)] = 100
    within: SourceOrPath | None = None
    min_area: Area | None = None
    max_area: Annotated[Area, Field(gt=0)] | None = None
    spacing: Length | None = None
    deposit_buffer: Length | None = None

    @model_validator(mode="after")
    def _room_for_a_target(self) -> Targets:
        if self.min_area and self.max_area and self.min_area > self.max_area:
            raise ValueError("min_area is above max_area, which leaves no target. Swap them")
        return self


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
        return self

    @model_validator(mode="after")
    def _one_source_of_samples(self) -> MappingStudy:
        if (self.samples is None) == (self.occurrences is None):
            raise ValueError(
                "[evidence] needs either [occurrences] (deposits) or [samples] (a labelled table). Give one"
            )
        return self
