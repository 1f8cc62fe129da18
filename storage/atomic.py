"""Files and folders that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def whole(path: Path) -> Iterator[Path]:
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
            path.rename(workshop / f"{path.name}.old")
        draft.replace(path)
    finally:
        remove(workshop)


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
