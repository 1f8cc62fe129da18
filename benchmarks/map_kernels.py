"""Derived layers and models' maps on one tile of the paper's 50 m grid, each beside its peer.

    uv run python benchmarks/map_kernels.py FOLDER [whole]

Times are CPU microseconds a cell on one thread; slow peers are timed on part of the tile. With `whole`, the
4 km median and the kNN and forest maps also run on all 8.1 million cells with two workers, in wall seconds.
FOLDER holds the inputs of maps.py, which are generated if they are missing.
"""

import shutil
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from maps import CASES, write_inputs
from scipy import signal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from threadpoolctl import threadpool_limits

import deadzone
from deadzone.storage.runs import RunFolder
from deadzone.tasks.encoding import Encoding
from deadzone.tasks.evidence import median, neighbourhoods, proximity
from deadzone.tasks.evidence.interpolation import InverseDistance
from deadzone.tasks.evidence.shapes import segments
from deadzone.tasks.learners.scoring import fit, score
from deadzone.tasks.mapping.scorers import fit_scorer
from deadzone.workflows.executor import Executor
from deadzone.workflows.mapping.stack import Stack
from deadzone.workflows.mapping.tiles import MapRequest, write_maps

WINDOW, CELLS = np.s_[512:1024, 1024:1536], 512 * 512
MODELS = {
    "ridge": RidgeClassifier(),
    "knn10": KNeighborsClassifier(10),
    "knn250": KNeighborsClassifier(250),
    "forest": RandomForestClassifier(random_state=0),
}


def compare(name, ours, peer_name, peer, peer_cells=CELLS):
    ours()  # compiling
    times = []
    for function, cells in (ours, CELLS), (peer, peer_cells):
        began = time.process_time()
        function()
        times.append(1e6 * (time.process_time() - began) / cells)
    print(
        f"{name:14}{times[0]:7.3f} µs   {peer_name:22}{times[1]:9.3f} µs   ratio {times[1] / times[0]:.1f}", flush=True
    )


def derived_layers(stack):
    grid, random = stack.grid, np.random.default_rng(0)
    around, disc = neighbourhoods.Neighbourhood.on(grid, 4000), np.hypot(*np.ogrid[-80:81, -80:81]) <= 80
    padded = stack.layers["layer0"].chunks.read(*(slice(span.start - 80, span.stop + 80) for span in WINDOW))
    ours = partial(median.deviation_from_median, around, grid, WINDOW, padded)
    sliding = np.lib.stride_tricks.sliding_window_view(padded, disc.shape)  # SciPy's filter needs 4 GB of offsets
    compare("median 4 km", ours, "numpy median", lambda: np.median(sliding[0][:, disc], axis=1), 512)
    ours, known = partial(neighbourhoods.mean, around, grid, WINDOW, padded), np.isfinite(padded)
    compare(
        "mean 4 km",
        ours,
        "scipy fftconvolve",
        lambda: [signal.fftconvolve(a * 1.0, disc, "valid") for a in (padded, known)],
    )
    starts = random.uniform(grid.bounds[:2], grid.bounds[2:], (2000, 1, 2))
    faults = shapely.linestrings(starts + np.cumsum(random.normal(0, 300, (2000, 20, 2)), axis=1))
    ends, tree, xy = (
        proximity.as_rays(segments(faults, grid)),
        shapely.STRtree(faults),
        grid.centres(WINDOW).reshape(-1, 2),
    )
    ours, points = partial(proximity.distance, ends, faults[:0], grid, WINDOW), shapely.points(xy[::32])
    compare("distance", ours, "shapely STRtree", lambda: tree.query_nearest(points, return_distance=True), len(points))

    def clipped():
        circles = shapely.buffer(points[::16], 2000)
        cells, lines = tree.query(circles)
        return np.bincount(cells, shapely.length(shapely.intersection(circles[cells], faults[lines])))

    compare(
        "line density", partial(proximity.density, ends, 2000.0, grid, WINDOW), "shapely", clipped, len(points[::16])
    )
    till, assays = random.uniform(grid.bounds[:2], grid.bounds[2:], (5000, 2)), random.random(5000)
    peer = KNeighborsRegressor(12, weights=lambda metres: metres**-2).fit(till, assays)
    compare(
        "idw",
        partial(InverseDistance.of(till, assays, 2.0, 12, None), grid, WINDOW),
        "scikit-learn",
        lambda: peer.predict(xy),
    )


def models(stack):
    """27 deposits that favour two layers, and 2,000 background cells."""
    random = np.random.default_rng(0)
    samples = stack.at(*random.integers(0, (1700, 3700), (2027, 2)).T).dropna()
    favour = samples["layer0"] + samples["layer2"] + random.normal(0, 1, len(samples))
    labels, encoding = (favour >= favour.nlargest(27).min()).to_numpy(), Encoding.of(samples, True)
    cells = {name: stack.layers[name].chunks.read(*WINDOW).ravel() for name in stack.names}
    some, requests = {name: values[: CELLS // 8] for name, values in cells.items()}, []
    for name, estimator in MODELS.items():
        scorer, fitted = (
            fit_scorer(estimator, encoding, samples, labels),
            fit(estimator, encoding.matrix(samples), labels),
        )
        compare(
            name,
            partial(scorer, cells),
            "scikit-learn",
            partial(lambda model: score(model, encoding.matrix(some)), fitted),
            CELLS // 8,
        )
        requests.append(MapRequest(name, name, encoding.names, scorer))
    return requests


def whole_grid(inputs, out, stack, requests):
    from deadzone.deploy.local import local_workers

    began = time.perf_counter()
    derived = [{"name": "anomaly", "op": "median-deviation", "layer": "layer0", "radius": "4 km"}]
    deadzone.build_stack(inputs / "layer0.tif", out / "median", workers=2, derived=derived)
    print(f"median 4 km, from the GeoTIFF, starting the cluster: {time.perf_counter() - began:.1f} s", flush=True)
    with (
        RunFolder.claim(out / "maps", kind="maps", study=inputs, inputs=[], fingerprint="") as folder,
        Executor(None, partial(local_workers, 2)) as executor,
    ):
        for request in requests:
            began = time.perf_counter()
            write_maps(folder, executor, stack, [request], "score")
            print(f"{request.name} map, to its GeoTIFF: {time.perf_counter() - began:.1f} s", flush=True)


def main(folder, whole):
    if not (inputs := folder / "mixed").exists():
        write_inputs(inputs, *CASES["mixed"])
    shutil.rmtree(out := folder / "kernels", ignore_errors=True)
    deadzone.build_stack(inputs / "*.tif", out / "stack")
    stack = Stack.open(out / "stack" / "stack.zarr")
    with threadpool_limits(1):
        derived_layers(stack)
        requests = models(stack)
    if whole:
        whole_grid(inputs, out, stack, requests)
    shutil.rmtree(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), "whole" in sys.argv[2:])
