"""Parts as HTML. Jinja escapes every value, so a name from a user's file stays text."""

from __future__ import annotations

import base64
import struct
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from deadzone.workflows.figures.style import STYLE
from deadzone.workflows.report.parts import Chapter, Content, Illustration, PageTable
from deadzone.workflows.summary import Summary
from deadzone.workflows.wording import cell_text

CSS_PIXELS_AN_INCH = 96
NOTEBOOK_PICTURES = (
    Illustration("auc_by_model", "AUC by dead-zone radius"),
    Illustration("clusters", "Clusters of errors"),
)


def page_html(title: str, content: Content, findings: Sequence[str], chapters: Sequence[Chapter], folder: Path) -> str:
    template = _templates().get_template("page.jinja")
    return template.render(
        title=title, content=content, findings=findings, chapters=chapters, embedded=partial(_embedded, folder)
    )


def notebook_html(results: Summary) -> str:
    tables = [PageTable(title, frame) for title, frame in results.tables.items()]
    folder = results.path if results.findings else None
    images = [_embedded(folder, each) for each in NOTEBOOK_PICTURES if folder and (folder / each.file).exists()]
    return _templates().get_template("notebook.jinja").render(results=results, tables=tables, images=images)


def _embedded(folder: Path, picture: Illustration) -> dict[str, str | int]:
    png = (folder / picture.file).read_bytes()
    width, height = (
        round(pixels * CSS_PIXELS_AN_INCH / STYLE["savefig.dpi"]) for pixels in struct.unpack(">II", png[16:24])
    )
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return {"src": source, "width": width, "height": height, "alt": picture.caption}


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(cell=cell_text, kind=lambda part: type(part).__name__)
    return templates
