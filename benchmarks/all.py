"""Every feature beside a plain script, through Python and the command line, the worst ratio first.

    uv run python benchmarks/all.py [FAMILY [NAME...]]

The families are those of features.py, such as `layers distance idw`. Run nothing else meanwhile.
`growth` is the time over that at the usual size.
"""

import os
import sys
import tempfile
from pathlib import Path

import pandas as pd
from features import FAMILIES


def main(family=None, *names):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or both sides would mostly time the parsing of their imports
    rows = []
    for timings in (each for each in FAMILIES if family in (None, each.__name__)):
        with tempfile.TemporaryDirectory() as folder:
            for row in timings(Path(folder), lambda name: not names or name in names):
                print(
                    f"{row.feature}, {row.size}, {row.interface}: {row.ours:.3g} s, {row.peer:.3g} s", file=sys.stderr
                )
                rows.append(row)
    table = pd.DataFrame(rows).eval("ratio = peer / ours")
    usual = table.groupby(["feature", "interface"])[["ours", "peer"]].transform("first")
    table[["growth", "peer's growth"]] = table[["ours", "peer"]] / usual
    print(table.sort_values("ratio").to_string(index=False, float_format="{:.3g}".format))


if __name__ == "__main__":
    main(*sys.argv[1:])
