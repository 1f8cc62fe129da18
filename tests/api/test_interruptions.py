"""Real runs of the command line, stopped in every way."""

import os
import resource
import signal
import subprocess
import sys

import psutil
import pytest
from faults import workers_of
from studies import TABLE_STUDY, belt_table, finish, journalled, own_model, start, wait_for, write_study

import deadzone

SLOW = own_model("pause = 0.008")
SMALL = TABLE_STUDY.replace('schemes = ["lpo", "loo"]', 'schemes = ["lpo", "loo"]\npairs = 150')


def outputs(out):
    files = [out / "auc.csv", *(out / "results.zarr").rglob("*")]
    return {file.relative_to(out): file.read_bytes() for file in files if file.is_file()}


def alive(processes):
    return [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"), SLOW, text=SMALL)


@pytest.fixture(scope="module")
def undisturbed(study):
    finish(start(study, study.parent / "undisturbed"))
    return outputs(study.parent / "undisturbed")


def test_ctrl_c_then_kill_then_one_fold_a_task_give_the_same_bytes(study, undisturbed, tmp_path):
    out = tmp_path / "run"
    process = start(study, out, "--workers", 1)
    wait_for(lambda: journalled(out) > 5500)
    os.killpg(process.pid, signal.SIGINT)
    assert "Finished work is kept" in finish(process, status=1)
    assert "Stopped before the end" in deadzone.status(out).notes[0]

    so_far, process = journalled(out), start(study, out, "--workers", 2)
    wait_for(lambda: journalled(out) > so_far + 300)
    workers = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    wait_for(lambda: not alive(workers))
    assert not (out / "auc.csv").exists()

    assert "from earlier runs" in finish(start(study, out, "--folds-per-task", 1))
    assert outputs(out) == undisturbed


def test_a_live_run_is_private_locked_watchable_and_outlives_its_terminal(study, undisturbed, tmp_path):
    out = tmp_path / "run"
    process = start(study, out, "--workers", 1)
    wait_for(lambda: journalled(out) > 5500)
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    assert {socket.laddr.ip for member in family for socket in member.net_connections()} == {"127.0.0.1"}
    os.killpg(process.pid, signal.SIGHUP)
    (title, interim), *_ = wait_for(lambda: deadzone.status(out).tables).items()
    assert "INTERIM" in title and interim["auc so far"].iloc[0] > 0.6
    assert deadzone.status(out).notes[0].startswith("Running. Validation")
    os.killpg(process.pid, signal.SIGSTOP)
    refused = start(study, tmp_path / "second", "--out", out)
    assert "Another run is using" in finish(refused, status=2)
    os.killpg(process.pid, signal.SIGCONT)
    finish(process)
    assert outputs(out) == undisturbed
    assert deadzone.status(out).notes == ["Finished."]


def test_a_full_disk_stops_the_run_and_loses_nothing(study, undisturbed, tmp_path):
    out = tmp_path / "run"
    process = start(study, out, PYTHONDONTWRITEBYTECODE="1")
    wait_for(lambda: journalled(out))
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (7000, 7000))
    assert "is full" in finish(process, status=1)
    assert "from earlier runs" in finish(start(study, out))
    assert outputs(out) == undisturbed


@pytest.mark.parametrize(
    ("how", "said"), [("raise", "failed: ArithmeticError: the rocks are too odd"), ("exit", "killed its worker")]
)
def test_a_fold_that_cannot_be_done_is_named_and_the_rest_is_kept(tmp_path, how, said):
    text = (
        SMALL.replace('["lpo", "loo"]', '["loo"]')
        .replace('[0, "5 km"]', "[0]")
        .replace("label", "standardize = false\nlabel")
    )
    study = write_study(tmp_path, own_model(f'fails_on = {belt_table()["a"][2]}, how = "{how}"'), text=text)
    printed = finish(start(study, tmp_path / "run"), status=1)
    assert f"model 'own', loo at radius 0, fold 2 (testing sample 2, counted from 0) {said}" in printed
    done = deadzone.status(tmp_path / "run").tables.popitem()[1]["folds done"].tolist()
    assert done[0] == "150 of 150"
    assert how == "raise" or done[1] == "149 of 150"


def test_bad_input_is_one_message_and_status_2(cli, tmp_path):
    done = cli("run", write_study(tmp_path, text=TABLE_STUDY.replace("radii", "radi")), cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)


def test_a_script_needs_no_main_guard(tmp_path):
    write_study(tmp_path)
    (tmp_path / "script.py").write_text("import deadzone\nprint(deadzone.run('study.toml', workers=1).path)")
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert done.stdout == "runs/study\n", done.stderr


def test_a_worker_that_is_killed_as_it_starts_is_replaced(tmp_path):
    process = start(write_study(tmp_path), tmp_path / "run", "--workers", 2)
    while not (workers := workers_of(process)):
        assert process.poll() is None
    workers[0].kill()
    finish(process)
