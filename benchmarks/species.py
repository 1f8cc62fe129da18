"""The NCEAS benchmark: fit to presences and 2,000 background points, and score on independent surveys.

    uv run python benchmarks/species.py [maxent]    # MaxEnt needs `pip install elapid`

With effort, 80% of the background is drawn from the sites of the region's other records of the same group.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import deadzone
from deadzone.tasks.mapping.background import EFFORT_SHARE

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "species"
CATEGORIES, BACKGROUND = ["ontveg", "vegsys", "calc"], 2000


def species(effort):
    """Each one's region, training rows and labels, and its surveys and what they found."""
    for region in "awt", "can", "nsw", "swi":
        presences, background, surveys = (
            pd.read_parquet(DATA / f"{region}_{part}.parquet") for part in ("presences", "background", "surveys")
        )
        features = [name for name in background if name in surveys and name not in ("x", "y")]
        types = {name: "category" for name in CATEGORIES if name in features}
        for number, (name, own) in enumerate(presences.groupby("species")):
            if len(own) < 3:
                continue
            group, ground = own["group"].iloc[0], background.sample(BACKGROUND, random_state=number)
            if effort:
                sites = presences[presences["group"] == group].drop_duplicates(["x", "y"])
                sites = sites[~sites.set_index(["x", "y"]).index.isin(own.set_index(["x", "y"]).index)]
                count = round(EFFORT_SHARE * BACKGROUND)
                drawn = np.resize(np.random.default_rng(number).permutation(len(sites)), count)
                ground = pd.concat([sites.iloc[drawn], ground.head(BACKGROUND - count)])
            X, tested = pd.concat([own, ground])[features], surveys[surveys["group"] == group]
            yield region, X.astype(types), np.arange(len(X)) < len(own), tested[features].astype(types), tested[name]


def ensemble(X, y, new):
    return deadzone.EnsembleClassifier().fit(X, y).predict_proba(new)[:, 1]


def maxent(X, y, new):
    import elapid

    known = pd.concat([X, new]).astype({name: "category" for name in CATEGORIES if name in X})
    model = elapid.MaxentModel(n_cpus=1)
    model.fit(known[: len(X)], y.astype(int))
    seen = {name: new[name].where(new[name].isin(X[name]), X[name].mode()[0]) for name in CATEGORIES if name in X}
    return np.ravel(model.predict(new.assign(**seen)))


def scores(model, effort):
    rows = []
    for region, X, y, new, found in species(effort):
        if not rows:
            model(X, y, new)  # compiling
        began = time.process_time()
        predicted = model(X, y, new)
        rows.append((region, time.process_time() - began, roc_auc_score(found, predicted)))
    return pd.DataFrame(rows, columns=["region", "seconds", "auc"])


if __name__ == "__main__":
    with threadpool_limits(1):
        for model in [ensemble, maxent] if "maxent" in sys.argv else [ensemble]:
            for effort in False, True:
                table = scores(model, effort)
                regions = table.groupby("region")["auc"].mean().round(3).to_dict()
                print(
                    f"{model.__name__}, effort {effort}: AUC {table['auc'].mean():.4f} {regions}, "
                    f"{table['seconds'].mean():.3f} CPU s each, {len(table)} species"
                )
