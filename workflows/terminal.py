"""Results as tables in a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

from deadzone.workflows.results import Results, cell_text

MOST_ROWS_SHOWN = 60


def show(results: Results) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    for title, frame in results.tables.items():
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for position, name in enumerate(frame.columns):
            table.add_column(cell_text(name), justify="right" if position else "left", overflow="fold")
        for row in frame.head(MOST_ROWS_SHOWN).itertuples(index=False):
            table.add_row(*map(cell_text, row))
        if len(frame) > MOST_ROWS_SHOWN:
            table.caption = f"and {len(frame) - MOST_ROWS_SHOWN:,} more rows"
        console.print(cell_text(title), style="bold")
        # A log has no edge to wrap at.
        (console if console.is_terminal else Console(markup=False, emoji=False, width=1000)).print(table)
    for note in results.notes:
        console.print(cell_text(note), soft_wrap=True)
    if results.path is not None:
        console.print(f"Results are in {results.path}", soft_wrap=True)
