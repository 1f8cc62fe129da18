"""The raster files that [evidence] names, as layers with unique names and a CRS."""

from __future__ import annotations

import glob
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from deadzone.errors import InputError, suggestion
from deadzone.storage.exports import file_stem
from deadzone.storage.rasters.formats import SIDE_FILES, read_rasters
from deadzone.storage.rasters.raster import Raster
from deadzone.storage.runs import MANIFEST
from deadzone.workflows.mapping.features import settle_crs
from deadzone.workflows.mapping.settings import Evidence
from deadzone.workflows.mapping.windows import grid_of


def matching_files(patterns: Iterable[str], folder: Path) -> list[Path]:
    files: list[Path] = []
    for pattern in patterns:
        plain = Path(pattern).expanduser()
        if (folder / plain).exists():
            files.append(folder / plain)
            continue
        found = [folder / name for name in sorted(glob.glob(str(plain), root_dir=folder, recursive=True))]  # noqa: PTH207
        if "**" in pattern:  # a run's own maps would give its deposits away
            found = [file for file in found if not _is_map_of_a_run(file)]
        if not (found := [file for file in found if not is_side_file(file)]):
            raise InputError(f"No file matches {folder / plain}. Paths in a study are relative to the study file.")
        files += found
    return list(dict.fromkeys(files))


def _is_map_of_a_run(file: Path) -> bool:
    return any(folder.name == "maps" and (folder.parent / MANIFEST).exists() for folder in file.parents)


def is_side_file(file: Path) -> bool:
    """Whether a file only accompanies a dataset that is opened by another name."""
    return file.suffix.lower() in SIDE_FILES or file.with_name(f"{file.name}.ers").exists()


def named_rasters(files: Iterable[Path]) -> list[Raster]:
    """Bands of different files that share a name get their file's name in front."""
    rasters = [raster for file in files for raster in read_rasters(file)]
    counts = Counter(raster.name.casefold() for raster in rasters)
    return [
        replace(raster, name=f"{stem}_{raster.name}")
        if counts[raster.name.casefold()] > 1 and raster.name != (stem := file_stem(raster.path.stem))
        else raster
        for raster in rasters
    ]


def declared(raster: Raster, evidence: Evidence) -> Raster:
    """A layer with what the study says of it: its CRS, its no-data codes, whether it holds categories."""
    given = evidence.crs.get(raster.name) if isinstance(evidence.crs, dict) else None
    rows, cols = (np.array([0.05, 0.95]) * (length - 1) for length in raster.shape)
    inside = grid_of(raster).xy(rows[:, None], cols).reshape(-1, 2)
    codes = evidence.nodata.get(raster.name)
    return replace(
        raster,
        crs=settle_crs(raster.path, raster.crs, given, evidence.default_crs, inside),
        nodata=(*raster.nodata, *(codes or ())),
        vouched_for=codes == [],
        legend=raster.legend or {} if raster.name in evidence.categorical else raster.legend,
    )


def check_names(key: str, names: Iterable[str], known: Collection[str], study: Path) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{study}: {key} names '{name}', and there is no such layer. {suggestion(name, known)}")
