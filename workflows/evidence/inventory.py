"""The datasets among some files and folders."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deadzone.errors import InputError
from deadzone.storage.archives import CLOSED, archive_kind, members
from deadzone.storage.memory import Data, InMemory
from deadzone.storage.rasters.formats import is_raster
from deadzone.storage.runs import MANIFEST
from deadzone.storage.suffixes import GIS_FILES, RASTERS, TABLES
from deadzone.storage.tables import layers_of
from deadzone.workflows.evidence.sources import is_side_file, matching_files

NOT_DATA = {".shx", ".sbn", ".sbx", ".toml", ".md", ".txt", ".pdf", ".png", ".jpg", ".html"}
MOST_FILES = 10_000


@dataclass(frozen=True)
class Inventory:
    rasters: list[Data]
    others: list[Data]  # vector files and tables


def take_inventory(sources: Sequence[Data]) -> Inventory:
    """A folder and its subfolders give the files with a usual suffix. A named file is taken whatever its suffix."""
    held = [source for source in sources if isinstance(source, InMemory)]
    found = Inventory([each for each in held if each.is_grid], [each for each in held if not each.is_grid])
    paths: list[Any] = []
    for path in (source for source in sources if isinstance(source, Path)):
        paths += matching_files([str(path)], Path()) if "*" in str(path) else [path]
    for file in dict.fromkeys(file for path in paths for file in _datasets(path, named=True)):
        suffix = file.suffix.lower()
        if archive_kind(file) or suffix in CLOSED:
            try:
                grids, others = members(file, RASTERS), members(file, GIS_FILES | TABLES)
            except InputError:  # reading it will say why
                grids, others = [], []
            found.rasters.extend([file] if grids else [])
            found.others.extend([file] if others or not grids else [])
        else:
            vector = suffix in TABLES | GIS_FILES and (suffix != ".gpkg" or layers_of(file))
            (found.others if vector else found.rasters).append(file)
        if len(found.others) + len(found.rasters) > MOST_FILES:
            raise InputError(f"These are over {MOST_FILES:,} datasets. Name the files, or a smaller folder.")
    return found


def _datasets(path: Path, *, named: bool) -> Iterator[Path]:
    suffix = path.suffix.lower()
    if named and not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if archive_kind(path) or is_raster(path) or suffix in {*TABLES, *GIS_FILES, *CLOSED}:
        yield path
    elif path.is_dir():
        if named or not (path.is_symlink() or path.name.startswith(".") or (path / MANIFEST).exists()):
            for entry in sorted(path.iterdir()):
                if not entry.name.startswith((".", "~$")) and entry.name != MANIFEST:
                    yield from _datasets(entry, named=False)
    elif named and not (is_side_file(path) or suffix in NOT_DATA):
        yield path
