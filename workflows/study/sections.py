"""The tables that every kind of study shares."""

from __future__ import annotations

import typing
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    model_validator,
)

from deadzone.errors import InputError, suggestion
from deadzone.storage.exports import file_stem
from deadzone.storage.memory import ACCEPTED, Data, InMemory
from deadzone.tasks.lengths import metres, square_metres

if typing.TYPE_CHECKING:
    from deadzone.storage.columns import Table

Negatives = Literal["limits", "values"]
Scheme = Literal["lpo", "loo", "kfold-pooled", "kfold-averaged"]


def as_path(given: Any, argument: str) -> Path:
    if not isinstance(given, str | PathLike):
        raise InputError(f"`{argument}` is a {type(given).__name__}. Give a path.")
    return Path(given)


def as_data(given: Any) -> str | InMemory:
    if not isinstance(given, str | InMemory):
        raise ValueError(f"got {type(given).__name__}. Give {ACCEPTED}")
    return given


def _beside_study(given: Any, info: ValidationInfo) -> Data:
    source = as_data(given)
    return (
        source
        if isinstance(source, InMemory)
        else Path((info.context or {}).get("folder", ".")) / Path(source).expanduser()
    )


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"'{name}' is not an encoding. Give one such as cp1252, utf-16 or shift_jis") from None
    return name


Noun = Annotated[str, Field(min_length=1, max_length=60)]
Area = Annotated[float, BeforeValidator(square_metres)]
Length = Annotated[float, BeforeValidator(metres)]
StudyPath = Annotated[Data, PlainValidator(_beside_study)]


class Section(BaseModel):
    """A table of the study file. Its keys are closed."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key '{key}'. {suggestion(key, known)}")
        return given


class TableKeys(Section):
    """How to read a table or a vector file."""

    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    negatives: Negatives | dict[str, Negatives] | None = None

    def read_table(self, path: Data, wanted: Iterable[str | None], layer: str | None = None) -> Table:
        from deadzone.storage.tables import read_table

        return replace(read_table(path, filter(None, wanted), layer, self.encoding), negatives=self.negatives)


class Samples(TableKeys):
    table: StudyPath
    x: str | None = None
    y: str | None = None
    crs: str | int | None = None
    label: str | None = None
    positive: str | bool | int | float | None = None
    target: str | None = None
    features: list[str] | None = None
    exclude: list[str] = []
    categorical: list[str] = []
    group: str | None = None
    standardize: bool = True

    @model_validator(mode="after")
    def _listed_or_excluded(self) -> Samples:
        if self.exclude and self.features is not None:
            raise ValueError("`exclude` takes columns from the default features. Remove it, or `features`")
        return self


class Validation(Section):
    radii: Annotated[list[Length], Field(min_length=1, max_length=1000)] | None = None
    schemes: Annotated[list[Scheme], Field(min_length=1)] = ["lpo", "loo"]
    pairs: Annotated[int, Field(gt=0)] = 50_000
    folds: Annotated[int, Field(ge=2)] = 10
    hold_out_groups: bool = True
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    baseline: bool = True
    control: bool = False
    importance: bool | None = None  # by default at the first radius of a map study, where it is cheap


class Model(Section):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    type: str
    params: dict[str, Any] = {}
    features: Annotated[list[str], Field(min_length=1)] | None = None
    members: Annotated[list[str], Field(min_length=2)] | None = None

    @model_validator(mode="after")
    def _members_alone(self) -> Model:
        if self.members and (self.type != "ensemble" or self.params or self.features):
            raise ValueError(
                '`members` goes with type = "ensemble". Give params and features to the members themselves'
            )
        return self

    @model_validator(mode="before")
    @classmethod
    def _named_after_type(cls, given: Any) -> Any:
        return {"name": given.get("type", "?"), **given} if isinstance(given, dict) else given


class Study(Section):
    """The keys of every study. Each kind adds its own tables in a subclass."""

    kind: Literal["prospectivity", "regression"] = "prospectivity"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    subject: Noun | tuple[Noun, Noun] | None = None
    samples: Samples | None = None
    validation: Validation = Validation()
    models: list[Model] = []

    @property
    def standardize(self) -> bool:
        return self.samples is None or self.samples.standardize

    @model_validator(mode="after")
    def _layers_are_excluded_with_the_evidence(self) -> Study:
        if self.samples and self.samples.exclude and getattr(self, "evidence", None):
            raise ValueError("with [evidence], no column is a default feature. Move `exclude` from [samples] to there")
        return self

    @model_validator(mode="after")
    def _models_have_their_own_names(self) -> Study:
        stems = [file_stem(model.name).casefold() for model in self.models]
        for position, model in enumerate(self.models):
            if stems[position] in stems[:position]:
                raise ValueError(f"two [[models]] are named like '{model.name}'. Give each its own name")
        return self

    @model_validator(mode="after")
    def _members_are_other_models(self) -> Study:
        plain = [model.name for model in self.models if not model.members]
        for name in (name for model in self.models for name in model.members or ()):
            if name not in plain:
                raise ValueError(
                    f"`members` names '{name}', which is no model without members. {suggestion(name, plain)}"
                )
        return self
