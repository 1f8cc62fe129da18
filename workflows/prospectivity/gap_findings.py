"""What the gaps in the layers cost a study."""

from __future__ import annotations

import pandas as pd

from deadzone.workflows.evidence.stack import Stack
from deadzone.workflows.prospectivity.settings import MappingStudy
from deadzone.workflows.wording import counted, listed, percent

SLIGHT = 0.01  # of the ground
MOST_NAMED = 4


def gap_findings(study: MappingStudy, stack: Stack, samples: pd.DataFrame, listing: pd.DataFrame) -> list[str]:
    misses, lost, said = stack.mask.from_data["misses"], stack.mask.from_data["lost"], []
    deposits = samples[samples["label"] == 1]
    if gappy := [name for name in stack.partial if name in misses]:
        without = deposits[gappy].isna().groupby(deposits["group"]).all().any(axis=1)
        shares = " to ".join(dict.fromkeys(percent(extreme(map(misses.get, gappy))) for extreme in (min, max)))
        said.append(
            f"{_named(gappy)} {'has' if len(gappy) == 1 else 'have'} no value on {shares} of the ground, and at "
            f"{without.sum():,} of the {len(without):,} deposits. That ground is kept, and a gap is no evidence."
        )
    reasons = listing["reason"][listing["status"] == "left out"]
    in_gaps = reasons[reasons.str.startswith("no data in ")].str.removeprefix("no data in ")
    noun = "occurrence" if study.occurrences else "sample"
    if len(in_gaps) or lost >= SLIGHT:
        blamed = sorted((name for name in misses if name not in stack.partial), key=lambda name: -misses[name])
        blamed = list(dict.fromkeys([*in_gaps.str.split(", ").explode().value_counts().index, *blamed]))
        ground = f"{percent(lost)} of the ground" if lost else ""
        costs = " and ".join(filter(None, [ground, counted(len(in_gaps), noun) if len(in_gaps) else ""]))
        said.append(f"Gaps in {_named(blamed)} cost {costs}. To keep what they miss, list them in `partial`.")
    if (outside := (reasons == "outside the grid").sum()) and not study.evidence.grid.boundary:
        said.append(f"The area that the layers share leaves out {counted(outside, noun)}.")
    return said


def _named(layers: list[str]) -> str:
    if len(layers) <= MOST_NAMED:
        return listed(layers)
    return f"{', '.join(map(repr, layers[: MOST_NAMED - 1]))} and {len(layers) - MOST_NAMED + 1} other layers"
