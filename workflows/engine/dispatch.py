"""Orders as Dask tasks: a bounded number in flight, spread over the workers."""

from __future__ import annotations

import math
import pickle
import queue
import threading
import time
import uuid
import warnings
from collections import Counter, OrderedDict
from collections.abc import Callable, Container
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import cloudpickle
from distributed import Future, KilledWorker

from deadzone.deploy.workers import Demand, Workers
from deadzone.errors import RunError
from deadzone.workflows.engine.jobs import Delivery, Job, Order, explain, fulfil, portable
from deadzone.workflows.engine.progress import duration

TASKS_PER_THREAD = 2  # one runs while the next is on its way
TASKS_PER_SECOND = 100  # blocks grow so that a large cluster asks no more of the driver
SECONDS_BETWEEN_SURVEYS = 0.5
SECONDS_BEFORE_A_TASK_IS_NAMED = 15
SECONDS_TO_FETCH = 15
WORKS_KEPT_ON_A_WORKER = 4

_works: OrderedDict[str, Callable[..., bytes]] = OrderedDict()
_works_lock = threading.Lock()


class Dispatcher:
    def __init__(self, workers: Workers) -> None:
        self.workers, self.client = workers, workers.client
        self._threads: dict[str, int] = {}
        self._load: Counter[str] = Counter()
        self._flying: dict[Future, tuple[Job, Order, str]] = {}
        self._sent: dict[Future, float] = {}
        self._inputs: dict[Job, tuple[Future, str]] = {}
        self._landed: queue.SimpleQueue[Future] = queue.SimpleQueue()
        self._surveyed = 0.0
        self._paths: set[Path] = set()

    @property
    def threads(self) -> int:
        return sum(self._threads.values())

    @property
    def busy(self) -> bool:
        return bool(self._flying)

    @property
    def seconds_per_task(self) -> float:
        return max(1.0, self.threads / TASKS_PER_SECOND)

    @property
    def stalled(self) -> str:
        """The task that has been out for longest, if that is long. The time doubles, so a log gets few lines."""
        oldest = next(iter(self._flying), None)
        if oldest is None or (waited := time.monotonic() - self._sent[oldest]) < SECONDS_BEFORE_A_TASK_IS_NAMED:
            return ""
        job, order, _ = self._flying[oldest]
        rounded = SECONDS_BEFORE_A_TASK_IS_NAMED * 2 ** int(math.log2(waited / SECONDS_BEFORE_A_TASK_IS_NAMED))
        return f"waiting for over {duration(rounded)} for {job.name}, {job.unit} {order.start}"

    def begin(self, paths: set[Path]) -> None:
        """Start a stage whose workers have to see these paths."""
        self._paths, self._surveyed = paths, 0.0

    def survey(self, demand: Callable[[], Demand]) -> None:
        """Now and then, see which workers there are and tell the cluster how much work is left."""
        if time.monotonic() - self._surveyed > SECONDS_BETWEEN_SURVEYS:
            self._threads = self.workers.survey(demand(), self._paths)
            self._surveyed = time.monotonic()
            # Dask never wakes a task that named a worker and then found itself with none, so these start anew.
            self._inputs = {job: held for job, held in self._inputs.items() if held[1] in self._threads}
            for future, (_, _, worker) in self._flying.items():
                if worker not in self._threads:
                    self._landed.put(future)

    def has_room(self, cautious: bool) -> bool:
        return len(self._flying) < (1 if cautious else TASKS_PER_THREAD) * self.threads

    def submit(self, job: Job, order: Order) -> None:
        # Left to itself, Dask would pile tasks on the worker that holds their input.
        worker = min(self._threads, key=lambda address: self._load[address] / self._threads[address])
        where = {"workers": [worker], "allow_other_workers": True}
        if job not in self._inputs or self._inputs[job][0].status in ("error", "cancelled"):
            with warnings.catch_warnings():  # a graph node, unlike scattered data, outlives its worker
                warnings.filterwarnings("ignore", "Sending large graph")
                pickled = cloudpickle.dumps(job.work)
                self._inputs[job] = self.client.submit(bytes, pickled, key=_task_key("input"), **where), worker
        source = self._inputs[job][0]
        future = self.client.submit(
            _fulfil_on_worker, f"{source.key}.", source, pickle.dumps(order), key=_task_key(job.unit), **where
        )
        self._flying[future] = job, order, worker
        self._sent[future] = time.monotonic()
        self._load[worker] += 1
        future.add_done_callback(self._landed.put)

    def collect(self) -> list[tuple[Job, Order, Delivery | None]]:
        """What has finished, after a short wait. An order whose worker died has no delivery."""
        landed = []
        with suppress(queue.Empty):
            landed.append(self._landed.get(timeout=SECONDS_BETWEEN_SURVEYS))
            while True:
                landed.append(self._landed.get_nowait())
        landed = [future for future in dict.fromkeys(landed) if future in self._flying]
        deliveries = self._gather(landed)
        collected = []
        for future, delivery in zip(landed, deliveries, strict=True):
            job, order, worker = self._flying.pop(future)
            del self._sent[future]
            self._load[worker] -= 1
            future.release()
            collected.append((job, order, delivery))
        return collected

    def keep_only(self, jobs: Container[Job]) -> None:
        """Free the inputs of all other jobs. Tasks in flight keep theirs alive."""
        for job in [job for job in self._inputs if job not in jobs]:
            self._inputs.pop(job)[0].release()

    def close(self) -> None:
        for future in [*self._flying, *(future for future, _ in self._inputs.values())]:
            future.release()
        self._flying.clear()
        self._inputs.clear()
        with suppress(Exception):  # leave nothing behind on workers that outlive the run
            self.client.sync(partial(self.client.run, _forget_works, asynchronous=True), callback_timeout=2)

    def _gather(self, futures: list[Future]) -> list[Delivery | None]:
        with suppress(Exception):
            if all(future.status == "finished" for future in futures):
                return [*self._fetch(futures)] if futures else []
        return [self._result(future) for future in futures]

    def _fetch(self, futures: list[Future]) -> list[Delivery]:
        """With a time limit: a result that died with its worker would be awaited until there is another."""
        gathering = partial(self.client.gather, futures, asynchronous=True)
        return list(self.client.sync(gathering, callback_timeout=SECONDS_TO_FETCH))

    def _result(self, future: Future) -> Delivery | None:
        try:
            if future.status in ("finished", "error"):
                return self._fetch([future])[0]
        except (KilledWorker, CancelledError, OSError):  # OSError includes a time-out
            pass
        except Exception as error:
            name = self._flying[future][0].name
            raise RunError(f"A worker could not start on {name}: {explain(error)}") from error
        self._surveyed = 0.0
        return None


def _task_key(kind: str) -> str:
    return f"deadzone_{kind}-{uuid.uuid4().hex}"


def _forget_works() -> None:
    with _works_lock:
        _works.clear()


def _fulfil_on_worker(token: str, pickled: bytes, order: bytes) -> Delivery:
    with _works_lock:
        work = _works[token] = _works.pop(token) if token in _works else pickle.loads(pickled)
        if len(_works) > WORKS_KEPT_ON_A_WORKER:
            _works.popitem(last=False)
    delivery = fulfil(work, pickle.loads(order))
    return replace(delivery, error=delivery.error and portable(delivery.error))
