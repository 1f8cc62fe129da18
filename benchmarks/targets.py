"""What the ten default targets are worth, beside the ten highest connected areas of the same map.

    uv run python benchmarks/targets.py belts [COUNT]    # hidden deposits for each km²
    uv run python benchmarks/targets.py seeds            # how many recur on Cloncurry

Each belt has 1,030 deposits, of which 30 are known. A target recurs if one of another seed's ten overlaps it.
"""

import sys
import tempfile
from itertools import permutations

import geopandas
import numpy as np
import shapely
import xarray as xr
from inputs import DATA
from scipy import ndimage

import deadzone
from deadzone.deploy.local import local_workers
from deadzone.tasks.mapping.belt import generate_belt

QUICK = {"radii": [0], "schemes": ["lpo"], "pairs": 100, "baseline": False, "importance": False}


def mapped(study, client):
    with tempfile.TemporaryDirectory() as out:
        study |= {"validation": QUICK, "models": [{"type": "ensemble"}]}
        results = deadzone.run(study, out, client=client, progress=False)
        return results.targets.query("status == 'new' and rank <= 10"), results.map().load()


def highest_areas(bands, known):
    """The top 2% in connected areas, less those with a known deposit, by their peaks."""
    areas, count = ndimage.label(bands["percentile"].values >= 98, np.ones((3, 3)))
    new = np.setdiff1d(np.arange(1, count + 1), areas[known])
    return np.isin(areas, new[np.argsort(-ndimage.maximum(bands["score"].values, areas, new))[:10]])


def belts(client, count=20):
    sums = np.zeros((3, 2))
    for seed in range(int(count)):
        belt = generate_belt(seed, 1030)
        known, hidden = np.split(np.random.default_rng(seed).permutation(belt.deposits), [30])
        centres, fields = belt.grid.centres(belt.grid.full_window), belt.fields
        layers = {name: (("y", "x"), fields[name]) for name in ("magnetics", "resistivity", "gravity", "gold")}
        grids = xr.Dataset(layers, {"x": centres[0, :, 0], "y": centres[:, 0, 1]})
        shears, rocks, deposits = (
            geopandas.GeoDataFrame(columns, geometry=shapes, crs=belt.grid.crs)
            for columns, shapes in [
                ({}, belt.faults[belt.major]),
                ({"unit": belt.units}, belt.polygons),
                ({}, shapely.points(known)),
            ]
        )
        derived = [
            {"name": "shears", "op": "distance", "path": shears},
            {"name": "rock", "op": "categories", "path": rocks, "column": "unit"},
        ]
        evidence = {"layers": grids, "crs": "EPSG:3067", "derived": derived}
        targets, bands = mapped({"evidence": evidence, "occurrences": {"path": deposits}}, client)
        highest = highest_areas(bands, belt.grid.cells(known))
        sums += [
            [shapely.contains_xy(targets.union_all(), *hidden.T).sum(), targets["area_km2"].sum()],
            [highest[belt.grid.cells(hidden)].sum(), 0.04 * highest.sum()],
            [len(hidden), 0.04 * belt.grid.size],
        ]
    for name, (found, area) in zip(["the ten targets", "the ten highest areas", "random ground"], sums, strict=True):
        print(f"{name}: {found / area:.2f} hidden deposits a km², on {area / int(count):.0f} km²")


def seeds(client):
    evidence = {"layers": str(DATA / "cloncurry/*.tif"), "categorical": ["StratNo"]}
    study = {"evidence": evidence, "occurrences": {"path": DATA / "cloncurry/IOCG_Deposits.shp"}}
    lists = [mapped(study | {"seed": seed}, client)[0] for seed in range(10)]
    counts = [one.intersects(other.union_all()).sum() for one, other in permutations(lists, 2)]
    print(f"Of the ten best, {np.mean(counts):.1f} recur on average, and {min(counts)} at the least.")


if __name__ == "__main__":
    with local_workers() as workers:
        {"belts": belts, "seeds": seeds}[sys.argv[1]](workers.client, *sys.argv[2:])
