"""report.html: the findings first, then what they rest on."""

from __future__ import annotations

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from platform import python_version

from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import StoredRun
from deadzone.workflows.report.html import page_html
from deadzone.workflows.report.parts import Bullets, Chapter, Content, Illustration, Listing, Part
from deadzone.workflows.report.prospectivity import prospectivity_content
from deadzone.workflows.report.regression import regression_content
from deadzone.workflows.report.summaries import PAGE

FINDINGS = "findings.txt"
LIBRARIES = ("deadzone", "numpy", "scipy", "scikit-learn", "lightgbm", "numba", "pyproj", "rasterio")


def write_report(folder: RunFolder, run: StoredRun) -> None:
    content = (regression_content if run.kind == "regression" else prospectivity_content)(run, folder)
    chapters = [*content.chapters, *_provenance(run, content)]
    made = [replace(each, parts=[part for part in each.parts if _is_made(part, folder)]) for each in chapters]
    page = page_html(Path(run.name).stem, content, run.findings, [each for each in made if each.parts], folder.path)
    lines = "".join(f"{' '.join(line.splitlines())}\n" for line in run.findings)
    folder.write(FINDINGS, lambda draft: draft.write_bytes(lines.encode()))
    folder.write(PAGE, lambda draft: draft.write_bytes(page.encode()))


def _is_made(part: Part, folder: RunFolder) -> bool:
    return not isinstance(part, Illustration) or folder.holds(part.file)


def _provenance(run: StoredRun, content: Content) -> list[Chapter]:
    versions = ", ".join(f"{library} {version(library)}" for library in LIBRARIES)
    read = f"{run.name}, below, read these data: {', '.join(run.inputs)}."
    notes = Bullets(run.notes or ["No row or pair was dropped."])
    return [
        Chapter("Inputs", [read, Listing(run.text), *content.inputs]),
        Chapter("What was dropped, and other notes", [notes, *content.dropped]),
        Chapter("Methods", [content.methods, content.reference, f"Versions: Python {python_version()}, {versions}."]),
    ]
