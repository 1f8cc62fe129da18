"""Styles that QGIS finds by itself: a .qml file beside a raster, or a table in a GeoPackage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, tostring

if TYPE_CHECKING:
    from deadzone.storage.runs import RunFolder

VIRIDIS = ("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725")
CIVIDIS = ("#00224e", "#213b6e", "#4c556c", "#6c6e72", "#8e8978", "#b1a570", "#d9c55c", "#fee838")
RED_TO_BLUE = ("#b2182b", "#ef8a62", "#fddbc7", "#f7f7f7", "#d1e5f0", "#67a9cf", "#2166ac")
TARGET_RED = "#e8112d"


@dataclass(frozen=True)
class Classes:
    """How one band of a map is coloured: in QGIS, in figures and in the report."""

    band: str
    number: int  # of that band, from 1
    steps: Sequence[float]  # one more than the colours. The outer classes are open-ended.
    colours: Sequence[str]
    words: Sequence[str] = ()

    @property
    def labels(self) -> Sequence[str]:
        return self.words or [f"{low:g} to {high:g}" for low, high in pairwise(self.steps)]


# The top of the range is where decisions are made.
RANK = Classes("percentile", 2, (0, 25, 50, 70, 80, 90, 95, 98, 99, 100), VIRIDIS)
SPREAD = Classes("rank_spread", 1, (0, 0.5, 1, 2, 4, 8, 12, 16, 50), CIVIDIS)
UNLIKE = Classes("unlike", 2, (0, 0.5, 1), ("#d0e1f2", "#f16913"), ("like the samples", "unlike any sample"))
RANK_CHANGE = Classes("percentile_change", 2, (-100, -25, -10, -3, 3, 10, 25, 100), RED_TO_BLUE)


def write_raster_style(folder: RunFolder, raster: str, classes: Classes) -> None:
    ends = [*classes.steps[1:-1], "inf"]
    items = [
        _tag("item", value=end, color=colour, alpha=255, label=label)
        for end, colour, label in zip(ends, classes.colours, classes.labels, strict=True)
    ]
    shader = _tag("rastershader", _tag("colorrampshader", *items, colorRampType="DISCRETE"))
    renderer = _tag(
        "rasterrenderer", shader, type="singlebandpseudocolor", band=classes.number, opacity=1, alphaBand=-1
    )
    text = _document(_tag("pipe", renderer))
    folder.write(str(PurePosixPath(raster).with_suffix(".qml")), lambda draft: draft.write_text(text, "utf-8"))


def target_style(model: str) -> str:
    """One model's targets are drawn and labelled. The others can be ticked in the legend."""
    is_own = "\"model\" = '{}'".format(model.replace("\\", "\\\\").replace("'", "''"))
    rules = [
        _tag("rule", key="best", symbol=0, filter=f'{is_own} AND "rank" <= 10', label="the ten best"),
        _tag("rule", key="more", symbol=1, filter=f'{is_own} AND "rank" > 10', label="further targets"),
        _tag("rule", key="others", symbol=2, filter=f"NOT {is_own}", label="other models", checkstate=0),
    ]
    symbols = [_outline(TARGET_RED, 0.7, 0), _outline(TARGET_RED, 0.2, 1), _outline("#ff9900", 0.2, 2)]
    renderer = _tag("renderer-v2", _tag("rules", *rules, key="all"), _tag("symbols", *symbols), type="RuleRenderer")
    return _document(renderer, _labels(f'if({is_own} AND "rank" <= 10, "rank", NULL)', 12), labelsEnabled=1)


def _tag(tag: str, /, *children: Element, **attributes: object) -> Element:
    element = Element(tag, {name: str(value) for name, value in attributes.items()})
    element.extend(children)
    return element


def _document(*parts: Element, **attributes: object) -> str:
    return tostring(_tag("qgis", *parts, version="3.22", **attributes), "unicode")


def _symbol(kind: str, drawn_as: str, number: int, /, **options: object) -> Element:
    settings = _tag(
        "Option", *(_tag("Option", type="QString", name=name, value=options[name]) for name in options), type="Map"
    )
    return _tag("symbol", _tag("layer", settings, **{"class": drawn_as}), type=kind, name=number)


def _outline(colour: str, width: float, number: int = 0) -> Element:
    return _symbol("fill", "SimpleFill", number, style="no", outline_color=colour, outline_width=width)


def _single(symbol: Element) -> Element:
    return _tag("renderer-v2", _tag("symbols", symbol), type="singleSymbol")


def _labels(expression: str, size: int, most_scale: int = 0) -> Element:
    halo = _tag("text-buffer", bufferDraw=1, bufferSize=0.8, bufferColor="255,255,255,255")
    text = _tag("text-style", halo, fieldName=expression, isExpression=1, fontSize=size, textColor="0,0,0,255")
    shown = _tag("rendering", drawLabels=1, scaleVisibility=int(most_scale > 0), scaleMin=0, scaleMax=most_scale)
    return _tag("labeling", _tag("settings", text, _tag("placement", placement=0, dist=2), shown), type="simple")


KNOWN_STYLE = _document(_single(_outline("#ffffff", 0.2)))
LICENCE_STYLE = _document(_single(_outline("#000000", 0.6)))
DEPOSIT_STYLE = _document(
    _single(_symbol("marker", "SimpleMarker", 0, name="triangle", color="#ffffff", outline_color="#000000", size=2.4)),
    _labels('"name"', 8, most_scale=250_000),
    labelsEnabled=1,
)
