"""Generated data and a study of it, in a folder of their own."""

from importlib import import_module
from pathlib import Path

from deadzone.storage.atomic import atomic_write
from deadzone.storage.runs import DEMO_INPUTS, refuse_unless_new
from deadzone.workflows.results import Results
from deadzone.workflows.running import run

# Each module's `write_demo(folder)` writes seeded inputs and a study file, and gives the study's path.
DEMOS = {"prospectivity": "deadzone.workflows.prospectivity.demo", "regression": "deadzone.workflows.regression.demo"}


def run_demo(kind: str, out: Path | None, workers: int | None) -> Results:
    """Inputs that are already there are kept, with any changes that the user made to them."""
    folder = out or Path("runs") / f"demo-{kind}"
    study = folder / DEMO_INPUTS / f"{kind}.toml"
    if not study.exists():
        refuse_unless_new(folder, allowed=())
        with atomic_write(study.parent) as draft:
            draft.mkdir()
            import_module(DEMOS[kind]).write_demo(draft).rename(draft / study.name)
    results = run(study, folder, workers=workers)
    results.notes.append(f"The study and its generated data: {study}")
    return results
