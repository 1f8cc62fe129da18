"""The positional encoder graph neural network, a baseline of the second paper."""

from deadzone.tasks.models.family import Family

ESTIMATOR = "deadzone.tasks.boosting.pe_gnn.PEGNNRegressor"
SPACE = {"moran_weight": (0.25, 0.5, 0.75), "embedding_size": (32, 64)}
FAMILIES = [
    Family(
        "pe-gnn",
        ESTIMATOR,
        regression=True,
        extra=("torch",),
        knows_place=True,
        takes_coords=True,
        space=SPACE,
        by_epoch=True,
    )
]
