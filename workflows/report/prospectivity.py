"""What the report says of a prospectivity study."""

from __future__ import annotations

import xarray as xr

from deadzone.storage.runs import RunFolder
from deadzone.storage.stored_run import StoredRun
from deadzone.tasks.mapping.background import EFFORT_SHARE
from deadzone.workflows.prospectivity.decisions import TOP
from deadzone.workflows.prospectivity.findings import FEWEST_NEGATIVES
from deadzone.workflows.prospectivity.validated import ValidatedRun
from deadzone.workflows.report import ground_figures, tables
from deadzone.workflows.report.auc_figures import draw_curves
from deadzone.workflows.report.maps import map_chapters
from deadzone.workflows.report.methods import LEAVE_PAIR_OUT, prospectivity_methods
from deadzone.workflows.report.parts import Chapter, Content, Illustration, Part
from deadzone.workflows.wording import counted, length

QUESTIONS = {
    "ground": "The background is random ground, so the models answer: where is ground like that of the known deposits? "
    "That includes being where people have looked. With `effort`, they would answer: of the places where people "
    "looked, which hold deposits?",
    "explored sites": f"Of the background, {EFFORT_SHARE:.0%} is sites where people looked, so the models answer: "
    "of such places, which hold deposits? That cancels much of the bias of exploration, and its AUC is often lower. "
    "Against random ground they would answer: where is ground like that of the known deposits?",
    "weighted background": "The background was drawn by weight, so the models answer: how do the deposits differ from "
    "the ground that weighs most?",
    "background and absences": "The negatives are random ground and barren sites, so the models answer: "
    "where is ground like that of the known deposits, and unlike that where nothing was found?",
    "negatives": "The models answer: how do the positives differ from the study's own negatives?",
}
DRAWS = Illustration(
    "draws",
    "The curves again, for each draw of the background. Every draw has the same deposits, so their spread is only "
    "a part of the uncertainty.",
)


def prospectivity_content(stored: StoredRun, folder: RunFolder) -> Content:
    """Draws the figures that it speaks of."""
    run, found = ValidatedRun(stored), stored.assessment
    draw_curves(run.dataset, stored.confidence, folder, found["reach"], (run.mapped, run.say(run.anchor)))
    quoting = _quoting(run, found["quoted"]) if run.has_pairs else []
    exploring = _exploring(run, found["rates"], folder) if run.has_pairs else []
    maps = map_chapters(stored, folder) if stored.maps else None
    if maps and run.has_pairs and not found["quoted"]["beats_chance"].sel(model=~found["quoted"]["baseline"]).any():
        maps.answer.parts.append("No model was shown to beat chance, so these may be noise.")
    own, others = tables.importance_tables(run)
    further = [
        _schemes(run),
        DRAWS,
        *_variograms(found.get("variograms"), folder),
        *tables.validation_tables(run),
        *others,
    ]
    chapters = [
        *([maps.answer] if maps else []),
        Chapter(
            "How far to trust it", [QUESTIONS[run.searched], _curves(run), *quoting, *(maps.trust if maps else [])]
        ),
        Chapter("What the layers do", [*(maps.responses if maps else []), *own]),
        Chapter("How much must be searched", exploring, folded=True),
        *([maps.others] if maps else []),
        Chapter("Further curves and tables", further, folded=True),
    ]
    positives, negatives = int(run.labels.sum()), int((~run.labels).sum())
    in_samples = f" in {positives:,} samples" if positives > len(run.deposits) else ""
    subject = (
        f"A study of {counted(len(run.deposits), 'deposit')}{in_samples} "
        f"against {counted(negatives, 'negative' if run.searched == 'negatives' else 'background cell')}."
    )
    inputs, dropped = tables.evidence_table(run), tables.dropped_tables(stored.listing)
    return Content(subject, chapters, [prospectivity_methods(run), LEAVE_PAIR_OUT], inputs, dropped)


def _curves(run: ValidatedRun) -> Illustration:
    return Illustration(
        "auc_by_model",
        "AUC is how often a held-out deposit outranks a held-out negative, when every sample within the radius of "
        f"either is left out of training. Below: the distances from the {run.mapped} to the nearest {run.anchor}. "
        "Read the curves above the tall bars.",
    )


def _schemes(run: ValidatedRun) -> Illustration:
    caption = "Each model by itself."
    if {"loo", "kfold-pooled"} & set(run.dataset["scheme"].values):
        caption += " A pooled scheme ranks the scores of different fits together, which tends to lower its AUC."
    if "control_auc" in run.dataset:
        caption += " The dashed control loses as much data as the dead zones take, but not the neighbours."
    return Illustration("auc_by_scheme", caption)


def _quoting(run: ValidatedRun, quoted: xr.Dataset) -> list[Part]:
    return [
        *tables.quote_tables(run, quoted),
        "Differences are paired: the models are compared on the same pairs. Each p-value and each verdict allows for "
        "the number of models. The intervals do not, and the best of many models tends to look better than it is.",
    ]


def _variograms(found: xr.Dataset | None, folder: RunFolder) -> list[Part]:
    if found is None:
        return []
    ground_figures.draw_variograms(found, folder)
    usual = tables.range_text(found, float(found["usual_range"]))
    caption = (
        "How alike the numeric evidence is at two negatives, by their distance. Where a line meets the dotted one, "
        f"places are no longer alike. The median of these ranges is {usual}."
    )
    return [Illustration("variograms", caption)]


def _exploring(run: ValidatedRun, rates: xr.Dataset, folder: RunFolder) -> list[Part]:
    first = length(run.radii[0], True)
    for draw in ground_figures.draw_rates, ground_figures.draw_prediction_area, ground_figures.draw_missed:
        draw(run, rates, folder)
    basis = {
        "ground": "The background was drawn evenly by area, so shares are shares of the ground.",
        "weighted background": "The background was drawn by weight, so its shares are not shares of the area.",
        "explored sites": "The background is mostly explored sites, so its shares are not shares of the area.",
        "background and absences": "Absences are among the negatives, so shares are not shares of the area.",
        "negatives": "Shares are shares of the negatives. They are shares of the area only if the negatives were "
        "drawn evenly over it.",
    }[run.searched]
    if run.dataset.sizes["pair"] < FEWEST_NEGATIVES * len(run.deposits):
        basis += f" Each deposit met fewer than {FEWEST_NEGATIVES} negatives, so its rank is rough: ask for more pairs."
    return [
        basis,
        Illustration(
            "prediction_rates",
            "Prediction-rate curves: the held-out deposits that are found by searching from the top down, at each "
            "dead-zone radius. The success rate is that of deposits which the model was trained on, so it flatters. "
            "Ties count half, so a model that gives many places the same score shows a jump that no search would meet.",
        ),
        tables.rate_table(run, rates),
        Illustration(
            "prediction_area",
            "Prediction-area plots, by dead-zone radius. A marker at 80 means 80% of the deposits in 20% of the "
            f"{run.searched}. The higher the crossing, the better; chance gives 50.",
        ),
        Illustration(
            "missed_deposits",
            f"Deposits that each model ranks outside the top {TOP:.0%} of the {run.searched} when they are held out, "
            f"at a radius of {first}.",
        ),
        tables.missed_table(run, rates),
    ]
