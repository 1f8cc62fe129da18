"""Every raster format that GDAL reads."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from deadzone.errors import InputError
from deadzone.storage.rasters.raster import Raster, Read, float_type

BLOCK_CACHE_BYTES = 128 * 2**20


def gdal_rasters(path: Path, address: str | None = None) -> list[Raster]:
    """The bands of a file, or of the tables in a container such as a GeoPackage."""
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        dataset = rasterio.open(address or path)
    with dataset:
        if not dataset.count:
            return [raster for inner in dataset.subdatasets for raster in gdal_rasters(path, inner)]
        if dataset.transform.is_identity:
            raise InputError(f"{path} does not say where its cells lie. Georeference it, or add its world file.")
        if any("complex" in dtype for dtype in dataset.dtypes):
            raise InputError(f"{path} holds complex numbers. Export their amplitude or phase.")
        cell_bytes = sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)
        if dataset.driver == "ENVI" and path.stat().st_size < dataset.width * dataset.height * cell_bytes:
            raise InputError(f"{path} is cut short. Copy or export it again.")  # GDAL would read zeros
        table = f"{address.rpartition(':')[2]}_" if address else ""
        return [
            Raster(
                name=dataset.descriptions[index] or f"{path.stem}_{table}{index + 1}",
                path=path,
                files=tuple(file for file in map(Path, dataset.files) if file.is_file()),
                band=f"{table}{index + 1}",
                crs=dataset.crs.to_wkt(version="WKT2_2019") if dataset.crs else None,
                transform=dataset.transform,
                shape=dataset.shape,
                dtype=float_type(dataset.dtypes[index]),
                opener=partial(_opened, address or path.resolve(), index + 1),
                nodata=tuple(code for code in [dataset.nodatavals[index]] if code is not None and np.isfinite(code)),
                scale=dataset.scales[index],
                offset=dataset.offsets[index],
            )
            for index in range(dataset.count)
            if dataset.colorinterp[index] != ColorInterp.alpha
        ]


@contextmanager
def _opened(address: str | Path, band: int) -> Iterator[Read]:
    with rasterio.Env(GDAL_CACHEMAX=BLOCK_CACHE_BYTES), rasterio.open(address) as dataset:
        has_mask = MaskFlags.per_dataset in dataset.mask_flag_enums[band - 1]

        def read(rows: slice, cols: slice) -> np.ndarray:
            window = Window.from_slices(rows, cols)
            values = dataset.read(band, window=window, out_dtype=float_type(dataset.dtypes[band - 1]))
            if has_mask:
                values[dataset.read_masks(band, window=window) == 0] = np.nan
            return values

        yield read
