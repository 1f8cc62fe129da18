"""Small GIS files, and studies of them."""

import geopandas
import numpy as np
import pandas as pd
import rasterio
from rasterio.transform import from_origin
from scipy.ndimage import gaussian_filter

CRS = "EPSG:3067"
WEST, NORTH = 400_000, 7_500_000
TRANSFORM = from_origin(WEST, NORTH, 100, 100)


def field(shape, seed=0, smoothness=6):
    values = gaussian_filter(np.random.default_rng(seed).normal(size=shape), smoothness)
    return (values / values.std()).astype(np.float32)


def write_raster(path, values, transform=TRANSFORM, crs=CRS, nodata=None, names=None, driver="GTiff", **options):
    bands = values.reshape(-1, *values.shape[-2:])
    count, height, width = bands.shape
    with rasterio.open(path, "w", driver, width, height, count, crs, transform, bands.dtype, nodata, **options) as file:
        file.write(bands)
        if names:
            file.descriptions = names
    return path


def write_shapes(path, shapes, crs=CRS, **columns):
    geopandas.GeoDataFrame(columns, geometry=list(shapes), crs=crs).to_file(path)
    return path


def centres(stack):
    return np.meshgrid(stack["x"].values, stack["y"].values)


def cell_xy(rows, cols):
    return np.column_stack([WEST + 100 * (np.asarray(cols) + 0.5), NORTH - 100 * (np.asarray(rows) + 0.5)])


def small_study(
    folder,
    shape=(80, 120),
    evidence="",
    occurrences="",
    models='[[models]]\ntype = "ridge"',
    trust="applicability_cells = 0\nspread_cells = 0",
):
    """Two measurements, rock units, and 20 deposits that favour high `mag`."""
    folder.mkdir(exist_ok=True)
    mag = field(shape)
    write_raster(folder / "mag.tif", mag)
    write_raster(folder / "grav.tif", field(shape, 1))
    write_raster(folder / "rock.tif", np.take([70, 3, 500], np.digitize(field(shape, 2), [-0.5, 0.5])).astype(np.int16))
    chances = np.exp(1.5 * mag.astype(float)).ravel()
    cells = np.random.default_rng(0).choice(mag.size, 20, replace=False, p=chances / chances.sum())
    pd.DataFrame(cell_xy(*np.divmod(cells, shape[1])), columns=["x", "y"]).to_csv(folder / "deposits.csv", index=False)
    (folder / "study.toml").write_text(
        f"""
        [evidence]
        layers = ["*.tif"]
        categorical = ["rock"]
        {evidence}
        [occurrences]
        path = "deposits.csv"
        x = "x"
        y = "y"
        crs = "{CRS}"
        background = 300
        {occurrences}
        [trust]
        {trust}
        [validation]
        radii = [0]
        pairs = 500
        {models}
        """
    )
    return folder / "study.toml"


def bands(path):
    with rasterio.open(path) as file:
        return file.read()


def outputs(folder):
    """Every output's bytes, by its path in the run folder."""
    files = (file for file in sorted(folder.rglob("*")) if file.is_file())
    named = {file.relative_to(folder): file for file in files}
    working = ("cache", "journal", "earlier", "deadzone.json", "status.json")
    return {
        str(name): file.read_bytes()
        for name, file in named.items()
        if name.parts[0] not in working and name.name != ".lock"
    }
