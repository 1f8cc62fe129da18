"""Which units are still to do, in what blocks, and how long they will take."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import median_low

from deadzone.deploy.workers import Demand
from deadzone.storage.journal import Journal
from deadzone.workflows.engine.jobs import Delivery, Job, Order

FASTEST_GROWTH = 8
TRIALS_OF_A_WORKLOAD = 3
UNITS_LOST_BEFORE_GIVING_UP = 3


@dataclass
class Workload:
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
        return len(self.rates) >= TRIALS_OF_A_WORKLOAD


@dataclass
class Backlog:
    journal: Journal
    gaps: dict[Job, deque[tuple[int, int]]] = field(default_factory=dict)
    workloads: dict[str, Workload] = field(default_factory=dict)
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
                backlog.workload(job).left += left
        return backlog

    def workload(self, job: Job) -> Workload:
        return self.workloads.setdefault(job.workload or job.key, Workload())

    def take(self, seconds: float) -> tuple[Job, Order] | None:
        """The next block that may start. Each family is tried early, which prices the whole plan."""
        untried = []
        if any(workload.left and workload.orders < TRIALS_OF_A_WORKLOAD for workload in self.workloads.values()):
            untried = [job for job in self.gaps if self.workload(job).orders < TRIALS_OF_A_WORKLOAD]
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
            self.workload(job).orders += 1
            limit = math.inf if job.block else 2 * seconds
            return job, Order(start, end, job.grain, limit, job.arguments(start, self.journal))
        return None

    def deliver(self, job: Job, order: Order, delivery: Delivery) -> None:
        if units := delivery.stop - order.start:
            self.journal.append(job.key, order.start, delivery.stop, delivery.payload)
            self.done += units
            workload = self.workload(job)
            workload.left, workload.largest_block = max(workload.left - units, 0), max(workload.largest_block, units)
            workload.rates.append(delivery.seconds / units)
        self.put_back(job, [(delivery.stop, order.stop)])

    def put_back(self, job: Job, ranges: Iterable[tuple[int, int]]) -> None:
        ranges = [(start, stop) for start, stop in ranges if start < stop]
        if ranges and self.workload(job).failures < UNITS_LOST_BEFORE_GIVING_UP:
            self.gaps = {job: self.gaps.get(job, deque()), **self.gaps}
            self.gaps[job] = deque(sorted([*ranges, *self.gaps[job]]))

    def fail(self, job: Job, *, for_good: bool) -> None:
        """Count a unit that cannot be done. After a few, or `for_good`, its family is dropped."""
        workload = self.workload(job)
        workload.failures += UNITS_LOST_BEFORE_GIVING_UP if for_good else 1
        if workload.failures >= UNITS_LOST_BEFORE_GIVING_UP:
            workload.left = 0
            self.gaps = {other: gaps for other, gaps in self.gaps.items() if self.workload(other) is not workload}

    def seconds_left(self) -> float | None:
        """On one worker, or None until every family with much to do has been timed."""
        if any(workload.left > TRIALS_OF_A_WORKLOAD and not workload.timed for workload in self.workloads.values()):
            return None
        return self.demand().seconds or None

    def demand(self) -> Demand:
        unreleased = sum(job.size - job.released(self.journal) for job in self.gaps)
        workloads = self.workloads.values()
        seconds = sum(
            workload.left * workload.rate
            for workload in workloads
            if workload.timed or len(workload.rates) >= workload.left > 0
        )
        return Demand(sum(workload.left for workload in workloads) - unreleased, seconds)

    def _block(self, job: Job, seconds: float) -> int:
        workload = self.workload(job)
        if job.block or not workload.rates:
            return job.block or job.grain
        return max(job.grain, int(min(seconds / workload.rate, FASTEST_GROWTH * workload.largest_block)))
