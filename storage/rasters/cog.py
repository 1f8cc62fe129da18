"""Maps as Cloud Optimized GeoTIFFs."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.windows import Window

from deadzone.storage.rasters.chunks import CHUNK
from deadzone.storage.rasters.gdal import BLOCK_CACHE_BYTES

COG_OPTIONS = {
    "compress": "deflate",  # which every GIS reads
    "level": 1,
    "predictor": "yes",
    "overview_resampling": "nearest",
    "bigtiff": "if_safer",
    "num_threads": "all_cpus",
}
Tile = tuple[tuple[slice, slice], Sequence[np.ndarray]]


def write_cog(
    path: Path, crs: str, transform: Affine, shape: tuple[int, int], bands: Sequence[str], tiles: Iterable[Tile]
) -> None:
    """A COG cannot be written by windows, so the tiles pass through a plain GeoTIFF beside it."""
    plain = path.with_name(f"plain-{path.name}")
    layout = {"tiled": True, "blockxsize": CHUNK, "blockysize": CHUNK, "bigtiff": "yes", "interleave": "band"}
    with rasterio.Env(GDAL_CACHEMAX=BLOCK_CACHE_BYTES, COG_TMP_COMPRESSION="NONE"):
        with rasterio.open(
            plain, "w", "GTiff", shape[1], shape[0], len(bands), crs, transform, "float32", np.nan, **layout
        ) as dataset:
            dataset.descriptions = tuple(bands)
            for window, values in tiles:
                dataset.write(np.stack(values, dtype=np.float32), window=Window.from_slices(*window))
        rasterio.shutil.copy(plain, path, driver="COG", **COG_OPTIONS)
    plain.unlink()
