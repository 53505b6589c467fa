"""Dual coordinate descent with shrinking: the quickest method for text and other wide tables.

A free intercept obliges the pulls to sum to zero. An augmented Lagrangian sees to that: within a
sweep the intercept follows their sum as if on a spring, and between sweeps the spring's far end
moves to where the intercept has got to.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plainfit._base.checks import Array
from plainfit._runtime.pool import even_slices
from plainfit.models.svm.design import CALL_WORK, LONGEST_TASK
from plainfit.models.svm.problem import Problem

# Overshooting each step halves the sweeps that a slow problem needs, but hinders a quick one.
PLAIN_SWEEPS, LONG_STRIDE = 16, 1.7
# With more rows in play than columns, only the loss's own curvature drives sweeps to an end.
CROWDED_PASSES, CROWDED_HARDNESS = 10, 4.0


def sweep_rounds(problem: Problem, rng: np.random.Generator, budget: float) -> Iterator[float]:
    """Improve `problem`, yielding the relative gap after each round, until `budget` work is done.

    A round sweeps a shrinking set of rows until they agree, then looks at all the rows afresh.
    """
    design, weights = problem.design, problem.weights
    stiffness = _stiffness(problem)
    pass_work = len(design.rows) * design.row_work
    imbalance = float(problem.pulls.sum())
    rows, drop_beyond, goal = design.rows.copy(), np.inf, None
    sweeps, work = 0, 0.0
    while work < budget:
        while work < budget:
            rng.shuffle(rows)
            intercept = weights[-1]
            stride = 1.0 if sweeps < PLAIN_SWEEPS else LONG_STRIDE
            gap, worst = _sweep(problem, rows, stiffness, stride, drop_beyond)
            if design.fit_intercept:
                imbalance += (weights[-1] - intercept) / stiffness
                weights[-1] += stiffness * imbalance
            sweeps, work = sweeps + 1, work + len(rows) * design.row_work + CALL_WORK / 2
            rows, drop_beyond = rows[rows >= 0], worst / 2
            if len(rows) > design.width and problem.hardness > CROWDED_HARDNESS:
                budget = budget if work < CROWDED_PASSES * pass_work else work
            goal = gap / 100 if goal is None else goal
            if gap <= goal:
                break

        scores = design.scores(weights)
        work += pass_work
        objective, row_gap, intercept_gap = problem.assess(scores)
        yield (row_gap + intercept_gap) / objective
        goal = max((row_gap + intercept_gap) / 10, problem.tol * objective / 2)
        rows = _rows_in_play(problem, scores, drop_beyond)


def _stiffness(problem: Problem) -> float:
    """Return the spring's strength: firm over all the rows together, but slight beside any one."""
    design = problem.design
    sample = design.norms[design.rows[:: len(design.rows) // 256 | 1]]
    sample = np.sort(sample[sample > 0])
    typical = float(sample[len(sample) // 2]) if len(sample) else design.mean_norm
    if not design.fit_intercept:
        return typical * 1e-12  # only so that an empty row divides by something
    return typical * min(1.0, max(0.02, 50 / len(design.rows)))


def _sweep(
    problem: Problem, rows: Array, stiffness: float, stride: float, drop_beyond: float
) -> tuple[float, float]:
    design, gap, worst = problem.design, 0.0, 0.0
    for part in even_slices(len(rows), int(LONGEST_TASK / design.row_work)):
        design.check_wanted()
        part_gap, part_worst = design.table.sweep(
            rows[part],
            problem.signs,
            problem.costs,
            design.norms,
            problem.pulls,
            problem.weights,
            problem.squared,
            stiffness,
            stride,
            drop_beyond,
        )
        gap, worst = gap + part_gap, max(worst, part_worst)
    return gap, worst


def _rows_in_play(problem: Problem, scores: Array, margin: float) -> Array:
    """Return the rows that are not held at a bound by more than `margin`."""
    slack, sizes = 1 - problem.signs * scores, np.abs(problem.pulls)
    loose = ((sizes > 0) | (slack > -margin)) & (problem.costs > 0)
    if not problem.squared:
        loose &= (sizes < problem.costs) | (slack < margin)
    return loose.nonzero()[0]
