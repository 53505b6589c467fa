"""Costs of fits to growing samples, each of which reuses the summary of the one before."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from plainfit._base.blocks import Block
from plainfit._base.checks import Array
from plainfit._base.passes import products_of
from plainfit._base.scatter import Scatter, merge
from plainfit._runtime.pool import even_slices, limit_threads, map_tasks
from plainfit.models.regression import exact, solvers
from plainfit.models.regression.inputs import count_targets
from plainfit.models.regression.problem import Settings
from plainfit.models.regression.rows import error_sums
from plainfit.models.regression.system import Solution, System

_GATHERED_CELLS = 1 << 17  # rows are copied this much at a time, so the copy stays in the cache
_WIDEST = 1024


def nested_costs(
    data: Block, order: Array, sizes: Sequence[int], validation: Block, settings: Settings
) -> Array:
    """Return (len(sizes), 2): the training and validation costs of fits to order[:size]."""
    width = data.n_features
    lines, costs = [], np.empty((len(sizes), 2))
    for size, scatter in zip(sizes, _growing_scatters(data, order, sizes), strict=True):
        system = System(scatter, width, settings)
        solution = None if settings.learning_rate else exact.by_products(system)
        if settings.learning_rate:
            lines.append(solvers.descend_on_moments(scatter, width, settings, None))
        elif solution is not None and size > width and _is_adequate(system, solution):
            lines.append(system.line(solution))
        else:
            system, solution = exact.solve(data.take(order[:size]), settings)
            lines.append(system.line(solution))
    held_out = products_of(validation)
    for index, line in enumerate(lines):
        costs[index, 0] = line.squares.sum() / (2 * line.columns.weight)
        costs[index, 1] = _cost_on(held_out, validation, line.theta)
    return costs


def _is_adequate(system: System, solution: Solution) -> bool:
    """A curve needs about six digits of each cost, and none of the slopes."""
    return bool((solution.squares >= 1e-11 * solution.inflation * system.y_squares).all())


def _growing_scatters(data: Block, order: Array, sizes: Sequence[int]) -> list[Scatter]:
    height = max(_GATHERED_CELLS // data.n_features, 8 * data.n_features)
    pieces, ends = [], []
    for start, stop in zip([0, *sizes], sizes, strict=False):
        rows = np.sort(order[start:stop])  # in memory's order, they are quicker to fetch
        pieces += [rows[part] for part in even_slices(len(rows), height) if len(rows)]
        ends.append(len(pieces) - 1)

    def summarise(rows: Array) -> Scatter:
        with limit_threads(1):
            try:
                return products_of(data.take(rows))
            except ValueError:
                products_of(data)  # names the bad value by its row in the whole data
                raise

    totals = map_tasks(summarise, pieces)
    for index in range(1, len(totals)):
        totals[index] = merge(totals[index - 1], totals[index])
    return [totals[end] for end in ends]


def _cost_on(scatter: Scatter, rows: Block, theta: Array) -> float:
    """Return a model's cost on some rows: from their summary, unless too many digits cancel."""
    weights = np.hstack([theta[:, 1:], -np.eye(len(theta))])
    bias = theta[:, 0] + weights @ scatter.mean
    squares = np.vdot(weights @ scatter.products, weights) + scatter.weight * (bias @ bias)
    if squares < 1e-9 * (weights**2 @ scatter.squares).sum():
        squares = error_sums(rows, np.zeros(rows.n_features), theta)[:, 0].sum()
    return float(squares) / (2 * scatter.weight)


def can_share(data: Block, validation: Block, settings: Settings) -> bool:
    """Tell whether fits under these settings depend on the rows only through their summary."""
    count, width = data.X.shape
    same_columns = validation.n_features == width and validation.names in (None, data.names)
    same_targets = count_targets(validation) == count_targets(data)
    # The automatic rate may be stopped short of the exact answer.
    by_plain_steps = not settings.batch_size and bool(settings.learning_rate)
    plain = by_plain_steps if solvers.wants_descent(settings) else not settings.learning_rate
    return same_columns and same_targets and plain and width < min(count, _WIDEST)
