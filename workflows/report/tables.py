"""The tables of a prospectivity report."""

from __future__ import annotations

import numpy as np
import pandas as pd
import xarray as xr

from deadzone.workflows.prospectivity.decisions import TOP
from deadzone.workflows.prospectivity.findings import ground_names
from deadzone.workflows.prospectivity.validated import ValidatedRun
from deadzone.workflows.report.ground_figures import shown_radii
from deadzone.workflows.report.parts import PageTable, Part
from deadzone.workflows.report.summaries import auc_tables, draw_tables
from deadzone.workflows.validation.auc_tables import FOOTNOTE, has_partial_figures
from deadzone.workflows.wording import length, p_value, percent, with_interval, with_places

MOST_ROWS = 20


def quote_tables(run: ValidatedRun, quoted: xr.Dataset) -> list[PageTable]:
    tables = []
    for ground, where in ground_names(run).items():
        quotes = quoted.drop_dims("radius").sel(ground=ground).to_dataframe()
        if quotes["auc"].isna().all():
            continue
        rows = [
            {
                "model": quote.Index,
                f"AUC ({100 * quoted.confidence:g}% interval)": with_interval(quote.auc, quote.ci_low, quote.ci_high),
                "beats chance": "pairs skipped"
                if np.isnan(quote.auc)
                else "yes"
                if quote.beats_chance
                else "not clearly",
                "behind the best": _lead(quote.behind_best, quote.behind_best_p),
                "ahead of the stronger baseline": _lead(quote.over_baseline, quote.over_baseline_p),
            }
            for quote in quotes.sort_values("auc", ascending=False, kind="stable").itertuples()
        ]
        frame = pd.DataFrame(rows)
        tables.append(PageTable(where.capitalize(), frame.loc[:, (frame != "–").any()]))
    return tables


def rate_table(run: ValidatedRun, rates: xr.Dataset) -> PageTable:
    found, columns = rates["prediction_rate"].sel(top=TOP).values, {"model": run.models}
    for at in shown_radii(run):
        shares = zip(found[:, at], run.complete[:, at], strict=True)
        columns[length(run.radii[at], True)] = [percent(share) if whole else "–" for share, whole in shares]
    columns["trained on"] = list(map(percent, rates["success_rate"].sel(top=TOP).values))
    caption = f"Deposits in the top {TOP:.0%} of the {run.searched}, by dead-zone radius"
    return PageTable(
        caption + (" (– where pairs were skipped)" if not run.complete.all() else ""),
        pd.DataFrame(columns),
        "rates.csv",
    )


def missed_table(run: ValidatedRun, rates: xr.Dataset) -> Part:
    own = ~run.dataset["baseline"].values
    shares, misses = rates["search_share"].values[own, 0], rates["missed"].values[own, 0]
    if not misses.any():
        return f"No model misses a deposit that it scored at a radius of {length(run.radii[0], True)}."
    order = np.lexsort((-np.nansum(shares, axis=0), -misses.sum(axis=0)))[: misses.any(axis=0).sum()]
    places = with_places(run.deposits[["row", "x", "y"]].iloc[order], ["x", "y"]).astype({"row": str})
    cells = np.where(misses, np.char.mod("%.0f%%", 100 * shares), np.where(np.isnan(shares), "–", ""))
    ranks = pd.DataFrame(cells[:, order].T, places.index, np.array(run.models)[own])
    caption = (
        f"Missed deposits: the share of the {run.searched} that outranks each, where it is over {TOP:.0%}. "
        "Rows of the samples count from 0."
    )
    return PageTable(caption, pd.concat([places, ranks], axis=1), "deposits.csv", MOST_ROWS)


def evidence_table(run: ValidatedRun) -> list[PageTable]:
    if "evidence" not in run.dataset:
        return []
    evidence, variograms = run.dataset["evidence"], run.stored.assessment.get("variograms")
    columns = {
        "feature": evidence["feature"].values,
        "lowest": evidence.min("sample").values,
        "highest": evidence.max("sample").values,
        "mean at positives": evidence.values[run.labels].mean(axis=0),
        "mean at negatives": evidence.values[~run.labels].mean(axis=0),
        "variogram range": [range_text(variograms, metres) for metres in variograms["range"].values]
        if variograms
        else "–",
    }
    return [PageTable("Numeric evidence at the samples, in its own units", pd.DataFrame(columns), most_rows=30)]


def range_text(variograms: xr.Dataset, metres: float) -> str:
    lags = variograms["distance"].values
    if np.isnan(metres):
        return "–"
    if np.isinf(metres):
        return f"over {length(lags[-1])}"
    return f"{'under' if metres == lags[0] else 'about'} {length(metres)}"


def dropped_tables(listing: pd.DataFrame | None) -> list[PageTable]:
    if listing is None or (listing := listing[listing["status"] != "used"]).empty:
        return []
    shown = with_places(listing.drop(columns=["group", "cells"]), ["x", "y"]).sort_values("status", kind="stable")
    return [PageTable("Rows that were left out or merged", shown, "occurrences.csv", MOST_ROWS)]


def validation_tables(run: ValidatedRun) -> list[Part]:
    """Those of the terminal, at the radii that a page has room for."""
    shown = run.dataset.isel(radius=shown_radii(run)).drop_dims("layer", errors="ignore")
    tables = auc_tables(shown, run.stored.confidence) | draw_tables(shown)
    parts: list[Part] = [PageTable(title, frame) for title, frame in tables.items()]
    return [*parts, FOOTNOTE] if has_partial_figures(shown) else parts


def importance_tables(run: ValidatedRun) -> tuple[list[Part], list[Part]]:
    """That of the leading model, and the others', at the first, middle and last radius without skipped pairs."""
    tables: tuple[list[Part], list[Part]] = [], []
    for name, complete in zip(run.models, run.complete, strict=True) if "layer_loss" in run.dataset else ():
        losses = run.dataset[["layer_loss", "layer_loss_low", "layer_loss_high"]].sel(model=name)
        losses = losses.dropna("layer", how="all").isel(radius=complete).dropna("radius", how="all")
        if not losses["layer_loss"].size:
            continue
        losses = losses.sortby(-losses["layer_loss"].mean("radius"))
        columns = {"layer": losses["layer"].values.tolist()}
        for at in sorted({0, losses.sizes["radius"] // 2, losses.sizes["radius"] - 1}):
            figures = losses.isel(radius=at).to_dataarray().values.T
            columns[length(losses["radius"].values[at], True)] = [
                with_interval(loss, low, high, "z.3f") for loss, low, high in figures
            ]
        caption = f"AUC that '{name}' loses without each layer, with intervals. Layers that overlap hide each other."
        tables[name != run.stored.lead].append(PageTable(caption, pd.DataFrame(columns), "importance.csv"))
    return tables


def _lead(difference: float, p: float) -> str:
    test = "" if np.isnan(p) else f" (p {'' if p < 0.001 else '= '}{p_value(p)})"
    return "–" if np.isnan(difference) else f"{difference:z.3f}{test}".replace("-", "−")
