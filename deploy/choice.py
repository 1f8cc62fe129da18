"""From a user's cluster options to a way of getting workers."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from deadzone.deploy.local import local_workers
from deadzone.deploy.workers import Workers
from deadzone.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

Connect = Callable[[], AbstractContextManager[Workers]]


def choose_workers(
    *, client: Client | None = None, workers: int | None = None, scheduler: str | None = None
) -> Connect:
    """Check the options now; start nothing until the result is called."""
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}. Give 1 or more.")
    if client is not None:
        return partial(nullcontext, Workers(client))
    return partial(local_workers, workers)
