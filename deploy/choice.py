"""From a user's cluster options to a way of getting workers."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from deadzone.deploy.batch import batch_workers
from deadzone.deploy.local import local_workers
from deadzone.deploy.nursery import start_nursery
from deadzone.deploy.queues import Queue
from deadzone.deploy.scheduler import scheduler_address, scheduler_workers
from deadzone.deploy.workers import Workers
from deadzone.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

Connect = Callable[[], AbstractContextManager[Workers]]


def choose_workers(
    *,
    client: Client | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Queue | None = None,
    soon: bool = True,
) -> Connect:
    """Check the options now; start no cluster until the result is called. `soon`: it most likely will be."""
    options = {"client": client, "workers": workers, "scheduler": scheduler, "cluster": cluster}
    if len(given := [name for name, value in options.items() if value is not None]) > 1:
        raise InputError(f"{' and '.join(given)} each say where tasks run. Give only one of them.")
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}. Give 1 or more.")
    if client is not None:
        return lambda: nullcontext(Workers(client))
    if scheduler is not None:
        return partial(scheduler_workers, scheduler_address(scheduler))
    if cluster is not None:
        return partial(batch_workers, cluster)
    if soon:
        start_nursery()
    return partial(local_workers, workers)
