import os
import signal
import socket
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import slurm
from faults import STUDIES, differences, outputs
from studies import TABLE_STUDY, finish, journalled, own_model, start, wait_for, write_study

import deadzone
from deadzone.storage.runs import is_finished

pytestmark = pytest.mark.skipif(not slurm.available(), reason="needs Slurm's programs, and root to start them")
TEXT = TABLE_STUDY.replace('["lpo", "loo"]', '["lpo"]\npairs = 500')


@pytest.fixture(scope="module", autouse=True)
def queue():
    with slurm.running_slurm():
        yield


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path, own_model("pause = 0.004"), text=TEXT)


def cluster_file(folder, extra="", jobs=1):
    file = folder / "slurm.toml"
    file.write_text(f'type = "slurm"\nhost = "127.0.0.1"\ncores = 1\nmemory = "3 GB"\nmax_jobs = {jobs}\n{extra}')
    return file


def test_a_cancelled_job_is_replaced_and_all_traffic_is_encrypted(study, tmp_path):
    out = tmp_path / "run"
    process = start(study, out, "--cluster", cluster_file(tmp_path, f"port = {(port := slurm.free_port())}"))
    wait_for(lambda: journalled(out) > 5500)
    (job,) = slurm.jobs()
    assert stat.S_IMODE((out / "cluster/credentials").stat().st_mode) == 0o700
    assert stat.S_IMODE((out / "cluster/credentials/key.pem").stat().st_mode) == 0o600
    workers = [psutil.Process(int(line.split()[0])) for line in slurm.ask("scontrol", "listpids", job).splitlines()[1:]]
    family = [psutil.Process(process.pid), *workers]
    assert [
        (member, each) for member in family for each in member.net_connections() if each.laddr.ip != "127.0.0.1"
    ] == []
    with socket.create_connection(("127.0.0.1", port), timeout=20) as plain:
        plain.sendall(b"no handshake at all")
        with suppress(ConnectionResetError):
            assert plain.recv(100)[:1] in (b"", b"\x15")  # nothing, or a TLS alert: Dask's greeting is never sent
    slurm.ask("scancel", job)
    wait_for(lambda: set(slurm.jobs()) - {job})
    assert "waiting in the queue" in finish(process)
    assert not slurm.jobs() and not (out / "cluster/credentials").exists()
    finish(start(study, tmp_path / "local"))
    assert (out / "auc.csv").read_bytes() == (tmp_path / "local/auc.csv").read_bytes()


@pytest.mark.parametrize("kind", ["tuning", "rasters"])
def test_the_other_kinds_of_work_give_a_local_runs_bytes(tmp_path, kind, client):
    study = STUDIES[kind](tmp_path)
    finish(start(study, tmp_path / "run", "--cluster", cluster_file(tmp_path)))
    deadzone.run(study, tmp_path / "local", client=client)
    assert differences(tmp_path / "run", outputs(tmp_path / "local")) == []


def test_jobs_follow_the_work_and_go_on_ctrl_c(tmp_path):
    study = write_study(tmp_path, own_model("pause = 0.5"), text=TEXT)
    process = start(study, tmp_path / "run", "--cluster", cluster_file(tmp_path, jobs=3))
    wait_for(lambda: len(slurm.jobs()) == 3)
    os.killpg(process.pid, signal.SIGINT)
    finish(process, status=1)
    assert not slurm.jobs()


def test_waiting_is_shown_with_its_reason(study, tmp_path):
    process = start(study, tmp_path / "run", "--cluster", cluster_file(tmp_path, 'queue = "closed"'))
    wait_for(lambda: "PENDING PartitionDown" in process.log.read_text())
    assert "waiting in the queue" in deadzone.status(tmp_path / "run").notes[0]
    process.terminate()
    finish(process, status=1)
    assert not slurm.jobs()


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ('queue = "nowhere"', "invalid partition"),
        ('queue = "brief"\nwalltime = "02:00:00"', "PENDING Partition"),
        ('job_script_prologue = ["module-load python || exit"]', "module-load: command not found"),
    ],
)
def test_jobs_that_cannot_start_end_the_run_with_the_cause(study, tmp_path, setting, said):
    process = start(study, tmp_path / "run", "--cluster", cluster_file(tmp_path, f"min_jobs = 3\n{setting}", jobs=3))
    assert said in finish(process, status=1)
    assert not slurm.jobs()


def test_the_driver_as_a_job_resumes_after_it_is_requeued(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    script, out = Path(__file__).parents[2] / "deploy/driver.sbatch", tmp_path / "run"
    driver = slurm.ask("sbatch", "--parsable", script, study, "--cluster", cluster_file(tmp_path), "--out", out)
    wait_for(lambda: journalled(out) > 5500)
    slurm.ask("scancel", "--batch", "--signal", "USR1", driver)
    wait_for(lambda: slurm.jobs("PENDING,RUNNING,COMPLETING") == slurm.jobs("PENDING") == [driver])

    def finished():
        # Slurm delays a requeued job by minutes, and refuses one restarted in the second that it ended.
        time.sleep(3)
        if driver in slurm.jobs("PENDING"):
            slurm.ask("scontrol", "release", driver)
            slurm.ask("scontrol", "update", f"job={driver}", "StartTime=now")
        return is_finished(out)

    wait_for(finished, 240)
    assert "from earlier runs" in (tmp_path / f"slurm-{driver}.out").read_text()
