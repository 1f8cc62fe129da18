"""What the outcomes of a prospectivity study come to, as data, as tables and as findings."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import xarray as xr

from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import StoredRun
from deadzone.workflows.prospectivity import decisions
from deadzone.workflows.prospectivity.findings import Findings
from deadzone.workflows.prospectivity.validated import ValidatedRun
from deadzone.workflows.validation.auc_tables import long_table

FINE_TOPS = np.arange(501) / 500  # for figures; rates.csv has every fifth
DISTANCES_KEPT = 2000
NO_PAIRS = (
    "No AUC is quoted, because this study ran no leave-pair-out validation, and the other schemes are biased when "
    'deposits are few. Add "lpo" to its schemes for intervals, comparisons and rate curves.'
)


def assess(stored: StoredRun, folder: RunFolder) -> StoredRun:
    run, findings, lead = ValidatedRun(stored), [NO_PAIRS], stored.models[0]["name"]
    reach = decisions.reach_of(run)
    evenly = np.searchsorted(np.cumsum(reach.shares), (np.arange(DISTANCES_KEPT) + 0.5) / DISTANCES_KEPT)
    beyond = {"beyond": reach.beyond(run.radii.max())}
    found = {"reach": xr.Dataset({"distance": ("share", reach.distances[evenly])}, attrs=beyond)}
    if run.has_pairs:
        found |= {"quoted": decisions.quoted(run, reach), "rates": decisions.rates(run, FINE_TOPS)}
        judged = Findings(run, found["quoted"], found["rates"])
        findings, lead = judged.sentences(), judged.best
        _publish_rates(found["quoted"], found["rates"], folder)
    if "evidence" in run.dataset and (variograms := decisions.variograms_of(run))["usual_range"].notnull():
        found["variograms"] = variograms
        table = (
            variograms[["semivariance", "moran_i", "pairs"]]
            .reset_coords(drop=True)
            .to_dataframe(["feature", "distance"])
        )
        folder.write_csv("variograms.csv", table.reset_index().rename(columns={"distance": "distance_m"}))
    return replace(stored, assessment=found, lead=lead, findings=findings)


def _publish_rates(quoted: xr.Dataset, rates: xr.Dataset, folder: RunFolder) -> None:
    folder.write_csv("quoted.csv", quoted.drop_dims("radius").to_dataframe(["model", "ground"]).reset_index())
    folder.write_csv("rates.csv", long_table(rates.thin(top=5), ["prediction_rate", "success_rate", "complete"]))
    by_deposit = long_table(rates.reset_coords(), ["search_share", "row", "x", "y", "complete"])
    folder.write_csv("deposits.csv", by_deposit[["model", "radius_m", "row", "x", "y", "search_share", "complete"]])
