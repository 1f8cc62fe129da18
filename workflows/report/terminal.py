"""Results as tables in a terminal."""

from functools import partial
from io import StringIO
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table

from deadzone.workflows.summary import Summary
from deadzone.workflows.wording import cell_text

MOST_ROWS_SHOWN, MOST_NOTES_SHOWN = 60, 8


def as_text(results: Summary) -> str:
    show(results, text := StringIO(), force_terminal=False)
    return text.getvalue()


def show(results: Summary, file: TextIO | None = None, force_terminal: bool | None = None) -> None:
    plain = partial(
        Console,
        file=file,
        markup=False,
        highlight=False,
        emoji=False,
        force_jupyter=False,
        force_terminal=force_terminal,
    )
    console = plain()
    notes = [note for note in results.notes if note not in results.findings]
    if results.brief is not None and len(notes) > MOST_NOTES_SHOWN:
        kept = MOST_NOTES_SHOWN // 2
        notes = [*notes[:kept], f"The report has {len(notes) - 2 * kept} more notes.", *notes[-kept:]]
    for finding in results.findings:
        console.print(f"- {cell_text(finding)}", soft_wrap=True)
    for title, frame in (results.tables if results.brief is None else results.brief).items():
        table = Table(box=box.SIMPLE_HEAD, show_edge=results.brief is None, pad_edge=False, collapse_padding=True)
        for position, name in enumerate(frame.columns):
            table.add_column(cell_text(name), justify="right" if position else "left", overflow="fold")
        for row in frame.head(MOST_ROWS_SHOWN).itertuples(index=False):
            table.add_row(*map(cell_text, row))
        if len(frame) > MOST_ROWS_SHOWN:
            table.caption = f"and {len(frame) - MOST_ROWS_SHOWN:,} more rows"
        console.print(cell_text(title), style="bold")
        # A log has no edge to wrap at.
        (console if console.is_terminal else plain(width=1000)).print(table)
    for note in notes:
        console.print(cell_text(note), soft_wrap=True)
    if results.path is not None:
        console.print(f"Results are in {results.path}", soft_wrap=True)
