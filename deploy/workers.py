"""A Dask cluster as the executor sees it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deadzone.deploy.inspection import complaint, inspector
from deadzone.errors import InputError, RunError

if TYPE_CHECKING:
    from distributed import Client

# For clusters that we start. A paused worker would wait for ever, and the executor does its own retries.
OWN_CLUSTER = {
    "distributed.scheduler.allowed-failures": 0,
    "distributed.deploy.lost-worker-timeout": "365d",  # or a worker that dies twice running is closed for good
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,  # it makes every large array fault anew
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.target": False,
    "distributed.worker.profile.enabled": False,
}


@dataclass(frozen=True)
class Demand:
    """The work that is left."""

    tasks: int  # that could run at once
    seconds: float  # on one worker, as far as it has been timed


@dataclass
class Workers:
    """Workers that someone else started. They are inspected before they get a task."""

    client: Client
    waiting: str = "waiting for workers"
    _inspected: set[tuple[str, frozenset[Path]]] = field(default_factory=set)
    _beacon: Any = None

    def survey(self, demand: Demand, paths: Collection[Path]) -> dict[str, int]:
        """The threads of each worker that is fit to work. Raises when none can be expected any more."""
        threads = self.threads()
        # A cluster that scales by itself starts no worker until it has a task.
        self._beacon = None if threads else self._beacon or self.client.submit(int, pure=False)
        return self.inspected(threads, paths)

    def threads(self) -> dict[str, int]:
        return dict(self.ask(lambda: self.client.nthreads(asynchronous=True)))

    def ask(self, request: Callable[[], Any]) -> Any:
        """The scheduler's answer to an asynchronous request. Dask alone would wait for it for ever."""
        import dask.config
        from dask.utils import parse_timedelta

        patience = 2 * parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        cause = "the connection closed"
        if self.client.status == "running":
            try:
                return self.client.sync(request, callback_timeout=patience)
            except (OSError, AttributeError, RuntimeError) as error:  # the last two, from a client half closed
                cause = str(error) or f"no answer in {patience:.0f} s"
        raise RunError(f"The scheduler was lost: {cause}. Finished work is kept; run again when it is back.")

    def inspected(self, threads: dict[str, int], paths: Collection[Path]) -> dict[str, int]:
        """Those of the workers that have the driver's code and see its paths."""
        wanted = frozenset(paths)
        if new := [address for address in threads if (address, wanted) not in self._inspected]:
            inspect = inspector([str(path.absolute()) for path in wanted])
            reports = {}
            with suppress(RunError):  # a worker that is too busy to answer is asked again
                reports = self.ask(lambda: self.client.run(inspect, workers=new, on_error="ignore", asynchronous=True))
            expected = inspect()
            for address, report in reports.items():
                if problem := complaint(expected, report):
                    raise InputError(f"The worker at {address} {problem}")
                self._inspected.add((address, wanted))
        return {address: count for address, count in threads.items() if (address, wanted) in self._inspected}
