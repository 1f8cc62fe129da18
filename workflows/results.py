"""What a command found, ready to print or to use from Python."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from deadzone.errors import InputError, suggestion
from deadzone.workflows.summary import Location, Summary
from deadzone.workflows.wording import Subject

if TYPE_CHECKING:
    import geopandas
    import xarray as xr

    from deadzone.storage.stored_run import StoredRun


@dataclass(repr=False)
class Results(Summary):
    """What a study or a command found.

    It prints as in the terminal, and stands for its folder wherever a path is asked for.

    Attributes
    ----------
    findings : list of str
        The sentences that the report opens with.
    tables : dict of DataFrame
        By title.
    notes : list of str
        Remarks, the findings among them.
    path : Path or None
        Where its files are.
    dataset : xarray.Dataset or None
        Its figures. `results["auc"]` gives one of them.

    Examples
    --------
    After `deadzone demo`:

    >>> import deadzone
    >>> results = deadzone.open_run("runs/demo-prospectivity")
    >>> list(results.map())
    ['score', 'percentile']
    >>> results.targets.crs.to_epsg()
    3067
    """

    dataset: xr.Dataset | None = None
    _run: StoredRun | None = field(default=None)

    def map(self, model: str | None = None) -> xr.Dataset:
        """A model's map, lazily and with its CRS: a variable for each band, such as `score` and `percentile`.

        Parameters
        ----------
        model : str, optional
            By default the one that the findings speak of, or else the first that has a map.
        """
        from deadzone.storage.rasters.cog import map_file, open_map

        if self._run is None or not self._run.maps:
            raise InputError(
                "These results have no map. A study with [evidence] makes one, and so does `predict` on grids."
            )
        if model is not None and model not in self._run.maps:
            raise InputError(f"There is no map of '{model}'. {suggestion(model, self._run.maps)}")
        return open_map(Path(self) if Path(self).is_file() else Path(self) / map_file(model or self._run.leading_map))

    @property
    def targets(self) -> geopandas.GeoDataFrame:
        """The ranked targets of every model, with their outlines and their CRS."""
        import geopandas

        from deadzone.tasks.evidence.grid import crs_code, crs_text

        if self._run is None or self._run.targets is None:
            raise InputError("These results have no targets. A prospectivity study with [evidence] ranks them.")
        return geopandas.GeoDataFrame(
            self._run.targets.copy(), geometry="geometry", crs=crs_code(crs_text(self._run.crs))
        )

    def __fspath__(self) -> str:
        if self.path is None:
            raise InputError("These results have no files. Give a run folder, or what `deadzone.run` returned.")
        return str(self.path)

    def __iter__(self) -> Iterator[str]:
        return map(str, self.dataset or ())

    def __getitem__(self, variable: str) -> xr.DataArray:
        if self.dataset is None:
            raise KeyError(variable)
        return self.dataset[variable]

    def __repr__(self) -> str:
        from deadzone.workflows.report.terminal import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from deadzone.workflows.report.html import notebook_html

        return notebook_html(self, self._run.leading_map if self._run and self._run.maps else None)


def in_its_own_words(run: StoredRun) -> StoredRun:
    """Of its subject, where that is not deposits."""
    say = Subject.of(run.settings.get("subject")).say
    return replace(run, findings=list(map(say, run.findings)), notes=list(map(say, run.notes)))


def results_of(run: StoredRun) -> Results:
    from deadzone.workflows.report.summaries import PAGE, brief_of, figures_of, tables_of

    report = [f"The report: {run.path / PAGE}"] if (run.path / PAGE).exists() else []
    notes = [*run.notes, *run.findings, *report]
    tables = tables_of(run)
    return Results(tables, notes, run.path, run.findings, brief_of(run, tables), figures_of(run), run)


def open_run(run_folder: Location) -> Results:
    """The results of a run that has finished, of this or any earlier release. Nothing is computed or changed.

    Parameters
    ----------
    run_folder : path
        What `run` or `predict` wrote.

    Returns
    -------
    Results

    Examples
    --------
    After `deadzone demo`:

    >>> import deadzone
    >>> deadzone.open_run("runs/demo-prospectivity")["auc"].dims
    ('model', 'scheme', 'radius')
    """
    from deadzone.storage.migration import open_stored
    from deadzone.workflows.study.sections import as_path

    return results_of(open_stored(as_path(run_folder, "run_folder")))
