"""A paragraph that can go into a paper, and what to cite with it."""

from __future__ import annotations

from importlib.metadata import version
from typing import TYPE_CHECKING

from deadzone.workflows.wording import counted, length

if TYPE_CHECKING:
    from deadzone.storage.stored_run import StoredRun
    from deadzone.workflows.prospectivity.validated import ValidatedRun

LEAVE_PAIR_OUT = (
    "Airola, A., Pohjankukka, J., Torppa, J., Middleton, M., Nykänen, V., Heikkonen, J. and Pahikkala, T. (2019). "
    "The spatial leave-pair-out cross-validation method for reliable AUC estimation of spatial classifiers. "
    "Data Mining and Knowledge Discovery 33, 730–747. doi:10.1007/s10618-018-00607-x"
)
MORAN_BOOSTING = (
    "Geerts, M., vanden Broucke, S. and De Weerdt, J. (2024). A spatial loss function for gradient boosted trees. "
    "CEUR Workshop Proceedings."
)


def prospectivity_methods(run: ValidatedRun) -> str:
    dataset = run.dataset
    radii = f"{length(run.radii[0], True)}" + (f" to {length(run.radii[-1], True)}" if len(run.radii) > 1 else "")
    opening = (
        f"Classifiers were validated with deadzone {version('deadzone')} (seed {run.stored.seed}), on "
        f"{counted(len(run.deposits), 'deposit')} and {counted(int((~run.labels).sum()), 'negative')}, with dead zones "
        f"of {radii} (Airola et al. 2019)."
    )
    if not run.has_pairs:
        return f"{opening} The schemes were {', '.join(dataset['scheme'].values)}."
    pairs, possible = dataset.sizes["pair"], int(run.labels.sum()) * int((~run.labels).sum())
    chosen = f"each of the {pairs:,}" if pairs == possible else f"a sample of {pairs:,} of the {possible:,}"
    asked = (dataset["pairs_scored"] + dataset["pairs_skipped"]).sel(scheme="lpo").min().item()
    fewer = f" Costly models got {asked:,} of these pairs." if asked < pairs else ""
    own = (
        ", and without the rest of the held-out deposit"
        if run.deposits["samples"].max() > 1 and not run.leaks_groups
        else ""
    )
    return (
        f"{opening} For {chosen} pairs of a positive and a negative, the model was fitted without the samples within "
        f"the radius of either{own}.{fewer} "
        "AUC is the share of pairs in which the positive scored higher, with ties as half, "
        "averaged within each deposit first. Pairs with too little left to train on were skipped, and no figure with "
        f"skipped pairs is quoted. The {100 * run.stored.confidence:g}% intervals and the paired tests take the "
        "deposit as the unit; tests among several models are Bonferroni-adjusted. The AUC on new ground is the mean, "
        f"over the {run.mapped}, of the curve's value at the distance to the nearest {run.anchor}, with the curve "
        "taken as straight between radii and level outside them."
    )


def regression_methods(run: StoredRun) -> str:
    dataset = run.results
    train, validation, test = (int((dataset["row_split"] == part).sum()) for part in ("train", "validation", "test"))
    tuned = f", with settings chosen on {counted(validation, 'validation row')}," if dataset.sizes["trial"] else ""
    fitted = f"to {train:,} training rows{tuned} and scored once on {test:,} test rows."
    if "fold" in dataset.coords:
        fitted = (
            f"and scored on all {test:,} rows, in {int(dataset['fold'].max()) + 1} folds whose distances to the "
            "nearest training row match those of the ground to be predicted (kNNDM; Linnenbrink et al. 2024). The "
            "error near the samples is that of random folds."
        )
        if dataset.sizes["trial"]:
            fitted += " Each fold was predicted with settings that were tuned without it."
    distance = (
        " Error against distance was measured at a sample of test points, each predicted without the training rows "
        "within the radius of it. Points shared a fit where that cost none of them over 2% of its training rows."
    )
    return (
        f"Models of {run.target} were fitted with deadzone {version('deadzone')} {fitted} Following Geerts et al. "
        "(2024), spatial pattern was measured by Moran's I of the absolute errors, with equal weights on "
        f"{run.trust['neighbours']} nearest neighbours, and by the share of points whose local Moran's I is "
        "significant (two-sided, 999 permutations, α = 0.05, mean of 10 repeats). Intervals of the RMSE and paired "
        "t-tests of squared errors take up to 16 spatial blocks of the test rows as their units; tests are "
        f"Bonferroni-adjusted for the number of models.{distance if 'distance_fits' in dataset else ''}"
    )
