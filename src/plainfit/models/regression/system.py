"""The normal equations that a summary of the rows implies, and their solutions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plainfit._base.checks import Array
from plainfit._base.scatter import Scatter
from plainfit.models.regression.problem import Columns, Line, Settings


class Solution(NamedTuple):
    slopes: Array  # (t, n)
    squares: Array  # (t,) sums of squared errors
    rank: int
    collinear: Array  # (n,) bool
    uncertainty: Array | None  # as in `Line`
    inflation: float = np.inf  # the most that correlation multiplies a slope's variance by
    root: Array | None = None  # root.T @ root inverts the penalised products


class System:
    """A summary of [X | y], read under some settings."""

    def __init__(self, scatter: Scatter, width: int, settings: Settings) -> None:
        self.scatter, self.width, self.settings = scatter, width, settings
        self.columns = columns = Columns.of(
            scatter.weight, scatter.count, scatter.mean, scatter.squares, width
        )
        self.units = columns.squared_units(settings.standardize)
        self.penalty = settings.alpha * self.units
        self.centre = columns.mean if settings.fit_intercept else np.zeros(width)
        self.level = columns.y_mean * settings.fit_intercept
        self.used = (columns.variance > 0) | (columns.mean != self.centre)
        self.y_squares = columns.y_squares(settings.fit_intercept)

    def products(self) -> Array:
        """Return the products of [X | y]: about zero, if there is no intercept."""
        scatter = self.scatter
        if self.settings.fit_intercept:
            return scatter.products
        return scatter.products + np.outer(scatter.mean * scatter.weight, scatter.mean)

    def factor(self) -> Array:
        """Return a factor of those products."""
        scatter = self.scatter
        if self.settings.fit_intercept:
            return scatter.factor
        return np.vstack([scatter.factor, scatter.mean * scatter.weight**0.5])

    def rounding(self, precision: float) -> Array:
        """Return the length of each column's errors, if its values have this relative precision."""
        sizes = np.hypot(self.columns.mean, np.sqrt(self.columns.variance))
        return np.asarray(sizes * (precision * self.columns.weight**0.5))

    def uncertainty(self, root: Array) -> Array | None:
        """Return the variance of the intercept and slopes, given the inverse's root (r, n)."""
        if self.settings.alpha:
            return None  # A penalised estimate is biased, so the usual tests do not apply.
        variances = np.full(1 + self.width, np.nan)
        if self.settings.fit_intercept:
            reach = root @ self.centre
            variances[0] = reach @ reach + 1 / self.columns.weight
        np.copyto(variances[1:], squared_norms(root), where=self.used)
        return variances

    def line(self, solution: Solution) -> Line:
        """Present a solution as one step from zero."""
        columns, slopes = self.columns, solution.slopes
        path = np.zeros((2, len(slopes), 1 + self.width))
        path[1, :, 0] = self.level - slopes @ self.centre
        path[1, :, 1:] = slopes
        penalised = solution.squares.sum() + np.vdot(slopes * self.penalty, slopes)
        costs = np.array([columns.y_squares(False).sum(), penalised]) / (2 * columns.weight)
        return Line(
            columns,
            path[1],
            solution.squares,
            costs,
            path,
            rank=solution.rank,
            collinear=solution.collinear,
            uncertainty=solution.uncertainty,
        )


def squared_norms(matrix: Array) -> Array:
    """Return each column's sum of squares."""
    return np.asarray(np.einsum("ij,ij->j", matrix, matrix))
