"""The choice of a way to fit, for the settings and the shape of the data."""

from __future__ import annotations

from functools import partial

import numpy as np

from plainfit._base.blocks import Block, RowSource
from plainfit._base.checks import Array, is_sparse
from plainfit._base.passes import extend, products_of
from plainfit._base.scatter import Scatter
from plainfit.models.regression import descent, exact, minibatch
from plainfit.models.regression.costs import MomentCost, RowCost
from plainfit.models.regression.descent import Trail
from plainfit.models.regression.exact import Solution, System
from plainfit.models.regression.problem import Line, Settings
from plainfit.models.regression.rows import FilledIn

AFFORDABLE_SIDE = 4096  # of the square matrix that "auto" is willing to build and invert
LARGEST_SIDE = 16_384
_AFFORDABLE_COPY = 1 << 27  # values in a wide X, of which the exact solver makes a centred copy
_AFFORDABLE_SPARSE_WORK = 2e7
_COLUMNS_PER_STEP = 32  # the moments of n columns take about as long as n / 32 passes


def wants_descent(settings: Settings, start: Array | None = None) -> bool:
    """Tell whether descent was asked for, by name or by a setting that only it uses."""
    implied = settings.learning_rate or settings.batch_size or start is not None
    return settings.solver == "gd" or (settings.solver == "auto" and bool(implied))


def fit(
    source: RowSource, settings: Settings, start: Array | None
) -> tuple[str, Line, Scatter | None]:
    """Return the solver's name, its result, and the summary of the rows if it made one."""
    descend = wants_descent(settings, start)
    if isinstance(source, Block):
        if _descends_on_rows(source, settings, descend):
            line = _descend_on_rows(source, settings, start)
            is_stuck = not line.converged and settings.tol is not None
            if descend or not is_stuck or min(source.X.shape) > AFFORDABLE_SIDE:
                return "gd", line, None
        if is_sparse(source.X):
            source = FilledIn(source)
    elif descend and settings.batch_size:
        raise ValueError(
            "Minibatches need the rows in memory. Leave batch_size as None to fit in one pass."
        )
    _check_size(source, min(source.n_features, source.n_rows or source.n_features))
    if descend and settings.learning_rate:
        scatter = products_of(source)
        return "gd", descend_on_moments(scatter, source.n_features, settings, start), scatter
    system, solution = exact.solve(source, settings)
    line = descend_to(system, solution, start) if descend else system.line(solution)
    return "gd" if descend else "exact", line, system.scatter


def fit_more(
    seen: Scatter | None, source: RowSource, settings: Settings
) -> tuple[str, Line, Scatter]:
    """Fit to the rows seen before and to these, as `fit` would to all of them."""
    if isinstance(source, Block) and is_sparse(source.X):
        source = FilledIn(source)
    width = source.n_features
    _check_size(source, width)
    solved: list[Solution | None] = []
    scatter = extend(seen, source, partial(_is_resolved, width, settings, solved))
    if wants_descent(settings) and settings.learning_rate:
        return "gd", descend_on_moments(scatter, width, settings, None), scatter
    system = System(scatter, width, settings)
    solution = None if scatter.is_factor else solved[-1]
    solution = solution or system.by_factor(exact.precision_of(source))
    if wants_descent(settings):
        return "gd", descend_to(system, solution, None), scatter
    return "exact", system.line(solution), scatter


def _is_resolved(
    width: int, settings: Settings, solved: list[Solution | None], scatter: Scatter
) -> bool:
    system = System(scatter, width, settings)
    solved.append(system.by_products())
    return system.is_precise(solved[-1])


def _check_size(source: RowSource, side: int) -> None:
    if side > LARGEST_SIDE:
        raise ValueError(
            f"X has {source.n_features:,} columns, but a fit from their products takes at most "
            f"{LARGEST_SIDE:,}. Call fit with solver='gd' on rows in memory."
        )


def _descends_on_rows(block: Block, settings: Settings, descend: bool) -> bool:
    count, width = block.X.shape
    side = min(count, width)
    if settings.solver == "exact":
        return False
    if settings.batch_size:
        return True
    if is_sparse(block.X):
        is_small = count * width * side <= _AFFORDABLE_SPARSE_WORK
        return not is_small or (descend and count <= width)
    if not descend:
        return side > AFFORDABLE_SIDE or (count <= width and count * width > _AFFORDABLE_COPY)
    return count <= width or width > min(AFFORDABLE_SIDE, _COLUMNS_PER_STEP * settings.max_iter)


def descend_on_moments(
    scatter: Scatter, width: int, settings: Settings, start: Array | None
) -> Line:
    """Descend at a fixed rate."""
    assert settings.learning_rate
    cost = MomentCost(scatter, width, settings)
    trail = Trail(cost, start)
    descent.at_fixed_rate(cost, trail, settings.learning_rate, settings)
    return trail.line()


def descend_to(system: System, solution: Solution, start: Array | None) -> Line:
    """Descend on the moments at the automatic rate.

    Where the columns are too correlated for gradients to find the bottom, the step is scaled by
    the whole curvature instead. That is Newton's step, and it lands on `solution`.
    """
    settings, best = system.settings, system.line(solution)
    cost = MomentCost(system.scatter, system.width, settings)
    trail = Trail(cost, start)
    steps = 10 * system.width + 10 if solution.inflation <= exact.MILD_INFLATION else 0
    descent.by_conjugate_gradients(
        cost, trail, cost.scales, settings.tol, min(steps, settings.max_iter)
    )
    by_newton = not trail.converged and trail.steps < settings.max_iter
    if by_newton:
        theta = best.theta.copy()
        theta[:, 0] = cost.columns.y_mean * settings.fit_intercept
        squares = solution.squares / cost.columns.weight + solution.slopes**2 @ cost.penalty
        trail.add(theta, squares / 2)
        trail.converged = True
    line = _rest(trail, settings)
    if not line.converged:
        return line
    return best._replace(theta=line.theta, costs=line.costs, path=line.path)


def _descend_on_rows(block: Block, settings: Settings, start: Array | None) -> Line:
    cost = RowCost(block, settings)
    trail = Trail(cost, start)
    rate = settings.learning_rate
    if settings.batch_size:
        epochs = minibatch.Epochs(cost, settings.batch_size, settings.random_state)
        if rate:
            minibatch.at_fixed_rate(epochs, trail, rate, settings)
        else:
            minibatch.at_automatic_rate(epochs, trail, settings)
    elif rate:
        descent.at_fixed_rate(cost, trail, rate, settings)
    if not rate and trail.steps < settings.max_iter:
        scales = _conjugate_scales(cost, settings)
        descent.by_conjugate_gradients(cost, trail, scales, settings.tol, settings.max_iter)
    return _rest(trail, settings)


def _conjugate_scales(cost: RowCost, settings: Settings) -> Array:
    """Return z-score steps, unless many answers fit: steps then decide which one is found."""
    scales, moving = cost.scales[1:] * cost.units, cost.scales[1:] > 0
    if settings.alpha or cost.columns.count > np.count_nonzero(moving):
        return cost.scales
    if scales.max() > 1e4 * scales[moving].min():
        return cost.scales
    return np.append(1, moving * scales[moving].min() / cost.units)


def _rest(trail: Trail, settings: Settings) -> Line:
    """With no `tol` every step is taken, though at the bottom it goes nowhere."""
    if settings.tol is None and trail.steps < settings.max_iter:
        trail.stay(settings.max_iter - trail.steps)
    return trail.line()
