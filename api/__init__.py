"""How far a spatial model can be trusted, and where to look next."""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # so that editors and type checkers see each signature
    from deadzone.errors import InputError as InputError
    from deadzone.errors import RunError as RunError
    from deadzone.tasks.boosting.diagnostics import diagnose as diagnose
    from deadzone.tasks.boosting.kriging_boost import KrigingBoostRegressor as KrigingBoostRegressor
    from deadzone.tasks.boosting.moran_boosters import MoranLGBMRegressor as MoranLGBMRegressor
    from deadzone.tasks.boosting.moran_boosters import MoranXGBRegressor as MoranXGBRegressor
    from deadzone.tasks.models.ensemble import EnsembleClassifier as EnsembleClassifier
    from deadzone.tasks.validation.place_splitters import BlockKFold as BlockKFold
    from deadzone.tasks.validation.place_splitters import MatchedKFold as MatchedKFold
    from deadzone.tasks.validation.search import Search as Search
    from deadzone.tasks.validation.splitters import DeadZoneKFold as DeadZoneKFold
    from deadzone.tasks.validation.splitters import LeaveOneOut as LeaveOneOut
    from deadzone.tasks.validation.splitters import LeavePairOut as LeavePairOut
    from deadzone.workflows.comparing import compare as compare
    from deadzone.workflows.drafting.draft import draft_study as draft_study
    from deadzone.workflows.evidence.api import build_stack as build_stack
    from deadzone.workflows.evidence.api import open_stack as open_stack
    from deadzone.workflows.evidence.api import sample_stack as sample_stack
    from deadzone.workflows.predicting import predict as predict
    from deadzone.workflows.prospectivity.api import missed_deposits as missed_deposits
    from deadzone.workflows.prospectivity.api import new_ground_auc as new_ground_auc
    from deadzone.workflows.prospectivity.api import prediction_rates as prediction_rates
    from deadzone.workflows.prospectivity.api import quoted_auc as quoted_auc
    from deadzone.workflows.prospectivity.api import suggest_radii as suggest_radii
    from deadzone.workflows.prospectivity.api import variograms as variograms
    from deadzone.workflows.prospectivity.trust_api import applicability as applicability
    from deadzone.workflows.prospectivity.trust_api import rank_spread as rank_spread
    from deadzone.workflows.results import Results as Results
    from deadzone.workflows.results import open_run as open_run
    from deadzone.workflows.running import check as check
    from deadzone.workflows.running import run as run
    from deadzone.workflows.status import status as status
    from deadzone.workflows.validation.evaluate import evaluate as evaluate

    __version__: str

# Optuna and esda import a progress bar that we never show, and in a notebook it asks for widgets.
warnings.filterwarnings("ignore", "IProgress not found")

# Each name is imported on first use, so that the command line and every worker start at once.
_HOMES = {
    "InputError": "errors",
    "RunError": "errors",
    "Results": "workflows.results",
    "run": "workflows.running",
    "check": "workflows.running",
    "predict": "workflows.predicting",
    "compare": "workflows.comparing",
    "open_run": "workflows.results",
    "status": "workflows.status",
    "evaluate": "workflows.validation.evaluate",
    "EnsembleClassifier": "tasks.models.ensemble",
    "Search": "tasks.validation.search",
    "LeavePairOut": "tasks.validation.splitters",
    "LeaveOneOut": "tasks.validation.splitters",
    "DeadZoneKFold": "tasks.validation.splitters",
    "MatchedKFold": "tasks.validation.place_splitters",
    "BlockKFold": "tasks.validation.place_splitters",
    "quoted_auc": "workflows.prospectivity.api",
    "prediction_rates": "workflows.prospectivity.api",
    "missed_deposits": "workflows.prospectivity.api",
    "new_ground_auc": "workflows.prospectivity.api",
    "variograms": "workflows.prospectivity.api",
    "suggest_radii": "workflows.prospectivity.api",
    "draft_study": "workflows.drafting.draft",
    "build_stack": "workflows.evidence.api",
    "open_stack": "workflows.evidence.api",
    "sample_stack": "workflows.evidence.api",
    "applicability": "workflows.prospectivity.trust_api",
    "rank_spread": "workflows.prospectivity.trust_api",
    "MoranLGBMRegressor": "tasks.boosting.moran_boosters",
    "MoranXGBRegressor": "tasks.boosting.moran_boosters",
    "KrigingBoostRegressor": "tasks.boosting.kriging_boost",
    "diagnose": "tasks.boosting.diagnostics",
}
__all__ = list(_HOMES)


def _load(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("deadzone")
    if name not in _HOMES:
        raise AttributeError(f"module 'deadzone' has no attribute '{name}'")
    return getattr(import_module(f"deadzone.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # or any misspelt name would pass
    __getattr__ = _load
