"""Layers derived from other layers."""

from __future__ import annotations

from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from deadzone.errors import InputError, suggestion
from deadzone.storage.rasters.store import Layer
from deadzone.tasks.evidence import fuzzy
from deadzone.tasks.evidence.arithmetic import Expression, logarithm
from deadzone.tasks.evidence.distribution import Distribution, classes
from deadzone.tasks.evidence.grid import Grid
from deadzone.tasks.evidence.median import deviation_from_median
from deadzone.tasks.evidence.neighbourhoods import Neighbourhood, check_even_scale, filled, gradient, mean
from deadzone.workflows.evidence.operation import Context, Number, Operation, Radius
from deadzone.workflows.evidence.windows import TILE, WIDE_TILE, Recipe, cellwise

RANK_STEPS = 1001
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[Number, Field(gt=0)]


class Mean(Operation):
    layer: str
    radius: Radius
    shape: Literal["circle", "square"] = "circle"

    def recipe(self, context: Context) -> Recipe:
        around = Neighbourhood.on(context.grid, self.radius, self.shape == "square")
        if around.halo == (0, 0) and not context.preview:
            raise InputError(f"a radius of {self.radius:g} m is less than one cell. Give metres, or text like '4 km'.")
        return self._recipe(
            context,
            partial(self._statistic(), around),
            [context.continuous(self.layer)],
            halo=around.halo,
            window=WIDE_TILE,
        )

    def _statistic(self) -> Any:
        return mean


class MedianDeviation(Mean):
    def _statistic(self) -> Any:
        return deviation_from_median


class Gradient(Operation):
    layer: str

    def recipe(self, context: Context) -> Recipe:
        check_even_scale(context.grid)
        return self._recipe(context, gradient, [context.continuous(self.layer)], halo=(1, 1), window=WIDE_TILE)


class Arithmetic(Operation):
    expression: str

    def recipe(self, context: Context) -> Recipe:
        expression = Expression.parse(self.expression, {name: made.legend for name, made in context.earlier.items()})
        return self._recipe(context, partial(cellwise, expression), [context.layer(name) for name in expression.layers])


class Log(Operation):
    layer: str
    base: Annotated[Number, Field(gt=1)] | Literal["e"] = 10.0
    offset: Number = 0.0

    def recipe(self, context: Context) -> Recipe:
        compute = partial(cellwise, partial(logarithm, np.e if self.base == "e" else self.base, self.offset))
        return self._recipe(context, compute, [context.continuous(self.layer)], settle=self._refuse_zeros)

    def _refuse_zeros(self, layer: Layer) -> dict[str, Any]:
        if layer.lowest + self.offset <= 0:
            raise InputError(
                f"Layer '{self.name}': '{self.layer}' goes down to {layer.lowest:g}, which has no logarithm. "
                f"Give an offset above {0 - layer.lowest:g}."
            )
        return {}


class Fill(Operation):
    layer: str
    value: Number | str | None = None  # by default the median
    using: str | None = None
    radius: Radius | None = None

    def recipe(self, context: Context) -> Recipe:
        if len({"value", "using", "radius"} & {key for key, given in self if given is not None}) > 1:
            raise InputError("it fills with a `value`, `using` another layer, or from a `radius`. Give one of them.")
        if self.radius:
            around, inputs = Neighbourhood.on(context.grid, self.radius), [context.continuous(self.layer)]
            return self._recipe(context, partial(filled, around), inputs, halo=around.halo, window=WIDE_TILE)
        if self.using:
            inputs = [context.continuous(self.layer), context.continuous(self.using)]
            return self._recipe(context, partial(cellwise, _or_else), inputs)
        layer = context.layer(self.layer)
        if layer.legend is None:
            if isinstance(self.value, str) and self.value != "median":
                raise InputError(f"its value is '{self.value}'. Give a number, or \"median\".")
            return self._recipe(
                context, partial(cellwise, _or_else), [layer], settle=partial(self._value, context.grid)
            )
        codes = {name: code for code, name in layer.legend.items()}
        if self.value is None or isinstance(self.value, str) != bool(codes):
            raise InputError(
                f"'{self.layer}' holds categories. Give the {'name' if codes else 'code'} of one as `value`."
            )
        code = codes.get(self.value, max(codes.values()) + 1) if isinstance(self.value, str) else self.value
        legend = layer.legend | {int(code): str(self.value)} if codes else {}
        return self._recipe(context, partial(cellwise, partial(_or_else, value=code)), [layer], legend=legend)

    def _value(self, grid: Grid, layer: Layer) -> dict[str, Any]:
        if isinstance(self.value, float):
            return {"value": self.value}
        spread = Distribution.of(grid, grid.windows(*TILE), layer.chunks.read, layer.cells)
        return {"value": float(spread.quantiles(np.array([0.5]))[0])}


