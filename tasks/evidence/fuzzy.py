"""Fuzzy membership and overlay, with the formulas that GIS packages use."""

import numpy as np


def linear(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    """A ramp from 0 at `zero` to 1 at `one`, which may be the smaller."""
    return np.clip((values.astype(float) - zero) / (one - zero), 0, 1)


def large(values: np.ndarray, midpoint: float, spread: float) -> np.ndarray:
    """Half at the midpoint, rising with the value. Values of 0 or less give 0."""
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / (1 + (np.maximum(values.astype(float), 0) / midpoint) ** -spread)


def small(values: np.ndarray, midpoint: float, spread: float) -> np.ndarray:
    return large(values, midpoint, -spread)


def near(values: np.ndarray, midpoint: float, spread: float) -> np.ndarray:
    return 1 / (1 + spread * (values.astype(float) - midpoint) ** 2)


def by_category(memberships: dict[int, float], others: float, codes: np.ndarray) -> np.ndarray:
    out = np.where(np.isnan(codes), np.nan, others)
    for code, membership in memberships.items():
        out[codes == code] = membership
    return out


def overlay(method: str, gamma: float, *layers: np.ndarray) -> np.ndarray:
    memberships = np.stack(layers, dtype=float)
    if method in ("and", "or"):
        return memberships.min(axis=0) if method == "and" else memberships.max(axis=0)
    product, total = memberships.prod(axis=0), 1 - (1 - memberships).prod(axis=0)
    if method == "gamma":
        return total**gamma * product ** (1 - gamma)
    return total if method == "sum" else product
