"""The peer of maps.py: the plain script that a user would write to get the same files.

python benchmarks/map_plain.py INPUTS OUT
"""

import sys
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import rasterio.features
import rioxarray
import shapely
import xarray as xr
from matplotlib.figure import Figure
from rasterio.enums import Resampling
from scipy import ndimage
from sklearn.linear_model import RidgeClassifier

# The same compression as ours, so that only the work differs.
COG = {
    "compress": "deflate",
    "level": 1,
    "predictor": "yes",
    "overview_resampling": "nearest",
    "num_threads": "all_cpus",
}


def plain(inputs, out):
    out.mkdir()
    layers = {
        path.stem: rioxarray.open_rasterio(path, masked=True).squeeze("band", drop=True)
        for path in sorted(inputs.glob("*.tif"))
    }
    like = next(iter(layers.values()))
    for name, layer in layers.items():
        if (layer.rio.crs, layer.rio.transform()) != (like.rio.crs, like.rio.transform()):
            layers[name] = layer.rio.reproject_match(like, resampling=Resampling.bilinear)
    stack = xr.Dataset(layers).load().drop_encoding()
    stack["valid"] = stack.to_array().notnull().all("variable")
    stack.to_zarr(out / "stack.zarr", zarr_format=2)

    valid, transform = stack["valid"].to_numpy(), like.rio.transform()
    X = np.column_stack([stack[name].to_numpy().ravel() for name in layers])
    deposits = pd.read_csv(inputs / "deposits.csv")
    positives = np.ravel_multi_index(rasterio.transform.rowcol(transform, deposits.x, deposits.y), valid.shape)
    positives = positives[valid.ravel()[positives]]
    cells = np.append(positives, np.random.default_rng(0).choice(np.flatnonzero(valid), 2000, replace=False))
    labels = np.arange(len(cells)) < len(positives)
    pd.DataFrame(X[cells], columns=list(layers)).assign(label=labels).to_csv(out / "samples.csv")
    mean, deviation = X[cells].mean(axis=0), X[cells].std(axis=0)
    model = RidgeClassifier().fit((X[cells] - mean) / deviation, labels)
    scores = model.decision_function((X[valid.ravel()] - mean) / deviation)
    ranks = np.empty(len(scores), np.float32)
    ranks[np.argsort(scores)] = np.linspace(0, 100, len(scores))
    bands = np.full((2, *valid.shape), np.nan, np.float32)
    bands[0][valid], bands[1][valid] = scores, ranks
    result = xr.DataArray(bands, dims=("band", "y", "x"), coords={"y": like.y, "x": like.x})
    result.rio.write_crs(like.rio.crs).rio.write_nodata(np.nan).rio.to_raster(out / "ridge.tif", driver="COG", **COG)

    top = bands[1] >= 98
    areas, _ = ndimage.label(top, np.ones((3, 3)))
    peaks = pd.Series(bands[0][top]).groupby(areas[top]).agg(["max", "size"]).nlargest(100, "max")
    shapes = rasterio.features.shapes(areas, np.isin(areas, peaks.index), connectivity=8, transform=transform)
    outlines = pd.Series({int(area): shapely.geometry.shape(shape) for shape, area in shapes})
    targets = geopandas.GeoDataFrame(peaks, geometry=outlines, crs=like.rio.crs)
    targets["distance"] = targets.distance(shapely.multipoints(deposits[["x", "y"]].to_numpy()))
    targets.to_file(out / "targets.gpkg")
    targets.drop(columns="geometry").to_csv(out / "targets.csv")

    figure = Figure(figsize=(7.8, 4.9))
    axes = figure.add_subplot()
    west, south, east, north = like.rio.bounds()
    figure.colorbar(axes.imshow(bands[1], extent=(west, east, south, north), interpolation="nearest"))
    axes.plot(deposits.x, deposits.y, "w^")
    figure.savefig(out / "map.png", dpi=200)


if __name__ == "__main__":
    plain(Path(sys.argv[1]), Path(sys.argv[2]))
