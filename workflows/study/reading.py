"""A study as its author wrote it, read once from a file or a dict, and checked against a schema."""

from __future__ import annotations

import json
import re
import reprlib
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel, ValidationError

from deadzone.errors import InputError
from deadzone.storage.memory import ACCEPTED, InMemory, is_data

if TYPE_CHECKING:
    from deadzone.storage.stored_run import StoredRun

LARGEST_STUDY_BYTES = 2**20
DEEPEST_NESTING = 50
Parsed = TypeVar("Parsed", bound=BaseModel)


@dataclass(frozen=True)
class WrittenStudy:
    path: Path  # which messages name, and which its own paths start from
    text: str
    keys: dict[str, Any]
    in_memory: bool = False

    @classmethod
    def of(cls, study: Any, name: str = "study") -> WrittenStudy:
        if isinstance(study, Mapping):
            keys = _plain(study, "")
            return cls(Path(name), json.dumps(keys, indent=2, default=str, ensure_ascii=False), keys, in_memory=True)
        if not isinstance(study, str | PathLike):
            raise InputError(
                f"The study is a {type(study).__name__}. Give the path of a .toml file, or a dict of its keys."
            )
        text = _read(Path(study))
        try:
            return cls(Path(study), text, tomllib.loads(text))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            remedy = "Text needs straight quotes, and paths forward slashes."
            if re.search("twice|overwrite", str(error)):
                remedy = "Give each key once. A table that repeats takes two brackets, as in [[models]]."
            raise InputError(f"{study} is not valid TOML: {error}. {remedy}") from None

    @classmethod
    def stored(cls, run: StoredRun) -> WrittenStudy:
        """With the settings that its models were given, and none of its layers' files."""
        keys: dict[str, Any] = run.settings | {"models": run.models}
        if "evidence" in keys:
            keys["evidence"] = keys["evidence"] | {"layers": []}
        return cls(run.path, run.text, keys)

    @property
    def settings(self) -> dict[str, Any]:
        """The keys as they can be stored: a name stands for each object in memory."""
        return dict(json.loads(json.dumps(self.keys, default=str)))

    def parse(self, schema: type[Parsed]) -> Parsed:
        try:
            return schema.model_validate(self.keys, context={"folder": self.path.parent})
        except ValidationError as error:
            raise InputError(f"{self.path}: {_in_words(error.errors()[0])}") from None


def _read(path: Path) -> str:
    if re.search(r"\n\[?\w.*[]=]", str(path)):
        raise InputError("This is the text of a study, not its path. Save it as a .toml file, and give that.")
    try:
        if path.stat().st_size > LARGEST_STUDY_BYTES:
            raise InputError(f"{path} is over 1 MiB, too large for a settings file. Give the .toml file.")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        remedy = "Save it as UTF-8. PowerShell's `>` does not: use `deadzone init --out`."
        raise InputError(f"{path} is not UTF-8 text. {remedy}") from None


def _plain(value: Any, place: str) -> Any:
    """What TOML would give, but for the tables and grids."""
    if place.count(".") + place.count("[") > DEEPEST_NESTING:
        raise InputError(
            f"The study nests over {DEEPEST_NESTING} deep, at {place[:60]}. Give the keys of a study file."
        )
    if is_data(value):
        return InMemory(value, place)
    if isinstance(value, Mapping):
        return {str(key): _plain(item, f"{place}.{key}".lstrip(".")) for key, item in value.items()}
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", None) == 1:
        return [_plain(item, f"{place}[{number}]") for number, item in enumerate(value, 1)]
    if isinstance(value, PathLike):
        return fspath(value)
    if hasattr(value, "to_wkt") and hasattr(value, "is_geographic"):
        return value.to_wkt()
    if getattr(value, "ndim", None) == 0:
        return value.item()
    if not isinstance(value, str | int | float | None):
        raise InputError(
            f"{place} is a {type(value).__name__}. For data, give {ACCEPTED}. Settings are text, numbers, lists and "
            "dicts, as in a study file."
        )
    return value


def _in_words(error: Mapping[str, Any]) -> str:
    place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in error["loc"])[1:]
    if error["type"] == "missing":
        cause = "this key is missing. Add it"
    elif error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
    else:
        given = error["input"]
        cause = f"{error['msg']}, not {given if isinstance(given, InMemory) else reprlib.repr(given)}"
    sentence = cause if cause.endswith((".", "?")) else f"{cause}."
    return f"{place}: {sentence}" if place else sentence
