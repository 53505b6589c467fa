"""Newton's method on the weights: slower to start than sweeps, but indifferent to scale.

The hinge has no curvature, and with a large C the squared hinge has too much. So Newton's method
is given the augmented Lagrangian: a smoothed loss under which each pull may stray only so far from
an anchor. Once that is minimised the anchors move to the pulls, and the smoothing is reduced.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import repeat

import numpy as np

from plainfit import _kernels
from plainfit._base.checks import Array
from plainfit.models.svm.curvature import Curvature
from plainfit.models.svm.problem import Problem

FIRST_HARDNESS = 100.0  # what the first smoothed problem is softened to
SHARPEST = 1e10
EXACT = 1e-12  # a step that promises less than this share of the objective is rounding
FINISHED = 1e-10  # nor can a gap below this share be closed
SETTLED = 0.05  # anchors move when a step promises this share of what straying from them costs


class SmoothedLoss:
    """The loss under which a row's pull is its cost times clip(slope * (target - margin), 0, cap).

    At infinite `sharpness` it is the true loss, which only the squared hinge reaches.
    """

    def __init__(self, problem: Problem, sharpness: float) -> None:
        self.problem = problem
        self.sharpness = math.inf if problem.squared and sharpness > 2 else sharpness
        self.slope = 1 / (0.5 + 1 / self.sharpness) if problem.squared else sharpness
        self.cap = math.inf if problem.squared else 1.0
        self.anchors = problem.pulls.copy()
        self._scale = 1 / (problem.C * self.sharpness)
        self.targets = 1 + np.abs(self.anchors) * problem.design.inverse_weights * self._scale

    def respond(self, scores: Array, curvatures: Array) -> None:
        p = self.problem
        _kernels.svm.respond(
            scores, p.signs, p.costs, self.targets, self.slope, self.cap, p.pulls, curvatures
        )

    def straying(self) -> float:
        """Return twice what the pulls' distance from their anchors costs."""
        moves = self.problem.pulls - self.anchors
        return _kernels.svm.inner(moves, moves * self.problem.design.inverse_weights) * self._scale

    def best_step(self, scores: Array, changes: Array, direction: Array, promise: float) -> float:
        """Return how far to go along `direction`, where the objective first falls at `promise`."""
        p, kernel = self.problem, _kernels.svm
        move = direction[:-1]
        along, length = kernel.inner(move, p.weights[:-1]), kernel.inner(move, move)
        step, low, high = 1.0, 0.0, math.inf
        for attempt in range(60):
            first, second = kernel.probe(
                scores, p.signs, p.costs, self.targets, self.slope, self.cap, changes, step
            )
            first, second = first + along + step * length, second + length
            if abs(first) <= promise / 100:
                return step
            low, high = (step, high) if first < 0 else (low, step)
            step = step - first / second if second else math.inf
            if not low < step < high:
                step = _between(low, high, attempt)
        return low


def newton_steps(problem: Problem) -> Iterator[float]:
    """Improve `problem` for ever, yielding the relative gap after each step."""
    design, weights, inner = problem.design, problem.weights, _kernels.svm.inner
    # A sharpness below 1 keeps every row of a cold start on the hinge's curved part.
    sharpness = min(FIRST_HARDNESS / problem.hardness, SHARPEST if problem.squared else 0.5)
    loss, curvature = SmoothedLoss(problem, sharpness), Curvature(problem)
    scores, changes, curvatures = np.zeros((3, design.n_rows))
    if weights.any():
        design.scores(weights, into=scores)
    steps_here, started = 0, False
    while True:
        loss.respond(scores, curvatures)
        descent = _steepest_descent(problem)
        objective, yardstick, row_gap, intercept_gap = problem.assess(scores)
        if started:
            yield (row_gap + intercept_gap + inner(descent[:-1], descent[:-1]) / 2) / yardstick
        steps_here, started = steps_here + 1, True

        direction = curvature.solve(curvatures, loss.slope, descent)
        promise = inner(direction, descent)
        if promise > 0:
            design.scores(direction, into=changes)
            step = loss.best_step(scores, changes, direction, promise)
            _kernels.svm.advance(weights, direction, step)
            _kernels.svm.advance(scores, changes, step)
        if promise <= EXACT * objective:
            # With huge columns, rounding alone keeps the gradient large.
            if row_gap <= FINISHED * objective:
                yield from repeat(0.0)
            yield row_gap / yardstick
        elif (
            loss.sharpness == math.inf
            or row_gap < problem.tol * yardstick / 3
            or promise > SETTLED * loss.straying()
        ):
            continue

        loss.respond(scores, curvatures)
        growth = 6 if steps_here <= 2 else 3 if steps_here <= 5 else 1.5
        loss, steps_here = SmoothedLoss(problem, min(growth * loss.sharpness, SHARPEST)), 0
        # Sharpening throws many rows off the curved part. Most belong there, so take one step as
        # if they had stayed.
        unclipped = curvatures * loss.slope * (problem.signs * loss.targets - scores)
        np.copyto(problem.pulls, unclipped, where=curvatures > 0)
        weights += curvature.solve(curvatures, loss.slope, _steepest_descent(problem))
        design.scores(weights, into=scores)


def _between(low: float, high: float, attempt: int) -> float:
    """Split an interval whose size may be wrong by many powers of ten."""
    if low and high < math.inf:
        return math.sqrt(low) * math.sqrt(high)
    return low * (2 << attempt) if low else high / (2 << attempt)


def _steepest_descent(problem: Problem) -> Array:
    descent = problem.weights_from_pulls()
    descent[:-1] -= problem.weights[:-1]
    return descent
