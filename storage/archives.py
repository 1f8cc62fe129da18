"""Files inside zip, tar and gzip archives, which are read where they lie."""

from __future__ import annotations

import gzip
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from deadzone.errors import InputError

KINDS = {".zip": "zip", ".kmz": "zip", ".tar": "tar", ".tgz": "tar", ".tar.gz": "tar", ".gz": "gzip"}
CLOSED = (".7z", ".rar", ".bz2", ".xz", ".zst", ".lpk", ".lpkx", ".mpk")


@dataclass(frozen=True)
class Member:
    """A file in an archive; or, without an `inner` name, a plain file."""

    path: Path
    inner: str = ""

    @property
    def name(self) -> PurePosixPath:
        return PurePosixPath(self.inner or self.path.name)

    @property
    def suffix(self) -> str:
        return self.name.suffix.lower()

    @property
    def address(self) -> str:
        """What GDAL calls it."""
        if not self.inner:
            return str(self.path.resolve())
        if (kind := archive_kind(self.path)) == "gzip":
            return f"/vsigzip/{self.path.resolve()}"
        return f"/vsi{kind}/{{{self.path.resolve()}}}/{self.inner}"

    def read(self, most: int = -1) -> bytes:
        """Its first bytes, or all."""
        if archive_kind(self.path) in ("zip", "tar"):
            with _files(self.path) as files, files.open(self.inner) as file:
                return bytes(file.read(most))
        with gzip.open(self.path) if self.inner else self.path.open("rb") as file:
            return bytes(file.read(most))


def archive_kind(path: Path) -> str | None:
    return next((kind for ending, kind in KINDS.items() if path.name.lower().endswith(ending)), None)


def members(path: Path, suffixes: Collection[str]) -> list[Member]:
    """The datasets with these suffixes in an archive, in any of its folders. Any other file is its own one member."""
    if path.suffix.lower() in CLOSED:
        raise InputError(f"{path} is an archive of a kind that is not read. Unpack it, or pack it as a zip.")
    if (kind := archive_kind(path)) is None or path.is_dir():
        return [Member(path)]
    try:
        names = [path.stem]
        if kind != "gzip":
            with _files(path) as files:
                names = files.find("")
    except Exception as error:  # each kind has its own errors
        raise InputError(f"{path} is not a whole {kind} archive: {error}. Download or copy it again.") from None
    # A file geodatabase is a folder.
    datasets = dict.fromkeys(name.partition(".gdb/")[0] + ".gdb" if ".gdb/" in name else name for name in names)
    found = [Member(path, name) for name in datasets if not PurePosixPath(name).name.startswith(".")]
    return [member for member in found if member.suffix in suffixes]


@contextmanager
def _files(path: Path) -> Iterator[Any]:
    import fsspec

    with path.open("rb") as file:
        yield fsspec.filesystem(archive_kind(path), fo=file, skip_instance_cache=True)
