"""Every timing, one benchmark after another. Run nothing else meanwhile.

uv run python benchmarks/all.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ONE_THREAD = {"OMP_NUM_THREADS": "1"}

with tempfile.TemporaryDirectory() as scratch:
    for script, arguments, environment in [
        ("folds.py", [], ONE_THREAD),
        ("folds.py", ["--wide"], ONE_THREAD),
        ("scale.py", [], {}),
        ("maps.py", [scratch], {}),
        ("map_kernels.py", [scratch, "whole"], {}),
        ("regression_speed.py", [], ONE_THREAD),
    ]:
        print(f"\n# {script} {' '.join(arguments)}", flush=True)
        command = [sys.executable, Path(__file__).with_name(script), *arguments]
        subprocess.run(command, env={**os.environ, **environment}, check=True)
