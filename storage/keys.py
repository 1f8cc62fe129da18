"""Keys that come from content, so that a changed input never meets a stale result."""

import hashlib
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from deadzone.storage.own_code import is_own, source_key

KEY_BYTES = 16
MODEL_LIBRARIES = ("scikit-learn", "lightgbm", "xgboost", "xgboost-cpu", "torch", "gpytorch", "optuna")
GIS_LIBRARIES = ("rasterio", "pyproj", "shapely", "pyogrio", "xarray", "harmonica")


def content_key(*parts: Any) -> str:
    """A digest of numbers, text, arrays, frames, estimators, and lists and dicts of them."""
    return hashlib.sha256(repr(_canonical(parts)).encode()).hexdigest()[: 2 * KEY_BYTES]


def file_key(path: Path) -> str:
    """A digest of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[: 2 * KEY_BYTES]


def _canonical(value: Any) -> Any:
    if value is None or isinstance(value, bool | int | float | str | bytes | Path):
        return value.item() if isinstance(value, np.generic) else value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return _canonical(value.tolist())
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, dict):
        return sorted(((str(name), _canonical(item)) for name, item in value.items()), key=repr)
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    if hasattr(value, "to_numpy") and hasattr(value, "columns"):
        return [(str(name), str(column.dtype), _canonical(column.to_numpy())) for name, column in value.items()]
    if hasattr(value, "get_params") and not isinstance(value, type):
        return _provenance(type(value).__module__), type(value).__qualname__, _canonical(value.get_params(deep=False))
    return cloudpickle.dumps(value, protocol=5)


def versions(*libraries: str) -> list[tuple[str, str | None]]:
    """Of those that are installed."""
    return [(library, _version(library)) for library in libraries]


@cache
def _version(library: str) -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(library)
    return None


def _provenance(module: str) -> tuple[str, str]:
    """A library's module by its version, ours by those of the libraries it may call, and a user's by its source."""
    package = module.partition(".")[0]
    if package == "deadzone":
        return module, str(versions("deadzone", *MODEL_LIBRARIES))
    return module, source_key(package) if is_own(package) else str(getattr(sys.modules[package], "__version__", None))
