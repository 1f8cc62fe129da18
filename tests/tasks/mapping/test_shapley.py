from itertools import permutations

import numpy as np
import pytest

from deadzone.tasks.mapping import shapley


def rugged(columns):
    a, b, c, *others = columns.values()
    return np.tanh(a * b) + (c > 0.3) * a + 0.3 * sum(others) * (b > 0)


def exhaustive(function, cell, ground):
    found, orders = dict.fromkeys(cell, 0.0), list(permutations(cell))
    for order in orders:
        mixed = dict(ground)
        for name in order:
            before, mixed[name] = function(mixed).mean(), np.full(len(ground[name]), cell[name])
            found[name] += (function(mixed).mean() - before) / len(orders)
    return list(found.values())


@pytest.mark.parametrize(("layers", "rows", "tolerance"), [(3, 200, 1e-12), (5, 200, 1e-12), (6, 2000, 0.05)])
def test_contributions_are_the_mean_over_all_orders(layers, rows, tolerance):
    random = np.random.default_rng(0)
    ground = {f"e{at}": random.normal(size=rows) for at in range(layers)}
    cell, scores = dict(zip(ground, random.normal(1, 0.5, layers), strict=True)), rugged(ground)
    found = shapley.contributions(rugged, cell, shapley.Reference.of(ground, scores, scores.mean(), list(ground), 256))
    np.testing.assert_allclose(found, exhaustive(rugged, cell, ground), atol=tolerance)
    assert found.sum() == pytest.approx(rugged(cell) - scores.mean())


def test_a_sum_of_layers_needs_no_orders():
    def summed(columns):
        return np.sin(columns["a"]) + columns["b"] ** 2 - columns["c"]

    random = np.random.default_rng(0)
    ground, cells = ({name: random.normal(size=rows) for name in "abc"} for rows in (100, 2))
    found = shapley.additive_contributions(summed, cells, ground, summed(ground).mean())
    np.testing.assert_allclose(found[1], exhaustive(summed, {name: own[1] for name, own in cells.items()}, ground))
