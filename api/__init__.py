"""How far a spatial model can be trusted, and where to look next."""

import warnings
from importlib import import_module
from typing import Any

# Optuna and esda import a progress bar that we never show, and in a notebook it asks for widgets.
warnings.filterwarnings("ignore", "IProgress not found")

# Each name is imported on first use, so that the command line and every worker start at once.
_HOMES = {
    "InputError": "errors",
    "RunError": "errors",
    "Results": "workflows.results",
    "run": "workflows.running",
    "check": "workflows.running",
    "predict": "workflows.running",
    "status": "workflows.status",
    "evaluate": "workflows.validation.evaluate",
    "Search": "tasks.validation.search",
    "LeavePairOut": "tasks.validation.splitters",
    "LeaveOneOut": "tasks.validation.splitters",
    "DeadZoneKFold": "tasks.validation.splitters",
    "quoted_auc": "workflows.report.api",
    "prediction_rates": "workflows.report.api",
    "missed_deposits": "workflows.report.api",
    "new_ground_auc": "workflows.report.api",
    "variograms": "workflows.report.api",
    "suggest_radii": "workflows.report.api",
    "draft_study": "workflows.mapping.init",
    "build_stack": "workflows.mapping.api",
    "open_stack": "workflows.mapping.api",
    "sample_stack": "workflows.mapping.api",
    "applicability": "workflows.mapping.trust_api",
    "rank_spread": "workflows.mapping.trust_api",
    "MoranLGBMRegressor": "tasks.boosting.moran_boosters",
    "MoranXGBRegressor": "tasks.boosting.moran_boosters",
    "KrigingBoostRegressor": "tasks.boosting.kriging_boost",
    "diagnose": "tasks.boosting.diagnostics",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("deadzone")
    if name not in _HOMES:
        raise AttributeError(f"module 'deadzone' has no attribute '{name}'")
    return getattr(import_module(f"deadzone.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
