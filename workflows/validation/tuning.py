"""The one tuner. Each trial is a task, and the trials are the same on any number of workers."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from deadzone.errors import InputError
from deadzone.storage.journal import Journal
from deadzone.storage.keys import content_key
from deadzone.tasks.models.family import Range, Space
from deadzone.workflows.engine.jobs import Job, explain

# Trial t knows the results of exactly the trials up to t − LAG, so that many of one model can run at once.
LAG = 4
OPENING_TRIALS = 10  # one usual setting, then random ones


@dataclass(frozen=True)
class Trial:
    params: dict[str, Any]
    loss: float | None = None
    stopped_at: int | None = None  # the best epoch or round
    error: str | None = None


@dataclass(frozen=True)
class Trials:
    """The work of a search: settings are tried on each fold, and judged by a metric of all that they gave."""

    folds: Sequence[Any]
    attempt: Callable[[dict[str, Any], Any], tuple[np.ndarray, int | None]]  # a fold's results, and where it stopped
    metric: Callable[[np.ndarray], float]  # lower is better

    def __call__(self, start: int, stop: int, params: dict[str, Any]) -> bytes:
        try:
            results, stops = zip(*(self.attempt(params, fold) for fold in self.folds), strict=True)
            loss = float(self.metric(np.concatenate(results)))
            trial = Trial(params, loss, None if stops[0] is None else round(np.mean(stops)))
            if not np.isfinite(loss):
                trial = Trial(params, error="its predictions are not finite")
        except (ImportError, MemoryError, OSError):
            raise  # the worker's fault, not the settings': the next run tries again
        except Exception as error:
            trial = Trial(params, error=explain(error).strip().splitlines()[0])
        return json.dumps(asdict(trial)).encode()


def grid_of(space: Space) -> list[dict[str, Any]] | None:
    """Every combination, if no setting is a range."""
    lists = [choices for choices in space.values() if isinstance(choices, tuple)]
    return [dict(zip(space, values, strict=True)) for values in product(*lists)] if len(lists) == len(space) else None


@dataclass(kw_only=True, eq=False)
class Tuning(Job):
    """Trials over a whole grid, or Optuna's, replayed from the journal whenever a run resumes."""

    model: str
    space: Space
    first_trial: Mapping[str, Any]
    seed: int
    _asked: list[Any] = field(default_factory=list)
    _finished: dict[int, Trial] = field(default_factory=dict)

    @classmethod
    def of(
        cls, model: str, key: str, work: Trials, space: Space, budget: int, first_trial: Mapping[str, Any], seed: int
    ) -> Tuning:
        """`key` covers the model, the folds and the metric."""
        grid = grid_of(space)
        return cls(
            key=content_key("trials", key, repr(space), dict(first_trial), LAG, OPENING_TRIALS, seed),
            name=f"model '{model}'",
            size=budget if grid is None else min(budget, len(grid)),
            work=work,
            unit="trial",
            block=1,
            model=model,
            space=space,
            first_trial=first_trial,
            seed=seed,
        )

    def released(self, journal: Journal) -> int:
        gaps = journal.missing(self.key, self.size)
        return min(gaps[0][0] + LAG, self.size) if gaps and self._grid is None else self.size

    def arguments(self, start: int, journal: Journal) -> tuple[Any, ...]:
        if self._grid is not None:
            return (self._grid[start],)
        from optuna.trial import TrialState

        while (number := len(self._asked)) <= start:
            if number >= LAG:
                loss = self._trial(number - LAG, journal).loss
                self._study.tell(number - LAG, loss, TrialState.FAIL if loss is None else TrialState.COMPLETE)
            self._asked.append(self._study.ask(_distributions(self.space)).params)
        return (self._asked[start],)

    def interim(self, journal: Journal) -> dict[str, Any] | None:
        done = [self._trial(start, journal) for start, _, _ in list(journal.blocks(self.key)) if start < self.size]
        losses = [trial.loss for trial in done if trial.loss is not None]
        return {"model": self.model, "trials": len(done), "least loss": min(losses)} if losses else None

    def trials(self, journal: Journal) -> list[Trial]:
        return [self._trial(number, journal) for number in range(self.size)]

    def best(self, journal: Journal) -> int:
        """The trial with the least loss; the first, on a tie."""
        trials = self.trials(journal)
        scored = [(trial.loss, number) for number, trial in enumerate(trials) if trial.loss is not None]
        if not scored:
            cause = Counter(trial.error for trial in trials).most_common(1)[0][0]
            raise InputError(f"All {len(trials)} trials of {self.name} failed: {cause}\nCheck the model's params.")
        return min(scored)[1]

    def _trial(self, number: int, journal: Journal) -> Trial:
        if number not in self._finished:
            for start, _, payload in journal.blocks(self.key):
                if start not in self._finished:
                    self._finished[start] = Trial(**json.loads(payload))
        return self._finished[number]

    @cached_property
    def _grid(self) -> list[dict[str, Any]] | None:
        return grid_of(self.space)

    @cached_property
    def _study(self) -> Any:
        """Models with the same first trial open with the same values of its settings, so that they compare."""
        from optuna.samplers import RandomSampler, TPESampler

        study = _quiet_study(TPESampler(seed=self.seed, n_startup_trials=OPENING_TRIALS - LAG + 1))
        chance = _quiet_study(RandomSampler(self.seed))
        shared = {name: span for name, span in self.space.items() if name in self.first_trial}
        for number in range(OPENING_TRIALS):
            opening = chance.ask(_distributions(shared)).params if number else self.first_trial
            study.enqueue_trial({name: opening[name] for name in shared})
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
