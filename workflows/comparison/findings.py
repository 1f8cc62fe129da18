"""A comparison in a few plain sentences."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from deadzone.tasks.mapping.targets import LEADING
from deadzone.workflows.comparison.map_changes import MapChange
from deadzone.workflows.wording import counted, joined, percent

TOP = 20  # percent of the ground
FEW = 10  # deposits


def sentences(change: MapChange) -> list[str]:
    said = [
        _inputs(change.seasons.changes),
        _blind_test(change),
        _aucs(change),
        *_map(change),
        _targets(change.targets),
    ]
    return [sentence for sentence in said if sentence]


def _inputs(changes: pd.DataFrame) -> str:
    if changes.empty:
        return "The layers, the deposits and the settings are the same."
    kinds = changes[changes["what"] != "samples"]
    counts = kinds.groupby(["what", kinds["change"].str.split().str[0]], sort=False).size()
    said = [f"{counted(count, what)} {change}" for (what, change), count in counts.items()]
    return f"What is different: {joined(said or ['the number of negatives'])}."


def _blind_test(change: MapChange) -> str:
    if not change.seasons.are_studies:
        return ""
    found = change.blind_test
    if not len(ranks := found["old_percentile"].dropna()):
        return "No deposit was added on the old map's ground, so there is no blind test of it."
    hits = int((found["old_target_rank"] <= LEADING).sum())
    return (
        f"The blind test: the old map of '{change.old_model}' ranks the {counted(len(ranks), 'deposit')} found since "
        f"above {ranks.mean():.0f}% of the ground on average, where chance gives 50%. Its top {TOP}% holds "
        f"{(ranks >= 100 - TOP).sum()} of them, and its ten best targets hold {hits or 'none'}."
        + (" With so few, that may be luck." if len(ranks) < FEW else "")
        + " If the search followed the old map, the test flatters it."
    )


def _aucs(change: MapChange) -> str:
    if (aucs := change.seasons.aucs) is None:
        return ""
    before, after = (aucs[aucs["model"] == name].set_index("ground") for name in (change.old_model, change.model))
    said = [
        f"from {before['old_auc'][ground]:.2f} to {after['new_auc'][ground]:.2f} {where}"
        for ground, where in (("near", "near known deposits"), ("new", "on new ground"))
        if np.isfinite(before["old_auc"].get(ground, np.nan) + after["new_auc"].get(ground, np.nan))
    ]
    other = "" if change.old_model == change.model else f" (before, of '{change.old_model}')"
    return f"The AUC of '{change.model}'{other} went {joined(said)}." if said else ""


def _map(change: MapChange) -> Iterator[str]:
    top = change.seasons.old.rules.get("tops", {}).get(change.old_model, 2.0)
    shares = change.shares(top)
    if not shares["mean_size"]:
        yield f"The map of '{change.model}' is the same."
        return
    kept = percent(shares["still_top"] / shares["old_top"]) if shares["old_top"] else "none"
    yield (
        f"Of the old top {top:g}% of the ground, {kept} is still in the top. A cell's rank moved by "
        f"{shares['mean_rank_shift']:.1f} percentiles on average."
    )
    if not change.seasons.are_studies:  # one fitted model made both, so their scores compare
        change_of_mean, now, before = shares["mean_score_change"], shares["reaches_old_top"], shares["old_top"]
        yield (
            f"The mean score {'fell' if change_of_mean < 0 else 'rose'} by {abs(change_of_mean):.2g}. Ground that "
            f"reaches the scores of the old top went from {before:.1%} to {now:.1%} of the area. The new map's own "
            "percentiles hide that."
        )


def _targets(targets: pd.DataFrame) -> str:
    before, after = (targets[(targets[rank] <= LEADING).fillna(False)] for rank in ("old_rank", "new_rank"))
    if before.empty and after.empty:
        return ""
    still, gone = int((before["new_rank"] <= LEADING).sum()), int((before["status"] == "gone").sum())
    return (
        f"Of the {len(before)} best old targets, {still} are still among the ten best, {len(before) - still - gone} "
        f"fell below them and {gone} are gone. Of the {len(after)} best now, {(after['status'] == 'new').sum()} were "
        "no target before."
    )