def _or_else(values: np.ndarray, value: Any) -> np.ndarray:
    return np.where(np.isnan(values), value, values)


class Rank(Operation):
    layer: str
    steps: Annotated[list[list[Number]], Field(min_length=2, max_length=2)] | None = (
        None  # values and their ranks: another area takes the study's
    )

    def recipe(self, context: Context) -> Recipe:
        settle = partial(self._steps, context.grid)
        return self._recipe(context, partial(cellwise, _ranks), [context.continuous(self.layer)], settle=settle)

    def _steps(self, grid: Grid, layer: Layer) -> dict[str, Any]:
        if self.steps:
            return {"steps": self.steps}
        spread = Distribution.of(grid, grid.windows(*TILE), layer.chunks.read, layer.cells)
        knots = np.unique(spread.quantiles(np.linspace(0, 1, RANK_STEPS)))
        values = np.unique([np.nextafter(knots, -np.inf), knots, np.nextafter(knots, np.inf)])  # a tie is a step
        return {"steps": [values.tolist(), (spread.percentiles(values).astype(float) / 100).tolist()]}


def _ranks(values: np.ndarray, steps: list[list[float]]) -> np.ndarray:
    return np.interp(values, steps[0], steps[1])


class LogRatio(Operation):
    layers: Annotated[list[str], Field(min_length=2)]
    layer: str | None = None  # by default, each of them

    def layers_made(self) -> list[Any]:
        return [self] if self.layer else [self._one_of_several(name, layer=name) for name in self.layers]

    def recipe(self, context: Context) -> Recipe:
        if self.layer not in self.layers:
            raise InputError(f"'{self.layer}' is not among its `layers`. Add it there.")
        compute = partial(cellwise, partial(_centred_log_ratio, self.layers.index(self.layer)))
        return self._recipe(context, compute, list(map(context.continuous, self.layers)), settle=self._refuse_zeros)

    def _refuse_zeros(self, *layers: Layer) -> dict[str, Any]:
        for name, layer in zip(self.layers, layers, strict=True):
            if layer.lowest <= 0:
                raise InputError(
                    f"Layer '{self.name}': '{name}' goes down to {layer.lowest:g}, which has no logarithm. "
                    "Give concentrations above 0, and not their logarithms."
                )
        return {}


def _centred_log_ratio(own: int, *parts: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(parts[own], dtype=float) - sum(np.log(part, dtype=float) for part in parts) / len(parts))


class Classes(Operation):
    layer: str
    breaks: Annotated[list[Number], Field(min_length=1)] | None = None
    count: Annotated[int, Field(ge=2, le=1000)] = 10
    method: Literal["quantile", "equal"] = "quantile"

    def recipe(self, context: Context) -> Recipe:
        if self.breaks and (np.diff(self.breaks) <= 0).any():
            raise InputError("its breaks do not rise. List them from the least to the greatest.")
        settle = partial(self._breaks, context.grid)
        return self._recipe(context, partial(cellwise, classes), [context.continuous(self.layer)], settle=settle)

    def _breaks(self, grid: Grid, layer: Layer) -> dict[str, Any]:
        shares = np.arange(1, self.count) / self.count
        if self.breaks:
            return {"breaks": self.breaks}
        if self.method == "equal":
            breaks = layer.lowest + shares * (layer.highest - layer.lowest)
        else:
            breaks = Distribution.of(grid, grid.windows(*TILE), layer.chunks.read, layer.cells).quantiles(shares)
        return {"breaks": np.unique(breaks).tolist()}


