"""Progress as a bar on a terminal, and as plain lines anywhere else."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import rich.progress

SECONDS_BETWEEN_LINES = 5


@dataclass(frozen=True)
class Progress:
    title: str
    unit: str
    done: int
    total: int
    resumed: int  # units that were in the journal at the start
    seconds_left: float | None
    waiting: str  # why there are no workers, or which task is overdue
    last: bool
    interim: Callable[[], list[dict[str, Any]]]

    @property
    def count(self) -> str:
        resumed = f" ({self.resumed:,} from earlier runs)" if self.resumed else ""
        return f"{self.done:,} of {self.total:,} {self.unit}s{resumed}"

    @property
    def outlook(self) -> str:
        if self.last:
            return "done" if self.done == self.total else "stopped"
        if self.waiting:
            return self.waiting
        return "estimating the time" if self.seconds_left is None else f"about {duration(self.seconds_left)} left"

    def __str__(self) -> str:
        return f"{self.title}: {self.count}, {self.outlook}"


Reporter = Callable[[Progress], None]


def duration(seconds: float) -> str:
    if seconds < 240:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def expected_time(shared: float, alone: float) -> str:
    """From the seconds on one core of the work that workers share, and of the rest."""
    from dask.system import CPU_COUNT

    cores = "one core" if CPU_COUNT == 1 else f"{CPU_COUNT} cores"
    return f"Expected time on this machine's {cores}: about {duration(alone + shared / CPU_COUNT)}."


def screen_reporters(wanted: bool) -> list[Reporter]:
    show = _Bar() if sys.stderr.isatty() else _Lines()

    def report(progress: Progress) -> None:
        with suppress(OSError):  # the run goes on when its terminal is gone
            show(progress)

    return [report] if wanted else []


class _Lines:
    def __init__(self) -> None:
        self._printed, self._began, self._waited = -float("inf"), time.monotonic(), ""

    def __call__(self, progress: Progress) -> None:
        now = time.monotonic()
        pause = max(SECONDS_BETWEEN_LINES, (now - self._began) / 20)  # a day's run leaves a short log
        if progress.last or progress.waiting != self._waited or now - self._printed > pause:
            # A notebook shows stderr in red.
            print(progress, file=sys.stdout if "ipykernel" in sys.modules else sys.stderr, flush=True)
            self._printed, self._waited = now, progress.waiting


class _Bar:
    def __init__(self) -> None:
        self._bar: rich.progress.Progress | None = None

    def __call__(self, progress: Progress) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, TextColumn
        from rich.progress import Progress as Bar

        if self._bar is None:
            text = TextColumn("{task.description}", markup=False)
            self._bar = Bar(BarColumn(bar_width=20), text, console=Console(stderr=True))
            self._bar.add_task("")
            self._bar.start()
        task = self._bar.task_ids[0]
        self._bar.update(task, description=str(progress), completed=progress.done, total=progress.total)
        if progress.last:
            self._bar.stop()
            self._bar = None
