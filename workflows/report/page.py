"""report.html: the findings first, then what they rest on."""

from __future__ import annotations

from dataclasses import replace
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

        account = _account(folder, results, study)
        sections = [*account.sections, _further_figures(folder, account), *_provenance(folder, results, study, account)]
        made = [replace(each, parts=[part for part in each.parts if _is_made(part, folder)]) for each in sections]
        with folder.publish(FINDINGS) as draft:
            draft.write_bytes("".join(f"{' '.join(line.splitlines())}\n" for line in account.findings).encode())
        with folder.publish(PAGE) as draft:
            page = page_html(study.stem, account, [section for section in made if section.parts], folder.path)
            draft.write_bytes(page.encode())
    findings = (folder.path / FINDINGS).read_text("utf-8").splitlines()
    return Results(notes=[*findings, f"The report: {folder.path / PAGE}"])


def _account(folder: RunFolder, results: Results, study: Path) -> Account:
    tables: list[Part] = [Table(title, frame) for title, frame in results.tables.items()]
    return Account(f"A {folder.manifest.kind} study", [], [Section("Results", tables)], "")


def _is_made(part: Part, folder: RunFolder) -> bool:
    return not isinstance(part, Picture) or folder.holds(part.file)


def _further_figures(folder: RunFolder, account: Account) -> Section:
    placed = {part.file for section in account.sections for part in section.parts if isinstance(part, Picture)}
    others = [Path(name) for name in sorted(folder.manifest.outputs) if name not in placed]
    names = [file.stem for file in others if file.match("figures/*.png")]
    return Section("Further figures", [Picture(name, f"{name}.png") for name in names])


def _provenance(folder: RunFolder, results: Results, study: Path, account: Account) -> list[Section]:
    versions = ", ".join(f"{library} {version(library)}" for library in LIBRARIES)
    inputs: list[Part] = [
        f"Files read: {', '.join(folder.manifest.inputs)}. The study, {study.name}:",
        Listing(study.read_text("utf-8-sig")),
    ]
    return [
        Section("Inputs", inputs),
        Section("What was dropped, and other notes", [Bullets(results.notes or ["No row or pair was dropped."])]),
        Section("Methods", [account.methods, Bullets(account.references), f"Python {python_version()}, {versions}."]),
    ]
