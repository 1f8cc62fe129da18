"""The report's account of a prospectivity study."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.storage.exports import write_csv
from deadzone.storage.runs import RunFolder
from deadzone.workflows.report import decisions, ground_figures, tables
from deadzone.workflows.report.decisions import TOP
from deadzone.workflows.report.findings import FEWEST_NEGATIVES, Findings
from deadzone.workflows.report.methods import LEAVE_PAIR_OUT, prospectivity_methods
from deadzone.workflows.report.parts import Account, Part, Picture, Section
from deadzone.workflows.report.validated import ValidatedRun
from deadzone.workflows.study import read_toml
from deadzone.workflows.validation.auc_figures import draw_curves
from deadzone.workflows.validation.auc_tables import long_table
from deadzone.workflows.wording import counted, length

REPLACED = ("Best new targets", "AUC lost without")
DRAWS = Picture(
    "draws",
    "The curves again, for each draw of the background. Every draw has the same deposits, so their spread is only "
    "a part of the uncertainty.",
)
NO_PAIRS = (
    "No AUC is quoted, because this study ran no leave-pair-out validation, and the other schemes are biased when "
    'deposits are few. Add "lpo" to its schemes for intervals, comparisons and rate curves.'
)


def account(folder: RunFolder, study: Path) -> Account:
    """Draws the figures and writes the tables that it speaks of."""
    run = ValidatedRun.read(folder)
    draw_curves(run.dataset, folder, run.reach, run.mapped)
    leaks = read_toml(study).get("validation", {}).get("hold_out_groups") is False and run.deposits["samples"].max() > 1
    if run.outcomes is None:
        sentences, warning, quoting, exploring = [NO_PAIRS], [], [], []
    else:
        findings = Findings(run, decisions.quoted(run), bool(leaks))
        sentences, warning = findings.sentences(), ["No model was shown to beat chance, so these may be noise."]
        warning *= not findings.any_skill
        quoting, exploring = _quoting(run, findings.quoted, folder), _exploring(run, folder)
    maps: list[Part] = []
    if folder.holds("targets.csv"):
        from deadzone.workflows.report.maps import map_parts, unlike_ground

        maps = [*warning, *map_parts(folder, run.models)]
        sentences += unlike_ground(folder)
    trusting = [_curves(run), *quoting, _schemes(run), DRAWS, *_variograms(run, folder)]
    sections = [
        Section("How far the models can be trusted", trusting),
        Section("In exploration's terms", exploring),
        Section("Maps and targets", maps),
        Section("Tables", [*tables.validation_tables(run), *tables.importance_tables(run)]),
    ]
    positives, negatives = int(run.labels.sum()), int((~run.labels).sum())
    in_samples = f" in {positives:,} samples" if positives > len(run.deposits) else ""
    subject = (
        f"A prospectivity study of {counted(len(run.deposits), 'deposit')}{in_samples} "
        f"against {counted(negatives, 'negative' if run.searched == 'negatives' else 'background cell')}."
    )
    methods, inputs = prospectivity_methods(run, bool(leaks)), tables.evidence_table(run)
    return Account(
        subject, sentences, sections, methods, LEAVE_PAIR_OUT, inputs, tables.dropped_tables(folder), REPLACED
    )


def _curves(run: ValidatedRun) -> Picture:
    return Picture(
        "auc_by_model",
        "AUC is how often a held-out deposit outranks a held-out negative, when every sample within the radius of "
        f"either is left out of training. Below: the distances from the {run.mapped} to the nearest known deposit. "
        "Read the curves above the tall bars.",
    )


def _schemes(run: ValidatedRun) -> Picture:
    caption = "Each model by itself."
    if {"loo", "kfold-pooled"} & set(run.dataset["scheme"].values):
        caption += " A pooled scheme ranks the scores of different fits together, which tends to lower its AUC."
    if "control_auc" in run.dataset:
        caption += " The dashed control loses as much data as the dead zones take, but not the neighbours."
    return Picture("auc_by_scheme", caption)


def _quoting(run: ValidatedRun, quoted: xr.Dataset, folder: RunFolder) -> list[Part]:
    _publish(folder, "quoted.csv", quoted.drop_dims("radius").to_dataframe(["model", "ground"]).reset_index())
    return [
        *tables.quote_tables(run, quoted),
        "Differences are paired: the models are compared on the same pairs. Each p-value and each verdict allows for "
        "the number of models. The intervals do not, and the best of many models tends to look better than it is.",
    ]


def _variograms(run: ValidatedRun, folder: RunFolder) -> list[Part]:
    if "evidence" not in run.dataset or np.isnan(usual := run.autocorrelation.usual_range):
        return []
    found = decisions.variogram_dataset(run.autocorrelation, run.dataset["feature"].values.tolist())
    table = found[["semivariance", "moran_i", "pairs"]].reset_coords(drop=True).to_dataframe(["feature", "distance"])
    _publish(folder, "variograms.csv", table.reset_index().rename(columns={"distance": "distance_m"}))
    ground_figures.draw_variograms(run, folder)
    caption = (
        "How alike the numeric evidence is at two negatives, by their distance. Where a line meets the dotted one, "
        f"places are no longer alike. The median of these ranges is {tables.range_text(run, usual)}."
    )
    return [Picture("variograms", caption)]


def _exploring(run: ValidatedRun, folder: RunFolder) -> list[Part]:
    rates, first = decisions.rates(run), length(run.radii[0], True)
    _publish(folder, "rates.csv", long_table(rates, ["prediction_rate", "success_rate", "complete"]))
    by_deposit = long_table(rates.reset_coords(), ["search_share", "row", "x", "y", "complete"])
    _publish(folder, "deposits.csv", by_deposit[["model", "radius_m", "row", "x", "y", "search_share", "complete"]])
    ground_figures.draw_rates(run, folder)
    ground_figures.draw_prediction_area(run, folder)
    ground_figures.draw_missed(run, folder, TOP)
    basis = {
        "ground": "The background was drawn evenly by area, so shares are shares of the ground.",
        "weighted background": "The background was drawn by weight, so its shares are not shares of the area.",
        "negatives": "Shares are shares of the negatives. They are shares of the area only if the negatives were "
        "drawn evenly over it.",
    }[run.searched]
    if run.dataset.sizes["pair"] < FEWEST_NEGATIVES * len(run.deposits):
        basis += f" Each deposit met fewer than {FEWEST_NEGATIVES} negatives, so its rank is rough: ask for more pairs."
    return [
        basis,
        Picture(
            "prediction_rates",
            "Prediction-rate curves: the held-out deposits that are found by searching from the top down, at each "
            "dead-zone radius. The success rate is that of deposits which the model was trained on, so it flatters. "
            "Ties count half, so a model that gives many places the same score shows a jump that no search would meet.",
        ),
        tables.rate_table(run, rates),
        Picture(
            "prediction_area",
            "Prediction-area plots, by dead-zone radius. A marker at 80 means 80% of the deposits in 20% of the "
            f"{run.searched}. The higher the crossing, the better; chance gives 50.",
        ),
        Picture(
            "missed_deposits",
            f"Deposits that each model ranks outside the top {TOP:.0%} of the {run.searched} when they are held out, "
            f"at a radius of {first}.",
        ),
        tables.missed_table(run),
    ]


def _publish(folder: RunFolder, name: str, table: pd.DataFrame) -> None:
    with folder.publish(name) as draft:
        write_csv(table, draft)
