"""Arithmetic between layers. The text is parsed and checked node by node, and never evaluated by Python."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from deadzone.errors import InputError, suggestion

LONGEST_EXPRESSION = 2000
DEEPEST_NESTING = 100
OPERATIONS: dict[Any, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Not: np.logical_not,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "min": np.minimum,
    "max": np.maximum,
    "where": np.where,
}
ARGUMENTS = {"abs": 1, "sqrt": 1, "exp": 1, "log": 1, "log10": 1, "min": None, "max": None, "where": 3}
CARRY_NAN = {ast.Add, ast.Sub, ast.Mult, ast.Div, ast.USub, ast.UAdd, *ARGUMENTS} - {"where"}
Legends = Mapping[str, Mapping[int, str] | None]
Term = float | str | tuple  # a number, a layer's name, or an operation and its terms


@dataclass(frozen=True)
class Expression:
    term: Term
    layers: tuple[str, ...]

    @classmethod
    def parse(cls, text: str, legends: Legends) -> Expression:
        """`legends` has every layer that may be named, with None for one that is not categorical."""
        if len(text) > LONGEST_EXPRESSION:
            raise InputError(f"the expression is over {LONGEST_EXPRESSION:,} characters. Split it into several layers.")
        parser = _Parser(legends)
        try:
            tree = ast.parse(re.sub(r"`([^`]*)`", parser.alias, " ".join(text.split())), mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(
                f"{text!r} is not an expression. Write it like (cu + zn) / 2, with `backticks` around odd names."
            ) from None
        term = parser.term(tree.body, 0)
        if not parser.used:
            raise InputError(f"{text!r} names no layer. Use at least one.")
        return cls(term, tuple(parser.used))

    def __call__(self, *layers: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return _value(self.term, dict(zip(self.layers, layers, strict=True)))


def _value(term: Term, layers: Mapping[str, np.ndarray]) -> Any:
    """No data in, no data out, even through a comparison; so too for a division by zero."""
    if not isinstance(term, tuple):
        return layers[term].astype(float) if isinstance(term, str) else term
    operation, *parts = term
    values = [_value(part, layers) for part in parts]
    result = OPERATIONS[operation](*values)
    if operation in CARRY_NAN:
        return np.where(infinite, np.nan, result) if (infinite := np.isinf(result)).any() else result
    unknown = reduce(np.logical_or, map(np.isnan, values[:1] if operation == "where" else values))
    return np.where(unknown | np.isinf(result), np.nan, result)


class _Parser:
    def __init__(self, legends: Legends) -> None:
        self.legends = legends
        self.aliases: dict[str, str] = {}
        self.used: dict[str, None] = {}

    def alias(self, quoted: re.Match[str]) -> str:
        self.aliases[alias := f"_quoted_{len(self.aliases)}"] = quoted[1]
        return alias

    def term(self, node: ast.expr, depth: int) -> Term:
        if depth > DEEPEST_NESTING:
            raise InputError(
                f"the expression has over {DEEPEST_NESTING} operations in a row, or within each other. "
                "Split it into several layers."
            )

        def chain(operation: Any, nodes: list[ast.expr]) -> Term:
            return reduce(
                lambda left, right: (operation, left, right), [self.term(n, depth + len(nodes) - 1) for n in nodes]
            )

        match node:
            case ast.Constant(value=int() | float() as number) if abs(number) < 1e300:
                return float(number)
            case ast.Name() if self.legends[name := self._layer(node)] is not None:
                raise InputError(f"'{name}' holds categories, which have no order. Test it, as in {name} == 'granite'.")
            case ast.Name():
                return self._layer(node)
            case ast.Compare(
                left=ast.Name() as left, ops=[ast.Eq() | ast.NotEq() as test], comparators=[ast.Constant(value=unit)]
            ) if self.legends[name := self._layer(left)] is not None:
                return type(test), name, self._code(name, unit)
            case ast.Compare(left=left, ops=[test], comparators=[right]) if type(test) in OPERATIONS:
                return chain(type(test), [left, right])
            case ast.BinOp(left=left, op=operator, right=right) if type(operator) in OPERATIONS:
                return chain(type(operator), [left, right])
            case ast.BoolOp(op=joint, values=nodes):
                return chain(type(joint), nodes)
            case ast.UnaryOp(op=sign, operand=operand) if type(sign) in OPERATIONS:
                return type(sign), self.term(operand, depth + 1)
            case ast.Call(func=ast.Name(id=name), args=[_, _, *_] as nodes, keywords=[]) if name in ("min", "max"):
                return chain(name, nodes)
            case ast.Call(func=ast.Name(id=name), args=nodes, keywords=[]) if ARGUMENTS.get(name) == len(nodes):
                return name, *(self.term(argument, depth + 1) for argument in nodes)
        raise InputError(
            f"{ast.unparse(node)!r} is not allowed. Use layers, numbers, + - * / **, single comparisons, and, or, not, "
            f"and the functions {', '.join(ARGUMENTS)}."
        )

    def _layer(self, node: ast.Name) -> str:
        name = self.aliases.get(node.id, node.id)
        if name not in self.legends:
            raise InputError(f"no layer above it is named '{name}'. {suggestion(name, self.legends)}")
        self.used[name] = None
        return name

    def _code(self, layer: str, unit: Any) -> float:
        codes = {name: code for code, name in (self.legends[layer] or {}).items()}
        if not codes and isinstance(unit, int | float):
            return float(unit)
        if unit not in codes:
            hint = suggestion(str(unit), codes) if codes else "Its categories are numbers."
            raise InputError(f"'{layer}' has no category {unit!r}. {hint}")
        return float(codes[unit])


def logarithm(base: float, offset: float, values: np.ndarray) -> np.ndarray:
    return np.log(values.astype(float) + offset) / np.log(base)
