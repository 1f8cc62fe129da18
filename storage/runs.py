"""The run folder: whose it is, who is using it, and which files in it are outputs."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from deadzone.errors import InputError
from deadzone.storage.atomic import remove, whole
from deadzone.storage.status import clear_status

FORMAT = 1
MANIFEST = "deadzone.json"
LOCK = ".lock"
DEMO_INPUTS = "demo-inputs"
REMEDY = "Choose a new or empty folder with --out."


@dataclass
class Manifest:
    kind: str
    study: str  # the study file, relative to the run folder
    inputs: list[str]  # file names
    fingerprint: str  # of the settings and data behind the outputs
    outputs: list[str] = field(default_factory=list)
    finished: bool = False
    format: int = FORMAT


@dataclass
class RunFolder:
    path: Path
    manifest: Manifest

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
        cls, path: Path, *, kind: str, study: Path, inputs: Sequence[Path], fingerprint: str
    ) -> Iterator[RunFolder]:
        """Take a new folder, or this study's own, for one run. Outputs of other settings are removed."""
        names = sorted({file.name for file in inputs})
        wanted = Manifest(kind, os.path.relpath(study.resolve(), path.resolve()), names, fingerprint)
        _refuse_foreign(path, wanted)
        with _locked(path):
            folder = cls.read(path) if (path / MANIFEST).exists() else cls(path, wanted)
            if folder.manifest.fingerprint == fingerprint:
                wanted.outputs, wanted.finished = folder.manifest.outputs, folder.manifest.finished
            else:
                folder.manifest.finished = False
                folder._save()
                clear_status(path)
                for name in folder.manifest.outputs:
                    if (path / name).parent.resolve().is_relative_to(path.resolve()) and ".." not in name:
                        remove(path / name)
            folder.manifest = wanted
            folder._save()
            yield folder
            folder.manifest.finished = True
            folder._save()

    def holds(self, *names: str) -> bool:
        """Whether these outputs are already there, made from the present settings and data."""
        return all(name in self.manifest.outputs and (self.path / name).exists() for name in names)

    @contextmanager
    def publish(self, name: str) -> Iterator[Path]:
        """A path to write an output to. It appears whole, and goes when the study changes."""
        if name not in self.manifest.outputs:
            if (self.path / name).exists():
                raise InputError(f"{self.path / name} was not written by deadzone. Move it, and run again.")
            self.manifest.outputs.append(name)
            self._save()
        with whole(self.path / name) as draft:
            yield draft

    def _save(self) -> None:
        with whole(self.path / MANIFEST) as draft:
            draft.write_text(json.dumps(asdict(self.manifest), indent=1), "utf-8")


def is_finished(path: Path) -> bool:
    with suppress(InputError):
        return RunFolder.read(path).manifest.finished
    return False


def is_running(path: Path) -> bool:
    """Whether a live process holds this run folder."""
    with suppress(Timeout), FileLock(path / LOCK, timeout=0):
        return False
    return True


def refuse_unless_new(path: Path, allowed: Collection[str]) -> None:
    """Refuse a path that holds anything but these names, or what a run leaves in its first instant."""
    if path.is_file():
        raise InputError(f"{path} is a file. {REMEDY}")
    leftovers = {LOCK, f".{MANIFEST}.partial", f".{DEMO_INPUTS}.partial"}
    if path.is_dir() and {entry.name for entry in path.iterdir()} - {*leftovers, *allowed}:
        raise InputError(f"{path} holds files that are not this study's run. {REMEDY}")


def _refuse_foreign(path: Path, wanted: Manifest) -> None:
    if (path / MANIFEST).exists():
        held = RunFolder.read(path).manifest
        if held.kind != wanted.kind or (held.study != wanted.study and held.inputs != wanted.inputs):
            raise InputError(f"{path} holds the run of another study, {Path(held.study).name}. {REMEDY}")
    else:
        refuse_unless_new(path, allowed=[DEMO_INPUTS])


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
