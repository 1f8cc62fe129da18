"""All that is known of one type of model, as one value."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from deadzone.errors import InputError

if TYPE_CHECKING:
    from deadzone.tasks.encoding import Encoding
    from deadzone.tasks.learners.refit import FastPath

Scorer = Callable[[Mapping[str, np.ndarray]], np.ndarray]  # from each layer's values to each cell's score


@dataclass(frozen=True)
class Range:
    """Values to search. Whole numbers if both ends are."""

    low: float
    high: float
    log: bool = False
    step: float | None = None


Space = Mapping[str, Range | tuple[Any, ...]]


@dataclass(frozen=True)
class Fit:
    """An estimator that was fitted to `encoding.matrix(columns)`."""

    estimator: Any
    encoding: Encoding
    columns: Any
    labels: np.ndarray


@dataclass(frozen=True)
class Family:
    name: str  # its `type` in a study
    estimator: str  # the import path of its class
    regression: bool = False
    is_type: bool = True  # or else a study gets it in another way
    version: int = 1  # raise it when its results change

    defaults: Mapping[str, Any] = field(default_factory=dict)
    fixed: Mapping[str, Any] = field(default_factory=dict)  # settings that a study may not change
    complete: Callable[[dict[str, Any]], dict[str, Any]] = dict  # adds the settings that follow from others
    further_settings: Callable[[], Collection[str]] = tuple  # that its signature does not show
    extra: tuple[str, ...] = ()  # the libraries that it needs, if they are optional

    takes_frames: bool = False  # raw values and `category` columns, in place of standard scores and indicators
    takes_sparse: bool = False  # and then fits the same model sooner, where most columns are indicators
    balanced: bool = False  # its probabilities take the classes as equally common, whatever its settings
    is_additive: bool = False  # its score is a sum over the layers
    leads: bool = False  # the findings speak of it, unless another model is clearly better
    costly_from: float = 0  # the columns from which its folds are dear, so that by default it gets fewer pairs
    learns: bool = True  # or else its one feature is its score, as it is
    knows_place: bool = False  # whether or not the coordinates are among its features
    takes_coords: bool = False  # it is a `SpatialRegressor`, which codes its own features
    handles_skew: bool = False  # so it gets the target as it is, and never its logarithm
    takes_time: bool = False  # `fit` takes each row's time

    fast_path: type[FastPath] | None = None
    map_scorer: Callable[[Fit], Scorer | None] | None = None  # None for settings that it does not know
    table: tuple[str, Callable[[Any], Any]] | None = None  # a file, and its lines from a fitted estimator

    space: Space = field(default_factory=dict)  # searched unless a study pins it
    small_space: Space = field(default_factory=dict)  # in its place where a search in folds has few rows
    first_trial: Mapping[str, Any] = field(default_factory=dict)
    by_epoch: bool = False  # stopped at its best validation epoch

    def estimator_class(self) -> Any:
        if not all(map(find_spec, self.extra)):
            raise InputError(
                f"it needs {' and '.join(self.extra)}. Install the extra: pip install 'deadzone[baselines]'"
            )
        module, _, name = self.estimator.replace(":", ".").rpartition(".")
        try:
            found = getattr(import_module(module), name)
        except OSError as error:
            raise InputError(f"{module} cannot load: {error}. Install OpenMP (libgomp1, or libomp on macOS).") from None
        except (ImportError, AttributeError, TypeError) as error:
            cause = f"'{self.estimator}' cannot be imported: {error}"
            raise InputError(f"{cause}. Check the path, and install its package.") from None
        if not (isinstance(found, type) and hasattr(found, "fit") and hasattr(found, "get_params")):
            raise InputError(
                f"'{self.estimator}' is not a scikit-learn estimator class. Give one, such as sklearn.svm.SVC."
            )
        return found
