"""report.html: the findings first, then what they rest on."""

from __future__ import annotations

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from platform import python_version

from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import StoredRun
from deadzone.workflows.report.html import page_html
from deadzone.workflows.report.maps import prediction_content
from deadzone.workflows.report.parts import Bullets, Chapter, Content, Illustration, Listing, Part
from deadzone.workflows.report.prospectivity import prospectivity_content
from deadzone.workflows.report.regression import regression_content
from deadzone.workflows.report.summaries import PAGE
from deadzone.workflows.wording import Subject

CONTENTS = {"regression": regression_content, "prediction": prediction_content}
FINDINGS = "findings.txt"
LIBRARIES = ("deadzone", "numpy", "scipy", "scikit-learn", "lightgbm", "numba", "pyproj", "rasterio")


def write_report(folder: RunFolder, run: StoredRun) -> None:
    content = CONTENTS.get(run.kind, prospectivity_content)(run, folder)
    write_page(folder, run, replace(content, chapters=[*content.chapters, *_provenance(run, content)]))


def write_page(folder: RunFolder, run: StoredRun, content: Content) -> None:
    made = [replace(each, parts=[part for part in each.parts if _is_made(part, folder)]) for each in content.chapters]
    subject = Subject.of(run.settings.get("subject"))
    page = page_html(Path(run.name).stem, replace(content, chapters=made), run.findings, folder.path, subject)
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
        Chapter("Inputs", [read, Listing(run.text), *content.inputs], folded=True),
        Chapter("What was dropped, and other notes", [notes, *content.dropped], folded=True),
        Chapter("Methods", [*content.methods, f"Versions: Python {python_version()}, {versions}."], folded=True),
    ]
