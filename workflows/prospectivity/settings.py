"""The tables of a study from GIS files, beside [evidence]: [occurrences], [targets] and [trust]."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field, model_validator

from deadzone.workflows.evidence.settings import Evidence, SourceOrPath
from deadzone.workflows.study.sections import Length, Section, Study
from deadzone.workflows.study.vectors import Source

APPLICABILITY = "applicability"
FEWEST_CELLS = 1000


class Occurrences(Source):
    group: str | None = None
    footprint: Length = 0.0
    footprint_cells: Annotated[int, Field(ge=1, le=100_000)] = 1
    background: Annotated[int, Field(ge=1, le=10_000_000)] = 2000
    background_weight: str | None = None
    effort: SourceOrPath | None = None
    draws: Annotated[int, Field(ge=1, le=1000)] = 1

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
