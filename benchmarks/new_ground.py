"""Is the new-ground figure nearer to a map's true AUC than ordinary cross-validation? Does noise pass for skill?

    python benchmarks/new_ground.py belts [--draws 60]
    python benchmarks/new_ground.py noise [--draws 200]

A generated belt has 1,000 deposits, of which 30 are known. The truth is the AUC of the model fitted to all
samples, for the unknown deposits against random ground over the whole belt.
"""

import argparse

import numpy as np
import pandas as pd
import shapely
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from deadzone.tasks.decisions.quotes import Contest, radius_weights, usable_radii
from deadzone.tasks.decisions.radii import default_radii
from deadzone.tasks.decisions.reach import Reach
from deadzone.tasks.geodesy import Ruler
from deadzone.tasks.mapping.belt import generate_belt
from deadzone.tasks.validation.uncertainty import PairDesign
from deadzone.workflows.engine.executor import Executor
from deadzone.workflows.validation.auc import AucPlan, FoldModel

KNOWN, BACKGROUND, PAIRS = 30, 400, 600
EXPLORED = {"a fifth": 0.2, "half": 0.5, "all": 1.0}
MODELS = {
    "ridge": RidgeClassifier(),
    "knn": KNeighborsClassifier(40),
    "forest": RandomForestClassifier(25, random_state=0),
}
MODELS_OF_NOISE = {"ridge": RidgeClassifier()} | {f"knn{k}": KNeighborsClassifier(k) for k in (10, 40, 100)}


def quote(models, X, y, coords, pairs):
    """Each model's figure near the known deposits and on new ground, as a study with default radii finds them."""
    ground = Ruler()
    radii = default_radii(coords, ground, y, X)
    contenders = {name: FoldModel({"": model}, X) for name, model in models.items()}
    plan = AucPlan(contenders, y, coords, ground, None, radii, ["lpo"], pairs, 10, True, 0)
    with Executor(None, None, []) as executor:
        executor.run(plan.all_jobs, "Validation")
        outcomes = np.array(
            [[plan.outcomes(executor.journal, name, at) for at in range(len(radii))] for name in models]
        )
    complete, reach = ~np.isnan(outcomes).any(axis=2), Reach.of(coords[~y], coords[y], ground)
    design = PairDesign(plan.folds["lpo"], plan.deposits, coords, ground)
    learns = np.ones(len(models), dtype=bool)
    contest = Contest(design, lambda model, at: outcomes[model, at], np.array(radii), complete, ~learns, learns, 0.95)
    return contest.quotes(radius_weights(reach, np.array(radii), usable_radii(complete)))


def evidence(belt, xy):
    shears = shapely.distance(shapely.points(xy), shapely.multilinestrings(belt.faults[belt.major]))
    logged = [np.log(belt.at(name, xy)) for name in ("resistivity", "gold", "copper")]
    return np.column_stack([belt.at("magnetics", xy), belt.at("gravity", xy), *logged, shears])


def one_belt(seed):
    belt, random = generate_belt(seed, deposits=1000), np.random.default_rng(seed)
    places = random.uniform(belt.grid.bounds[:2], belt.grid.bounds[2:], (BACKGROUND + 2000, 2))
    coords = np.vstack([belt.deposits, places])
    X, y = evidence(belt, coords), np.arange(len(coords)) < len(belt.deposits)
    X = (X - X[~y].mean(axis=0)) / X[~y].std(axis=0)
    # Exploration spreads out from a first find, anywhere in the belt.
    from_first = np.linalg.norm(coords - coords[random.integers(y.sum())], axis=1)
    for explored, share in EXPLORED.items():
        within = np.flatnonzero(y & (from_first <= np.quantile(from_first[~y], share)))
        rows = np.append(random.permutation(within)[:KNOWN], y.sum() + np.arange(BACKGROUND))
        fresh = np.setdiff1d(np.arange(len(y)), rows)
        near, new = quote(MODELS, X[rows], y[rows], coords[rows], PAIRS)
        for at, (name, model) in enumerate(MODELS.items()):
            folds = StratifiedKFold(10, shuffle=True, random_state=seed)
            ordinary = cross_val_score(model, X[rows], y[rows], cv=folds, scoring="roc_auc").mean()
            truth = get_scorer("roc_auc")(clone(model).fit(X[rows], y[rows]), X[fresh], y[fresh])
            yield {
                "explored": explored,
                "model": name,
                "truth": truth,
                "10-fold": ordinary - truth,
                "near": near[at].auc - truth,
                "new": new[at].auc - truth,
                "new covers": new[at].ci_low <= truth <= new[at].ci_high,
            }


def show_belts(rows):
    errors = pd.DataFrame(rows)
    print(f"{errors['new'].isna().sum()} of {len(errors)} had no figure for new ground.")
    cases = errors.dropna().groupby(["explored", "model"], sort=False)
    rmse = cases[["10-fold", "near", "new"]].agg(lambda error: np.sqrt(np.mean(error**2)))
    means = cases.mean().rename(columns={name: f"{name} bias" for name in rmse})
    print(rmse.add_suffix(" RMSE").join(means).round(3).to_string())


def one_noise(belt, seed):
    """Smooth evidence, and deposits placed without regard to it or to each other."""
    for deposits in (15, 30, 100):
        random = np.random.default_rng([deposits, seed])
        coords = random.uniform(belt.grid.bounds[:2], belt.grid.bounds[2:], (deposits + BACKGROUND, 2))
        X, y = evidence(belt, coords), np.arange(len(coords)) < deposits
        near, new = quote(MODELS_OF_NOISE, (X - X.mean(axis=0)) / X.std(axis=0), y, coords, 3 * PAIRS)
        yield {
            "deposits": deposits,
            "best AUC": max(each.auc for each in near + new),
            "an interval excludes chance": any(each.ci_low > 0.5 for each in near + new),
            "skill is claimed": any(each.beats_chance for each in near + new),
        }


def show_noise(rows):
    print(pd.DataFrame(rows).groupby("deposits").mean().round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["belts", "noise"])
    parser.add_argument("--draws", type=int)
    arguments = parser.parse_args()
    if arguments.what == "belts":
        show_belts([row for seed in range(arguments.draws or 60) for row in one_belt(seed)])
    else:
        belt = generate_belt(0)
        show_noise([row for seed in range(arguments.draws or 200) for row in one_noise(belt, seed)])
