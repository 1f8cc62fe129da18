"""Untuned kriging boost beside GPBoost and tuned LightGBM, on one thread. Needs `pip install gpboost`.

OMP_NUM_THREADS=1 python benchmarks/regression_kriging.py [TABLE | blocks]...

The four tables have their own split and reference figures. The others had no part in the design.
"""

import sys

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from regression_tables import SHARED, TABLES, cpu_seconds, rmse

from deadzone import KrigingBoostRegressor
from deadzone.storage.journal import Journal
from deadzone.tasks.geodesy import Ruler
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.regression.models import ModelRecipe
from deadzone.workflows.regression.observations import Rows
from deadzone.workflows.regression.tuning import after, tuning_of

DATA = SHARED / "data"
COVERAGES = (0.5, 0.8, 0.9, 0.95)


def raster_cells(paths, count):
    import rioxarray

    layers = [rioxarray.open_rasterio(DATA / path, masked=True) for path in paths]
    bands = np.concatenate([layer.values for layer in layers])
    x, y = np.meshgrid(layers[0].x, layers[0].y)
    cells = pd.DataFrame({"x": x.ravel(), "y": y.ravel()} | {f"b{at}": band.ravel() for at, band in enumerate(bands)})
    return cells.dropna().astype(float).sample(count, random_state=0)


def baltimore():
    import geopandas

    houses = geopandas.read_file(DATA / "awkward/baltim.shp").drop(columns=["STATION", "geometry"])
    return pd.DataFrame(houses).rename(columns={"X": "x", "Y": "y"})


def csv(path, *unused):
    return pd.read_csv(DATA / path).drop(columns=list(unused))


# The table, its target, its CRS, and how many random splits it gets.
UNSEEN = {
    "soil_permeability": (lambda: csv("gold/soil_permeability.csv"), "permeability", None, 2),
    "baltimore_prices": (baltimore, "PRICE", None, 5),
    "ecuador_slope": (lambda: csv("ecuador/lsl.csv", "lslpts"), "slope", None, 5),
    "lapland_e1": (lambda: csv("gold/lapland_gold.csv", "gold", "x_std", "y_std"), "e1", None, 3),
    "sirsam_potassium": (
        lambda: raster_cells(["awkward/sirsam_k_15v5.tif", "awkward/sirsam_dem_foc2.tif"], 3000),
        "b0",
        "EPSG:4326",
        1,
    ),
    "ecuador_elevation": (lambda: raster_cells(["ecuador/ta.tif"], 3000), "b3", None, 1),
}


def gpboost_predictions(parts, coords, crs, rate):
    """Set up as for the reference figures."""
    import gpboost

    (X, y), (X_valid, y_valid), (X_test, _) = parts
    ruler = Ruler.at(X[list(coords)], crs)
    unit = ruler.points(X[list(coords)]).std(axis=0).max()
    train, valid, test = (ruler.points(rows[list(coords)]) / unit for rows in (X, X_valid, X_test))
    process = gpboost.GPModel(
        gp_coords=train, cov_function="exponential", gp_approx="vecchia", num_neighbors=20, num_parallel_threads=1
    )
    process.set_prediction_data(gp_coords_pred=valid)
    rows = gpboost.Dataset(X, (y - y.mean()) / y.std())
    watched = gpboost.Dataset(X_valid, (y_valid - y.mean()) / y.std(), reference=rows)
    params = {"learning_rate": rate, "verbose": -1, "num_threads": 1, "metric": "l2"}
    booster = gpboost.train(
        params, rows, 500, gp_model=process, valid_sets=watched, early_stopping_rounds=10, verbose_eval=False
    )
    predicted = booster.predict(X_test, gp_coords_pred=test)["response_mean"]
    return booster.best_score["valid_0"]["l2"], predicted * y.std() + y.mean()


def best_gpboost(parts, coords, crs, rates):
    """The predictions and the CPU time of one fit, at the rate that does best on the validation rows."""
    runs = [cpu_seconds(gpboost_predictions, parts, coords, crs, rate) for rate in rates]
    (_, predicted), seconds = min(runs, key=lambda run: run[0][0])
    return predicted, seconds


