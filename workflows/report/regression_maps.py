"""The maps of a regression's report."""

from __future__ import annotations

import pandas as pd

from deadzone.storage.exports import file_stem
from deadzone.storage.qgis import UNLIKE
from deadzone.storage.rasters.cog import map_file, read_overview
from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.evidence.grid import crs_text
from deadzone.workflows.evidence.scoring import ENDS
from deadzone.workflows.evidence.settings import APPLICABILITY
from deadzone.workflows.evidence.stack import STACK, Stack
from deadzone.workflows.regression.maps import BAND, classes_of
from deadzone.workflows.report.explorer import evidence_layers, explorer, map_layer
from deadzone.workflows.report.map_figures import CELLS_DRAWN, MapFigure, draw_applicability, draw_map
from deadzone.workflows.report.parts import Chapter, Illustration, Part
from deadzone.workflows.report.responses import response_curves
from deadzone.workflows.wording import percent

BANDS = (
    "The low and high bands are meant to hold nine true values in ten, over the whole map. They widen away from the "
    "samples. All maps are of models that learnt from every row."
)


def map_chapters(run: StoredRun, folder: RunFolder) -> tuple[list[Chapter], list[Chapter]]:
    """Those that open the report, and those that end it. Draws the figures that it speaks of."""
    if not run.maps or run.responses is None:
        return [], []
    stack, lead = Stack.open(run.path / STACK), run.leading_map
    grid, names = stack.grid, sorted(run.maps, key=lambda name: name != lead)
    places = grid.adopt(run.coords, grid.crs if run.crs == "local" else crs_text(run.crs))
    samples = pd.DataFrame(places, columns=["x", "y"]).assign(
        name=[f"{run.target} {y:.5g}" for y in run.column("value")]
    )
    classes, layers = classes_of(folder, lead), []
    for name in names:
        overview = read_overview(run.path / map_file(name), BAND, CELLS_DRAWN)
        shown = MapFigure(f"map_{file_stem(name)}", name, run.target, classes, overview, None, samples, "sample")
        draw_map(folder, grid, shown)
        for band in (BAND, *ENDS) if name == lead else (BAND,):
            layers.append(
                map_layer("Predictions", f"{name}: {band}", run.path / map_file(name), band, classes, len(names) + 3)
            )
    trust: list[Part] = []
    if area := run.trust.get(APPLICABILITY):
        layers.append(
            map_layer("Trust", "ground", run.path / map_file(APPLICABILITY), UNLIKE.band, UNLIKE, len(names) + 3)
        )
        draw_applicability(run, grid, folder, {"points": samples, "points_are": "sample"})
        caption = (
            "How far each cell's layers are from those of the nearest sample. Orange ground is unlike any sample, and "
            f"neither the errors nor the bands speak for it: {percent(area['unlike_share'])} of the area."
        )
        trust.append(Illustration(APPLICABILITY, caption))
    stills = {name: Illustration(f"map_{file_stem(name)}", f"The map of '{name}'.") for name in names}
    curves = {name: response_curves(run.responses, name, "prediction") for name in names}
    page = explorer(grid, [*layers, *evidence_layers(stack, run.layers)], stills[lead], samples, points_are="samples")
    others: list[Part] = [part for name in names[1:] for part in (stills[name], curves[name])]
    return [Chapter("Map", [page, BANDS, *trust, curves[lead]])], [Chapter("Further maps", others, folded=True)]
