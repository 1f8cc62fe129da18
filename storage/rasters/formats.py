"""From a path to its layers, by the reader that suits the file."""

from dataclasses import replace
from pathlib import Path

from deadzone.errors import InputError
from deadzone.storage.archives import archive_kind, members
from deadzone.storage.exports import file_stem
from deadzone.storage.memory import Data, InMemory
from deadzone.storage.rasters.raster import Raster, unreadable
from deadzone.storage.suffixes import GIS_FILES, RASTERS

NETCDF_SIGNATURES = (b"CDF", b"\x89HDF")
ZARR_MARKERS = (".zgroup", "zarr.json")
SURFER_SIGNATURES = (b"DSAA", b"DSBB", b"DSRB", b"HGPC")  # these and Northwood's share `.grd` with Geosoft


def is_zarr(path: Path) -> bool:
    return any((path / marker).exists() for marker in ZARR_MARKERS)


def is_raster(path: Data) -> bool:
    """By its name, or by those in its archive."""
    if isinstance(path, InMemory):
        return path.is_grid
    if archive_kind(path) and path.is_file():
        return bool(members(path, RASTERS)) and not members(path, GIS_FILES)
    return path.suffix.lower() in RASTERS or is_zarr(path) or (path / "hdr.adf").exists()


def read_rasters(path: Data) -> list[Raster]:
    """A file's only layer is named after the file, and several after their bands."""
    if isinstance(path, InMemory):
        from deadzone.storage.rasters.labelled import held_rasters

        return held_rasters(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Paths in a study are relative to the study file.")
    if archive_kind(path) or not members(path, RASTERS):
        return _in_archive(path)
    with unreadable(path):
        signature = b""
        if path.is_file():
            with path.open("rb") as file:
                signature = file.read(4)
        if is_zarr(path) or signature.startswith(NETCDF_SIGNATURES):
            from deadzone.storage.rasters.labelled import labelled_rasters as reader
        elif path.suffix.lower() == ".grd" and signature not in SURFER_SIGNATURES and not _has_header(path):
            from deadzone.storage.rasters.geosoft import geosoft_rasters as reader
        else:
            from deadzone.storage.rasters.gdal import gdal_rasters as reader  # type: ignore[assignment]
        rasters = reader(path)
    if not rasters:
        raise InputError(f"{path} holds no grid with x and y (or lon and lat) coordinates. Export it as a GeoTIFF.")
    if len(rasters) == 1 and not is_zarr(path):
        return [replace(rasters[0], name=file_stem(path.stem))]
    return [replace(raster, name=file_stem(raster.name)) for raster in rasters]


def _in_archive(path: Path) -> list[Raster]:
    from deadzone.storage.rasters.gdal import gdal_rasters

    rasters = []
    for member in members(path, RASTERS):
        with unreadable(path / member.inner):
            bands = gdal_rasters(path, member.address, member.name.stem)
        rasters += [replace(band, name=file_stem(band.name if bands[1:] else member.name.stem)) for band in bands]
    if not rasters:
        raise InputError(f"{path} is an archive with no grid in it. Give a file of grids here.")
    return rasters


def _has_header(path: Path) -> bool:
    """Whether a `.grd` is one half of an R raster or of a raw grid."""
    return path.with_suffix(".gri").exists() or path.with_suffix(".hdr").exists()
