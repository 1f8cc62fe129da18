"""Files and folders that appear whole or not at all."""

import errno
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deadzone.errors import RunError

# What GDAL and SQLite keep beside a file. They would take it for true of a new file of the same name.
COMPANIONS = (".aux.xml", ".ovr", ".msk", "-wal", "-shm")
SECONDS_TO_WAIT_FOR_A_READER = 2.0


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """A hidden path with the same name to write to. It replaces `path` only if the block succeeds."""
    workshop = path.with_name(f".{path.name}.partial")
    remove(workshop)
    workshop.mkdir(parents=True)
    draft = workshop / path.name
    try:
        yield draft
        for file in [draft, *draft.rglob("*")]:
            if file.is_file():
                sync(file)
        if path.is_dir():  # a folder cannot be replaced in one step
            move(path, workshop / f"{path.name}.old")
        for companion in companions(path):
            remove(companion)
        move(draft, path)
    finally:
        remove(workshop)


def companions(path: Path) -> list[Path]:
    return [file for ending in COMPANIONS if (file := path.with_name(path.name + ending)).exists()]


def move(source: Path, target: Path) -> None:
    """Windows refuses while any program has either file open, as `deadzone status` does for an instant."""
    deadline = time.monotonic() + SECONDS_TO_WAIT_FOR_A_READER
    while True:
        try:
            source.replace(target)
            return
        except PermissionError as error:
            if time.monotonic() > deadline:
                raise RunError(
                    f"Cannot replace or move {target.name} in {source.parent}: {error.strerror}. If another program "
                    "has it open, close it there, and run the same command again."
                ) from None
            time.sleep(0.05)


def sync(file: Path) -> None:
    """Have a written file survive a power cut."""
    with file.open("rb+") as handle:
        os.fsync(handle.fileno())


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def cut_short(path: Path) -> OSError:
    """For a file that does not read back. GDAL often says nothing when the disk fills under it."""
    return OSError(errno.ENOSPC, f"{path.name} does not read back as it was written")


@contextmanager
def explaining_a_full_disk(place: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise RunError(
            f"The disk of {place} is full ({error.strerror}). Everything so far is intact: free some space, "
            "and run the same command again."
        ) from None
