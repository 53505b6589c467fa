"""Dual coordinate descent with shrinking: the quickest method for text and other wide tables.

A free intercept obliges the pulls to sum to zero. An augmented Lagrangian sees to that: within a
sweep the intercept follows their sum as if on a spring, and between sweeps the spring's far end
moves to where the intercept has got to.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from plainfit import _kernels
from plainfit._base.checks import Array
from plainfit._runtime.pool import even_slices
from plainfit.models.svm.design import CALL_WORK, LONGEST_TASK
from plainfit.models.svm.problem import Problem

# A problem that outlasts the plain sweeps is held up by a few rows that nearly repeat each other.
# Overshooting each step helps, and so does visiting the most urgent rows several times more.
PLAIN_SWEEPS, LONG_STRIDE = 8, 1.5
URGENT_SHARE, URGENT_VISITS = 1 / 16, 8
# With more rows in play than columns, sweeps give up unless the gap falls tenfold in this many
# passes: they may crawl there, and Newton's method does not.
PASSES_A_DECADE = 7


class Sweeper:
    """Improves a problem, whose weights must match its pulls, until `budget` work is done."""

    def __init__(self, problem: Problem, rng: np.random.Generator, budget: float) -> None:
        self._problem, self._rng, self._budget = problem, rng, budget
        self._stiffness = _stiffness(problem)
        self._imbalance = float(problem.pulls.sum())
        self._rows, self._drop_beyond = problem.design.rows.copy(), math.inf
        self._sweeps, self._work, self._first_gap = 0, 0.0, 0.0

    def rounds(self) -> Iterator[float]:
        """Sweep a shrinking set of rows, look at all of them afresh, yield the gap, and repeat."""
        problem, design = self._problem, self._problem.design
        goal = self._sweep() / 100
        while self._work < self._budget:
            while self._sweep() > goal and self._work < self._budget:
                pass
            scores = design.scores(problem.weights)
            self._work += len(design.rows) * design.row_work
            standing = problem.assess(scores)
            gap = standing.row_gap + standing.intercept_gap
            share, stretched_share = gap / standing.yardstick, math.inf
            if not problem.squared and share > problem.tol > 0:
                stretch, stretched_share = _best_stretch(problem, scores)
                if stretched_share <= problem.tol:
                    problem.weights *= stretch
                    yield stretched_share
                    return
            yield share
            self._rows = _rows_in_play(problem, scores, self._drop_beyond)
            share = min(share, stretched_share)
            goal = gap * max(0.1, problem.tol / (2 * share) if share else 0)

    def _sweep(self) -> float:
        """Visit the rows in play, and return the gap as they saw it in turn."""
        design, rows = self._problem.design, self._rows
        gap, worst, urgencies = self._visit(rows)
        self._rows, self._drop_beyond = rows[urgencies >= 0], worst / 2
        self._sweeps += 1
        if self._sweeps > PLAIN_SWEEPS and (urgent := int(len(rows) * URGENT_SHARE)):
            self._visit(rows[urgencies.argpartition(-urgent)[-urgent:]].repeat(URGENT_VISITS))
        gap += self._problem.intercept_gap(self._imbalance)
        self._first_gap = self._first_gap or gap
        decades_due = self._work / (len(design.rows) * design.row_work * PASSES_A_DECADE)
        crowded = len(self._rows) > design.width
        if crowded and decades_due > 1 and gap > self._first_gap * 0.1**decades_due:
            self._budget = 0
        return gap

    def _visit(self, rows: Array) -> tuple[float, float, Array]:
        """Shuffle `rows` and take a step on each."""
        problem, design, weights = self._problem, self._problem.design, self._problem.weights
        self._rng.shuffle(rows)
        gap, worst, urgencies, intercept = 0.0, 0.0, np.empty(len(rows)), weights.item(-1)
        for part in even_slices(len(rows), int(LONGEST_TASK / design.row_work)):
            design.check_wanted()
            part_gap, part_worst = design.table.sweep(
                rows[part],
                problem.signs,
                problem.costs,
                design.norms,
                problem.pulls,
                weights,
                problem.squared,
                self._stiffness,
                1.0 if self._sweeps < PLAIN_SWEEPS else LONG_STRIDE,
                self._drop_beyond,
                urgencies[part],
            )
            gap, worst = gap + part_gap, max(worst, part_worst)
        if design.fit_intercept:
            self._imbalance += (weights.item(-1) - intercept) / self._stiffness
            weights[-1] += self._stiffness * self._imbalance
        self._work += len(rows) * design.row_work + CALL_WORK / 2
        return gap, worst, urgencies


def _stiffness(problem: Problem) -> float:
    """Return the spring's strength: firm over all the rows together, but slight beside any one."""
    design = problem.design
    norms = np.sort(design.norms[design.sample_rows()])
    norms = norms[norms > 0]
    typical = float(norms[len(norms) // 2]) if len(norms) else design.mean_norm
    if not design.fit_intercept:
        return typical * 1e-12  # only so that an empty row divides by something
    n_rows, cost = len(design.rows), problem.C * design.mean_weight
    # With a small C the pulls are small, yet they may have to carry the intercept as far as 1.
    least = (10 if problem.squared else 1) / (cost * n_rows)
    return max(least, typical * min(1.0, max(0.02, 50 / n_rows)))


def _best_stretch(problem: Problem, scores: Array) -> tuple[float, float]:
    """Return a factor for the weights, and the relative gap that it would leave with the hinge.

    Sweeps leave half of the support rows just short of their margin. Where the classes nearly
    separate, clearing them all at once costs far less than the sweeps that would do it.
    """
    coef, margins = problem.weights[:-1], problem.signs * scores
    short = ((margins > 0) & (margins < 1)).nonzero()[0]
    short = short[margins[short].argsort()]
    penalty = _kernels.svm.inner(coef, coef)
    last = (problem.costs[short] * margins[short]).cumsum().searchsorted(penalty)
    if last == len(short):
        return 1.0, math.inf
    stretch = 1 / max(float(margins[short[last]]), 0.5)
    standing = problem.assess(stretch * scores, stretch)
    # The stretched weights no longer match the pulls, and that is a gap too.
    gap = standing.row_gap + standing.intercept_gap + (stretch - 1) ** 2 * penalty / 2
    return stretch, gap / standing.yardstick


def _rows_in_play(problem: Problem, scores: Array, margin: float) -> Array:
    """Return the rows that are not held at a bound by more than `margin`."""
    slack, sizes = 1 - problem.signs * scores, np.abs(problem.pulls)
    loose: Array = ((sizes > 0) | (slack > -margin)) & (problem.costs > 0)
    if not problem.squared:
        loose &= (sizes < problem.costs) | (slack < margin)
    return loose.nonzero()[0]
