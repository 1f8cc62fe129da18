"""A cluster of worker processes on this machine, on loopback only."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec

from deadzone.deploy.workers import Workers


@contextmanager
def local_workers(count: int | None = None) -> Iterator[Workers]:
    """One single-threaded worker for each core, unless told how many."""
    import dask
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),  # the executor retries
        _main_script_hidden(),
        LocalCluster(
            n_workers=count or CPU_COUNT,
            threads_per_worker=1,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield Workers(client, on_this_machine=True)


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """Keep new workers from running the user's script again, so that it needs no `__main__` guard."""
    main = sys.modules["__main__"]
    original, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = original
