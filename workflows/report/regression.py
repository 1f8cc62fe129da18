"""What the report says of a regression study."""

from __future__ import annotations

import numpy as np
import pandas as pd

from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import StoredRun
from deadzone.workflows.report.methods import MORAN_BOOSTING, regression_methods
from deadzone.workflows.report.parts import Chapter, Content, Illustration, PageTable, Part
from deadzone.workflows.report.regression_figures import draw_figures
from deadzone.workflows.report.regression_maps import map_chapters
from deadzone.workflows.report.summaries import regression_tables
from deadzone.workflows.wording import with_interval

HEADINGS = {"rmse": "RMSE", "mae": "MAE", "rmse near": "RMSE near"}
FORMATS = {
    "r2": ("R²", "z.3f"),
    "moran_i": ("Moran's I", "z.3f"),
    "moran_z": ("z", "z.1f"),
    "lisa_significant": ("significant LISA", ".1%"),
    "residual_moran_i": ("I of signed residuals", "z.3f"),
    "residual_moran_z": ("its z", "z.1f"),
}
BY_GAP = (
    "The test rows in groups of equal size, by their distance to the nearest training row. Remote rows may differ "
    "in other ways too; [validation] radii measures distance alone, by refitting."
)
BY_RADIUS = "Error when the training rows within a radius of each test point are left out."
BY_DISTANCE = (
    "The error of held-out predictions, by the distance to their nearest training row. It pools random folds, matched "
    "folds and large blocks. Remote rows may differ in other ways too; [validation] radii measures distance alone."
)
CLUSTERS = (
    "Local clusters (LISA) among the test rows. For the errors, high-high marks regions where a model is "
    "consistently poor, and low-low where it is consistently good. Noise gives about 5% significant."
)


def regression_content(run: StoredRun, folder: RunFolder) -> Content:
    draw_figures(run, folder)
    tables: list[Part] = [PageTable(title, _formatted(frame)) for title, frame in regression_tables(run).items()]
    caption = BY_DISTANCE if "distance_gap" in run.results else BY_RADIUS
    by_distance = [Illustration("error_by_gap", BY_GAP), Illustration("error_by_distance", caption), *tables[2:]]
    opening, closing = map_chapters(run, folder)
    chapters = [
        *opening,
        Chapter("Errors and their spatial pattern", [*tables[:2], Illustration("clusters", CLUSTERS)]),
        Chapter("Error against distance", by_distance),
        Chapter(
            "Tuning",
            [Illustration("tuning", "Each trial's error on the validation rows. trials.csv has the settings.")],
            folded=True,
        ),
        *closing,
    ]
    subject = f"A regression study of {run.target}, on {run.results.sizes['row']:,} rows."
    return Content(subject, chapters, [regression_methods(run), MORAN_BOOSTING])


def _formatted(frame: pd.DataFrame) -> pd.DataFrame:
    texts = {
        name: [with_interval(value, np.nan, np.nan, form) for value in frame[name]]
        for name, (_, form) in FORMATS.items()
        if name in frame
    }
    return frame.assign(**texts).rename(columns=HEADINGS | {name: heading for name, (heading, _) in FORMATS.items()})
