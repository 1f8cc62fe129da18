"""The maps and targets of a report, and how far each can be believed."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from deadzone.storage.exports import file_stem
from deadzone.storage.qgis import RANK, SPREAD, UNLIKE
from deadzone.storage.rasters.cog import map_file
from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import StoredRun
from deadzone.workflows.evidence.settings import APPLICABILITY
from deadzone.workflows.evidence.stack import STACK, Stack
from deadzone.workflows.prospectivity.target_tables import leading_targets
from deadzone.workflows.prospectivity.trust import spread_file
from deadzone.workflows.report.cards import MOST_CARDS, target_list
from deadzone.workflows.report.explorer import ShownLayer, evidence_layers, explorer, map_layer
from deadzone.workflows.report.map_figures import draw_maps
from deadzone.workflows.report.parts import Chapter, Content, Illustration, PageTable, Part
from deadzone.workflows.report.responses import response_curves
from deadzone.workflows.wording import area, length, percent, with_places

TARGETS_SHOWN = 10
HEADINGS = {"rank": "rank", "id": "id", "area_km2": "km²", "peak_x": "peak x", "peak_y": "peak y", "reasons": "why"}


@dataclass(frozen=True)
class MapChapters:
    answer: Chapter
    trust: list[Part]
    responses: list[Part]
    others: Chapter


def map_chapters(run: StoredRun, folder: RunFolder) -> MapChapters:
    """Draws the figures that it speaks of."""
    assert run.targets is not None
    assert run.responses is not None
    stack, lead, best = Stack.open(run.path / STACK), run.leading_map, leading_targets(run, MOST_CARDS)
    draw_maps(run, stack.grid, folder)
    layers = [
        *_map_layers(run, folder),
        *evidence_layers(stack, [name for name in stack.names if name in set(run.responses["layer"])]),
    ]
    still = _map_figure(lead)
    answer: list[Part] = [
        explorer(stack.grid, layers, still, run.deposits, run.licences, best.assign(label=best["rank"]))
    ]
    if len(best):
        answer += [target_list(run, best, stack.grid), _how_chosen(run)]
    trust: list[Part] = []
    if area_of := run.trust.get("applicability"):
        caption = (
            "How far each cell's evidence is from that of the nearest training sample. Orange ground is unlike any "
            f"sample, and no AUC speaks for it: {percent(area_of['unlike_share'])} of the area."
        )
        trust.append(Illustration("applicability", caption))
    others: list[Part] = [_spread_figure(lead)]
    for name in (name for name in run.maps if name != lead):
        own = run.targets[(run.targets["model"] == name) & (run.targets["status"] == "new")]
        others += [_map_figure(name), _spread_figure(name), response_curves(run.responses, name, "score")]
        others += [_target_table(name, own)] if len(own) else []
    responses: list[Part] = [response_curves(run.responses, lead, "score")]
    return MapChapters(
        Chapter("Map and targets", answer), trust, responses, Chapter("Further maps", others, folded=True)
    )


def prediction_content(run: StoredRun, folder: RunFolder) -> Content:
    maps = map_chapters(run, folder)
    chapters = [maps.answer, Chapter("How far to trust it", [*maps.trust, *maps.responses]), maps.others]
    return Content("The study's models on other ground. The study's own report says how well they validate.", chapters)


def _map_layers(run: StoredRun, folder: RunFolder) -> list[ShownLayer]:
    names = sorted(run.maps, key=lambda name: name != run.leading_map)
    files = [("Scores", f"{name}: percentile", map_file(name), RANK) for name in names]
    files += [("Trust", "ground", map_file(APPLICABILITY), UNLIKE)]
    files += [("Trust", f"{name}: spread of the percentile", spread_file(name), SPREAD) for name in names]
    return [
        map_layer(group, title, run.path / file, classes.band, classes, len(names) + 1)
        for group, title, file, classes in files
        if folder.holds(file)
    ]


def _how_chosen(run: StoredRun) -> str:
    rules, where = run.rules, "ground" if run.licences is None else "licensed ground"
    return (
        f"The targets are those of '{run.leading_map}': pieces of the top {rules['tops'][run.leading_map]:g}% of the "
        f"{where}, of {area(rules['min_area'])} to {area(rules['max_area'])}, at least {length(rules['spacing'])} "
        f"apart and {length(rules['deposit_buffer'])} from a known deposit. Strength is how much top ground lies "
        "there, on average over refits to other samples. A contribution is a layer's part in the peak's score, above "
        "the ground's mean. Scores are ranks, not probabilities. targets.csv, targets.gpkg and explanations.csv have "
        "all of them."
    )


def _map_figure(model: str) -> Illustration:
    return Illustration(f"map_{file_stem(model)}", f"The map of '{model}'.")


def _spread_figure(model: str) -> Illustration:
    return Illustration(
        f"spread_{file_stem(model)}", f"How much each cell's percentile under '{model}' varies between refits."
    )


def _target_table(model: str, targets: pd.DataFrame) -> PageTable:
    shown = with_places(targets[list(HEADINGS)], ["peak_x", "peak_y"]).rename(columns=HEADINGS)
    return PageTable(f"New targets of '{model}'", shown, "targets.csv, targets.gpkg", TARGETS_SHOWN)
