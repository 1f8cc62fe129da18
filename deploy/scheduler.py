"""A scheduler that is already running."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from deadzone.deploy.workers import Workers
from deadzone.errors import InputError, RunError


def scheduler_address(given: str) -> str:
    """An address as given, or from a scheduler file, for which Dask would wait for ever if it is missing."""
    if "://" in given or given.rpartition(":")[2].isdigit():
        return given
    try:
        return str(json.loads(Path(given).read_bytes())["address"])
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"'{given}' is neither an address such as tcp://host:8786 nor a readable scheduler file. "
            "Give what `dask scheduler` printed, or the file of its --scheduler-file."
        ) from None


@contextmanager
def scheduler_workers(address: str) -> Iterator[Workers]:
    """Connect, with TLS from Dask's own configuration, and leave the cluster running afterwards."""
    from distributed import Client
    from distributed.utils import silence_logging_cmgr

    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise RunError(
            f"Cannot reach a scheduler at {address}: {error}. Check that it runs, the address, and for tls:// "
            "the certificates in Dask's configuration."
        ) from None
    try:
        yield Workers(client)
    finally:
        with suppress(OSError), silence_logging_cmgr(logging.CRITICAL):  # a lost scheduler does not say goodbye
            client.close(timeout=5)
