"""Response curves, as small drawings in the page."""

from __future__ import annotations

import numpy as np
import pandas as pd

from deadzone.workflows.report.parts import Curve, Curves
from deadzone.workflows.wording import cell_text

MOST_LAYERS, MOST_UNITS = 12, 7


def response_curves(responses: pd.DataFrame, model: str, quantity: str) -> Curves:
    layers = responses[responses["model"] == model].groupby("layer", sort=False)
    order = layers["effect"].std(ddof=0).sort_values(ascending=False, kind="stable").index[:MOST_LAYERS]
    largest = layers["effect"].agg(lambda effects: effects.abs().max())[order].max() or 1
    caption = (
        f"How the {quantity} of '{model}' follows each layer, on average over the ground, with the strongest first. "
        f"Each curve spans the 1st to the 99th percentile of its layer, and the frames run from −{largest:.2g} to "
        f"+{largest:.2g}. Layers that go together share their effect. responses.csv has all layers."
    )
    return Curves(caption, [_curve(name, layers.get_group(name), largest) for name in order])


def _curve(name: str, lines: pd.DataFrame, largest: float) -> Curve:
    if lines["is_category"].iloc[0]:
        shown = lines.loc[lines["effect"].abs().nlargest(MOST_UNITS).index].sort_values("effect", ascending=False)
        return Curve(name, [], [], list(zip(shown["value"], shown["effect"] / largest, strict=True)))
    values = lines["value"].to_numpy(float)
    places = np.column_stack([(values - values[0]) / (np.ptp(values) or 1), lines["effect"] / largest])
    return Curve(name, places.round(3).tolist(), [cell_text(float(f"{end:.4g}")) for end in values[[0, -1]]], [])
