"""What the page's interactive map shows: each layer as small codes, with a colour and a reading for every code."""

from __future__ import annotations

import base64
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from deadzone.storage.qgis import Classes
from deadzone.storage.rasters.cog import Overview, read_overview
from deadzone.tasks.evidence.extent import cell_size
from deadzone.tasks.evidence.grid import Grid, as_crs, crs_label
from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.report.parts import Explorer, Illustration

CELLS_OF_A_MAP, CELLS_OF_ALL_MAPS, CELLS_OF_ALL_EVIDENCE = 800_000, 2_400_000, 3_000_000
LEVELS = 120
PERCENTILES = np.r_[np.arange(90), np.arange(900, 1001) / 10]
MOST_DEPOSITS = 20_000
VERTICES_ACROSS = 4000  # to which outlines are simplified


@dataclass(frozen=True)
class ShownLayer:
    group: str
    title: str
    overview: Overview  # of codes, with 0 for no data
    readings: list[str]  # of the codes from 1
    colours: list[str]
    key: list[tuple[str, str]]  # colours and their words


def map_layer(group: str, title: str, path: Path, band: str, classes: Classes | None, maps: int = 1) -> ShownLayer:
    """A band of a GeoTIFF, which is one of so many `maps`."""
    overview = read_overview(path, band, min(CELLS_OF_A_MAP, CELLS_OF_ALL_MAPS // maps))
    return _measurement(group, title, overview, classes, PERCENTILES if band == "percentile" else None)


def evidence_layers(stack: Stack, names: Sequence[str]) -> list[ShownLayer]:
    cells = min(CELLS_OF_A_MAP, CELLS_OF_ALL_EVIDENCE // max(len(names), 1))
    coarse, shown = stack.lattice(math.ceil(math.sqrt(stack.grid.size / cells))), []
    valid = coarse.mask.chunks.read(*coarse.grid.full_window) > 0
    for name in names:
        layer = coarse.layers[name]
        overview = Overview(np.where(valid, layer.chunks.read(*coarse.grid.full_window), np.nan), coarse.grid.bounds)
        if layer.legend is None:
            shown.append(_measurement("Evidence", name, overview, None, None))
        else:
            shown.append(_categories(name, overview, layer.legend))
    return shown


def explorer(
    grid: Grid,
    layers: Sequence[ShownLayer],
    still: Illustration,
    points: pd.DataFrame | None = None,
    licences: pd.DataFrame | None = None,
    targets: pd.DataFrame | None = None,
    points_are: str = "known deposits",
) -> Explorer:
    """Places go to the page in metres east and north of the grid's corner, so that any CRS keeps its shapes."""
    west, south, east, north = grid.bounds
    metres = np.array(cell_size(grid)) / (grid.transform.a, -grid.transform.e)

    def placed(xy: Any) -> np.ndarray:
        return np.asarray(((np.reshape(xy, (-1, 2)) - (west, south)) * metres).round(1))

    def rings(shape: Any) -> list[Any]:
        lines = shapely.get_rings(shapely.get_parts(shapely.simplify(shape, (east - west) / VERTICES_ACROSS)))
        return [placed(shapely.get_coordinates(line)).T.tolist() for line in lines]

    near = pd.DataFrame(columns=["x", "y", "name"]) if points is None else points
    near = near[near["x"].between(west, east) & near["y"].between(south, north)].head(MOST_DEPOSITS)
    data = {
        "size": placed([east, north])[0].tolist(),
        "corner": [west, south],
        "metres": metres.tolist(),
        "crs": crs_label(grid.crs),
        "decimals": 5 if as_crs(grid.crs).is_geographic else 0,
        "layers": [_packed(layer) | {"box": placed(layer.overview.bounds).ravel().tolist()} for layer in layers],
        "points": dict(zip("xy", placed(near[["x", "y"]].to_numpy(float)).T.tolist(), strict=True)),
        "names": near["name"].tolist(),
        "licences": [] if licences is None else [ring for shape in licences["geometry"] for ring in rings(shape)],
        "targets": [
            {
                "label": str(each.label),
                "at": placed([each.peak_x, each.peak_y])[0].tolist(),
                "rings": rings(each.geometry),
            }
            for each in ([] if targets is None else targets.itertuples())
        ],
    }
    switches = {"points": points_are, "licences": "licences", "targets": "targets"}
    shown = {name: words for name, words in switches.items() if data["names" if name == "points" else name]}
    return Explorer(data, shown, still)


def _measurement(
    group: str, title: str, overview: Overview, classes: Classes | None, levels: np.ndarray | None
) -> ShownLayer:
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    values = overview.values
    known = values[~np.isnan(values)]
    if levels is None:
        some = np.r_[known[:: len(known) // 20_000 + 1], known.min(), known.max()] if len(known) else np.zeros(1)
        levels = np.unique(np.quantile(some, np.linspace(0, 1, LEVELS), method="nearest"))
    codes = np.where(np.isnan(values), 0, 1 + np.searchsorted((levels[1:] + levels[:-1]) / 2, values))
    digits = int(np.clip(3 + np.log10(np.abs(levels).max() / np.ptp(levels)), 3, 7)) if len(levels) > 1 else 3
    readings = [np.format_float_positional(level, digits, fractional=False, trim="-") for level in levels.astype(float)]
    if classes:
        colours = [classes.colours[at] for at in np.searchsorted(classes.steps[1:-1], levels, "right")]
        key = list(zip(classes.colours, classes.labels, strict=True))
    else:  # by rank, so that a few outliers do not take all the colours
        colours = list(map(to_hex, colormaps["viridis"](np.linspace(0, 1, len(levels)))))
        key = [(colours[at], readings[at]) for at in np.unique(np.linspace(0, len(levels) - 1, 7).round().astype(int))]
    if classes and classes.words:
        readings = [classes.words[classes.colours.index(colour)] for colour in colours]
    return ShownLayer(group, title, Overview(codes, overview.bounds), readings, colours, key)


def _categories(title: str, overview: Overview, legend: dict[int, str]) -> ShownLayer:
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    codes, units = pd.factorize(overview.values.ravel(), sort=True)
    names = [legend.get(int(unit), str(int(unit))) for unit in units]
    order = np.argsort(-np.bincount(codes + 1, minlength=len(units) + 1)[1:], kind="stable")
    colours = [to_hex(colormaps["tab20"](rank % 20)) for rank in np.argsort(order)]
    key = [(colours[at], names[at]) for at in order[:10]]
    return ShownLayer(
        "Evidence", title, Overview(codes.reshape(overview.values.shape) + 1, overview.bounds), names, colours, key
    )


def _packed(layer: ShownLayer) -> dict[str, Any]:
    """From the south up. Differences between neighbours compress far better than the codes."""
    codes = layer.overview.values[::-1].astype("u1" if len(layer.readings) < 256 else "<u2")
    steps = np.diff(codes.ravel(), prepend=codes.dtype.type(0))
    about = {"group": layer.group, "title": layer.title, "readings": layer.readings, "colours": layer.colours}
    packed = base64.b64encode(zlib.compress(steps.tobytes(), 3)).decode()
    return about | {"key": layer.key, "shape": codes.shape, "steps": packed}
