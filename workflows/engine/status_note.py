"""Progress and interim results, written where `deadzone status` finds them."""

import time
from pathlib import Path
from typing import Any

from deadzone.storage.status import write_status
from deadzone.workflows.engine.progress import Progress

SECONDS_BETWEEN_NOTES = 1.0
LARGEST_SHARE_OF_TIME = 0.02


class StatusNote:
    """A reporter that keeps a run folder's status up to date."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._due = folder, 0.0
        self._interim: dict[str, list[dict[str, Any]]] = {}

    def __call__(self, progress: Progress) -> None:
        if (began := time.monotonic()) < self._due and not progress.last:
            return
        if progress.done < progress.total or not progress.last:
            self._interim[progress.title] = progress.interim()
        else:  # the results proper are about to be collected
            self._interim.pop(progress.title, None)
        status = {"line": str(progress), "count": f"{progress.title}: {progress.count}", "time": time.time()}
        write_status(self._folder, {**status, "interim": self._interim})
        self._due = time.monotonic() + max(SECONDS_BETWEEN_NOTES, (time.monotonic() - began) / LARGEST_SHARE_OF_TIME)
