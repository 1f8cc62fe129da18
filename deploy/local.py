"""A cluster of worker processes on this machine, on loopback only."""

import logging
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from pathlib import Path

from deadzone.deploy.nursery import START_METHOD, ctrl_c_blocked, start_nursery
from deadzone.deploy.workers import OWN_CLUSTER, Demand, Workers
from deadzone.errors import RunError

SECONDS_WITHOUT_WORKERS = 60
ATTEMPTS_TO_START = 3  # Dask gives up on a cluster if one worker dies while it starts


@dataclass
class LocalWorkers(Workers):
    _last_seen: float = field(default_factory=time.monotonic)

    def survey(self, demand: Demand, paths: Collection[Path]) -> dict[str, int]:
        if threads := self.threads():
            self._last_seen = time.monotonic()
        elif time.monotonic() - self._last_seen > SECONDS_WITHOUT_WORKERS:
            raise RunError("The local workers died and do not restart. Free some memory, or use fewer --workers.")
        return threads


@contextmanager
def local_workers(count: int | None = None) -> Iterator[Workers]:
    """One single-threaded worker for each core, unless told how many."""
    start_nursery()
    import dask
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        stack.enter_context(dask.config.set(OWN_CLUSTER | {"distributed.worker.multiprocessing-method": START_METHOD}))
        stack.enter_context(_main_script_hidden())
        for attempts_left in reversed(range(ATTEMPTS_TO_START)):
            try:
                with ctrl_c_blocked():
                    cluster = LocalCluster(
                        n_workers=count or CPU_COUNT,
                        threads_per_worker=1,
                        protocol="tcp",
                        host="127.0.0.1",
                        dashboard_address="127.0.0.1:0",
                        scheduler_kwargs={"dashboard": False},
                        silence_logs=logging.CRITICAL + 1,
                    )
                    stack.enter_context(cluster)
                break
            except RuntimeError as error:
                if not attempts_left:
                    raise RunError(f"The local workers did not start: {error.__cause__ or error}") from error
        yield LocalWorkers(stack.enter_context(Client(cluster, set_as_default=False)))


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """Keep new workers from running the user's script again, so that it needs no `__main__` guard."""
    main = sys.modules["__main__"]
    original, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = original
