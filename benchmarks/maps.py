"""From seven GeoTIFFs to a stack, a ridge map and targets, against the plain script in map_plain.py.

    uv run python benchmarks/maps.py FOLDER [mixed] [aligned] [large]
    uv run python benchmarks/maps.py FOLDER layers [OP...]    (each derived layer; see map_layers.py)

`mixed` is the paper's 50 m grid (8.1 million cells) with two layers on it, three coarser ones and two in
another CRS. In `aligned` all seven are on it. `large` is `mixed` at ten times the cells, without the peer.
The inputs are generated in FOLDER and kept. Our times include a small validation, which the peer lacks.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import rasterio
from rasterio.transform import from_origin
from rasterio.warp import transform_bounds

HOME, OTHER = "EPSG:3067", "EPSG:32634"
MIXED = [(HOME, 50), (HOME, 50), (HOME, 200), (HOME, 250), (HOME, 250), (OTHER, 60), (OTHER, 100)]
CASES = {"mixed": (MIXED, 1), "aligned": ([(HOME, 50)] * 7, 1), "large": (MIXED, 10)}
REPEATS = 3
STUDY = """
[evidence]
layers = ["*.tif"]
[occurrences]
path = "deposits.csv"
x = "x"
y = "y"
crs = "EPSG:3067"
[validation]
radii = [0]
pairs = 1000
[trust]  # layers that the plain script does not write
applicability_cells = 0
spread_cells = 0
[[models]]
type = "ridge"
"""


def terrain(x, y, seed):
    """Waves from 60 km down to 600 m, each weaker than the last, as geophysical fields have; and noise."""
    random = np.random.default_rng(seed)
    lengths = np.geomspace(60_000, 600, 48)
    across, down = (
        np.sin(np.outer(axis, 2 * np.pi * random.normal(size=48) / lengths) + random.uniform(0, 7, 48))
        for axis in (x, y)
    )
    values = (down * (lengths / 60_000) ** 0.7) @ across.T
    return (values + np.random.default_rng([seed, int(y[0])]).normal(0, 0.01, values.shape)).astype(np.float32)


def write_inputs(folder, layers, size):
    folder.mkdir(parents=True)
    width, height = (50 * round(cells * size**0.5) for cells in (3700, 2202))
    bounds = 350_000, 7_600_000 - height, 350_000 + width, 7_600_000
    for number, (crs, cell) in enumerate(layers):
        west, south, east, north = bounds if crs == HOME else transform_bounds(HOME, crs, *bounds)
        x, y = np.arange(west, east, cell), np.arange(north, south, -cell)
        grid = len(x), len(y), 1, crs, from_origin(west, north, cell, cell), "float32", -9999
        with rasterio.open(
            folder / f"layer{number}.tif", "w", "GTiff", *grid, tiled=True, compress="deflate", zlevel=1
        ) as file:
            for top in range(0, len(y), 1024):
                rows = y[top : top + 1024]
                values = terrain(x, rows, number)
                if number == 3:  # like the paper's gravity, one survey leaves a corner out
                    values[np.ix_(rows < south + height / 5, x < west + width / 5)] = -9999
                file.write(values, 1, window=((top, top + len(rows)), (0, len(x))))
    places = np.random.default_rng(0).uniform(bounds[:2], bounds[2:], (27, 2))
    pd.DataFrame(places, columns=["x", "y"]).to_csv(folder / "deposits.csv", index=False)
    (folder / "study.toml").write_text(STUDY)


def command(out, *arguments):
    """Wall seconds, and the peak memory in GiB of a process and all its children together."""
    shutil.rmtree(out, ignore_errors=True)
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, *map(str, arguments), out], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while True:
        try:
            peak = max(peak, sum(member.memory_info().rss for member in [process, *process.children(recursive=True)]))
            status = process.wait(0.1)
        except (psutil.TimeoutExpired, psutil.NoSuchProcess):
            continue
        if status:
            sys.exit(f"{arguments} failed")
        return time.perf_counter() - began, peak / 2**30


def call(out, function):
    shutil.rmtree(out, ignore_errors=True)
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def from_python(inputs, out):
    """In a session that has its imports and a cluster already, as in a notebook."""
    from map_plain import plain

    import deadzone
    from deadzone.deploy.local import local_workers

    with local_workers(2) as workers:
        settings = {"client": workers.client, "progress": False}
        ours = [call(out, lambda: deadzone.run(inputs / "study.toml", out, **settings)) for _ in range(REPEATS)]
    return min(ours), min(call(out, lambda: plain(inputs, out)) for _ in range(REPEATS - 1))


def main(folder, cases):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or both sides would mostly time the parsing of their imports
    if cases[0] == "layers":
        import map_layers

        return map_layers.main(folder / "layers", cases[1:])
    out = folder / "out"
    for case in cases:
        if not (inputs := folder / case).exists():
            write_inputs(inputs, *CASES[case])
        run = "-m", "deadzone", "run", inputs / "study.toml", "--workers", 2, "--out"
        seconds, memory = min(command(out, *run) for _ in range(1 if case == "large" else REPEATS))
        print(f"{case}, command line: {seconds:.1f} s, {memory:.2f} GiB", flush=True)
        if case != "large":
            peer, memory = min(
                command(out, Path(__file__).with_name("map_plain.py"), inputs) for _ in range(REPEATS - 1)
            )
            print(f"{case}, plain script: {peer:.1f} s, {memory:.2f} GiB; ratio {peer / seconds:.2f}", flush=True)
            seconds, peer = from_python(inputs, out)
            print(f"{case}, from Python: {seconds:.1f} s against {peer:.1f} s; ratio {peer / seconds:.2f}", flush=True)
    shutil.rmtree(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(CASES))
