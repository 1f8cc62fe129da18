import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from distributed import Client, Security
from slurm import free_port
from studies import TABLE_STUDY, finish, journalled, own_model, start, wait_for, write_study

import deadzone
from deadzone.deploy.inspection import complaint, inspector

IMPATIENT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}


@contextmanager
def own_cluster(folder, worker_path=None, **environment):
    """A scheduler and a worker of two threads, started as a user would, in another working folder."""
    file, dask = folder / "scheduler.json", [sys.executable, "-m", "dask"]
    common = ["--scheduler-file", file, "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    common += ["--protocol", "tls" if "DASK_DISTRIBUTED__COMM__TLS__CA_FILE" in environment else "tcp"]
    processes = [
        subprocess.Popen(
            [*dask, *role, *common],
            cwd=folder.parent,
            env={**os.environ, **environment, "PYTHONPATH": str(path)},
            stderr=subprocess.DEVNULL,
        )
        for role, path in [
            (["scheduler", "--port", "0"], folder),
            (["worker", "--nthreads", "2", "--no-nanny"], worker_path or folder),
        ]
    ]
    try:
        wait_for(lambda: file.exists() and file.stat().st_size)
        yield file, processes[0]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_tls_cluster_is_used_through_its_file_and_left_as_it_was(tmp_path, client):
    made, pem = Security.temporary(), tmp_path / "both.pem"
    pem.write_text(made.tls_client_key + made.tls_ca_file)
    names = ["CA_FILE", "CLIENT__CERT", "SCHEDULER__CERT", "WORKER__CERT"]
    tls = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(pem) for name in names}
    study = write_study(tmp_path)
    with own_cluster(tmp_path, **tls) as (file, _):
        finish(start(study, tmp_path / "run", "--scheduler", file, **tls))
        with Client(scheduler_file=str(file), security=made, set_as_default=False) as owner:
            assert owner.scheduler.address.startswith("tls://") and len(owner.nthreads()) == 1
            wait_for(lambda: not owner.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)), 20)
    deadzone.run(study, tmp_path / "local", client=client)
    assert (tmp_path / "run/auc.csv").read_bytes() == (tmp_path / "local/auc.csv").read_bytes()


def test_a_worker_with_other_code_is_refused(tmp_path):
    other = shutil.copytree(Path(deadzone.__file__).parent, tmp_path / "elsewhere/deadzone")
    (other / "errors.py").write_text((other / "errors.py").read_text() + "# patched\n")
    with own_cluster(tmp_path, worker_path=other.parent) as (file, _):
        assert "Install the same" in finish(
            start(write_study(tmp_path), tmp_path / "run", "--scheduler", file), status=2
        )
    assert not journalled(tmp_path / "run")


def test_a_path_that_a_worker_lacks_is_named(tmp_path):
    inspect = inspector([str(layer := tmp_path / "magnetics.tif")])
    worker = inspect()
    layer.touch()
    assert f"does not see {layer}" in complaint(inspect(), worker)
    assert complaint(inspect(), inspect()) is None


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_lost_scheduler_ends_the_run(tmp_path, how):
    study = write_study(tmp_path, own_model("pause = 0.1"), text=TABLE_STUDY)
    with own_cluster(tmp_path) as (file, scheduler):
        process = start(study, tmp_path / "run", "--scheduler", file, **IMPATIENT)
        wait_for(lambda: journalled(tmp_path / "run"))
        scheduler.send_signal(how)
        assert "The scheduler was lost" in finish(process, status=1)


def test_a_scheduler_that_is_not_there_is_said(tmp_path):
    study, address = write_study(tmp_path), f"tcp://127.0.0.1:{free_port()}"
    assert "Cannot reach" in finish(start(study, tmp_path / "run", "--scheduler", address, **IMPATIENT), status=1)
    with pytest.raises(deadzone.InputError, match="scheduler file"):
        deadzone.run(study, tmp_path / "run", scheduler=str(tmp_path / "missing.json"))
