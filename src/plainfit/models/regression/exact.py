"""The least-squares answer itself, from a summary of the rows.

Products of columns take one quick pass, but lose as many digits as the columns' correlation
inflates a variance. So there are three levels of care: the products alone; the products, corrected
by a pass over the residuals; and a QR factor. Where several answers fit equally well, the one with
the smallest slopes is chosen.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from plainfit._base.blocks import RowSource
from plainfit._base.checks import Array
from plainfit._base.passes import factor_of, products_of
from plainfit._base.scatter import Scatter
from plainfit.models.regression.problem import EPSILON, Columns, Line, Settings
from plainfit.models.regression.rows import error_sums

MILD_INFLATION = 1e4  # up to here, products alone keep about eleven digits
_CORRECTABLE_INFLATION = 1e9  # up to here, one correction restores them
_LEAST_UNEXPLAINED = 1e-7  # below this share, subtracting sums of squares leaves too few digits
_WIDEST_FACTOR = 2048  # with fewer rows than columns, an n x n SVD is affordable up to here


class Solution(NamedTuple):
    slopes: Array  # (t, n)
    squares: Array  # (t,) sums of squared errors
    rank: int
    collinear: Array  # (n,) bool
    inflation: float = np.inf  # the most that correlation multiplies a slope's variance by
    inverse: Array | None = None  # (n, n) of the penalised products, if they were used
    uncertainty: Array | None = None  # as in `Line`


class System:
    """The normal equations that a summary of [X | y] implies, under some settings."""

    def __init__(self, scatter: Scatter, width: int, settings: Settings) -> None:
        self.scatter, self.width, self.settings = scatter, width, settings
        self.columns = columns = Columns.of(
            scatter.weight, scatter.count, scatter.mean, scatter.squares, width
        )
        self.units = columns.squared_units(settings.standardize)
        self.penalty = settings.alpha * self.units
        self.centre = columns.mean if settings.fit_intercept else np.zeros(width)
        self.used = (columns.variance > 0) | (columns.mean != self.centre)
        self.y_squares = columns.y_squares(settings.fit_intercept)

    def is_precise(self, solution: Solution | None) -> bool:
        """Tell whether a solution from the products needs no further look at the rows."""
        return (
            solution is not None
            and solution.inflation <= MILD_INFLATION
            and bool((solution.squares >= _LEAST_UNEXPLAINED * self.y_squares).all())
        )

    def by_products(self) -> Solution | None:
        """Solve by inverting the products, unless the columns are too correlated for that."""
        n, used, scatter = self.width, self.used, self.scatter
        products = scatter.products
        if not self.settings.fit_intercept:
            products = products + np.outer(scatter.mean * scatter.weight, scatter.mean)
        diagonal = products.diagonal()[:n] + self.penalty
        shrink = used / np.sqrt(np.where(used, diagonal, 1))
        unit = products[:n, :n] * shrink * shrink[:, None]
        unit.flat[:: n + 1] = 1
        try:
            inverse = np.linalg.inv(unit)
        except np.linalg.LinAlgError:
            return None
        inflation = inverse.diagonal()
        if not (inflation.min() > 0.5 and (worst := inflation.max()) <= _CORRECTABLE_INFLATION):
            return None
        inverse *= shrink
        inverse *= shrink[:, None]
        cross = products[n:, :n]
        slopes = cross @ inverse
        # Multiplying by an inverse leaves a larger error in the equations than solving would.
        slopes += (cross - slopes @ products[:n, :n] - slopes * self.penalty) @ inverse
        explained = (slopes * (cross + slopes * self.penalty)).sum(axis=1)
        uncertainty = self._uncertainty(self.centre @ inverse @ self.centre, inverse.diagonal())
        squares = np.maximum(self.y_squares - explained, 0)
        rank = np.count_nonzero(used)
        return Solution(slopes, squares, rank, np.zeros(n, bool), worst, inverse, uncertainty)

    def corrected(self, solution: Solution, source: RowSource) -> Solution:
        """Improve a solution from the products by one Newton step on the true residuals."""
        theta = np.column_stack([self._level(), solution.slopes])
        summarise = partial(error_sums, centre=self.centre, theta=theta)
        sums = source.reduce(summarise, np.add)
        squares, total, gradient = sums[:, 0], sums[:, 1], sums[:, 2:]
        step = -(gradient + self.penalty * solution.slopes) @ solution.inverse
        slopes = solution.slopes + step
        squares = squares + (step * (gradient - self.penalty * slopes)).sum(axis=1)
        if self.settings.fit_intercept:
            squares -= total * total / self.columns.weight
        return solution._replace(slopes=slopes, squares=np.maximum(squares, 0))

    def by_factor(self, precision: float = EPSILON) -> Solution:
        """Solve from a factor, for data that was rounded to the relative `precision`."""
        factor, n, used = self.scatter.factor, self.width, self.used
        if not self.settings.fit_intercept:
            factor = np.vstack([factor, self.scatter.mean * self.scatter.weight**0.5])
        A, b = factor[:, :n] if used.all() else factor[:, :n][:, used], factor[:, n:]
        slopes, collinear = np.zeros((b.shape[1], n)), np.zeros(n, bool)
        most = self.columns.count - self.settings.fit_intercept
        if not used.any():
            rank, uncertainty = 0, self._uncertainty(0.0, np.zeros(n))
        elif most < A.shape[1] and (found := self._by_rows(A, b)) is not None:
            slopes[:, used], rank, uncertainty = found, most, None
            collinear[used] = not self.settings.alpha
        else:
            rank, uncertainty = self._by_columns(A, b, precision, slopes, collinear)
        errors = factor[:, :n] @ slopes.T - b
        squares = np.einsum("ij,ij->j", errors, errors)
        return Solution(slopes, squares, rank, collinear, uncertainty=uncertainty)

    def _by_rows(self, A: Array, b: Array) -> Array | None:
        """Solve for more columns than rows: the smallest slopes are a combination of the rows."""
        units, alpha = np.sqrt(self.units[self.used]), self.settings.alpha
        if self.settings.standardize:
            A = A / units
        gram = A @ A.T
        # Centring leaves the rows dependent, so the matrix needs a nudge to be invertible.
        gram.flat[:: len(A) + 1] += alpha + 16 * EPSILON * gram.diagonal().max()
        slopes = np.linalg.solve(gram, b).T @ A
        gradient = (A @ slopes.T - b).T @ A + alpha * slopes
        norms = np.sqrt(np.einsum("ij,ij->j", A, A) + alpha)
        if not (abs(gradient) <= 1e-11 * norms * np.sqrt(self.y_squares)[:, None]).all():
            if A.shape[1] <= _WIDEST_FACTOR:
                return None
            left, values, right = np.linalg.svd(A, full_matrices=False)
            kept = values > 64 * EPSILON * values[0]
            gains = values[kept] / (values[kept] ** 2 + alpha)
            slopes = (b.T @ left[:, kept] * gains) @ right[kept]
        return np.asarray(slopes / units)

    def _by_columns(
        self, A: Array, b: Array, precision: float, slopes: Array, collinear: Array
    ) -> tuple[int, Array | None]:
        """Fill in `slopes` and `collinear` from an SVD. Return the rank and the uncertainty."""
        used, columns, rows = self.used, self.columns, len(A)
        if self.settings.alpha:
            A = np.vstack([A, np.diag(np.sqrt(self.penalty[used]))])
        norms = np.sqrt(np.einsum("ij,ij->j", A, A))
        left, values, right = np.linalg.svd(A / norms, full_matrices=len(A) < len(norms))
        # A direction is empty if rounding the data, or the arithmetic, could have made it.
        sizes = np.hypot(columns.mean, np.sqrt(columns.variance))[used] * columns.weight**0.5
        rounding = np.linalg.norm(right[: len(values)] * (precision * sizes / norms), axis=1)
        noise = np.minimum(rounding, 1e-5) + 64 * EPSILON * values[0]
        kept = np.flatnonzero(values > noise)
        root = right[kept] / values[kept, None] / norms  # root.T @ root inverts A.T @ A
        found = (b.T @ left[:rows, kept]) @ root
        variances = np.zeros(self.width)
        variances[used] = np.einsum("ij,ij->j", root, root)
        at_centre = float(np.square(root @ self.centre[used]).sum())
        if len(kept) < len(norms):
            empty = np.delete(right, kept, axis=0)
            involved = abs(empty).max(axis=0) > max(1e-7, 16 * noise.max())
            collinear[used] = involved
            found[:, involved] = _smallest(
                found[:, involved], (empty / norms)[:, involved], self.units[collinear]
            )
            variances[collinear] = np.nan
            shifts = (empty / norms * self.centre[used])[:, involved]
            if (abs(shifts.sum(axis=1)) > 1e-7 * abs(shifts).sum(axis=1)).any():
                at_centre = np.nan
        slopes[:, used] = found
        return len(kept), self._uncertainty(at_centre, variances)

    def _uncertainty(self, at_centre: float, variances: Array) -> Array | None:
        if self.settings.alpha:
            return None  # A penalised estimate is biased, so the usual tests do not apply.
        uncertainty = np.empty(1 + self.width)
        uncertainty[0] = (
            at_centre + 1 / self.columns.weight if self.settings.fit_intercept else np.nan
        )
        uncertainty[1:] = np.where(self.used, variances, np.nan)
        return uncertainty

    def _level(self) -> Array:
        return self.columns.y_mean * self.settings.fit_intercept

    def line(self, solution: Solution) -> Line:
        """Present a solution as one step from zero."""
        columns, slopes = self.columns, solution.slopes
        path = np.zeros((2, len(slopes), 1 + self.width))
        path[1, :, 0] = self._level() - slopes @ self.centre
        path[1, :, 1:] = slopes
        penalised = solution.squares.sum() + np.vdot(slopes * self.penalty, slopes)
        costs = np.array([columns.y_squares(False).sum(), penalised]) / (2 * columns.weight)
        return Line(
            columns,
            path[1],
            solution.squares,
            costs,
            path,
            rank=int(solution.rank),
            collinear=solution.collinear,
            uncertainty=solution.uncertainty,
        )


def _smallest(slopes: Array, free: Array, squared_units: Array) -> Array:
    """Move along the `free` directions, which change no prediction, to the smallest slopes."""
    units = np.sqrt(squared_units)
    along = np.linalg.lstsq((free * units).T, (slopes * units).T, rcond=1e-14)[0]
    return np.asarray(slopes - along.T @ free)


def precision_of(source: RowSource) -> float:
    """Return the relative rounding error that the values came with."""
    return float(np.finfo(np.float32).eps) if source.dtype == np.float32 else EPSILON


def solve(source: RowSource, settings: Settings) -> tuple[System, Solution]:
    """Read the rows as often as their conditioning needs: once, unless it is poor."""
    width = source.n_features
    if source.n_rows is None or source.n_rows > width:
        system = System(products_of(source), width, settings)
        solution = system.by_products()
        if solution is not None:
            precise = system.is_precise(solution)
            return system, solution if precise else system.corrected(solution, source)
    system = System(factor_of(source), width, settings)
    return system, system.by_factor(precision_of(source))
