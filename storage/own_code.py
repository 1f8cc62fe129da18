"""Code that is the user's own: which modules an estimator brings, and the source that they can reach."""

from __future__ import annotations

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

# Their version says all about what they compute.
LIBRARIES = {"deadzone", "sklearn", "lightgbm", "xgboost", "numpy", "scipy", "pandas", "numba", "torch", "gpytorch"}


def own_packages(value: Any) -> set[str]:
    """The packages behind an estimator and its settings, other than the known libraries."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return {package for item in value for package in own_packages(item)}
    packages = {str(getattr(value, "__module__", type(value).__module__)).partition(".")[0]}
    if hasattr(value, "get_params") and not isinstance(value, type):
        packages |= own_packages(value.get_params(deep=False))
    return set(filter(is_own, packages))


def is_own(package: str) -> bool:
    return package not in LIBRARIES and package not in sys.stdlib_module_names


def source_key(package: str) -> str:
    """A digest of a package's source, and of every other of the user's that it imports, in a function too."""
    installed = [Path(sysconfig.get_path(name)) for name in ("purelib", "platlib")]
    digests, waiting, seen = [], [package], {package}
    while waiting:
        for file in _sources(waiting.pop()):
            source = file.read_bytes()
            digests.append(hashlib.sha256(source).digest())
            if not any(map(file.is_relative_to, installed)):
                new = set(filter(is_own, _imported(source))) - seen
                seen |= new
                waiting += new
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def _sources(package: str) -> list[Path]:
    spec = None if package == "__main__" else find_spec(package)
    if spec and spec.submodule_search_locations:
        return [file for folder in spec.submodule_search_locations for file in Path(folder).rglob("*.py")]
    file = spec.origin if spec else getattr(sys.modules.get(package), "__file__", None)
    return [Path(file)] if file and Path(file).is_file() else []


def _imported(source: bytes) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]
