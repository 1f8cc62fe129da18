"""What a plan is made of, and what a worker does with a block of it."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deadzone.errors import InputError
from deadzone.storage.journal import Journal


@dataclass(kw_only=True, eq=False)
class Job:
    """Numbered units (folds, trials, windows) that share their inputs.

    `work(start, stop, *arguments)` gives the bytes of units `start` to `stop`. It is pickled once and kept
    on each worker, so it may cache what it prepares. Its bytes may not depend on how units are blocked:
    those of a range are those of its parts, joined. It may be called twice for one unit.
    """

    key: str  # from `content_key`, of everything that decides the results
    name: str  # for messages: "model 'ridge', lpo at 5 km"
    size: int
    work: Callable[..., bytes]
    unit: str = "fold"
    grain: int = 1  # the most units in one call of `work`; a task checks its clock between calls
    block: int | None = None  # units in a task; by default as many as take about a second
    workload: str = ""  # jobs whose units cost about the same, and would fail alike
    paths: tuple[Path, ...] = ()  # files and folders that workers have to see

    def released(self, journal: Journal) -> int:
        """How many units may start, for a job whose later units depend on earlier results."""
        return self.size

    def arguments(self, start: int, journal: Journal) -> tuple[Any, ...]:
        """What `work` needs beyond the range, for the block that begins at `start`."""
        return ()

    def interim(self, journal: Journal) -> dict[str, Any] | None:
        """A row for `deadzone status`, from the units that are done."""
        return None

    def describe(self, unit: int) -> str:
        return f"{self.name}, {self.unit} {unit}"


@dataclass(frozen=True)
class Order:
    """A range of a job's units, to be done in one task."""

    start: int
    stop: int
    grain: int
    seconds: float  # after which the task hands the rest back
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Delivery:
    """The units of an order that were done, and the error that stopped the next one."""

    stop: int
    payload: bytes
    seconds: float
    error: Exception | None = None


def fulfil(work: Callable[..., bytes], order: Order) -> Delivery:
    began, reached, error = time.perf_counter(), order.start, None
    parts: list[bytes] = []
    while reached < order.stop and (not parts or time.perf_counter() - began < order.seconds):
        stop = min(reached + order.grain, order.stop)
        try:
            parts.append(work(reached, stop, *order.arguments))
        except Exception as raised:
            error = raised
            break
        reached = stop
    return Delivery(reached, b"".join(parts), time.perf_counter() - began, error)


def portable(error: Exception) -> Exception:
    """An error that is sure to survive the trip from a worker."""
    if isinstance(error, InputError | OSError) and type(error).__module__ in ("builtins", "deadzone.errors"):
        return error
    return Exception(explain(error))


def explain(error: Exception) -> str:
    return str(error) if type(error) in (Exception, InputError) else f"{type(error).__name__}: {error}"
