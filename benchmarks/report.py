"""What the report adds to a study, imports included: a finished run is repeated with its page, and without.

python benchmarks/report.py RUN_FOLDER...

The report is written by one thread, so its CPU time is the time that it adds.
"""

import os
import subprocess
import sys
from pathlib import Path

from deadzone.storage.runs import RunFolder

REPEATS = 3


def seconds(folder, *, anew):
    if anew:
        (folder.path / "report.html").unlink()
    command = [sys.executable, "-m", "deadzone", "run", (folder.path / folder.manifest.study).resolve()]
    before = os.times()
    subprocess.run([*command, "--out", folder.path], check=True, capture_output=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


if __name__ == "__main__":
    for name in sys.argv[1:]:
        run = RunFolder.read(Path(name))
        anew, kept = (min(seconds(run, anew=anew) for _ in range(REPEATS)) for anew in (True, False))
        size = (run.path / "report.html").stat().st_size / 1e6
        print(f"{name}: {anew - kept:.1f} s of CPU ({anew:.1f} s against {kept:.1f} s), and {size:.1f} MB")
