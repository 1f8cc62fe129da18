"""The tables of a regression study."""

from __future__ import annotations

import math
from typing import Annotated, Literal

from pydantic import Field, model_validator

from deadzone.storage.dates import DateOrder
from deadzone.workflows.evidence.settings import Evidence, SourceOrPath
from deadzone.workflows.study.sections import Model, Samples, Section, Study, Validation

USUAL_MODELS = [Model(name=kind, type=kind) for kind in ("lightgbm", "mi-lightgbm", "kriging-boost")]


class MeasuredSamples(Samples):
    transform: Literal["log", "none"] | None = None


class Split(Section):
    folds: Annotated[int, Field(ge=2, le=100)] | None = None
    ground: SourceOrPath | None = None
    shares: Annotated[list[Annotated[float, Field(ge=0)]], Field(min_length=3, max_length=3)] | None = None
    time: str | None = None
    date_order: DateOrder | None = None
    column: str | None = None

    @property
    def is_fixed(self) -> bool:
        """Into training, validation and test rows, as in the paper; or else into folds."""
        return bool(self.shares or self.time or self.column)

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Split:
        if self.is_fixed and (self.folds or self.ground):
            raise ValueError(
                "`folds` and `ground` are for matched folds. Remove them, or `shares`, `time` and `column`"
            )
        if self.column and self.shares:
            raise ValueError("`column` gives the whole split. Remove `shares`, or remove `column`")
        if self.shares and not any(math.isclose(sum(self.shares), whole, rel_tol=1e-6) for whole in (1, 100)):
            raise ValueError(f"shares add up to {sum(self.shares):g}. Give train, validation and test shares of 1")
        return self


class TuningSettings(Section):
    trials: Annotated[int, Field(ge=1, le=10_000)] | None = None


class Diagnostics(Section):
    n_neighbors: Annotated[int, Field(ge=1)] | None = None


class ErrorValidation(Validation):
    points: Annotated[int, Field(ge=1)] = 200

    @model_validator(mode="after")
    def _no_keys_of_classifiers(self) -> ErrorValidation:
        for key in sorted(
            self.model_fields_set & {"pairs", "folds", "schemes", "baseline", "control", "importance", "confidence"}
        ):
            if key != "schemes" or self.schemes != ["loo"]:
                raise ValueError(
                    f"`{key}` is for prospectivity studies. "
                    + ("Move it to [split]" if key == "folds" else "Remove it")
                )
        return self


class RegressionStudy(Study):
    samples: MeasuredSamples
    evidence: Evidence | None = None
    split: Split = Split()
    tuning: TuningSettings = TuningSettings()
    diagnostics: Diagnostics = Diagnostics()
    validation: ErrorValidation = ErrorValidation()

    @model_validator(mode="after")
    def _has_a_target(self) -> RegressionStudy:
        if self.samples.target == "":
            raise ValueError("`target` is empty. Which column is to be predicted? Write its name there")
        if self.samples.target is None or self.samples.label is not None:
            raise ValueError("a regression study names the column to predict with `target` in [samples], not `label`")
        return self