def tuned_lightgbm(parts, coords, crs):
    recipe = ModelRecipe("lightgbm", {}, list(coords), list(parts[0][0].columns), crs or "local", 0)
    search, journal = tuning_of("lightgbm", recipe, [(Rows(*parts[0]), Rows(*parts[1]))], 20), Journal()
    Executor(journal).run([search], "Tuning")
    return after(search.trials(journal)[search.best(journal)], recipe).fit(Rows(*parts[0])).predict(parts[2][0])


def kriging_boost(parts, coords, crs):
    model = KrigingBoostRegressor(coords, crs).fit(*parts[0])
    return model, model.predict(parts[2][0])


def on_reference_table(table):
    parts = table.parts()
    X, y = parts[2]
    (model, predicted), seconds = cpu_seconds(kriging_boost, parts, table.coords, table.crs)
    peer, peer_seconds = best_gpboost(parts, table.coords, table.crs, (0.05,) if table.large else (0.01, 0.1))
    expected = pd.read_csv(SHARED / "expected/regression_rmse.csv").query("table == @table.name")["test_rmse"].min()
    covered = [np.mean((low <= y) & (y <= high)) for low, high in (model.predict_interval(X, c) for c in COVERAGES)]
    print(
        f"{table.name}: RMSE {rmse(predicted, y):.5g}, {rmse(predicted, y) / expected:.3f} of the better reference; "
        f"GPBoost here {rmse(peer, y):.5g}; CPU {seconds:.2f} s against {peer_seconds:.1f} s "
        f"({peer_seconds / seconds:.1f} times); coverage at {COVERAGES}: {np.round(covered, 3)}"
    )


def on_unseen_table(name):
    load, target, crs, splits = UNSEEN[name]
    frame, coords, squares, covered = load(), ("x", "y"), [], []
    for seed in range(splits):
        order = np.random.default_rng(seed).permutation(len(frame))
        chosen = np.split(order, [int(0.7 * len(order)), int(0.85 * len(order))])
        parts = [(frame.iloc[rows].drop(columns=target), frame[target].to_numpy()[rows]) for rows in chosen]
        (model, predicted), (X, y) = kriging_boost(parts, coords, crs), parts[2]
        peers = tuned_lightgbm(parts, coords, crs), best_gpboost(parts, coords, crs, (0.01, 0.1))[0]
        squares.append([rmse(values, y) ** 2 for values in (predicted, *peers)])
        low, high = model.predict_interval(X, 0.9)
        covered.append(np.mean((low <= y) & (y <= high)))
    ours, lightgbm, gpboost = np.sqrt(np.mean(squares, axis=0))
    print(
        f"{name}, {frame.shape}: RMSE {ours:.4g}; LightGBM {lightgbm:.4g}; GPBoost {gpboost:.4g}; "
        f"{ours / min(lightgbm, gpboost):.3f} of the better; coverage at 0.9: {np.mean(covered):.3f}"
    )


def on_unsampled_ground(table):
    """Whole blocks of a 12 x 12 grid are left out, a quarter of them."""
    (X, y), *_ = table.parts()
    column, row = (pd.qcut(X[name], 12, labels=False).to_numpy() for name in table.coords)
    out = (column % 2 == 0) & (row % 2 == 0)
    model = KrigingBoostRegressor(table.coords, table.crs).fit(X[~out], y[~out])
    predicted, low, high = model.predict(X[out], coverage=0.9)
    trees = LGBMRegressor(n_estimators=400, learning_rate=0.05, n_jobs=1, verbose=-1).fit(X[~out], y[~out])
    print(
        f"{table.name}, blocks left out: RMSE {rmse(predicted, y[out]):.4g}; LightGBM "
        f"{rmse(trees.predict(X[out]), y[out]):.4g}; coverage at 0.9: {np.mean((low <= y[out]) & (y[out] <= high)):.3f}"
    )


if __name__ == "__main__":
    warm_up = [(X.head(300), y[:300]) for X, y in TABLES["air_temperature"].parts()]
    kriging_boost(warm_up, ("Lon", "Lat"), "EPSG:4326")
    for name in sys.argv[1:] or [*TABLES, *UNSEEN, "blocks"]:
        if name == "blocks":
            for table in TABLES.values():
                on_unsampled_ground(table)
        elif name in TABLES:
            on_reference_table(TABLES[name])
        else:
            on_unseen_table(name)
