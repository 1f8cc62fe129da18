"""Workers in batch jobs: as many as the work needs, replaced when they end, and watched as they start."""

from __future__ import annotations

import logging
import math
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from deadzone.deploy.queues import Queue
from deadzone.deploy.workers import OWN_CLUSTER, Demand, Workers
from deadzone.errors import RunError

SECONDS_OF_WORK_FOR_A_WORKER = 60  # less would not repay a place in the queue
SECONDS_IDLE_BEFORE_RELEASE = 120  # the next stage may want the job
SECONDS_BETWEEN_LISTINGS = (2, 30)  # the wait grows while nothing changes
SECONDS_FOR_A_COMMAND = 60
SECONDS_WITHOUT_A_LISTING = 300
SECONDS_TO_APPEAR_IN_LISTING = 3
SUBMISSIONS_AT_A_TIME = 10
FAILED_STARTS = 3
LOG_LINES = 20


@dataclass
class Submitted:
    job: Any
    since: float
    connected: bool = False  # at any time so far
    line: str = ""  # in the queue's listing

    @property
    def number(self) -> str:
        return str(self.job.job_id).partition(".")[0]


@dataclass(kw_only=True)
class BatchWorkers(Workers):
    queue: Queue
    _jobs: dict[str, Submitted] = field(default_factory=dict)
    _submissions: int = 0
    _failures: list[str] = field(default_factory=list)  # since a job last connected
    _present: dict[str, list[str]] = field(default_factory=dict)  # the workers of each job
    _changed: float = field(default_factory=time.monotonic)
    _asked: float = 0.0
    _answered: float = field(default_factory=time.monotonic)
    _needed: float = field(default_factory=time.monotonic)  # when all running jobs last were

    def survey(self, demand: Demand, paths: Collection[Path]) -> dict[str, int]:
        threads = self.threads()
        self._note_connections()
        self._drop_ended()
        if len(self._failures) >= FAILED_STARTS and not self._present:
            raise RunError(self._failures[-1])
        self._scale(demand)
        waiting = next((each.line for each in self._jobs.values() if each.line), "")
        self.waiting = f"waiting in the queue{f' (job {waiting})' if waiting else ''}"
        return self.inspected(threads, paths)

    def cancel_all(self) -> None:
        self._cancel(list(self._jobs))

    def _note_connections(self) -> None:
        present: dict[str, list[str]] = {}
        for address, worker in list(self.client.cluster.scheduler.workers.items()):
            name = "-".join(str(worker.name).split("-")[:2])
            present.setdefault(name, []).append(address)
            if name in self._jobs and not self._jobs[name].connected:
                self._jobs[name].connected = True
                self._failures.clear()
        if present.keys() != self._present.keys():
            self._changed = time.monotonic()
        self._present = present

    def _drop_ended(self) -> None:
        """Only the queue can tell a job that waits, or whose worker restarts, from one that has ended."""
        now, (soonest, latest) = time.monotonic(), SECONDS_BETWEEN_LISTINGS
        absent = {name: each for name, each in self._jobs.items() if name not in self._present}
        if not absent:
            self._answered = now
        if not absent or now - self._asked < min(max((now - self._changed) / 10, soonest), latest):
            return
        self._asked = now
        try:
            listing = _call(self.queue.listing)
        except RunError:
            if not self._present and now - self._answered > SECONDS_WITHOUT_A_LISTING:
                raise
            return
        self._answered = now
        for name, each in absent.items():
            found = re.search(rf"^\s*{each.number}\b.*$", listing, re.MULTILINE)
            each.line = " ".join(found[0].split()) if found else ""
            if (
                re.search(self.queue.system.stuck, each.line)
                if found
                else now - each.since > SECONDS_TO_APPEAR_IN_LISTING
            ):
                if not each.connected:
                    self._failures.append(self._obituary(each))
                self._cancel([name])

    def _scale(self, demand: Demand) -> None:
        cores, now = self.queue.job_options["cores"], time.monotonic()
        workers = min(demand.tasks, demand.seconds / SECONDS_OF_WORK_FOR_A_WORKER)
        wanted = min(max(math.ceil(workers / cores), self.queue.min_jobs), self.queue.max_jobs)
        for _ in range(min(wanted - len(self._jobs), SUBMISSIONS_AT_A_TIME)):
            if len(self._failures) < FAILED_STARTS:
                self._submit()
        if len(self._jobs) <= wanted:
            self._needed = now
            return
        spare = [name for name, each in reversed(self._jobs.items()) if not each.connected]
        if now - self._needed > SECONDS_IDLE_BEFORE_RELEASE:
            busy = self.ask(self.client.scheduler.processing)
            spare += [name for name, workers in self._present.items() if not any(map(busy.get, workers))]
        elif len(self._jobs) <= 2 * wanted:  # estimates wobble, and a place in the queue is dear
            return
        self._cancel([name for name in spare if name in self._jobs][: len(self._jobs) - wanted])

    def _submit(self) -> None:
        self._submissions += 1
        job = self.queue.job(self.client.scheduler.address, name := f"deadzone-{self._submissions}")
        self._changed = time.monotonic()
        if getattr(job, "use_stdin", False):  # for LSF, dask-jobqueue would send the queue's reason to /dev/null
            job.submit_command = f"exec 3>&2; {{ {job.submit_command} 2>&3; }} "
        self._jobs[name] = Submitted(job, self._changed)  # first, so that Ctrl-C finds it
        try:
            self.client.sync(job.start, callback_timeout=SECONDS_FOR_A_COMMAND)
        except (RuntimeError, ValueError, OSError) as error:
            del self._jobs[name]
            reason = str(error).rpartition("stderr:")[2].strip() or "it gave no reason"
            message = (
                f"The queue rejected a job: {reason}\nCorrect {self.queue.file}; `deadzone job-script` shows the job."
            )
            if not self._jobs:
                raise RunError(message) from None
            self._failures += [message] * FAILED_STARTS  # a limit on the user's jobs: make do with those there are

    def _cancel(self, names: list[str]) -> None:
        jobs = [self._jobs.pop(name).job for name in names]
        if numbers := [job.job_id for job in jobs if job.job_id]:
            with suppress(RunError):  # some have ended already
                _call([*shlex.split(jobs[0].cancel_command), *numbers])

    def _obituary(self, ended: Submitted) -> str:
        logs = [log for log in self.queue.logs.iterdir() if re.search(rf"(?<!\d){ended.number}(?!\d)", log.name)]
        lines = [line for log in sorted(logs) for line in log.read_text(errors="replace").splitlines()[-LOG_LINES:]]
        return "\n".join(
            [
                f"{FAILED_STARTS} jobs in a row ended, or were held for good, before their workers connected.",
                f"The last was job {ended.line or ended.number}. Its log, in {self.queue.logs}, ends:",
                *(f"  {line}" for line in lines or ["(it wrote none)"]),
                f"Jobs have to see this Python and {self.queue.folder}, and reach {self.client.scheduler.address}. "
                f"Correct {self.queue.file}.",
            ]
        )


