"""Maps as Cloud Optimized GeoTIFFs."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.errors import RasterioError
from rasterio.windows import Window

from deadzone.storage.atomic import cut_short
from deadzone.storage.exports import file_stem
from deadzone.storage.rasters.chunks import CHUNK
from deadzone.storage.rasters.gdal import BLOCK_CACHE_BYTES

if TYPE_CHECKING:
    import xarray as xr

COG_OPTIONS = {
    "compress": "deflate",  # which every GIS reads
    "level": 1,
    "predictor": "yes",
    "overview_resampling": "nearest",
    "bigtiff": "if_safer",
    "num_threads": "all_cpus",
}
Tile = tuple[tuple[slice, slice], Sequence[np.ndarray]]


def map_file(name: str) -> str:
    return f"maps/{file_stem(name)}.tif"


def open_map(path: Path) -> xr.Dataset:
    """A lazy variable for each band, by its name."""
    import rioxarray

    bands: Any = rioxarray.open_rasterio(path, band_as_variable=True, masked=True, cache=False, lock=False)
    named: xr.Dataset = bands.rename({name: bands[name].attrs["long_name"] for name in bands.data_vars})
    return named


@dataclass(frozen=True)
class Overview:
    values: np.ndarray
    bounds: tuple[float, float, float, float]


def read_overview(path: Path, band: str, cells: int) -> Overview:
    """A band, thinned to this many cells at most."""
    with rasterio.open(path) as file:
        stride = math.ceil(math.sqrt(file.width * file.height / cells))
        shape = math.ceil(file.height / stride), math.ceil(file.width / stride)
        return Overview(file.read(file.descriptions.index(band) + 1, out_shape=shape), tuple(file.bounds))


def read_window(source: Any, window: tuple[slice, slice]) -> np.ndarray:
    """[band, row, column] of a map's path or open file, with NaN beyond the map's edges."""
    found = np.full([span.stop - span.start for span in window], np.nan, np.float32)
    with rasterio.open(source) if isinstance(source, Path) else nullcontext(source) as file:
        found = np.stack([found] * file.count)
        inside = [slice(max(span.start, 0), min(span.stop, end)) for span, end in zip(window, file.shape, strict=True)]
        if all(span.start < span.stop for span in inside):
            rows, cols = (
                slice(own.start - span.start, own.stop - span.start) for own, span in zip(inside, window, strict=True)
            )
            found[:, rows, cols] = file.read(window=Window.from_slices(*inside))
    return found


def write_cog(
    path: Path, crs: str, transform: Affine, shape: tuple[int, int], bands: Sequence[str], tiles: Iterable[Tile]
) -> None:
    """Write a map and read it back. A COG cannot be written by windows, so the tiles pass through a plain GeoTIFF."""
    plain = path.with_name(f"plain-{path.name}")
    layout = {"tiled": True, "blockxsize": CHUNK, "blockysize": CHUNK, "bigtiff": "yes", "interleave": "band"}
    written = []
    with rasterio.Env(GDAL_CACHEMAX=BLOCK_CACHE_BYTES, COG_TMP_COMPRESSION="NONE"):
        with _as_a_full_disk(path):
            dataset = rasterio.open(
                plain, "w", "GTiff", shape[1], shape[0], len(bands), crs, transform, "float32", np.nan, **layout
            )
        with dataset:
            dataset.descriptions = tuple(bands)
            for window, values in tiles:
                cells = np.stack(values, dtype=np.float32)
                cells[np.isnan(cells)] = np.nan  # one bit pattern
                written.append((place := Window.from_slices(*window), zlib.crc32(cells.data)))
                with _as_a_full_disk(path):
                    dataset.write(cells, window=place)
        with _as_a_full_disk(path):
            rasterio.shutil.copy(plain, path, driver="COG", **COG_OPTIONS)
            with rasterio.open(path, num_threads="all_cpus") as copy:
                if any(zlib.crc32(copy.read(window=place).data) != checksum for place, checksum in written):
                    raise cut_short(path)
    plain.unlink()


@contextmanager
def _as_a_full_disk(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # GDAL's own errors have no public class
        if isinstance(error, RasterioError | SystemError) or type(error).__module__.startswith("rasterio"):
            raise cut_short(path) from error
        raise
