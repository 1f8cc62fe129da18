"""The raster files that [evidence] names, as layers with unique names and a CRS."""

from __future__ import annotations

import glob
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from deadzone.errors import InputError, first_few, suggestion
from deadzone.storage.exports import file_stem
from deadzone.storage.memory import Data, InMemory
from deadzone.storage.rasters.formats import read_rasters
from deadzone.storage.rasters.raster import Raster
from deadzone.storage.runs import MANIFEST
from deadzone.storage.suffixes import SIDE_FILES
from deadzone.tasks.evidence.grid import as_crs, crs_text
from deadzone.workflows.evidence.mosaics import common_name, mosaic, tile_groups
from deadzone.workflows.evidence.settings import Evidence, Mosaic
from deadzone.workflows.evidence.windows import grid_of
from deadzone.workflows.study.vectors import settle_crs


def matching_files(patterns: Iterable[str | InMemory], folder: Path) -> list[Data]:
    files: list[Data] = []
    for pattern in patterns:
        if isinstance(pattern, InMemory):
            files.append(pattern)
            continue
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


def named_rasters(files: Iterable[Data]) -> list[Raster]:
    """Bands of different files that share a name get their file's name in front."""
    rasters = [raster for file in files for raster in read_rasters(file)]
    counts = Counter(raster.name.casefold() for raster in rasters)
    return [
        replace(raster, name=f"{stem}_{raster.name}")
        if counts[raster.name.casefold()] > 1
        and raster.path.exists()
        and raster.name != (stem := file_stem(raster.path.stem))
        else raster
        for raster in rasters
    ]


def declared(raster: Raster, evidence: Evidence) -> Raster:
    """A layer with what the study says of it: its CRS, its no-data codes, whether it holds categories."""
    given = evidence.crs.get(raster.name) if isinstance(evidence.crs, dict) else None
    rows, cols = (np.array([0.05, 0.95]) * (length - 1) for length in raster.shape)
    inside = grid_of(raster).xy(rows[:, None], cols).reshape(-1, 2)
    codes = evidence.nodata.get(raster.name)
    stated = raster.crs
    in_degrees = [crs is not None and as_crs(crs_text(crs)).is_geographic for crs in (stated, evidence.default_crs)]
    if raster.crs_is_assumed and (given or all(in_degrees)):
        stated = None
    return replace(
        raster,
        crs=settle_crs(raster.path, stated, given, evidence.default_crs, inside),
        nodata=(*raster.nodata, *(codes or ())),
        vouched_for=codes == [],
        legend=raster.legend or {} if raster.name in evidence.categorical else raster.legend,
    )


def mosaic_of(operation: Mosaic, files: Iterable[Data], evidence: Evidence) -> Raster:
    tiles = []
    for file in files:
        bands = read_rasters(file)
        if operation.band is None and len({band.band.rpartition("/")[0] for band in bands}) < len(bands):
            raise InputError(
                f"{file} has {len(bands)} bands. Say which is a tile of '{operation.name}', as in band = 1."
            )
        if operation.band is not None and operation.band > len(bands):
            raise InputError(f"{file} has no band {operation.band}, for '{operation.name}'. It has {len(bands)}.")
        tiles += bands if operation.band is None else [bands[operation.band - 1]]
    return mosaic(operation.name, [declared(replace(tile, name=operation.name), evidence) for tile in tiles])


def refuse_tiles(rasters: Sequence[Raster], study: Path) -> None:
    if tiles := next(iter(tile_groups(rasters)), None):
        raise InputError(
            f"{study}: {first_few([tile.path.name for tile in tiles])} seem to be tiles of one layer, so only the "
            "ground that they share would be mapped. Take them out of `layers`, and join them in [[evidence.derived]] "
            f'with name = "{common_name(tiles)}", op = "mosaic" and their `path`, which may be a pattern or a list. '
            "If they are different measurements, crop them to one area."
        )


def picture_remark(file: Path) -> str:
    return (
        f"{file.name} is a picture: its bands are red, green and blue, and colours are not measurements. Unless it is "
        "a photograph, use the grid that it was drawn from."
    )


def check_names(key: str, names: Iterable[str], known: Collection[str], study: Path) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{study}: {key} names '{name}', and there is no such layer. {suggestion(name, known)}")
