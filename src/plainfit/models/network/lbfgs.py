"""Limited-memory BFGS on the loss over all the rows.

SciPy's would copy everything to float64 and wake a second BLAS, whose threads then spin against
the kernel's. The recursion is short, so it is here.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plainfit._base.checks import Array
from plainfit._kernels.networks import Architecture, packed_zeros
from plainfit._runtime.progress import Progress
from plainfit.models.network.data import Data
from plainfit.models.network.monitor import Monitor, diverged
from plainfit.models.network.objective import add_penalty, dot, loss_and_gradient
from plainfit.models.network.settings import LBFGS_STEPS, Settings

MEMORY = 10
_TRIALS = 20
_ENOUGH_FALL, _ENOUGH_FLATTENING = 1e-4, 0.9  # Wolfe's conditions


class Point(NamedTuple):
    weights: Array
    loss: float
    gradient: Array


class Secant(NamedTuple):
    move: Array
    gradient_change: Array
    curvature: float  # their product


def minimise(
    architecture: Architecture,
    weights: Array,
    settings: Settings,
    penalty: float,
    data: Data,
    monitor: Monitor,
) -> bool:
    """Move packed `weights` in place, and say whether they converged."""

    def evaluate(start: Array, move: Array) -> Point:
        moved = np.add(start, move, out=packed_zeros(architecture.sizes))
        loss, gradient = loss_and_gradient(architecture, moved, data)
        loss, pull = add_penalty(loss, penalty, moved, architecture.sizes)
        return Point(moved, loss, gradient + pull)

    point = evaluate(weights, np.zeros_like(weights))
    if not math.isfinite(point.loss):
        raise diverged(1, settings)
    secants: deque[Secant] = deque(maxlen=MEMORY)
    steps = settings.max_iter or LBFGS_STEPS
    with Progress(steps, "Training", "steps") as progress:
        for _ in range(steps):
            found = _search(evaluate, point, secants)
            if found is point and secants:
                secants.clear()
                found = _search(evaluate, point, secants)
            move, change = found.weights - point.weights, found.gradient - point.gradient
            if (curvature := dot(move, change)) > 1e-30 and dot(change, change) > 0:
                secants.append(Secant(move, change, curvature))
            is_stuck, point = found is point, found  # float32 can resolve nothing lower
            weights[:] = point.weights
            monitor.record(point.loss, weights)
            progress.advance()
            if settings.tol is not None and (
                is_stuck or monitor.has_stalled or np.abs(point.gradient).max() <= settings.tol
            ):
                return True
    return settings.max_iter is None


def _direction(gradient: Array, secants: deque[Secant]) -> Array:
    """Return minus the gradient, times the inverse Hessian that the secants suggest."""
    if not secants:
        return -gradient / max(1.0, math.sqrt(dot(gradient, gradient)))
    direction, shares = -gradient, []
    for move, change, curvature in reversed(secants):
        shares.append(dot(move, direction) / curvature)
        direction -= shares[-1] * change
    _, change, curvature = secants[-1]
    direction *= curvature / dot(change, change)
    for move, change, curvature in secants:
        direction += (shares.pop() - dot(change, direction) / curvature) * move
    return direction


def _search(
    evaluate: Callable[[Array, Array], Point], start: Point, secants: deque[Secant]
) -> Point:
    """Bisect for a step that meets the weak Wolfe conditions, which suit relu's kinks."""
    direction = _direction(start.gradient, secants)
    slope = dot(start.gradient, direction)
    best, step, too_short, too_long = start, 1.0, 0.0, math.inf
    for _ in range(_TRIALS):
        if not -slope * step > 1e-9 * start.loss:  # a fall that float32 cannot see
            break
        trial = evaluate(start.weights, step * direction)
        if not trial.loss <= start.loss + _ENOUGH_FALL * step * slope:
            too_long = step
        elif dot(trial.gradient, direction) < _ENOUGH_FLATTENING * slope:
            best, too_short = trial, step
        else:
            return trial
        step = 2 * step if too_long == math.inf else (too_short + too_long) / 2
    return best