@contextmanager
def batch_workers(queue: Queue) -> Iterator[Workers]:
    """Run a scheduler here, for workers in the queue's jobs. All traffic uses TLS with a key made for this run."""
    import dask
    from distributed import Client, LocalCluster, Security

    for command in shlex.split(queue.job("", "").submit_command)[0], queue.listing[0]:
        if shutil.which(command) is None:
            raise RunError(f"`{command}` is not on the PATH. Run this on a login node, or correct {queue.file}.")
    security = Security.temporary()
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(OWN_CLUSTER))
        stack.enter_context(_credentials(queue, security))
        queue.logs.mkdir(parents=True, exist_ok=True)
        try:
            cluster = LocalCluster(
                n_workers=0,
                protocol="tls://",
                host=queue.host,
                interface=None if queue.host else queue.job_options["interface"],
                scheduler_port=queue.port,
                security=security,
                dashboard_address="127.0.0.1:0",
                dashboard=False,
                silence_logs=logging.CRITICAL + 1,
            )
        except (RuntimeError, ValueError) as error:
            raise RunError(f"The scheduler did not start: {error}. Set host or interface in {queue.file}.") from None
        client = Client(stack.enter_context(cluster), security=security, set_as_default=False)
        workers = BatchWorkers(stack.enter_context(client), queue=queue)
        stack.callback(workers.cancel_all)
        yield workers


@contextmanager
def _credentials(queue: Queue, security: Any) -> Iterator[None]:
    folder = queue.key_file.parent
    shutil.rmtree(folder, ignore_errors=True)  # those of a run that was killed
    folder.mkdir(mode=0o700, parents=True)
    try:
        for file, text in (queue.key_file, security.tls_worker_key), (queue.certificate_file, security.tls_ca_file):
            file.touch(mode=0o600)
            file.write_text(text)
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _call(command: list[str]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=SECONDS_FOR_A_COMMAND)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RunError(f"The batch system does not answer: {error}.") from None
    if done.returncode and "No unfinished job" not in done.stderr:  # LSF's word for an empty list
        raise RunError(f"`{shlex.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout
