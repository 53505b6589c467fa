"""The least-squares answer itself, in as few passes over the rows as accuracy allows.

Products of columns take one quick pass, but lose as many digits as the columns' correlation
inflates a variance. A second, cheaper pass can restore a moderate loss, or confirm that some
columns are exactly dependent. Anything worse needs a QR factor.
"""

from __future__ import annotations

import operator
from functools import partial

import numpy as np

from plainfit._base.blocks import Block, RowSource
from plainfit._base.checks import Array
from plainfit._base.passes import extend, factor_of, products_of
from plainfit._base.scatter import Scatter
from plainfit.models.regression.factored import Spectrum, by_factor, by_spectrum, noise_along
from plainfit.models.regression.problem import EPSILON, Settings
from plainfit.models.regression.rows import error_sums
from plainfit.models.regression.system import Solution, System, squared_norms

MILD_INFLATION = 1e4  # up to here, products alone keep about eleven digits
_CORRECTABLE_INFLATION = 1e9  # up to here, one correction restores them
_LEAST_UNEXPLAINED = 1e-7  # below this share, subtracting sums of squares leaves too few digits
_LEAST_CLEAR_EIGENVALUE = 1e-5
_SMALL_MATRIX = 48
_MOST_POLISHED = 1 << 15  # values in X: extended precision has no BLAS


def solve(source: RowSource, settings: Settings) -> tuple[System, Solution]:
    """Fit to all the rows of a source."""
    width, precision = source.n_features, _precision_of(source, settings)
    if source.n_rows is None or source.n_rows > width:
        system = System(products_of(source), width, settings)
        solution = by_products(system)
        if solution and _is_precise(system, solution):
            return system, solution
        if solution and not _could_be_rounding(system, solution, precision):
            return system, _corrected(system, solution, source)
        if solution := _without_dependence(system, source, precision):
            return system, solution
    system = System(factor_of(source), width, settings)
    solution = by_factor(system, system.factor(), precision)
    if isinstance(source, Block) and source.X.size <= _MOST_POLISHED and solution.root is not None:
        solution = _polished(system, solution, source)
    return system, solution


def solve_more(
    seen: Scatter | None, source: RowSource, settings: Settings
) -> tuple[System, Solution]:
    """Fit to these rows and to earlier ones, of which only the summary `seen` is left."""
    precise = []

    def is_resolved(scatter: Scatter) -> bool:
        system = System(scatter, source.n_features, settings)
        if (solution := by_products(system)) and _is_precise(system, solution):
            precise.append((system, solution))
        return bool(precise)

    scatter = extend(seen, source, is_resolved)
    if precise:
        return precise[0]
    system = System(scatter, source.n_features, settings)
    return system, by_factor(system, system.factor(), _precision_of(source, settings))


def by_products(system: System) -> Solution | None:
    """Solve the normal equations, unless the columns are too correlated for that."""
    n, used, penalty, products = system.width, system.used, system.penalty, system.products()
    shrink = used / np.sqrt(np.where(used, products.diagonal()[:n] + penalty, 1))
    unit = products[:n, :n] * shrink
    unit *= shrink[:, None]
    unit.flat[:: n + 1] = 1
    try:
        root = _inverse_root(unit)
    except np.linalg.LinAlgError:
        return None
    inflation = float(squared_norms(root).max())
    if not inflation <= _CORRECTABLE_INFLATION:
        return None
    root *= shrink
    whitened = root @ products[:n, n:]
    slopes = whitened.T @ root
    squares = system.y_squares - squared_norms(whitened)
    if system.settings.alpha:
        squares -= (slopes * slopes) @ penalty
    rank, collinear = int(np.count_nonzero(used)), np.zeros(n, bool)
    uncertainty = system.uncertainty(root)
    return Solution(slopes, np.maximum(squares, 0), rank, collinear, uncertainty, inflation, root)


def _inverse_root(matrix: Array) -> Array:
    """Invert the Cholesky factor, by halves: NumPy has no triangular solver, but quick products."""
    if len(matrix) <= _SMALL_MATRIX:
        return np.linalg.inv(np.linalg.cholesky(matrix))
    half, root = len(matrix) // 2, np.zeros_like(matrix)
    root[:half, :half] = first = _inverse_root(matrix[:half, :half])
    below = matrix[half:, :half] @ first.T
    root[half:, half:] = second = _inverse_root(matrix[half:, half:] - below @ below.T)
    root[half:, :half] = -second @ (below @ first)
    return root


