"""The maps and targets of a report, and how far each can be believed."""

from __future__ import annotations

import pandas as pd

from deadzone.storage.exports import file_stem
from deadzone.workflows.prospectivity.map_figure import figure_name
from deadzone.workflows.prospectivity.target_tables import tied_for_first
from deadzone.workflows.report.parts import Illustration, PageTable, Part
from deadzone.workflows.wording import percent, with_places

TARGETS_SHOWN = 10
HEADINGS = {
    "rank": "rank",
    "area_km2": "area (km²)",
    "peak_percentile": "peak percentile",
    "peak_x": "peak x",
    "peak_y": "peak y",
    "deposit_distance_m": "to a known deposit (m)",
}
SHARES = {"unlike_share": "unlike any sample", "peak_in_top": "refits that agree"}
APPLICABILITY = Illustration(
    "applicability",
    "How far each cell's evidence is from that of the nearest training sample. Orange ground is unlike any sample, "
    "and no AUC speaks for it.",
)


def map_parts(targets: pd.DataFrame, models: list[str]) -> list[Part]:
    """For each model its map, the spread of its ranks, and its best new targets."""
    parts: list[Part] = [APPLICABILITY]
    for name in models:
        spread = f"How much each cell's percentile under '{name}' varies between refits."
        parts += [
            Illustration(figure_name(name), f"The map of '{name}'."),
            Illustration(f"spread_{file_stem(name)}", spread),
        ]
        if len(own := targets[(targets["model"] == name) & (targets["status"] == "new")]):
            parts.append(_target_table(name, own))
    return parts


def _target_table(model: str, targets: pd.DataFrame) -> PageTable:
    shares = {
        heading: targets[name].map(percent)
        for name, heading in SHARES.items()
        if name in targets.dropna(axis=1, how="all")
    }
    shown = with_places(targets[list(HEADINGS)], ["peak_x", "peak_y"]).rename(columns=HEADINGS).assign(**shares)
    remarks = ["A refit agrees if it keeps the peak in the top ground."] if SHARES["peak_in_top"] in shares else []
    if count := tied_for_first(targets):
        remarks.append(f"The first {count} have the same peak score, so only size ranks them.")
    caption = " ".join([f"New targets of '{model}'{'.' if remarks else ''}", *remarks])
    return PageTable(caption, shown, "targets.csv, targets.gpkg", TARGETS_SHOWN)
