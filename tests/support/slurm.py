"""A real Slurm of one node, private to a folder and listening on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from studies import wait_for

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={home}/munge.socket
SlurmUser=root
StateSaveLocation={home}
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=2
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
PartitionName=closed Nodes=ALL MaxTime=INFINITE State=DOWN
PartitionName=brief Nodes=ALL MaxTime=1 State=UP
"""


def available():
    return all(map(shutil.which, ["munged", "slurmctld", "slurmd", "sbatch"])) and os.geteuid() == 0


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout.strip()


def jobs(state="PENDING,RUNNING"):
    return ask("squeue", "--noheader", "--states", state, "--format", "%i").split()


@contextmanager
def running_slurm():
    with tempfile.TemporaryDirectory() as folder:
        home, host = Path(folder), socket.gethostname().partition(".")[0]
        (home / "slurm.conf").write_text(CONFIGURATION.format(home=home, host=host, ports=[free_port(), free_port()]))
        (home / "munge.key").write_bytes(os.urandom(64))
        os.environ["SLURM_CONF"] = str(home / "slurm.conf")
        files = [f"--{name}-file={home}/munge.{name}" for name in ("key", "pid", "seed")]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        daemons = [subprocess.Popen(["munged", "-F", "--force", f"--socket={home}/munge.socket", *files], **quiet)]
        try:
            wait_for((home / "munge.socket").exists, 20)
            daemons += [subprocess.Popen([name, "-D"], **quiet) for name in ("slurmctld", "slurmd")]
            wait_for(lambda: ask("sinfo", "--noheader", "--partition", "main", "--format", "%t") == "idle", 40)
            yield
            ask("scancel", "--me")
            wait_for(lambda: not jobs("RUNNING,COMPLETING"), 30)
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait(30)
            del os.environ["SLURM_CONF"]
