"""Parts as HTML. Jinja escapes every value, so a name from a user's file stays text."""

from __future__ import annotations

import base64
import hashlib
import re
import struct
from collections.abc import Sequence
from functools import cache, partial
from importlib.metadata import distribution
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from deadzone.storage.exports import file_stem
from deadzone.workflows.figures.style import STYLE
from deadzone.workflows.report.parts import Content, Explorer, Illustration, PageTable
from deadzone.workflows.summary import Summary
from deadzone.workflows.wording import Subject, cell_text

CSS_PIXELS_AN_INCH = 96
NOTEBOOK_PICTURES = (
    Illustration("auc_by_model", "AUC by dead-zone radius"),
    Illustration("clusters", "Clusters of errors"),
)


def page_html(title: str, content: Content, findings: Sequence[str], folder: Path, subject: Subject) -> str:
    is_mapped = any(isinstance(part, Explorer) for chapter in content.chapters for part in chapter.parts)
    return (
        _templates(subject)
        .get_template("page.jinja")
        .render(
            title=title,
            content=content,
            findings=findings,
            chapters=[chapter for chapter in content.chapters if chapter.parts],
            embedded=partial(_embedded, folder, subject),
            scripts=_scripts() if is_mapped else {},
        )
    )


def _scripts() -> dict[str, str]:
    """By their digests, which the page's policy lists so that no other script can run."""
    bokeh = Path(str(distribution("bokeh").locate_file("bokeh/server/static/js")))  # an import would take half a second
    files = bokeh / "bokeh.min.js", bokeh / "bokeh-api.min.js", Path(__file__).with_name("explorer.js")
    texts = [file.read_text("utf-8") for file in files]
    return {base64.b64encode(hashlib.sha256(text.encode()).digest()).decode(): text for text in texts}


def notebook_html(results: Summary, leading_map: str | None = None) -> str:
    """A study with a map shows that, and only the table that the terminal has."""
    shown = results.tables if leading_map is None else results.brief or {}
    tables = [PageTable(title, frame) for title, frame in shown.items()]
    folder = results.path if results.findings else None
    maps = [Illustration(f"map_{file_stem(leading_map)}", "The map")] if leading_map else []
    images = [
        _embedded(folder, Subject(), each)
        for each in [*maps, *NOTEBOOK_PICTURES]
        if folder and (folder / each.file).exists()
    ]
    return _templates(Subject()).get_template("notebook.jinja").render(results=results, tables=tables, images=images)


def _embedded(folder: Path, subject: Subject, picture: Illustration) -> dict[str, str | int]:
    png = (folder / picture.file).read_bytes()
    width, height = (
        round(pixels * CSS_PIXELS_AN_INCH / STYLE["savefig.dpi"]) for pixels in struct.unpack(">II", png[16:24])
    )
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return {"src": source, "width": width, "height": height, "alt": subject.say(picture.caption)}


@cache
def _templates(subject: Subject) -> Environment:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(cell=cell_text, say=subject.say, keys=_with_keys, kind=lambda part: type(part).__name__)
    return templates


def _with_keys(text: str) -> Markup:
    """Study keys in backticks are set as code."""
    return Markup(re.sub(r"`(\w+)`", r"<code>\1</code>", str(escape(text))))
