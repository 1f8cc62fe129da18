#!/bin/bash
# The driver as a Slurm job, so that no login has to stay open:
#     sbatch driver.sbatch STUDY.toml --cluster slurm.toml --out DIR
# Near its wall time, or when it is preempted, it goes back into the queue and then resumes.
#SBATCH --job-name=deadzone-driver
#SBATCH --cpus-per-task=1
#SBATCH --mem=4G
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120

# Worker jobs must not inherit this job's own limits.
unset SLURM_MEM_PER_NODE SLURM_MEM_PER_CPU SLURM_CPUS_PER_TASK

deadzone run "$@" &
driver=$!
# On SIGTERM the driver cancels its workers' jobs and lets go of the run folder.
trap 'kill -TERM $driver; wait $driver; scontrol requeue "$SLURM_JOB_ID"' USR1
trap 'kill -TERM $driver; wait $driver' TERM
wait $driver
