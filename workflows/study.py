"""The study file: the tables that every kind of study shares, and errors that name the key."""

from __future__ import annotations

import re
import reprlib
import tomllib
import typing
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from deadzone.errors import InputError, suggestion
from deadzone.storage.exports import file_stem
from deadzone.tasks.lengths import metres

if typing.TYPE_CHECKING:
    from deadzone.storage.columns import Table

LARGEST_STUDY_BYTES = 2**20
Negatives = Literal["limits", "values"]
Scheme = Literal["lpo", "loo", "kfold-pooled", "kfold-averaged"]


def _beside_study(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ".")) / path.expanduser()


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"'{name}' is not an encoding. Give one such as cp1252, utf-16 or shift_jis") from None
    return name


Length = Annotated[float, BeforeValidator(metres)]
StudyPath = Annotated[Path, AfterValidator(_beside_study)]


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

    def read_table(self, path: Path, wanted: Iterable[str | None], layer: str | None = None) -> Table:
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
    importance: bool = False


class Model(Section):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    type: str
    params: dict[str, Any] = {}
    features: Annotated[list[str], Field(min_length=1)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _named_after_type(cls, given: Any) -> Any:
        return {"name": given.get("type", "?"), **given} if isinstance(given, dict) else given


class Study(Section):
    """The keys of every study. Each kind adds its own tables in a subclass."""

    kind: Literal["prospectivity", "regression"] = "prospectivity"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    samples: Samples | None = None
    validation: Validation = Validation()
    models: list[Model] = []

    @property
    def ready_maps(self) -> list[str]:
        """The features that are a model's score as they are, and so no default feature of the others."""
        return [name for model in self.models if model.type == "layer" for name in model.features or ()]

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


Parsed = TypeVar("Parsed", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    if re.search(r"\n\[?\w.*[]=]", str(path)):
        raise InputError("This is the text of a study, not its path. Save it as a .toml file, and give that.")
    try:
        if path.stat().st_size > LARGEST_STUDY_BYTES:
            raise InputError(f"{path} is over 1 MiB, too large for a settings file. Give the .toml file.")
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8. PowerShell's `>` does not: use `deadzone init --out`."
        ) from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        remedy = "Text needs straight quotes, and paths forward slashes."
        if re.search("twice|overwrite", str(error)):
            remedy = "Give each key once. A table that repeats takes two brackets, as in [[models]]."
        raise InputError(f"{path} is not valid TOML: {error}. {remedy}") from None


def read_settings(path: Path, schema: type[Parsed]) -> Parsed:
    """A TOML file, checked against a schema."""
    try:
        return schema.model_validate(read_toml(path), context={"folder": path.parent})
    except ValidationError as error:
        raise InputError(f"{path}: {_in_words(error.errors()[0])}") from None


def _in_words(error: typing.Mapping[str, Any]) -> str:
    place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in error["loc"])[1:]
    if error["type"] == "missing":
        cause = "this key is missing. Add it"
    elif error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
    else:
        cause = f"{error['msg']}, not {reprlib.repr(error['input'])}"
    return f"{place}{': ' * bool(place)}{cause}{'' if cause.endswith(('.', '?')) else '.'}"
