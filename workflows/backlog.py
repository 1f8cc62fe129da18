"""Which units are still to do, in what blocks, and how long they will take."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import median_low

from deadzone.deploy.workers import Demand
from deadzone.storage.journal import Journal
from deadzone.workflows.jobs import Delivery, Job, Order

FASTEST_GROWTH = 8
TRIALS_OF_A_FAMILY = 3
UNITS_LOST_BEFORE_GIVING_UP = 3


@dataclass
class Family:
    """What is known of jobs whose units cost about the same."""

    left: int = 0
    orders: int = 0
    largest_block: int = 0
    rates: deque[float] = field(default_factory=lambda: deque(maxlen=9))  # seconds a unit, in the last blocks
    failures: int = 0

    @property
    def rate(self) -> float:
        """A median, because a worker's first block is mostly imports and compiling."""
        return max(median_low(self.rates), 1e-9)

    @property
    def timed(self) -> bool:
        return len(self.rates) >= TRIALS_OF_A_FAMILY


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
        if any(family.left and family.orders < TRIALS_OF_A_FAMILY for family in self.families.values()):
            untried = [job for job in self.gaps if self.family(job).orders < TRIALS_OF_A_FAMILY]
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
            self.family(job).orders += 1
            limit = math.inf if job.block else 2 * seconds
            return job, Order(start, end, job.grain, limit, job.arguments(start, self.journal))
        return None

    def deliver(self, job: Job, order: Order, delivery: Delivery) -> None:
        if units := delivery.stop - order.start:
            self.journal.append(job.key, order.start, delivery.stop, delivery.payload)
            self.done += units
            family = self.family(job)
            family.left, family.largest_block = max(family.left - units, 0), max(family.largest_block, units)
            family.rates.append(delivery.seconds / units)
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
            family.left = 0
            self.gaps = {other: gaps for other, gaps in self.gaps.items() if self.family(other) is not family}

    def seconds_left(self) -> float | None:
        """On one worker, or None until every family with much to do has been timed."""
        if any(family.left > TRIALS_OF_A_FAMILY and not family.timed for family in self.families.values()):
            return None
        return self.demand().seconds or None

    def demand(self) -> Demand:
        unreleased = sum(job.size - job.released(self.journal) for job in self.gaps)
        families = self.families.values()
        seconds = sum(
            family.left * family.rate for family in families if family.timed or len(family.rates) >= family.left > 0
        )
        return Demand(sum(family.left for family in families) - unreleased, seconds)

    def _block(self, job: Job, seconds: float) -> int:
        family = self.family(job)
        if job.block or not family.rates:
            return job.block or job.grain
        return max(job.grain, int(min(seconds / family.rate, FASTEST_GROWTH * family.largest_block)))
