"""A finished study's models, applied to the rows of a new table or to new rasters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from deadzone.errors import InputError, first_few
from deadzone.storage.atomic import whole
from deadzone.storage.columns import Table
from deadzone.storage.dates import read_times
from deadzone.storage.exports import write_csv
from deadzone.storage.places import coordinates
from deadzone.storage.runs import RunFolder
from deadzone.storage.tables import frame_table, read_table
from deadzone.tasks.evidence.grid import crs_text, reproject
from deadzone.tasks.geodesy import Ground
from deadzone.tasks.validation.leaks import named_as_identifier
from deadzone.workflows.executor import Executor
from deadzone.workflows.locating import in_one_crs
from deadzone.workflows.mapping.inventory import take_inventory
from deadzone.workflows.mapping.settings import Evidence
from deadzone.workflows.mapping.sources import named_rasters
from deadzone.workflows.mapping.stack import Stack
from deadzone.workflows.mapping.stacking import STACK, StackPlan
from deadzone.workflows.mapping.tiles import write_maps
from deadzone.workflows.mapping.transfer import new_area
from deadzone.workflows.regression.fits import COVERAGE, Predictor, predictions_of
from deadzone.workflows.regression.kept import KeptModels
from deadzone.workflows.regression.rasters import BAND, any_on_grid, map_requests, sample_layers, unmapped_features
from deadzone.workflows.results import Results


def predict_table(
    folder: RunFolder,
    kept: KeptModels,
    predictors: Mapping[str, Predictor],
    source: Path | pd.DataFrame,
    out: Path | None,
    executor: Executor,
) -> Results:
    if out and out.suffix.lower() != ".csv":
        raise InputError(f"Predictions for a table are a CSV file, and --out is {out}. Give a name that ends in .csv.")
    if out and out.exists():
        raise InputError(f"{out} already exists. Remove it, or give another name.")
    names = list(dict.fromkeys(name for predictor in predictors.values() for name in predictor.recipe.columns))
    table = read_table(source, names, encoding=kept.encoding) if isinstance(source, Path) else frame_table(source)
    signed = [
        name
        for name in names
        if name in table.names and (kept.train.columns.select_dtypes("number").min().get(name, 0) < 0)
    ]
    table, crs = replace(table, negatives=kept.negatives or dict.fromkeys(signed, "values")), kept.crs
    coords, ground = _coordinates(table, names[:2], crs)
    columns = pd.DataFrame(coords, columns=names[:2])
    notes = table.remarks
    given = {name.casefold() for name in table.names}
    if layers := [name for name in names if name in kept.layers and name.casefold() not in given]:
        sampled, gaps = sample_layers(Stack.open(folder.path / STACK), coords, crs, layers)
        columns, notes = columns.join(sampled), notes + gaps
    read = {name: _column(table, name, kept) for name in names if name not in columns}
    columns = columns.join(pd.DataFrame(read, index=columns.index))
    jobs = {name: predictor.job(name, columns) for name, predictor in predictors.items()}
    executor.run(list(jobs.values()), "Predictions")
    written = columns[names[:2]].rename_axis("row").reset_index()
    for name, job in jobs.items():
        for suffix, values in zip(
            ("", "_low", "_high"), predictions_of(job, executor.journal, len(coords)), strict=False
        ):
            written.insert(written.shape[1], name + suffix, values, allow_duplicates=True)
    for name in table.names:
        if named_as_identifier(name) and name not in written:
            written[name] = table.frame[name].to_numpy()
    if out:
        with whole(out) as draft:
            write_csv(written, draft)
    for name in (name for name in jobs if name in kept.covered):
        notes.append(
            f"The {COVERAGE:.0%} intervals of '{name}' held {kept.covered[name]:.1%} of the study's test rows."
        )
    notes += _unlike_training(columns, kept, ground)
    dataset = written.loc[:, ~written.columns.duplicated()].set_index("row").to_xarray()
    return Results(
        notes=[f"Predicted {len(written):,} rows with {', '.join(jobs)}.", *notes], path=out, dataset=dataset
    )


def predict_maps(
    folder: RunFolder,
    kept: KeptModels,
    predictors: Mapping[str, Predictor],
    inputs: list[Path],
    out: Path,
    executor: Executor,
) -> Results:
    plan = None if kept.layers else _layers_for_columns(kept, predictors, inputs, folder.path)
    for name, predictor in predictors.items():
        if lacking := unmapped_features(predictor, plan.names if plan else kept.layers):
            raise InputError(
                f"Model '{name}' has the feature '{lacking[0]}', which is no layer of the study's [evidence], so it "
                "cannot make a map. Predict on a table, choose another --model, or add the layer to the study."
            )
    requests = map_requests(predictors, (plan or Stack.open(folder.path / STACK)).grid)
    with new_area(folder, inputs, out, requests, executor, plan) as area:
        write_maps(area.folder, executor, area.stack, area.requests, BAND)
    rows, cols = area.stack.grid.shape
    notes = [f"Mapped {rows:,} x {cols:,} cells with {', '.join(predictors)}."]
    if not any_on_grid(kept.train.columns.iloc[:, :2].to_numpy(), kept.crs, area.stack.grid):
        notes.append("No training row lies on this ground. Expect larger errors there than in metrics.csv.")
    return Results(notes=notes, path=out)


def _layers_for_columns(
    kept: KeptModels, predictors: Mapping[str, Predictor], inputs: list[Path], run: Path
) -> StackPlan:
    """For a study of a plain table: a raster for each feature, found by its name."""
    given = {raster.name.casefold(): raster for raster in named_rasters(take_inventory(inputs).rasters)}
    if not given:
        raise InputError("--on names several tables and no raster. Give one table, or rasters.")
    rasters = []
    for name in dict.fromkeys(name for predictor in predictors.values() for name in predictor.recipe.columns[2:]):
        if (raster := given.get(name.casefold())) is None:
            found = ", ".join(raster.name for raster in given.values())
            raise InputError(f"The study needs the feature '{name}'. Give a grid or band of that name. Found: {found}.")
        coded = (column := kept.train.columns[name]).dtype == "category"
        if coded and pd.to_numeric(column.cat.categories, errors="coerce").isna().any():
            raise InputError(
                f"The feature '{name}' was text in the study's table, and {raster.path} holds numbers. Put the "
                "raster's codes in the table and list the column in `categorical`, or predict on a table."
            )
        rasters.append(replace(raster, name=name, legend={} if coded else None))
    # A model of the coordinates alone still needs ground to map.
    return StackPlan.of(Evidence(crs=kept.crs), run, rasters or list(given.values())[:1])


def _coordinates(table: Table, xy: list[str], crs: str) -> tuple[np.ndarray, Ground]:
    """In the study's CRS. A GIS file's own points come before columns, whose CRS nothing states."""
    if table.crs is not None and crs != "local":
        coords = reproject(coordinates(table, None, None), crs_text(table.crs), crs)
    elif table.has_geometry:
        coords = coordinates(table, None, None)
    else:
        coords = in_one_crs(table, coordinates(table, xy[0], xy[1]), crs)
    try:
        return coords, Ground.at(coords, None if crs == "local" else crs)
    except InputError as error:
        cause = str(error).partition(" Give ")[0]
        remedy = "Give coordinates in it, or a GIS file or GeoDataFrame, which states its own."
        raise InputError(f"{table.path} is read in the study's CRS. {cause} {remedy}") from None


def _column(table: Table, name: str, kept: KeptModels) -> np.ndarray | pd.Categorical:
    if name == kept.time:
        return read_times(table, name, kept.date_order)
    if not pd.api.types.is_float_dtype(kept.train.columns[name]):
        return pd.Categorical(table.text(name, gaps=True))
    return table.measurements(name, gaps=True)


def _unlike_training(columns: pd.DataFrame, kept: KeptModels, ground: Ground) -> list[str]:
    from deadzone.tasks.boosting.spatial_estimator import category_names

    notes = []
    for name in columns.select_dtypes("category"):
        seen = set(category_names(columns[name].dropna().unique()))
        if new := sorted(seen - set(category_names(kept.train.columns[name].dropna().unique()))):
            listed = first_few([f"'{value}'" for value in new])
            notes.append(f"No training row has {listed} in '{name}', so such cells count as missing.")
    gaps = ground.gaps(kept.train.columns.iloc[:, :2], columns.iloc[:, :2])
    if (far := np.mean(gaps > kept.usual_gap * (1 + 1e-6))) > 0.1:
        notes.append(
            f"{far:.0%} of the rows lie over {kept.usual_gap:,.0f} m from any training row, farther than nearly all "
            "test rows did. Expect larger errors there than in metrics.csv."
        )
    return notes