class Fuzzy(Operation):
    layer: str
    function: Literal["linear", "large", "small", "near", "categories"] = "linear"
    zero: Number | None = None
    one: Number | None = None
    midpoint: Number | None = None
    spread: Positive | None = None
    memberships: dict[str, Share] | None = None
    others: Share | None = None

    def recipe(self, context: Context) -> Recipe:
        own = {"linear": {"zero", "one"}, "categories": {"memberships", "others"}}.get(
            self.function, {"midpoint", "spread"}
        )
        for key in sorted(self.model_fields_set):
            if key not in {*own, "name", "op", "layer", "function"}:
                raise InputError(f"the function '{self.function}' takes {' and '.join(sorted(own))}, and no {key}.")
        if self.function == "categories":
            compute = partial(fuzzy.by_category, self._by_code(context), self.others or 0.0)
            return self._recipe(context, partial(cellwise, compute), [context.layer(self.layer)])
        shape, inputs = getattr(fuzzy, self.function), [context.continuous(self.layer)]
        if self.function == "linear":
            return self._recipe(context, partial(cellwise, shape), inputs, settle=self._ends)
        if self.midpoint is None or (self.midpoint <= 0 and self.function != "near"):
            raise InputError(f"the function '{self.function}' needs a midpoint, above 0 unless it is 'near'. Add one.")
        spread = self.spread or (0.1 if self.function == "near" else 5.0)
        return self._recipe(context, partial(cellwise, partial(shape, midpoint=self.midpoint, spread=spread)), inputs)

    def _ends(self, layer: Layer) -> dict[str, Any]:
        zero, one = layer.lowest if self.zero is None else self.zero, layer.highest if self.one is None else self.one
        if zero == one:
            raise InputError(f"Layer '{self.name}': zero and one are both {zero:g}. Give two different values.")
        return {"zero": zero, "one": one}

    def _by_code(self, context: Context) -> dict[int, float]:
        legend = context.layer(self.layer).legend
        if legend is None or not self.memberships:
            raise InputError("it needs a categorical layer, and memberships such as { granite = 0.2, basalt = 0.9 }.")
        codes = {name: code for code, name in legend.items()}
        codes = codes or {name: int(name) for name in self.memberships if name.removeprefix("-").isdecimal()}
        for name in self.memberships:
            if name not in codes:
                raise InputError(f"'{self.layer}' has no category '{name}'. {suggestion(name, codes)}")
        return {codes[name]: membership for name, membership in self.memberships.items()}


class FuzzyOverlay(Operation):
    layers: Annotated[list[str], Field(min_length=2)]
    method: Literal["and", "or", "sum", "product", "gamma"]
    gamma: Share = 0.9

    def recipe(self, context: Context) -> Recipe:
        compute = partial(cellwise, partial(fuzzy.overlay, self.method, self.gamma))
        return self._recipe(context, compute, list(map(context.continuous, self.layers)), settle=self._refuse_others)

    def _refuse_others(self, *layers: Layer) -> dict[str, Any]:
        for name, layer in zip(self.layers, layers, strict=True):
            if layer.lowest < 0 or layer.highest > 1:
                raise InputError(
                    f"Layer '{self.name}': '{name}' runs from {layer.lowest:g} to {layer.highest:g}, and memberships "
                    'lie between 0 and 1. Pass it through op = "fuzzy" first.'
                )
        return {}
