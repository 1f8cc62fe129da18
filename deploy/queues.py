"""The batch systems, and the cluster file that describes a job for one of them."""

from __future__ import annotations

import getpass
import inspect
import re
import shlex
import signal
import socket
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from deadzone.deploy.workers import OWN_CLUSTER
from deadzone.errors import InputError, suggestion


@dataclass(frozen=True)
class BatchSystem:
    job_class: str  # in dask_jobqueue
    listing: str  # a command that prints a line for each of the user's jobs, its number first
    stuck: str  # a pattern for the line of a job that will not run any more


SYSTEMS = {
    "slurm": BatchSystem(
        "slurm.SLURMJob",
        "squeue --noheader --user {user} --format '%i %T %r'",
        r"COMPLETING|Partition(Config|\w+Limit)|PerJob|BadConstraints|requeued held",
    ),
    "pbs": BatchSystem("pbs.PBSJob", "qstat -u {user}", r" [CFE] +\S+\s*$"),
    "sge": BatchSystem("sge.SGEJob", "qstat -u {user}", r" E\w*qw "),
    "lsf": BatchSystem("lsf.LSFJob", "bjobs -noheader -o 'jobid stat'", r"EXIT|DONE|ZOMBI"),
    "htcondor": BatchSystem("htcondor.HTCondorJob", "condor_q -af:j JobStatus HoldReason", r"^\S+ [345] "),
}
OWN_KEYS = ("type", "max_jobs", "min_jobs", "host", "port")
SET_BY_US = {"self", "scheduler", "name", "processes", "nanny", "protocol", "security", "config_name"}
# Batch directives have no quoting in common, so a path in one has to need none.
PLAIN_PATH = re.compile(r"[\w@+=:,./~-]+")


@dataclass(frozen=True)
class Queue:
    """A checked cluster file."""

    file: Path
    system: BatchSystem
    job_options: dict[str, Any]
    min_jobs: int
    max_jobs: int
    host: str | None
    port: int
    folder: Path  # for credentials and logs; workers have to see it

    @classmethod
    def of(cls, settings: dict[str, Any], file: Path, folder: Path) -> Queue:
        kind = str(settings.get("type", "")).lower()
        if kind not in SYSTEMS:
            raise InputError(f"{file}: type = '{kind}' is not a batch system. {suggestion(kind, SYSTEMS)}")
        options = {key: value for key, value in settings.items() if key not in OWN_KEYS}
        classes = [each for each in _job_class(SYSTEMS[kind]).__mro__ if each.__module__.startswith("dask_jobqueue")]
        known = {name for each in classes for name in inspect.signature(each).parameters} - SET_BY_US
        for key in options:
            if key not in known:
                raise InputError(f"{file}: unknown key '{key}'. {suggestion(key, [*OWN_KEYS, *sorted(known)])}")
        counts: dict[str, Any] = {"cores": None, "min_jobs": 1, "max_jobs": 10, "port": 0} | settings
        for key, least in ("cores", 1), ("min_jobs", 1), ("max_jobs", counts["min_jobs"]), ("port", 0):
            if type(counts[key]) is not int or counts[key] < least:
                raise InputError(f"{file}: {key} has to be a whole number, {least} or more. Set it.")
        for key in "job_script_prologue", "worker_extra_args":
            if not isinstance(options.get(key, []), list):
                raise InputError(f'{file}: {key} has to be a list, such as ["one", "two"].')
        host = settings.get("host", None if "interface" in options else socket.gethostname())
        queue = cls(
            file,
            SYSTEMS[kind],
            options,
            counts["min_jobs"],
            counts["max_jobs"],
            host,
            counts["port"],
            folder.absolute(),
        )
        if not PLAIN_PATH.fullmatch(str(queue.logs)):
            raise InputError(
                f"{file}: job logs cannot go to '{queue.logs}'. Set log_directory to a path without spaces."
            )
        queue.script()
        return queue

    @property
    def logs(self) -> Path:
        given = self.job_options.get("log_directory")
        return (self.file.parent / Path(given).expanduser()).absolute() if given else self.folder / "logs"

    @property
    def key_file(self) -> Path:
        return self.folder / "credentials" / "key.pem"

    @property
    def certificate_file(self) -> Path:
        return self.folder / "credentials" / "certificate.pem"

    @property
    def listing(self) -> list[str]:
        return [word.format(user=getpass.getuser()) for word in shlex.split(self.system.listing)]

    def script(self) -> str:
        """The script of a job, with a stand-in for the scheduler's address."""
        try:
            return str(self.job("tls://SCHEDULER:PORT", "deadzone-1").job_script())
        except (ValueError, TypeError, OSError) as error:
            raise InputError(f"{self.file}: {str(error).splitlines()[0].removesuffix(', for example:')}.") from None

    def job(self, scheduler: str, name: str) -> Any:
        """A job with one single-threaded worker for each core, which is not yet submitted."""
        given = self.job_options
        certificate, key = shlex.quote(str(self.certificate_file)), shlex.quote(str(self.key_file))
        settings = {**OWN_CLUSTER, "distributed.comm.require-encryption": True}
        # Dask lower-cases the name of a variable, which would miss a key in capitals. This one holds them as they are.
        exports = [f"DASK_INTERNAL_INHERIT_CONFIG={_serialized(settings)}"]
        options = {
            "job_name": "deadzone",
            "python": shlex.quote(sys.executable),
            **given,
            "processes": given["cores"],
            "protocol": "tls",
            "log_directory": str(self.logs),
            "job_script_prologue": [*given.get("job_script_prologue", []), *(f"export {each}" for each in exports)],
            "worker_extra_args": [
                *("--tls-ca-file", certificate, "--tls-cert", certificate, "--tls-key", key),
                *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
                *(("--host", self.host) if self.host in ("127.0.0.1", "localhost") else ()),
                *given.get("worker_extra_args", []),
            ],
        }
        # dask-jobqueue makes the log folder, which a script that is only printed must not leave behind.
        absent = [folder for folder in (self.logs, *self.logs.parents) if not folder.exists()]
        try:
            return _job_class(self.system)(scheduler, name=name, **options)
        finally:
            for folder in absent:
                if folder.is_dir():
                    folder.rmdir()


def _serialized(settings: dict[str, Any]) -> str:
    import dask.config

    nested: dict[str, Any] = {}
    dask.config.set(settings, config=nested)
    return str(dask.config.serialize(nested))


def _job_class(system: BatchSystem) -> Any:
    module, name = system.job_class.split(".")
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    try:
        return getattr(import_module(f"dask_jobqueue.{module}"), name)
    finally:  # importing it makes Ctrl-C exit with status 0
        if signal.getsignal(signal.SIGINT) is not on_ctrl_c:
            signal.signal(signal.SIGINT, on_ctrl_c)
