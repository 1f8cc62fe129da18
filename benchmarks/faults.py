"""The long fault test: kill the driver or a worker at random, and compare every output with a clean run's.

uv run python benchmarks/faults.py [ROUNDS [FIRST_SEED]]
"""

import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1] / "tests" / "support")
from faults import STUDIES, differences, disturbed, undisturbed  # noqa: E402


def main(rounds=100, first=0):
    kills, failures = Counter(), 0
    with tempfile.TemporaryDirectory() as scratch:
        studies = {kind: write(Path(scratch, kind)) for kind, write in STUDIES.items()}
        clean = {kind: undisturbed(study, study.parent / "clean") for kind, study in studies.items()}
        for seed in range(first, first + rounds):
            kind = list(studies)[seed % len(studies)]
            (expected, seconds), out = clean[kind], studies[kind].parent / "run"
            try:
                kills.update(landed := disturbed(studies[kind], out, seconds, seed))
                wrong = differences(out, expected)
            except AssertionError as error:
                landed, wrong = [], [str(error)]
            failures += bool(wrong)
            print(seed, kind, landed, wrong or "same bytes", flush=True)
            shutil.rmtree(out, ignore_errors=True)
    print(f"{rounds - failures} of {rounds} rounds ended with the same bytes; kills: {dict(kills)}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
