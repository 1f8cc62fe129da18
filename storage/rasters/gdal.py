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
POINTERS = {"VRT", "GTI", "STACIT", "STACTA", "WMS", "WMTS", "WCS"}  # drivers whose files only say where the cells are
COLOURS = {ColorInterp.red, ColorInterp.green, ColorInterp.blue}


def gdal_rasters(path: Path, address: str | None = None, stem: str | None = None) -> list[Raster]:
    """The bands of a file, or of the tables in a container such as a GeoPackage.

    `stem` names a file in an archive.
    """
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        dataset = rasterio.open(address or path)
    with dataset:
        if not dataset.count:
            return [raster for inner in dataset.subdatasets for raster in gdal_rasters(path, inner, stem)]
        if dataset.transform.is_identity:
            raise InputError(f"{path} does not say where its cells lie. Georeference it, or add its world file.")
        if any("complex" in dtype for dtype in dataset.dtypes):
            raise InputError(f"{path} holds complex numbers. Export their amplitude or phase.")
        cell_bytes = sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)
        if dataset.driver == "ENVI" and not stem and path.stat().st_size < dataset.width * dataset.height * cell_bytes:
            raise InputError(f"{path} is cut short. Copy or export it again.")  # GDAL would read zeros
        table = f"{address.rpartition(':')[2]}_" if address and not address.startswith("/vsi") else ""
        files = () if dataset.driver in POINTERS else (path,) if stem else _files(dataset)
        is_picture = set(dataset.colorinterp) >= COLOURS and set(dataset.dtypes) == {"uint8"}
        stem = stem or path.stem
        return [
            Raster(
                name=dataset.descriptions[index] or f"{stem}_{table}{index + 1}",
                path=path,
                files=files,
                band=f"{stem}/{table}{index + 1}" if stem != path.stem else f"{table}{index + 1}",
                crs=dataset.crs.to_wkt(version="WKT2_2019") if dataset.crs else None,
                transform=dataset.transform,
                shape=dataset.shape,
                dtype=float_type(dataset.dtypes[index]),
                opener=partial(_opened, address or path.resolve(), index + 1),
                nodata=tuple(code for code in [dataset.nodatavals[index]] if code is not None and np.isfinite(code)),
                scale=dataset.scales[index],
                offset=dataset.offsets[index],
                is_picture=is_picture,
            )
            for index in range(dataset.count)
            if dataset.colorinterp[index] != ColorInterp.alpha
        ]


def _files(dataset: rasterio.DatasetReader) -> tuple[Path, ...]:
    """Those that hold its cells, or none where one of them leads on to others."""
    files = tuple(Path(file) for file in dataset.files if not Path(file).is_dir())
    leads_on = any(not file.is_file() or file.suffix.lower() == ".vrt" for file in files)
    # An ER Mapper header may name any other dataset as its own.
    return () if leads_on or (dataset.driver == "ERS" and Path(dataset.name).with_suffix("") not in files) else files


@contextmanager
def _opened(address: str | Path, band: int) -> Iterator[Read]:
    with rasterio.Env(GDAL_CACHEMAX=BLOCK_CACHE_BYTES), rasterio.open(address) as dataset:
        has_mask = {MaskFlags.all_valid, MaskFlags.nodata}.isdisjoint(dataset.mask_flag_enums[band - 1])
        has_mask |= MaskFlags.per_dataset in dataset.mask_flag_enums[band - 1]
        # GDAL's own mask heeds an alpha band only beside one or three bands of bytes or unsigned words.
        alphas = [number for number, kind in enumerate(dataset.colorinterp, 1) if kind == ColorInterp.alpha]

        def read(rows: slice, cols: slice) -> np.ndarray:
            window = Window.from_slices(rows, cols)
            values = dataset.read(band, window=window, out_dtype=float_type(dataset.dtypes[band - 1]))
            if has_mask:
                values[dataset.read_masks(band, window=window) == 0] = np.nan
            for alpha in alphas:
                values[~(dataset.read(alpha, window=window) > 0)] = np.nan
            return values

        yield read
