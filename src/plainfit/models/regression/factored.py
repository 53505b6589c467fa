"""Least squares from a factor of [X | y], for columns that are dependent, or nearly so.

Where several answers fit equally well, the one with the smallest slopes is chosen.
"""

from __future__ import annotations

import numpy as np

from plainfit._base.checks import Array
from plainfit.models.regression.problem import EPSILON
from plainfit.models.regression.system import Solution, System, squared_norms

_WIDEST_SVD = 2048  # with fewer rows than columns, an n x n SVD is affordable up to here


def by_factor(system: System, factor: Array, precision: float, error: float = EPSILON) -> Solution:
    """Solve, given the relative `precision` of the data, and the relative `error` of the factor."""
    n, used, settings = system.width, system.used, system.settings
    A, b = factor[:, :n], factor[:, n:]
    varying = A if used.all() else A[:, used]
    slopes, collinear = np.zeros((b.shape[1], n)), np.zeros(n, bool)
    rank = system.columns.count - settings.fit_intercept
    if not used.any():
        rank, uncertainty = 0, system.uncertainty(np.zeros((0, n)))
    elif rank < varying.shape[1] and (found := _by_rows(system, varying, b)) is not None:
        slopes[:, used], collinear[used], uncertainty = found, not settings.alpha, None
    else:
        slopes, collinear, rank, uncertainty = _by_columns(system, varying, b, precision, error)
    return Solution(slopes, squared_norms(A @ slopes.T - b), rank, collinear, uncertainty)


def noise_along(directions: Array, rounding: Array, arithmetic: float) -> Array:
    """Return how much of each direction's length, on unit columns, errors could account for."""
    from_data = np.linalg.norm(directions * rounding, axis=1)
    return np.asarray(np.minimum(from_data, 1e-3) + 64 * arithmetic)


def _by_rows(system: System, A: Array, b: Array) -> Array | None:
    """Solve for more columns than rows, when the smallest slopes are a combination of the rows."""
    units, alpha = np.sqrt(system.units[system.used]), system.settings.alpha
    if system.settings.standardize:
        A = A / units
    gram = A @ A.T
    # Centring leaves the rows dependent, so the matrix needs a nudge to be invertible.
    gram.flat[:: len(A) + 1] += alpha + 16 * EPSILON * gram.diagonal().max()
    slopes = np.linalg.solve(gram, b).T @ A
    gradient = (A @ slopes.T - b).T @ A + alpha * slopes
    allowed = 1e-11 * np.outer(np.sqrt(system.y_squares), np.sqrt(squared_norms(A) + alpha))
    if not (abs(gradient) <= allowed).all():
        if A.shape[1] <= _WIDEST_SVD:
            return None
        left, values, right = np.linalg.svd(A, full_matrices=False)
        kept = values > 64 * EPSILON * values[0]
        slopes = (b.T @ left[:, kept] * (values[kept] / (values[kept] ** 2 + alpha))) @ right[kept]
    return np.asarray(slopes / units)


def _by_columns(
    system: System, A: Array, b: Array, precision: float, error: float
) -> tuple[Array, Array, int, Array | None]:
    """Return the slopes, collinear columns, rank and uncertainty, by SVD of unit columns."""
    used = system.used
    if system.settings.alpha:
        A = np.vstack([A, np.diag(np.sqrt(system.penalty[used]))])
    norms = np.sqrt(squared_norms(A))
    A = A / norms
    left, values, right = _complete_svd(A)
    rounding = system.rounding(precision)[used] / norms
    noise = noise_along(right[: len(values)], rounding, error * values[0])
    kept = np.flatnonzero(values > noise)
    root = np.zeros((len(kept), system.width))
    root[:, used] = right[kept] / values[kept, None] / norms
    slopes = (b.T @ left[: len(b), kept]) @ root
    collinear, uncertainty = np.zeros(system.width, bool), system.uncertainty(root)
    if len(kept) < len(norms):
        # A weight below this, in an empty direction, is only that direction's own error.
        blur = noise.max() / values[kept].min()
        involved = abs(np.delete(right, kept, axis=0)).max(axis=0) > min(blur, 1e-3)
        collinear[used] = involved
        _, values, right = _complete_svd(A[:, involved])
        free = right[np.count_nonzero(values > noise.max()) :] / norms[involved]
        found = slopes[:, collinear]
        smallest = _smallest(found, free, system.units[collinear])
        # Across wildly different scales, small slopes can mean huge terms that must cancel.
        if abs(smallest * norms[involved]).max() <= 1e4 * np.sqrt(system.y_squares.max()):
            slopes[:, collinear] = smallest
        if uncertainty is not None:
            shifts = free * system.centre[collinear]
            moves_intercept = abs(shifts.sum(axis=1)) > max(blur, 1e-9) * abs(shifts).sum(axis=1)
            uncertainty[np.append(moves_intercept.any(), collinear)] = np.nan
    return slopes, collinear, len(kept), uncertainty


def _complete_svd(A: Array) -> tuple[Array, Array, Array]:
    """Return an SVD with a right vector for every column."""
    return np.linalg.svd(A, full_matrices=len(A) < A.shape[1])


def _smallest(slopes: Array, free: Array, squared_units: Array) -> Array:
    """Move along the `free` directions, which change no prediction, to the smallest slopes."""
    units = np.sqrt(squared_units)
    along = np.linalg.lstsq((free * units).T, (slopes * units).T, rcond=1e-14)[0]
    return np.asarray(slopes - along.T @ free)
