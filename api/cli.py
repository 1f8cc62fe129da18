"""The command line."""

import atexit
import gc
import io
import signal
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import deadzone
from deadzone.errors import InputError, RunError

INTERRUPTED = 130  # typer's exit status after Ctrl-C

app = typer.Typer(
    help="How far a spatial model can be trusted, and where to look next.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.toml", show_default=False)]
Workers = Annotated[int | None, typer.Option(min=1, help="Local worker processes. [default: one a core]")]


class Demo(StrEnum):
    PROSPECTIVITY = "prospectivity"
    REGRESSION = "regression"


def _print_version(asked: bool) -> None:
    if asked:
        print(deadzone.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def demo(
    kind: Annotated[Demo, typer.Argument()] = Demo.PROSPECTIVITY,
    out: Annotated[Path | None, typer.Option(help="[default: runs/demo-KIND]")] = None,
    workers: Workers = None,
) -> None:
    """Generate synthetic data and run a whole study on it."""
    from deadzone.workflows.demo import run_demo

    _show(run_demo(kind.value, out, workers))


@app.command()
def init(
    files: Annotated[list[Path], typer.Argument(metavar="FILES")],
    out: Annotated[Path | None, typer.Option(help="A new file to write it to. [default: print it]")] = None,
) -> None:
    """Draft a commented study for these files or folders."""
    from deadzone.workflows.drafting.draft import draft_study

    text = draft_study(files, out)
    if out is None:
        sys.stdout.buffer.write(text.encode())  # TOML is UTF-8, whatever the console's own encoding
    else:
        print(f"Wrote {out}. Read the lines marked CHECK, then try `deadzone check`.")


@app.command()
def check(study: StudyFile) -> None:
    """Read the inputs, show what was found and estimate the cost."""
    _show(deadzone.check(study))


@app.command()
def run(
    study: StudyFile,
    out: Annotated[Path | None, typer.Option(help="The run folder. [default: runs/STUDY]")] = None,
    workers: Workers = None,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address or file.")] = None,
    cluster: Annotated[Path | None, typer.Option(metavar="FILE", help="Start workers in a batch queue.")] = None,
    folds_per_task: Annotated[int | None, typer.Option(min=1, help="[default: a second's worth]")] = None,
) -> None:
    """Start a study, or resume it."""
    _show(
        deadzone.run(study, out, workers=workers, scheduler=scheduler, cluster=cluster, folds_per_task=folds_per_task)
    )


@app.command()
def status(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Show a run's progress and its results so far."""
    _show(deadzone.status(folder))


@app.command()
def job_script(
    cluster: Annotated[Path, typer.Argument(metavar="FILE", help="A cluster file.")],
    out: Annotated[Path, typer.Option(help="The run folder.")] = Path("runs/STUDY"),
) -> None:
    """Print the job that `run --cluster FILE` would submit."""
    from deadzone.workflows import running

    print(running.job_script(cluster, out))


@app.command(context_settings={"allow_extra_args": True})  # as in --on A B C
def predict(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A finished run.")],
    on: Annotated[
        list[Path], typer.Option(metavar="FILES...", help="A table, or rasters named like the study's layers.")
    ],
    out: Annotated[Path, typer.Option(help="Where to write the predictions.")],
    model: Annotated[str | None, typer.Option(help="Only this model.")] = None,
    all_rows: Annotated[
        bool, typer.Option("--all-rows/--training-rows", help="What regression models learn from.")
    ] = True,
    workers: Workers = None,
) -> None:
    """Apply a finished study to new ground or new rows."""
    _show(deadzone.predict(folder, [*on, *context.args], out, model=model, all_rows=all_rows, workers=workers))


@app.command()
def compare(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A finished run.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="A later one, or a prediction for the same area.")],
    out: Annotated[Path | None, typer.Option(help="[default: runs/OLD-to-NEW]")] = None,
) -> None:
    """Show what changed between two runs, and how the old map ranked the deposits found since."""
    _show(deadzone.compare(old, new, out))


def _show(results: "deadzone.Results") -> None:
    from deadzone.workflows.report.terminal import show

    show(results)


def main() -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # on Windows, output to a file has an encoding that lacks most letters
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that batch jobs are cancelled
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a study outlives a dropped connection
    # Most objects here are made by imports and live to the end: looking through them again and again,
    # and once more on the way out, would take a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="deadzone")
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            sys.exit("Stopped. Finished work is kept: the same command goes on from here.")
        raise
    except (InputError, RunError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