def _precision_of(source: RowSource, settings: Settings) -> float:
    """Return the rounding that must not be fitted. A penalty makes the answer unique anyway."""
    is_coarse = source.dtype == np.float32 and not settings.alpha
    return float(np.finfo(np.float32).eps) if is_coarse else EPSILON


def _is_precise(system: System, solution: Solution) -> bool:
    return solution.inflation <= MILD_INFLATION and _has_residuals(system, solution.squares)


def _has_residuals(system: System, squares: Array) -> bool:
    return bool((squares >= _LEAST_UNEXPLAINED * system.y_squares).all())


def _could_be_rounding(system: System, solution: Solution, precision: float) -> bool:
    """Tell whether all that keeps some column apart from the others may be rounding error."""
    assert solution.root is not None
    share = squared_norms(solution.root * system.rounding(precision)).sum()
    return solution.inflation > MILD_INFLATION and bool(share > 1)


def _error_sums(system: System, source: RowSource, slopes: Array, fit: bool = True) -> Array:
    theta = np.column_stack([system.level if fit else np.zeros(len(slopes)), slopes])
    summarise = partial(error_sums, centre=system.centre, theta=theta, fit=fit)
    sums: Array = source.reduce(summarise, operator.add)
    if system.settings.fit_intercept:
        sums[:, 0] -= sums[:, 1] ** 2 / system.columns.weight  # what rounding the mean adds
    return sums


def _corrected(system: System, solution: Solution, source: RowSource) -> Solution:
    """Improve a solution from the products by one Newton step on the true residuals."""
    assert solution.root is not None
    sums = _error_sums(system, source, solution.slopes)
    gradient = sums[:, 2:]
    step = -(gradient + system.penalty * solution.slopes) @ solution.root.T @ solution.root
    slopes = solution.slopes + step
    squares = sums[:, 0] + (step * (gradient - system.penalty * slopes)).sum(axis=1)
    return solution._replace(slopes=slopes, squares=np.maximum(squares, 0))


def _without_dependence(system: System, source: RowSource, precision: float) -> Solution | None:
    """Solve from the products, if the rows show each direction too faint for them to be empty."""
    if system.settings.alpha:
        return None  # A penalty leaves no direction empty.
    n, products, used = system.width, system.products(), np.flatnonzero(system.used)
    norms = np.sqrt(products.diagonal()[used])
    values, vectors = np.linalg.eigh(products[np.ix_(used, used)] / norms / norms[:, None])
    clear = values >= _LEAST_CLEAR_EIGENVALUE
    error = EPSILON * (values[-1] / values[clear][0]) ** 0.5
    noise = noise_along(vectors.T, system.rounding(precision)[used] / norms, error)
    allowed = noise[~clear] ** 2
    if clear.all() or (values[~clear] > allowed + 64 * EPSILON * values[-1]).any():
        return None
    faint = np.zeros((len(allowed), n))
    faint[:, used] = vectors.T[~clear] / norms
    if (_error_sums(system, source, faint, fit=False)[:, 0] > allowed).any():
        return None
    lengths = np.sqrt(values * clear)
    targets = (products[n:, used] / norms) @ vectors * (clear / np.where(clear, lengths, 1))
    solution = by_spectrum(system, Spectrum(norms, lengths, vectors.T, targets, noise))
    if _has_residuals(system, solution.squares):
        return solution
    squares = _error_sums(system, source, solution.slopes)[:, 0]
    return solution._replace(squares=np.maximum(squares, 0))


def _polished(system: System, solution: Solution, block: Block) -> Solution:
    """Win back the last digit that QR loses, by a Newton step in extended precision."""
    assert solution.root is not None
    assert block.y is not None
    X = block.X.astype(np.longdouble) - system.centre
    errors = X @ solution.slopes.T + system.level - block.y
    if system.settings.fit_intercept:
        errors -= np.average(errors, axis=0, weights=block.weights)
    if block.weights is not None:
        errors *= block.weights[:, None]
    gradient = (errors.T @ X + system.penalty * solution.slopes).astype(np.float64)
    return solution._replace(slopes=solution.slopes - gradient @ solution.root.T @ solution.root)
