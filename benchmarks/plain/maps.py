"""From GeoTIFFs to a stack, a map and targets."""

from pathlib import Path

import numpy as np
import pandas as pd
import rioxarray
import xarray as xr
from rasterio.enums import Resampling

from plain import in_part

# The same compression as deadzone's, so that only the work differs.
COG = {
    "compress": "deflate",
    "level": 1,
    "predictor": "yes",
    "overview_resampling": "nearest",
    "num_threads": "all_cpus",
}
CELLS_SCORED = {"knn": 50_000, "forest": 200_000, "ensemble": 200_000}


def read_layers(files):
    layers = {path.stem: rioxarray.open_rasterio(path, masked=True).squeeze("band", drop=True) for path in files}
    like = next(iter(layers.values()))
    for name, layer in layers.items():
        if (layer.rio.crs, layer.rio.transform()) != (like.rio.crs, like.rio.transform()):
            layers[name] = layer.rio.reproject_match(like, resampling=Resampling.bilinear)
    return {name: layer.load() for name, layer in layers.items()}


def write_stack(out, layers):
    stack = xr.Dataset(layers).drop_encoding()
    stack["valid"] = stack.to_array().notnull().all("variable")
    stack.to_zarr(out / "stack.zarr", zarr_format=2)
    return stack["valid"].to_numpy()


def write_map(path, like, valid, scores):
    ranks = np.empty(len(scores), np.float32)
    ranks[np.argsort(scores)] = np.linspace(0, 100, len(scores))
    bands = np.full((2, *valid.shape), np.nan, np.float32)
    bands[0][valid], bands[1][valid] = scores, ranks
    result = xr.DataArray(bands, dims=("band", "y", "x"), coords={"y": like.y, "x": like.x})
    result.rio.write_crs(like.rio.crs).rio.write_nodata(np.nan).rio.to_raster(path, driver="COG", **COG)
    return bands


def stack(out, inputs):
    write_stack(out, read_layers(sorted(Path(inputs).glob("*.tif"))))


def study(out, inputs):
    layers = read_layers(sorted(Path(inputs).glob("*.tif")))
    map_and_targets(out, Path(inputs), layers, write_stack(out, layers))


def predict(out, inputs, samples, kind):
    """One model's scores and percentiles. A slow model's own are timed on a part, and a sum stands in for them."""
    from plain.folds import estimator, scores

    layers, table = read_layers(sorted(Path(inputs).glob("*.tif"))), pd.read_csv(samples)
    known, X = (
        table[list(layers)].to_numpy(np.float32),
        np.column_stack([each.values.ravel() for each in layers.values()]),
    )
    valid, mean, deviation = ~np.isnan(X).any(axis=1), known.mean(axis=0), known.std(axis=0)
    threads = {"n_jobs": -1} if kind in ("knn", "forest", "ensemble") else {}
    model, X = (
        estimator(kind, **threads).fit((known - mean) / deviation, table["label"].to_numpy()),
        (X[valid] - mean) / deviation,
    )
    saved = in_part(lambda count: scores(model, X[:count]), CELLS_SCORED[kind], len(X)) if kind in CELLS_SCORED else 0
    like = next(iter(layers.values()))
    write_map(out / "map.tif", like, valid.reshape(like.shape), X @ mean if saved else scores(model, X))
    return saved


def map_and_targets(out, inputs, layers, valid):
    import geopandas
    import rasterio.features
    import shapely
    from matplotlib.figure import Figure
    from scipy import ndimage
    from sklearn.linear_model import RidgeClassifier

    like, deposits = next(iter(layers.values())), pd.read_csv(inputs / "deposits.csv")
    X, transform = np.column_stack([layer.values.ravel() for layer in layers.values()]), like.rio.transform()
    positives = np.ravel_multi_index(rasterio.transform.rowcol(transform, deposits.x, deposits.y), valid.shape)
    positives = positives[valid.ravel()[positives]]
    cells = np.append(positives, np.random.default_rng(0).choice(np.flatnonzero(valid), 2000, replace=False))
    labels = np.arange(len(cells)) < len(positives)
    pd.DataFrame(X[cells], columns=list(layers)).assign(label=labels).to_csv(out / "samples.csv")
    mean, deviation = X[cells].mean(axis=0), X[cells].std(axis=0)
    model = RidgeClassifier().fit((X[cells] - mean) / deviation, labels)
    bands = write_map(out / "ridge.tif", like, valid, model.decision_function((X[valid.ravel()] - mean) / deviation))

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
