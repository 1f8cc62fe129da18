"""How a study scales: with workers, with the plan, with the table, and how much the driver can collect.

uv run python benchmarks/scale.py [waiting] [workers] [plan] [table] [grid] [driver]
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from inputs import DATA, MIXED, PAPERS_CELLS, SKELETON, generated, write_grids, write_study, write_table

from deadzone.deploy.local import local_workers
from deadzone.storage.journal import Journal
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.engine.jobs import Job


def measured(study, out, *options):
    """Seconds, and the peak MiB of the driver and of its largest worker."""
    began, peaks = time.perf_counter(), {}
    command = [sys.executable, "-m", "deadzone", "run", study, "--out", out, *options]
    driver = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while driver.poll() is None:
        with suppress(psutil.Error):
            for process in driver, *driver.children(recursive=True):
                peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss / 2**20)
        time.sleep(0.1)
    assert driver.returncode == 0, command
    return time.perf_counter() - began, peaks.pop(driver.pid), max(peaks.values(), default=0)


def study_of(folder, rows, positives, kind, **validation):
    samples = write_table(folder / "table.csv", *generated(rows, 7, positives, seed=0)[:3])
    validation |= {"schemes": ["lpo"], "baseline": False}
    return write_study(folder / "study.toml", samples=samples, validation=validation, models=[{"type": kind}])


def waiting(folder):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "deadzone", "--help"], capture_output=True, check=True)
    print(f"--help: {time.perf_counter() - began:.2f} s")
    gold = (DATA.parent / "studies" / "gold.toml").read_text().replace("../data", DATA.as_posix())
    (study := folder / "ridge.toml").write_text("[[models]]".join(gold.split("[[models]]")[:2]))
    measured(study, folder / "compiling")
    for state in "new", "finished, and run again":
        seconds = sorted(measured(study, folder / name)[0] for name in "abcde")
        print(f"a ridge study of the gold table, {state}: {seconds[2]:.1f} s ({seconds[0]:.1f} to {seconds[-1]:.1f})")


def workers(folder):
    text = (DATA.parent / "studies" / "gold.toml").read_text().replace("../data", DATA.as_posix())
    (gold := folder / "gold.toml").write_text(text.replace("[validation]", "[validation]\npairs = 50_000"))  # all
    two, one = (measured(gold, folder / count, "--workers", count)[0] for count in "21")
    print(f"gold study: {one:.0f} s on one worker, {two:.0f} s on two: {one / two:.2f} times as fast")
    print(f"the finished study again: {measured(gold, folder / '2')[0]:.1f} s")


def plan(folder):
    study = study_of(folder, 3000, 1000, "ridge", pairs=2_000_000, radii=list(range(0, 5000, 100)))
    seconds, driver, _ = measured(study, folder / "run")
    print(f"100 million folds: {seconds:.0f} s, driver {driver:.0f} MiB")
    began = time.perf_counter()
    Journal(folder / "run" / "journal")
    print(f"checking and indexing their journal, as a resumed run does: {time.perf_counter() - began:.1f} s")
    print(f"the finished study again: {measured(study, folder / 'run')[0]:.1f} s")


def table(folder):
    for kind, pairs in ("ridge", 50_000), ("knn", 50_000), ("logistic", 50_000), ("forest", 100):
        study = study_of(folder, 100_000, 500, kind, pairs=pairs, radii=[5000])
        seconds, driver, worker = measured(study, folder / kind)
        print(f"100,000 rows, {pairs} pairs, {kind}: {seconds:.0f} s, driver {driver:.0f} MiB, worker {worker:.0f} MiB")


def grid(folder):
    for cells in PAPERS_CELLS, 10 * PAPERS_CELLS:
        write_grids(inputs := folder / str(cells), MIXED, cells)
        study = write_study(inputs / "study.toml", evidence={"layers": ["*.tif"]}, **SKELETON)
        seconds, driver, worker = measured(study, inputs / "run")
        print(f"{cells:,} cells to targets: {seconds:.1f} s, driver {driver:.0f} MiB, worker {worker:.0f} MiB")


def driver(folder, tasks=5000):
    """Tasks that do nothing, so the driver's CPU (the scheduler's included) is what is measured."""
    jobs = [
        Job(key=f"{size:032x}", name="idle", size=size, block=1, work=lambda start, stop: bytes(5000))
        for size in (10, tasks)
    ]
    with Executor(Journal(folder), lambda: local_workers(8)) as executor:
        executor.run(jobs[:1], "Warming")
        began, cpu = time.perf_counter(), time.process_time()
        executor.run(jobs[1:], "Timing")
        wall, cpu = time.perf_counter() - began, time.process_time() - cpu
    print(f"driver: {tasks / wall:.0f} tasks a second beside 8 workers here, {tasks / cpu:.0f} a second of its own CPU")


if __name__ == "__main__":
    for timing in waiting, workers, plan, table, grid, driver:
        if timing.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                timing(Path(scratch))
