"""The one executor: it runs what the journal lacks, and journals each result as it arrives."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from deadzone.deploy.workers import Workers
from deadzone.errors import InputError, RunError
from deadzone.storage.journal import Journal
from deadzone.workflows.engine.backlog import Backlog
from deadzone.workflows.engine.jobs import Delivery, Job, Order, explain, fulfil
from deadzone.workflows.engine.progress import Progress, Reporter

if TYPE_CHECKING:
    from deadzone.workflows.engine.dispatch import Dispatcher

SECONDS_BETWEEN_REPORTS = 0.1
DEATHS_BEFORE_SUSPICION = 2
DEATHS_OF_A_LETHAL_UNIT = 4
PARTS_OF_A_SUSPECT_BLOCK = 16
KEPT = "All other work is done and kept: once this is mended, the same command goes on from here."


class Executor(AbstractContextManager["Executor"]):
    """Runs jobs on the workers that `connect` gives, or without it on `threads` of this process.

    It connects when there first is something to do, so a finished study starts no cluster.
    """

    def __init__(
        self,
        journal: Journal | None = None,
        connect: Callable[[], AbstractContextManager[Workers]] | None = None,
        reporters: Sequence[Reporter] = (),
        folds_per_task: int | None = None,
        threads: int = 1,
    ) -> None:
        self._threads = threads
        self.journal = journal or Journal()
        self.folds_per_task = folds_per_task
        self._connect = connect
        self._reporters = reporters
        self._dispatcher: Dispatcher | None = None
        self._resources = ExitStack()
        self._resources.callback(self.journal.close)

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def run(self, jobs: Sequence[Job], title: str) -> None:
        """Finish these jobs; their results are then in `journal`. If one fails, the others still finish."""
        backlog = Backlog.of(jobs, self.journal)
        if not backlog.gaps:
            return
        stage = _Stage(title, jobs, backlog, self._reporters)
        try:
            if self._connect is not None:
                self._run_on_workers(stage, self._dispatcher or self._start(self._connect))
            elif self._threads > 1:
                self._run_on_threads(stage, self._threads)
            else:
                while taken := backlog.take(seconds=1):
                    job, order = taken
                    stage.receive(job, order, fulfil(job.work, order))
                    stage.report(threads=1)
        finally:
            stage.report(threads=1, last=True)
        stage.raise_failures()

    def _start(self, connect: Callable[[], AbstractContextManager[Workers]]) -> Dispatcher:
        from deadzone.workflows.engine.dispatch import Dispatcher

        self._dispatcher = Dispatcher(self._resources.enter_context(connect()))
        self._resources.callback(self._dispatcher.close)
        return self._dispatcher

    @staticmethod
    def _run_on_threads(stage: _Stage, threads: int) -> None:
        """A thread is cheap to feed, so it gets the least that a job allows."""
        flying: dict[Future[Delivery], tuple[Job, Order]] = {}
        with ThreadPoolExecutor(threads) as pool:
            while True:
                while len(flying) < 2 * threads and (taken := stage.backlog.take(seconds=0)):
                    job, order = taken
                    flying[pool.submit(fulfil, job.work, order)] = taken
                if not flying:
                    return
                for future in wait(flying, return_when=FIRST_COMPLETED).done:
                    stage.receive(*flying.pop(future), future.result())
                stage.report(threads)

    @staticmethod
    def _run_on_workers(stage: _Stage, dispatcher: Dispatcher) -> None:
        backlog = stage.backlog
        dispatcher.begin({path for job in backlog.gaps for path in job.paths})
        while True:
            dispatcher.survey(backlog.demand)
            while dispatcher.has_room(stage.cautious) and (taken := backlog.take(dispatcher.seconds_per_task)):
                dispatcher.submit(*taken)
            if not dispatcher.busy and (not backlog.gaps or dispatcher.has_room(stage.cautious)):
                return
            for job, order, delivery in dispatcher.collect():
                if delivery is None:
                    stage.lose(job, order)
                else:
                    stage.receive(job, order, delivery)
            dispatcher.keep_only(backlog.gaps)
            stage.report(
                dispatcher.threads, waiting=dispatcher.stalled if dispatcher.threads else dispatcher.workers.waiting
            )


class _Stage:
    """One call of `Executor.run`: its backlog, and what went wrong on the way."""

    def __init__(self, title: str, jobs: Sequence[Job], backlog: Backlog, reporters: Sequence[Reporter]) -> None:
        self.title, self.backlog, self.reporters = title, backlog, reporters
        self.unit = next(iter(backlog.gaps)).unit
        self.resumed = backlog.done
        self.cautious = False  # then no task waits behind another, so a death has one suspect
        self.rows: dict[Job, dict[str, Any] | None] = dict.fromkeys(jobs)
        self.changed = set(jobs)
        self.reported = 0.0
        self.deaths: Counter[tuple[Job, int]] = Counter()
        self.failures: dict[str, tuple[str, Exception | None]] = {}

    def receive(self, job: Job, order: Order, delivery: Delivery) -> None:
        self.backlog.deliver(job, order, delivery)
        self.changed.add(job)
        if (error := delivery.error) is not None:
            if isinstance(error, OSError) and error.errno:  # a full disk, say: nothing else can go on
                raise error
            self.backlog.fail(job, for_good=True)
            message = f"{job.describe(delivery.stop)} failed: {explain(error)}"
            self.failures.setdefault(job.workload or job.key, (message, error))

    def lose(self, job: Job, order: Order) -> None:
        """A worker died under a block. One that keeps dying is split, down to the unit at fault."""
        self.deaths[job, order.start] += 1
        deaths, units = self.deaths[job, order.start], order.stop - order.start
        self.cautious |= deaths >= DEATHS_BEFORE_SUSPICION
        if units == 1 and deaths >= DEATHS_OF_A_LETHAL_UNIT:
            self.backlog.fail(job, for_good=False)
            causes = "a crash, or too little memory or wall time"
            message = f"{job.describe(order.start)} killed its worker {deaths} times: {causes}."
            self.failures[f"{job.key} {order.start}"] = message, None
        elif units > 1 and deaths >= DEATHS_BEFORE_SUSPICION:
            parts = min(units, PARTS_OF_A_SUSPECT_BLOCK)
            edges = [order.start + units * part // parts for part in range(parts + 1)]
            for start in edges[:-1]:
                self.deaths[job, start] = DEATHS_BEFORE_SUSPICION - 1
            self.backlog.put_back(job, pairwise(edges))
        else:
            self.backlog.put_back(job, [(order.start, order.stop)])

    def report(self, threads: int, waiting: str = "", last: bool = False) -> None:
        if not self.reporters or (time.monotonic() - self.reported < SECONDS_BETWEEN_REPORTS and not last):
            return
        self.reported = time.monotonic()
        seconds = self.backlog.seconds_left()
        left = seconds / threads if seconds is not None and threads else None
        done, total = self.backlog.done, self.backlog.total
        for reporter in self.reporters:
            reporter(Progress(self.title, self.unit, done, total, self.resumed, left, waiting, last, self.interim))

    def interim(self) -> list[dict[str, Any]]:
        while self.changed:
            job = self.changed.pop()
            self.rows[job] = job.interim(self.backlog.journal)
        return [row for row in self.rows.values() if row]

    def raise_failures(self) -> None:
        if self.failures:
            messages, errors = zip(*self.failures.values(), strict=True)
            kind = InputError if all(isinstance(error, InputError) for error in errors) else RunError
            raise kind("\n".join([*messages, KEPT] if self.backlog.journal.folder else messages)) from errors[0]
        if self.backlog.done < self.backlog.total:
            raise RunError(f"{self.title}: some {self.unit}s wait for results that will never come.")
