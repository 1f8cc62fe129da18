"""The table of targets, and a card for each: a close-up and its reasons."""

from __future__ import annotations

import base64
import io
from typing import Any

import numpy as np
import pandas as pd
import rasterio
import shapely

from deadzone.storage.qgis import RANK
from deadzone.storage.rasters.cog import map_file, read_window
from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.evidence.extent import cell_size
from deadzone.tasks.evidence.grid import Grid, as_crs
from deadzone.workflows.figures.style import round_length
from deadzone.workflows.report.parts import Card, CloseUp, TargetList
from deadzone.workflows.wording import area, cell_text, length, percent

MOST_CARDS = 100
MOST_LAYERS = 8
PIXELS, FEWEST_CELLS, WIDTHS_OF_A_TARGET = 64, 24, 4
SIDE = 200  # of a close-up, in its own units


def target_list(run: StoredRun, targets: pd.DataFrame, grid: Grid) -> TargetList:
    assert run.explanations is not None
    lines = run.explanations[run.explanations["model"] == run.leading_map].groupby("id")
    with rasterio.open(run.path / map_file(run.leading_map)) as file:
        cards = [
            Card(
                f"{target.rank}. {target.id}",
                target.reasons,
                f"Beware: it {target.cautions.replace('; ', ', and ')}." if target.cautions else "",
                _facts(target, grid),
                _layers(lines.get_group(target.id), run.logarithms),
                _close_up(run, target, grid, file),
            )
            for target in targets.itertuples()
        ]
    columns: dict[str, tuple[str, Any]] = {
        "rank": ("rank", str),
        "id": ("id", str),
        "strength": ("strength", "{:.2f}".format),
        "km²": ("area_km2", "{:.3g}".format),
        "peak percentile": ("peak_percentile", "{:.1f}".format),
        "refits that keep it in the ten": ("in_top_ten", percent),
        "nearest known deposit": ("nearest_deposit", str),
        "away": ("deposit_distance_m", length),
    }
    cells = {
        heading: [(value, text(value)) for value in targets[name]]
        for heading, (name, text) in columns.items()
        if targets[name].notna().all() and (targets[name] != "").any()
    }
    return TargetList(list(cells), list(zip(*cells.values(), strict=True)), cards)


def _facts(target: Any, grid: Grid) -> dict[str, str]:
    facts = {}
    if np.isfinite(target.lon):
        facts["Longitude, latitude"] = f"{target.lon:.5f}, {target.lat:.5f}"
    if not as_crs(grid.crs).is_geographic:
        facts["x, y"] = f"{target.peak_x:.0f}, {target.peak_y:.0f}"
    facts["Area"] = area(target.area_km2 * 1e6)
    if target.rock_unit:
        facts["Unit"] = target.rock_unit
    if target.nearest_deposit:
        facts["Nearest deposit"] = f"{target.nearest_deposit}, {length(target.deposit_distance_m)}"
    if pd.notna(target.rank_low):
        facts["Rank with other samples"] = " to ".join(dict.fromkeys(map(str, [target.rank_low, target.rank_high])))
    return facts


def _layers(lines: pd.DataFrame, logarithms: list[str]) -> list[tuple[str, str, str, float, float]]:
    """Each with its value, percentile and contribution, and that over the largest. The least are summed."""
    sizes = np.abs(shares := lines["contribution"].to_numpy())
    is_shown = np.argsort(np.argsort(-sizes, kind="stable")) < MOST_LAYERS - (len(lines) > MOST_LAYERS)
    found = [
        (
            f"{layer} (log₁₀)" if layer in logarithms else layer,
            "no data" if not value else value if np.isnan(rank) else cell_text(float(value)),
            "" if np.isnan(rank) else f"{rank:.0f}",
            share,
        )
        for layer, value, rank, share in lines.to_numpy()[is_shown, 2:]
    ]
    if not is_shown.all():
        found.append((f"{(~is_shown).sum()} other layers", "", "", shares[~is_shown].sum()))
    largest = max(abs(line[3]) for line in found) or 1
    return [(*line, line[3] / largest) for line in found]


def _close_up(run: StoredRun, target: Any, grid: Grid, file: Any) -> CloseUp:
    from PIL import Image, ImageColor

    sizes = np.array(cell_size(grid))[::-1]
    least, most = np.sort(grid.positions(np.reshape(target.geometry.bounds, (2, 2)))).T
    metres = max(WIDTHS_OF_A_TARGET * np.max((most - least) * sizes), FEWEST_CELLS * sizes.max())
    shape = np.ceil(metres / sizes).astype(int)
    first = ((least + most - shape) // 2).astype(int)
    window = slice(first[0], first[0] + shape[0]), slice(first[1], first[1] + shape[1])
    stride = -(-shape.max() // PIXELS)
    values = read_window(file, window)[RANK.number - 1, stride // 2 :: stride, stride // 2 :: stride]
    picture = Image.fromarray(
        np.where(np.isnan(values), len(RANK.colours), np.searchsorted(RANK.steps[1:-1], values, "right")).astype(
            np.uint8
        )
    )
    picture.putpalette([level for colour in (*RANK.colours, "#eef0f2") for level in ImageColor.getrgb(colour)])
    picture.save(png := io.BytesIO(), "png")

    def placed(xy: np.ndarray) -> np.ndarray:
        return np.asarray(((np.transpose(grid.positions(xy)) - first) / shape * SIDE)[:, ::-1].round(1))

    def path(shapes: Any) -> str:
        lines = shapely.get_parts(shapely.clip_by_rect(shapely.boundary(shapes), *grid.bounds_of(window)))
        return "".join("M" + " ".join(map(str, placed(shapely.get_coordinates(line)).ravel())) for line in lines)

    points = np.empty((0, 2)) if run.deposits is None else placed(run.deposits[["x", "y"]].to_numpy())
    bar = round_length(metres)
    return CloseUp(
        f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}",
        path(target.geometry),
        "" if run.licences is None else path(run.licences["geometry"].to_numpy()),
        points[((points > 0) & (points < SIDE)).all(axis=1)].tolist(),
        (round(SIDE * bar / metres), length(bar)),
    )
