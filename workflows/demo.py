"""Generated data and a study of it, in a folder of their own."""

from importlib import import_module
from pathlib import Path

from deadzone.workflows.results import Results
from deadzone.workflows.running import run

# Each module's `write_demo(folder)` writes seeded inputs and a study file, and gives the study's path.
DEMOS = {
    "prospectivity": "deadzone.workflows.mapping.demo",
    "regression": "deadzone.workflows.regression.demo",
}


def run_demo(kind: str, out: Path | None, workers: int | None) -> Results:
    folder = out or Path("runs") / f"demo-{kind}"
    study = import_module(DEMOS[kind]).write_demo(folder / "inputs")
    return run(study, folder / "run", workers=workers)
