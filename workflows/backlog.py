"""Which units are still to do, in what blocks, and how long they will take."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from deadzone.storage.journal import Journal
from deadzone.workflows.jobs import Delivery, Job, Order

FASTEST_GROWTH = 8
UNITS_LOST_BEFORE_GIVING_UP = 3


@dataclass
class Family:
    """What is known of jobs whose units cost about the same."""

    left: int = 0
    deliveries: int = 0
    started: bool = False
    last_block: int = 0
    units: float = 0  # a fading sum, as is `seconds`
    seconds: float = 0
    failures: int = 0

    def measure(self, units: int, seconds: float) -> None:
        # The first blocks are mostly imports and compiling.
        memory = 0.8 if self.deliveries > 4 else 0.0
        self.units, self.seconds = memory * self.units + units, memory * self.seconds + seconds
        self.last_block = max(units, self.last_block)
        self.deliveries += 1


@dataclass
class Backlog:
    journal: Journal
    gaps: dict[Job, deque[tuple[int, int]]] = field(default_factory=dict)
    families: dict[str, Family] = field(default_factory=dict)
    total: int = 0
    done: int = 0

    @classmethod
    def of(cls, jobs: Iterable[Job], journal: Journal) -> Backlog:
        backlog = cls(journal)
        for job in {job.key: job for job in jobs}.values():
            gaps = journal.missing(job.key, job.size)
            left = sum(stop - start for start, stop in gaps)
            backlog.total += job.size
            backlog.done += job.size - left
            if left:
                backlog.gaps[job] = deque(gaps)
                backlog.family(job).left += left
        return backlog

    def family(self, job: Job) -> Family:
        return self.families.setdefault(job.family or job.key, Family())

    def take(self, seconds: float) -> tuple[Job, Order] | None:
        """The next block that may start. Each family is tried early, which prices the whole plan."""
        untried = []
        if not all(family.started for family in self.families.values()):
            untried = [job for job in self.gaps if not self.family(job).started]
        for job in (*untried, *self.gaps) if untried else self.gaps:
            start, stop = self.gaps[job][0]
            if start >= (released := job.released(self.journal)):
                continue
            end = min(stop, released, start + self._block(job, seconds))
            self.gaps[job].popleft()
            if end < stop:
                self.gaps[job].appendleft((end, stop))
            elif not self.gaps[job]:
                del self.gaps[job]
            self.family(job).started = True
            limit = math.inf if job.block else 2 * seconds
            return job, Order(start, end, job.grain, limit, job.arguments(start, self.journal))
        return None

    def deliver(self, job: Job, order: Order, delivery: Delivery) -> None:
        if units := delivery.stop - order.start:
            self.journal.append(job.key, order.start, delivery.stop, delivery.payload)
            self.done += units
            self.family(job).left -= units
            self.family(job).measure(units, delivery.seconds)
        self.put_back(job, [(delivery.stop, order.stop)])

    def put_back(self, job: Job, ranges: Iterable[tuple[int, int]]) -> None:
        ranges = [(start, stop) for start, stop in ranges if start < stop]
        if ranges and self.family(job).failures < UNITS_LOST_BEFORE_GIVING_UP:
            self.gaps = {job: self.gaps.get(job, deque()), **self.gaps}
            self.gaps[job] = deque(sorted([*ranges, *self.gaps[job]]))

    def fail(self, job: Job, *, for_good: bool) -> None:
        """Count a unit that cannot be done. After a few, or `for_good`, its family is dropped."""
        family = self.family(job)
        family.failures += UNITS_LOST_BEFORE_GIVING_UP if for_good else 1
        if family.failures >= UNITS_LOST_BEFORE_GIVING_UP:
            family.started, family.left = True, 0
            self.gaps = {other: gaps for other, gaps in self.gaps.items() if self.family(other) is not family}

    def seconds_left(self) -> float | None:
        """On one worker, or None until every family has been timed."""
        waiting = [family for family in self.families.values() if family.left > 0]
        if any(not family.units for family in waiting):
            return None
        return sum(family.left * family.seconds / family.units for family in waiting)

    def _block(self, job: Job, seconds: float) -> int:
        family = self.family(job)
        if job.block or not family.units:
            return job.block or job.grain
        fitting = seconds * family.units / max(family.seconds, 1e-9)
        return max(job.grain, int(min(fitting, FASTEST_GROWTH * family.last_block)))
