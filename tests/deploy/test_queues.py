import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from studies import write_study

import deadzone
from deadzone.deploy.queues import SYSTEMS
from deadzone.workflows.running import job_script

EXAMPLES = Path(__file__).parents[2] / "deploy"
DIRECTIVES = {
    "slurm": ["#SBATCH --cpus-per-task=16", "#SBATCH --mem=30G", "#SBATCH -t 01:00:00"],
    "pbs": ["#PBS -l select=1:ncpus=16", "#PBS -l walltime=01:00:00"],
    "sge": ["#$ -pe smp 16", "#$ -l h_rt=01:00:00"],
    "lsf": ["#BSUB -n 16", "#BSUB -M 32000", "#BSUB -W 01:00"],
    "htcondor": ["MY.DaskWorkerCores = 16", "should_transfer_files = NO"],
}


@pytest.mark.parametrize("system", SYSTEMS)
def test_each_example_asks_for_its_resources_and_starts_encrypted_workers(system, tmp_path):
    script = job_script(EXAMPLES / f"{system}.toml", tmp_path / "run")
    expected = [*DIRECTIVES[system], "tls://", "--nworkers 16", "--nthreads 1", f"--tls-key {tmp_path}/run/cluster"]
    assert [part for part in expected if part not in script] == []
    assert not (tmp_path / "run").exists()
    if system != "htcondor":
        subprocess.run(["bash", "-n"], input=script, text=True, check=True)


def test_a_run_folders_name_stays_text_in_the_script(tmp_path):
    file, out = tmp_path / "slurm.toml", tmp_path / "my run; $(touch x)"
    file.write_text((EXAMPLES / "slurm.toml").read_text())
    with pytest.raises(deadzone.InputError, match="log_directory"):
        job_script(file, out)
    file.write_text(file.read_text() + 'log_directory = "logs"')
    assert str(out / "cluster/credentials/key.pem") in shlex.split(job_script(file, out).splitlines()[-1])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"slurm"', '"slrum"', "Did you mean 'slurm'"),
        ("walltime", "wall_time", "Did you mean 'walltime'"),
        ("cores = 16", "", "cores"),
        ('memory = "32 GB"', "", "memory"),
        ("max_jobs = 10", "max_jobs = 0", "max_jobs"),
    ],
)
def test_a_bad_cluster_file_is_named(tmp_path, old, new, cause):
    (tmp_path / "queue.toml").write_text((EXAMPLES / "slurm.toml").read_text().replace(old, new))
    with pytest.raises(deadzone.InputError, match=f"queue.toml.*{cause}"):
        job_script(tmp_path / "queue.toml", tmp_path / "run")


def test_a_missing_submit_command_is_said_at_once(cli, tmp_path):
    done = cli("run", write_study(tmp_path), "--cluster", EXAMPLES / "slurm.toml", cwd=tmp_path, PATH=str(tmp_path))
    assert done.returncode == 1 and "`sbatch` is not on the PATH" in done.stderr


def test_lsfs_reason_for_a_rejection_is_shown(cli, tmp_path):
    (tools := tmp_path / "bin").mkdir()
    for name, script in {"bsub": "echo 'Bad queue name.' >&2; exit 255", "bjobs": "", "lsid": "echo LSF 10.1"}.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    (tmp_path / "lsf.toml").write_text((EXAMPLES / "lsf.toml").read_text() + '\nhost = "127.0.0.1"')
    done = cli("run", write_study(tmp_path), "--cluster", "lsf.toml", cwd=tmp_path, PATH=f"{tools}:/usr/bin:/bin")
    assert done.returncode == 1 and "rejected a job: Bad queue name." in done.stderr


def test_batch_workers_get_the_settings_of_local_ones(tmp_path):
    exports = [line for line in job_script(EXAMPLES / "slurm.toml", tmp_path).splitlines() if line.startswith("export")]
    show = "import distributed, dask; print(dask.config.get('distributed.nanny.pre-spawn-environ'))"
    script = "\n".join([*exports, shlex.join([sys.executable, "-c", show])])
    printed = subprocess.check_output(["bash", "-c", script], text=True)
    assert "'MALLOC_TRIM_THRESHOLD_': None" in printed and "'OMP_NUM_THREADS': 1" in printed
