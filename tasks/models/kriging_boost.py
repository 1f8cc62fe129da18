"""Kriging boost, which needs no tuning."""

from deadzone.tasks.models.family import Family

FAMILIES = [
    Family(
        "kriging-boost",
        "deadzone.tasks.boosting.kriging_boost.KrigingBoostRegressor",
        regression=True,
        version=4,
        fixed={"n_jobs": 1},
        knows_place=True,
        takes_time=True,
        takes_coords=True,
        handles_skew=True,
    )
]
