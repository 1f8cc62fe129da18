"""Wall times of deadzone and of a plain script, in this process or as commands."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SECONDS_WORTH_REPEATING = 5


@dataclass(frozen=True)
class Row:
    feature: str
    size: str  # the usual one comes first
    interface: str
    ours: float
    peer: float


def seconds(function, repeats, saved=lambda result: 0):
    """The least time of `function(a new folder)`, with the seconds that its result says it `saved`."""
    times = []
    while len(times) < repeats and sum(taken for taken, _ in times[1:]) < SECONDS_WORTH_REPEATING:
        with tempfile.TemporaryDirectory() as out:
            began = time.perf_counter()
            result = function(Path(out))
            times.append((time.perf_counter() - began, saved(result) or 0))
    return min(map(sum, times))


def launch(*arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return done.stdout


def in_python(feature, size, call, script, *arguments):
    """A first call may be mostly imports and compiling, so each gets the best of two or three."""
    return Row(
        feature, size, "Python", seconds(call, 3), seconds(lambda out: script(out, *arguments), 3, lambda saved: saved)
    )


def as_commands(feature, size, command, script, *arguments):
    """`command(out)` gives deadzone's arguments."""
    names, given = (script.__module__, script.__name__), json.dumps(arguments, default=str)
    ours = seconds(lambda out: launch("deadzone", *command(out)), 1)
    return Row(feature, size, "command", ours, seconds(lambda out: launch("plain", *names, out, given), 1, float))
