"""All that we need of other libraries' private names. Each function has a test, which a new release may fail."""

from typing import Any


def lightgbm_aliases() -> list[list[str]]:
    """The names of each setting. LightGBM takes many, ignores misspelt ones, and has no public list."""
    from lightgbm.basic import _ConfigAliases

    return list(_ConfigAliases._get_all_param_aliases().values())


def forget_lightgbm_objective(regressor: Any) -> None:
    """A fitted model need not carry about the training rows that a custom objective holds."""
    regressor.objective = regressor._objective = "regression"


def check_sklearn_settings(estimator: Any) -> None:
    """Raise the ValueError that `fit` would for a single setting, without data."""
    if type(estimator).__module__.startswith("sklearn.") and hasattr(estimator, "_parameter_constraints"):
        estimator._validate_params()
