"""results.zarr: every figure and every outcome behind it, labelled."""

from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from deadzone.storage.exports import Streamed, write_zarr
from deadzone.storage.journal import Journal
from deadzone.tasks.validation.folds import Pairs
from deadzone.tasks.validation.outcomes import SKIPPED
from deadzone.workflows.study.samples import LabelledSamples
from deadzone.workflows.validation.auc import AucPlan


def write_outcomes(plan: AucPlan, samples: LabelledSamples, figures: xr.Dataset, journal: Journal, path: Path) -> None:
    dataset = figures.assign_coords(sample=np.arange(len(plan.labels))).assign(
        x=("sample", samples.coords[:, 0]),
        y=("sample", samples.coords[:, 1]),
        label=("sample", plan.labels),
        group=("sample", plan.deposits),
    )
    used = dict.fromkeys(layer for model in plan.models.values() for layer in model.layers)
    numeric = samples.columns[list(used)].select_dtypes("number")
    if numeric.shape[1]:
        dataset["evidence"] = xr.DataArray(numeric.to_numpy(float), {"feature": list(numeric)}, ("sample", "feature"))
    dataset.attrs.update(seed=plan.seed, crs=samples.ruler.crs.to_wkt() if samples.ruler.crs else "")
    streamed = {}
    for kind, folds in plan.folds.items():
        sizes, line = {"model": len(plan.models), "radius": len(plan.radii)}, partial(_line, plan, journal, kind)
        if isinstance(folds, Pairs):
            for name, rows in zip(("positive", "negative"), folds.rows(0, folds.size), strict=True):
                dataset[name] = "pair", rows.astype(np.int32), {"long_name": f"the {name} sample of each pair"}
            about = {"long_name": "1 if the positive scored higher, 0.5 on a tie, else 0", "scale_factor": 0.5}
            streamed["outcome"] = Streamed({**sizes, "pair": folds.size}, "i1", SKIPPED, line, about)
        else:
            about = {"long_name": f"each sample's score from the {kind} fold that tested it"}
            streamed[f"{kind}_score"] = Streamed({**sizes, "sample": len(plan.labels)}, "f8", np.nan, line, about)
            if kind == "kfold":
                numbers = np.repeat(np.arange(folds.size), np.diff(folds.offsets))
                dataset["kfold"] = "sample", numbers[folds.order.argsort()]
    write_zarr(dataset, path, streamed)


def _line(plan: AucPlan, journal: Journal, kind: str, model: int, radius: int) -> np.ndarray:
    job = plan.jobs[list(plan.models)[model], kind][radius]
    records, folds = job.records(journal), job.work.folds
    if isinstance(folds, Pairs):
        return folds.in_place(records["halves"], SKIPPED)
    return records["score"][folds.order.argsort()]
