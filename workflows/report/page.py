"""report.html: the findings first, then what they rest on."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from platform import python_version

from deadzone.storage.runs import RunFolder
from deadzone.workflows.report.parts import Account, Bullets, Listing, Part, Picture, Section, Table
from deadzone.workflows.results import Results

PAGE, FINDINGS = "report.html", "findings.txt"
LIBRARIES = ("deadzone", "numpy", "scipy", "scikit-learn", "lightgbm", "numba", "pyproj", "rasterio")


def write_report(folder: RunFolder, results: Results, study: Path) -> Results:
    """Write the page of a study that has run. Its findings come back as notes."""
    if not folder.holds(PAGE, FINDINGS, *folder.manifest.outputs):
        from deadzone.workflows.report.html import page_html

        account = _account(folder, study)
        sections = [
            *account.sections,
            _further(folder, results, account),
            *_provenance(folder, results, study, account),
        ]
        made = [replace(each, parts=[part for part in each.parts if _is_made(part, folder)]) for each in sections]
        with folder.publish(FINDINGS) as draft:
            draft.write_bytes("".join(f"{' '.join(line.splitlines())}\n" for line in account.findings).encode())
        with folder.publish(PAGE) as draft:
            page = page_html(study.stem, account, [section for section in made if section.parts], folder.path)
            draft.write_bytes(page.encode())
    findings = (folder.path / FINDINGS).read_text("utf-8").splitlines()
    return Results(notes=[*findings, f"The report: {folder.path / PAGE}"], findings=findings)


def _account(folder: RunFolder, study: Path) -> Account:
    kind = "regression" if folder.manifest.kind == "regression" else "prospectivity"
    account: Account = import_module(f"deadzone.workflows.report.{kind}").account(folder, study)
    return account


def _is_made(part: Part, folder: RunFolder) -> bool:
    return not isinstance(part, Picture) or folder.holds(part.file)


def _further(folder: RunFolder, results: Results, account: Account) -> Section:
    """Whatever the run made that has no place of its own."""
    parts = [part for section in account.sections for part in section.parts]
    placed = {
        part.file if isinstance(part, Picture) else part.caption for part in parts if isinstance(part, Picture | Table)
    }
    files = [Path(name) for name in sorted(folder.manifest.outputs) if name not in placed]
    pictures = [Picture(file.stem, file.as_posix()) for file in files if file.match("figures/*.png")]
    titles = [title for title in results.tables if title not in placed and not title.startswith(account.replaced)]
    return Section("Further results", [*pictures, *(Table(title, results.tables[title]) for title in titles)])


def _provenance(folder: RunFolder, results: Results, study: Path, account: Account) -> list[Section]:
    versions = ", ".join(f"{library} {version(library)}" for library in LIBRARIES)
    read = f"{study.name}, below, read these files: {', '.join(folder.manifest.inputs)}."
    notes = Bullets(results.notes or ["No row or pair was dropped."])
    return [
        Section("Inputs", [read, Listing(study.read_text("utf-8-sig")), *account.inputs]),
        Section("What was dropped, and other notes", [notes, *account.dropped]),
        Section("Methods", [account.methods, account.reference, f"Versions: Python {python_version()}, {versions}."]),
    ]
