"""Run folders of every format, opened as today's. Nothing in them is changed."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deadzone.errors import InputError
from deadzone.storage.exports import file_stem
from deadzone.storage.rasters.store import read_store
from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import StoredRun


def open_stored(path: Path) -> StoredRun:
    folder = RunFolder.read(path)
    if not folder.manifest.finished:
        raise InputError(f"The run in {path} has not finished. Finish it with `deadzone run` first.")
    if folder.manifest.kind == "stack":
        raise InputError(f"{path} holds a stack, and no study. Open it with `open_stack`.")
    if folder.manifest.format > 1:
        return StoredRun.read(folder)
    try:
        return _from_format_1(folder)
    except (OSError, KeyError, json.JSONDecodeError) as error:
        raise InputError(f"{path} lacks a part of its run ({error}). Run the study again to restore it.") from None


def _from_format_1(folder: RunFolder) -> StoredRun:
    manifest, path = folder.manifest, folder.path
    run = StoredRun(path, manifest.kind, Path(manifest.study).name, inputs=manifest.inputs)
    if folder.holds("findings.txt"):
        run = replace(run, findings=(path / "findings.txt").read_text("utf-8").splitlines())
    if manifest.kind != "prediction":
        about = run.results.attrs
        run = replace(
            run, seed=about.get("seed", 0), confidence=about.get("confidence", 0.95), notes=list(about["notes"])
        )
        run = replace(run, crs=about["crs"] or "local")
    if manifest.kind == "mapping":
        run = _mapping(run)
    elif manifest.kind == "regression":
        run = _regression(run)
    names = [model["name"] for model in run.models] or [file.stem for file in path.glob("maps/*.tif")]
    run = replace(run, maps=[name for name in names if folder.holds(f"maps/{file_stem(name)}.tif")])
    if folder.holds("targets.gpkg"):
        import geopandas

        parts = [geopandas.read_file(path / "targets.gpkg", layer=layer) for layer in ("new", "known")]
        targets = pd.DataFrame(pd.concat(parts)).sort_values(
            "model", key=lambda own: own.map(names.index), kind="stable"
        )
        run = replace(run, targets=targets.reset_index(drop=True), crs=read_store(path / "stack.zarr")[0])
    return replace(run, trust=run.trust | _json(path / "trust.json", {}))


def _mapping(run: StoredRun) -> StoredRun:
    record = _json(run.path / "training.json")
    table = pd.DataFrame(record["samples"]).astype(dict.fromkeys(record["categorical"], "category"))
    neighbours = {"n_neighbors": int(np.clip(len(table) // 10, 1, 250))}
    usual: list[dict[str, Any]] = [
        {"type": "ridge"},
        {"type": "logistic"},
        {"type": "knn", "params": neighbours},
        {"type": "forest"},
    ]
    models = [
        {"name": each["type"], "features": record["features"]} | each
        for each in record["settings"].get("models") or usual
    ]
    samples = table[["x", "y", "group"]].assign(value=table["label"] == 1)
    layers = [name for name in read_store(run.path / "stack.zarr")[2] if name in table]
    features = table.drop(columns=["label", "group"])
    return replace(
        run,
        settings=record["settings"],
        samples=samples,
        features=features,
        layers=layers,
        models=models,
        known=record["known"],
    )


def _regression(run: StoredRun) -> StoredRun:
    """0.1.0 kept the features of the training rows alone."""
    kept, results = _json(run.path / "models.json"), run.results
    samples = pd.DataFrame(
        {"x": results["x"], "y": results["y"], "value": results["truth"], "part": results["row_split"]}
    )
    if not (rows := run.path / "rows.parquet").exists():
        rows, samples = run.path / "training.parquet", samples[samples["part"] == "train"].reset_index(drop=True)
    features = pd.read_parquet(rows).astype(dict.fromkeys(kept["categories"], "category")).drop(columns=" target")
    if " time" in features:
        samples["time"] = features.pop(" time")
    recipe = next(iter(kept["recipes"].values()))
    models = [
        {"name": name, **{key: each[key] for key in ("type", "params", "features")}}
        for name, each in kept["recipes"].items()
    ]
    settings = {
        "split": {"time": kept["time"], "date_order": kept["date_order"]},
        "evidence": _json(run.path / "evidence.json", {}),
    }
    trust = {
        "usual_gap": kept["usual_gap"],
        "covered": kept.get("covered", {}),
        "neighbours": results.attrs["n_neighbors"],
    }
    run = replace(run, settings=settings, seed=recipe["seed"], axes=recipe["coords"], target=results.attrs["target"])
    return replace(run, samples=samples, features=features, layers=kept["layers"], models=models, trust=trust)


def _json(file: Path, default: Any = None) -> Any:
    return default if default is not None and not file.exists() else json.loads(file.read_text("utf-8"))
