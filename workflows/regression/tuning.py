"""The search for a model's settings: one task a trial, and the same trials on any number of workers."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from deadzone.errors import InputError
from deadzone.storage.journal import Journal
from deadzone.storage.keys import content_key
from deadzone.workflows.jobs import Job, explain
from deadzone.workflows.regression.models import BOOSTER_SPACE, FIRST_TRIAL, ModelRecipe, Range, Space
from deadzone.workflows.regression.observations import Rows

# Trial t knows the results of exactly the trials up to t − LAG, so that many of one model can run at once.
LAG = 4
OPENING_TRIALS = 10  # one usual setting, then random ones


@dataclass(frozen=True)
class Trial:
    params: dict[str, Any]
    rmse: float | None = None  # on the validation rows
    stopped_at: int | None = None  # the best epoch or round
    error: str | None = None


def trial_count(recipe: ModelRecipe, budget: int) -> int:
    """0 for a model that has nothing left to choose."""
    if not recipe.space and not recipe.stops_early:
        return 0
    grid = _grid(recipe.space)
    return budget if grid is None else min(budget, len(grid))


def _grid(space: Space) -> list[dict[str, Any]] | None:
    """Every combination, if no setting is a range."""
    lists = [choices for choices in space.values() if isinstance(choices, tuple)]
    return [dict(zip(space, values, strict=True)) for values in product(*lists)] if len(lists) == len(space) else None


@dataclass(frozen=True)
class TrialWork:
    """A trial on a worker. It is given no test row."""

    recipe: ModelRecipe
    train: Rows
    validation: Rows

    def __call__(self, start: int, stop: int, params: dict[str, Any]) -> bytes:
        recipe = self.recipe.using(params)
        try:
            model = recipe.fit(self.train, self.validation if recipe.stops_early else None)
            rmse = float(np.sqrt(np.mean((model.predict(self.validation.columns) - self.validation.y) ** 2)))
            trial = Trial(params, rmse, int(model.best_iteration_) if recipe.stops_early else None)
            if not np.isfinite(rmse):
                trial = Trial(params, error="its predictions are not finite")
        except (ImportError, MemoryError, OSError):
            raise  # the worker's fault, not the settings': the next run tries again
        except Exception as error:
            trial = Trial(params, error=explain(error).strip().splitlines()[0])
        return json.dumps(asdict(trial)).encode()


@dataclass(kw_only=True, eq=False)
class TrialSearch(Job):
    """Trials over a whole grid, or Optuna's, replayed from the journal whenever a run resumes."""

    model: str
    recipe: ModelRecipe
    space: Space
    grid: list[dict[str, Any]] | None
    _asked: list[Any] = field(default_factory=list)
    _finished: dict[int, Trial] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, recipe: ModelRecipe, train: Rows, validation: Rows, trials: int) -> TrialSearch:
        space = recipe.space
        if isinstance(span := space.get("n_neighbors"), Range):
            space["n_neighbors"] = replace(span, high=min(span.high, len(train.y) - 1))
        work = TrialWork(recipe, train.only(recipe.columns), validation.only(recipe.columns))
        method = repr(space), FIRST_TRIAL, LAG, OPENING_TRIALS
        return cls(
            key=content_key("trials", recipe.key, work.train.key, work.validation.key, method),
            name=f"model '{name}'",
            size=trials,
            work=work,
            unit="trial",
            block=1,
            model=name,
            recipe=recipe,
            space=space,
            grid=_grid(space),
        )

    def released(self, journal: Journal) -> int:
        gaps = journal.missing(self.key, self.size)
        return min(gaps[0][0] + LAG, self.size) if gaps and self.grid is None else self.size

    def arguments(self, start: int, journal: Journal) -> tuple[Any, ...]:
        if self.grid is not None:
            return (self.grid[start],)
        from optuna.trial import TrialState

        while (number := len(self._asked)) <= start:
            if number >= LAG:
                rmse = self._trial(number - LAG, journal).rmse
                self._study.tell(number - LAG, rmse, TrialState.FAIL if rmse is None else TrialState.COMPLETE)
            self._asked.append(self._study.ask(_distributions(self.space)).params)
        return (self._asked[start],)

    def interim(self, journal: Journal) -> dict[str, Any] | None:
        done = [self._trial(start, journal) for start, _, _ in list(journal.blocks(self.key)) if start < self.size]
        scores = [trial.rmse for trial in done if trial.rmse is not None]
        return {"model": self.model, "trials": len(done), "best validation RMSE": min(scores)} if scores else None

    def trials(self, journal: Journal) -> list[Trial]:
        return [self._trial(number, journal) for number in range(self.size)]

    def best(self, journal: Journal) -> tuple[int, ModelRecipe]:
        """The best trial's number, and a recipe that needs no validation rows to give its model again."""
        trials = self.trials(journal)
        scored = [(trial.rmse, number) for number, trial in enumerate(trials) if trial.rmse is not None]
        if not scored:
            cause = Counter(trial.error for trial in trials).most_common(1)[0][0]
            raise InputError(f"All {len(trials)} trials of {self.name} failed: {cause}\nCheck the model's params.")
        number = min(scored)[1]
        params = dict(trials[number].params)
        if self.recipe.kind.by_epoch:
            params["epochs"] = trials[number].stopped_at
        elif self.recipe.stops_early:
            params |= {"n_estimators": trials[number].stopped_at, "early_stopping_rounds": None}
        return number, self.recipe.using(params)

    def _trial(self, number: int, journal: Journal) -> Trial:
        if number not in self._finished:
            for start, _, payload in journal.blocks(self.key):
                if start not in self._finished:
                    self._finished[start] = Trial(**json.loads(payload))
        return self._finished[number]

    @cached_property
    def _study(self) -> Any:
        """Its opening trials have the same booster settings with and without the Moran loss, so that they compare."""
        from optuna.samplers import RandomSampler, TPESampler

        study = _quiet_study(TPESampler(seed=self.recipe.seed, n_startup_trials=OPENING_TRIALS - LAG + 1))
        chance = _quiet_study(RandomSampler(self.recipe.seed))
        for number in range(OPENING_TRIALS):
            opening = chance.ask(_distributions(BOOSTER_SPACE)).params if number else FIRST_TRIAL
            study.enqueue_trial({name: value for name, value in opening.items() if name in self.space})
        return study


def _quiet_study(sampler: Any) -> Any:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    return study


def _distributions(space: Space) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    def distribution(span: Any) -> Any:
        if not isinstance(span, Range):
            return CategoricalDistribution(span)
        if isinstance(span.low, int):
            return IntDistribution(span.low, int(span.high), span.log)
        return FloatDistribution(span.low, span.high, span.log, span.step)

    return {name: distribution(span) for name, span in space.items()}
