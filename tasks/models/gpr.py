"""Approximate Gaussian process regression, a baseline of the second paper."""

from deadzone.tasks.models.family import Family

ESTIMATOR = "deadzone.tasks.boosting.gaussian_process.GPRegressor"
FAMILIES = [
    Family(
        "gpr",
        ESTIMATOR,
        regression=True,
        extra=("torch", "gpytorch"),
        knows_place=True,
        takes_coords=True,
        by_epoch=True,
    )
]
