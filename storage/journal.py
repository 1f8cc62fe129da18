"""Finished work, as checksummed records that are only ever appended."""

from __future__ import annotations

import os
import struct
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

from deadzone.storage.keys import KEY_BYTES

# A record is a header (key, first unit, last unit + 1, payload size), the payload and their CRC-32.
HEADER = struct.Struct(f"<{KEY_BYTES}sQQQ")
CHECKSUM = struct.Struct("<I")
SECONDS_BETWEEN_SYNCS = 1.0


class Record(NamedTuple):
    start: int
    stop: int
    segment: Path | None
    offset: int
    size: int


class Journal:
    """The results of units `start` to `stop` of each key. Without a folder they stay in memory.

    Each attempt writes a segment of its own, so nothing is ever written after a torn record.
    A segment counts up to its first bad record; the units beyond it are simply not done.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self._records: dict[str, list[Record]] = defaultdict(list)
        self._memory: list[bytes] = []
        self._file: BinaryIO | None = None
        self._synced = time.monotonic()
        for segment in self._segments():
            self._index(segment)

    def append(self, key: str, start: int, stop: int, payload: bytes) -> None:
        if self.folder is None:
            self._records[key].append(Record(start, stop, None, len(self._memory), len(payload)))
            self._memory.append(payload)
            return
        file = self._file = self._file or self._new_segment(self.folder)
        body = HEADER.pack(bytes.fromhex(key), start, stop, len(payload)) + payload
        offset = file.tell() + HEADER.size
        file.write(body + CHECKSUM.pack(zlib.crc32(body)))
        file.flush()
        self._records[key].append(Record(start, stop, Path(file.name), offset, len(payload)))
        if time.monotonic() - self._synced > SECONDS_BETWEEN_SYNCS:
            os.fsync(file.fileno())
            self._synced = time.monotonic()

    def missing(self, key: str, size: int) -> list[tuple[int, int]]:
        """The ranges of units below `size` that have no result, in order."""
        edges, reached = [], 0
        for record in self._disjoint(key):
            edges += [reached, min(record.start, size)]
            reached = record.stop
        edges += [reached, size]
        return [(start, stop) for start, stop in list(pairwise(edges))[::2] if start < stop]

    def blocks(self, key: str) -> Iterator[tuple[int, int, bytes]]:
        """Each stored (start, stop, payload) of a key, in order of units."""
        with ExitStack() as stack:
            files: dict[Path, BinaryIO] = {}
            for start, stop, segment, offset, size in self._disjoint(key):
                if segment is None:
                    yield start, stop, self._memory[offset]
                    continue
                if segment not in files:
                    files[segment] = stack.enter_context(segment.open("rb"))
                files[segment].seek(offset)
                yield start, stop, files[segment].read(size)

    def close(self) -> None:
        if self._file is not None:
            file, self._file = self._file, None
            with file:
                os.fsync(file.fileno())

    def _disjoint(self, key: str) -> Iterator[Record]:
        """Records overlap only where segments were restored or merged by hand."""
        reached = 0
        for record in sorted(self._records.get(key, ()), key=lambda record: record.start):
            if record.start >= reached:
                reached = record.stop
                yield record

    def _segments(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]*.log")) if self.folder else []

    def _new_segment(self, folder: Path) -> BinaryIO:
        folder.mkdir(exist_ok=True)
        number = max((int(segment.name[:6]) for segment in self._segments()), default=0) + 1
        return (folder / f"{number:06d}.log").open("xb")

    def _index(self, segment: Path) -> None:
        length = segment.stat().st_size
        with segment.open("rb") as file:
            while len(header := file.read(HEADER.size)) == HEADER.size:
                key, start, stop, size = HEADER.unpack(header)
                offset = file.tell()
                if offset + size + CHECKSUM.size > length:
                    return
                checksum = zlib.crc32(file.read(size), zlib.crc32(header))
                if file.read(CHECKSUM.size) != CHECKSUM.pack(checksum):
                    return
                self._records[key.hex()].append(Record(start, stop, segment, offset, size))
