"""The run folder: whose it is, who is using it, and which files in it are outputs."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from deadzone.errors import InputError
from deadzone.storage.atomic import atomic_write, companions, move, remove
from deadzone.storage.exports import write_csv
from deadzone.storage.keys import content_key, file_key
from deadzone.storage.status import clear_status, read_status

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2
MANIFEST = "deadzone.json"
LOCK = ".lock"
DEMO_INPUTS = "demo-inputs"
EARLIER = "earlier"
REMEDY = "Choose a new or empty folder with --out."
SECONDS_OF_A_LIVE_STATUS = 60


@dataclass
class Manifest:
    kind: str
    study: str  # the study file, relative to the run folder; empty for a study from memory
    inputs: list[str]  # file names
    fingerprint: str  # of the settings and data behind the outputs
    outputs: list[str] = field(default_factory=list)
    finished: bool = False
    format: int = FORMAT
    origin: str = ""  # a digest of where the inputs lie
    digests: dict[str, str] = field(default_factory=dict)  # of each output, as it was published
    reusable: bool = True  # false with a user's own code, which may depend on anything


@dataclass
class RunFolder:
    path: Path
    manifest: Manifest
    notes: list[str] = field(default_factory=list)  # what this attempt moved out of its way

    @property
    def journal(self) -> Path:
        return self.path / "journal"

    @classmethod
    def read(cls, path: Path) -> RunFolder:
        """Open a run folder to look at it, without taking it."""
        try:
            stored = json.loads((path / MANIFEST).read_text("utf-8"))
            if stored["format"] > FORMAT:
                raise InputError(f"{path} was written by a later deadzone. Upgrade deadzone to open it.")
            return cls(path, Manifest(**stored))
        except (OSError, json.JSONDecodeError, UnicodeError, KeyError, TypeError):
            raise InputError(
                f"{path} is not a deadzone run folder: it has no readable {MANIFEST}. "
                "Give the folder that `deadzone run` wrote."
            ) from None

    @classmethod
    @contextmanager
    def claim(
        cls,
        path: Path,
        *,
        kind: str,
        study: Path | None,
        inputs: Sequence[Path],
        fingerprint: str,
        reusable: bool = True,
    ) -> Iterator[RunFolder]:
        """Take a new folder, or this study's own, for one run. An earlier run's outputs move to `earlier/`."""
        names, files = sorted({file.name for file in inputs}), {str(file.resolve()) for file in inputs if file.exists()}
        origin = content_key(sorted(files)) if files else ""
        wanted = Manifest(
            kind, _relative(study, path) if study else "", names, fingerprint, origin=origin, reusable=reusable
        )
        _refuse_foreign(path, wanted)
        with _locked(path):
            folder = cls.read(path) if (path / MANIFEST).exists() else cls(path, wanted)
            held = folder.manifest
            if held.fingerprint == fingerprint and (reusable or not held.finished):
                wanted.outputs, wanted.digests, wanted.finished = held.outputs, held.digests, held.finished
            else:
                if not reusable and held.finished:
                    remove(folder.journal)
                folder._clear()
            folder.manifest = wanted
            folder._save()
            yield folder
            folder.manifest.finished = True
            folder._save()
            if not reusable:
                remove(folder.journal)

    @property
    def is_complete(self) -> bool:
        return self.manifest.finished and self.holds(*self.manifest.outputs)

    def write(self, name: str, writer: Callable[[Path], object]) -> None:
        """Publish an output, unless it is there: the same settings and data would give the same bytes."""
        if not self.holds(name):
            with self.publish(name) as draft:
                writer(draft)

    @contextmanager
    def writing(self, name: str, writer: Callable[[Path], object]) -> Iterator[None]:
        """As `write`, on a thread of its own while the block runs."""
        if self.holds(name):
            yield
            return
        with self.publish(name) as draft, ThreadPoolExecutor(1) as background:
            written = background.submit(writer, draft)
            yield
            written.result()

    def write_csv(self, name: str, table: pd.DataFrame) -> None:
        self.write(name, partial(write_csv, table))

    def holds(self, *names: str) -> bool:
        """Whether these outputs are there, whole, and made from the present settings and data."""
        return all(name in self.manifest.outputs and self._is_whole(name) for name in names)

    def _is_whole(self, name: str) -> bool:
        path = self.path / name
        return path.is_file() or (path.is_dir() and self.manifest.digests.get(name) in (None, _digest(path)))

    @contextmanager
    def publish(self, name: str) -> Iterator[Path]:
        """A path to write an output to. It appears whole, and never in place of what a user made or changed."""
        target = self.path / name
        if name not in self.manifest.outputs and target.exists():
            raise InputError(f"{target} was not written by deadzone. Move it, and run again.")
        with atomic_write(target) as draft:
            yield draft
            self._retire([name])
            self.manifest.digests[name] = _digest(draft)
            if name not in self.manifest.outputs:
                self.manifest.outputs.append(name)
            self._save()

    def _clear(self) -> None:
        """A finished run moves whole, and stays a run folder. Of any other, only what a user changed is kept."""
        names = [
            name for name in self.manifest.outputs if not Path(name).is_absolute() and ".." not in Path(name).parts
        ]
        clear_status(self.path)
        if not self.manifest.finished or self.manifest.kind == "stack":
            self._retire(names)
            return
        earlier = self._set_aside(names, lambda folder: RunFolder(folder, self.manifest)._save())
        self.notes.append(f"The earlier run has moved to {earlier}. Delete it when you no longer need it.")

    def _retire(self, names: Sequence[str]) -> None:
        there = [name for name in names if (self.path / name).exists()]
        if changed := [name for name in there if _digest(self.path / name) != self.manifest.digests.get(name)]:
            earlier = self._set_aside(changed, lambda folder: None)
            if self.manifest.digests:
                self.notes.append(f"You had changed {', '.join(changed)}. Your version has moved to {earlier}.")
            else:  # format 1 cannot tell
                self.notes.append(f"The earlier run's files have moved to {earlier}.")
        for name in set(there) - set(changed):
            for file in (*companions(self.path / name), self.path / name):
                remove(file)

    def _set_aside(self, names: Sequence[str], complete: Callable[[Path], None]) -> Path:
        """Into a numbered folder, which gets its name last: a move that was interrupted goes on where it stopped."""
        filling = self.path / EARLIER / "unfinished"
        for name in names:
            for file in (*companions(self.path / name), self.path / name):
                if file.exists():
                    (folder := (filling / name).parent).mkdir(parents=True, exist_ok=True)
                    move(file, folder / file.name)
        numbers = [int(entry.name) for entry in filling.parent.glob("[0-9]*") if entry.name.isdecimal()]
        earlier = filling.with_name(f"{max(numbers, default=0) + 1:03d}")
        if filling.exists():
            complete(filling)
            move(filling, earlier)
        return earlier

    def _save(self) -> None:
        with atomic_write(self.path / MANIFEST) as draft:
            draft.write_text(json.dumps(asdict(self.manifest), indent=1), "utf-8")


def is_finished(path: Path) -> bool:
    with suppress(InputError):
        return RunFolder.read(path).manifest.finished
    return False


def is_running(path: Path) -> bool:
    """Whether a live process holds this run folder."""
    try:
        with FileLock(path / LOCK, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a folder that we may only read, where the last sign of life has to do
        return time.time() - (read_status(path) or {}).get("time", 0) < SECONDS_OF_A_LIVE_STATUS and not is_finished(
            path
        )


def refuse_unless_new(path: Path, allowed: Collection[str]) -> None:
    """Refuse a path that holds anything but these names, or what a run leaves in its first instant."""
    if path.is_file():
        raise InputError(f"{path} is a file. {REMEDY}")
    leftovers = {LOCK, f".{MANIFEST}.partial", f".{DEMO_INPUTS}.partial"}
    if path.is_dir() and {entry.name for entry in path.iterdir()} - {*leftovers, *allowed}:
        raise InputError(f"{path} holds files that are not this study's run. {REMEDY}")


def _refuse_foreign(path: Path, wanted: Manifest) -> None:
    if not (path / MANIFEST).exists():
        refuse_unless_new(path, allowed=[DEMO_INPUTS])
        return
    held = RunFolder.read(path).manifest
    same_study, same_inputs = held.study == wanted.study, bool(held.origin) and held.origin == wanted.origin
    if held.kind == wanted.kind and held.fingerprint == wanted.fingerprint:
        return
    if held.kind == wanted.kind == "prediction":
        if not (same_study and (same_inputs or (held.format == 1 and held.inputs == wanted.inputs))):
            raise InputError(f"{path} holds the prediction for another area, or from another run. {REMEDY}")
    elif held.kind != wanted.kind or not (same_study or same_inputs):
        other = os.path.normpath(path / held.study) if held.study else "one from Python"
        raise InputError(f"{path} holds the run of another study, {other}. {REMEDY}")


def _relative(file: Path, folder: Path) -> str:
    try:
        return os.path.relpath(file.resolve(), folder.resolve())
    except ValueError:  # on Windows, they lie on two drives
        return str(file.resolve())


def _digest(path: Path) -> str:
    """Of a folder, the names and sizes: reading a whole stack would take too long."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        return content_key([(file.relative_to(path).as_posix(), file.stat().st_size) for file in files])
    log = path.with_name(f"{path.name}-wal")  # edits to a GeoPackage that is still open
    return file_key(path) + (file_key(log) if log.exists() and log.stat().st_size else "")


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The operating system lets go of this lock when its process dies, however it dies."""
    lock = FileLock(path / LOCK)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0.5)  # `deadzone status` holds it for an instant
    except Timeout:
        raise InputError(f"Another run is using {path}. Wait for it, stop it, or use another --out.") from None
    except (PermissionError, NotADirectoryError, FileNotFoundError) as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}. Choose another --out.") from None
    try:
        yield
    finally:
        lock.release()
