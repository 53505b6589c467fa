"""Passes over the rows themselves, dense or sparse, on all cores."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from plainfit import _kernels
from plainfit._base.blocks import Block
from plainfit._base.checks import Array, is_sparse, raise_non_finite
from plainfit._base.passes import spread_of
from plainfit._base.projection import project
from plainfit._runtime.pool import even_slices, fold_tasks
from plainfit.models.regression.problem import EPSILON, Columns

_LEAST_TASK, _MOST_TASK = 1 << 19, 1 << 24  # in stored values
_SPARSE_COST = 4  # a stored value takes about as long as this many dense ones


def stored_values(block: Block) -> int:
    """Return the number of values in X: SciPy's `size` leaves out the zeros."""
    return int(block.X.size)


def cut(block: Block) -> list[Block]:
    """Cut rows into tasks for threads, copying nothing. The cuts depend only on the data."""
    count, width = block.X.shape
    sparse = is_sparse(block.X)
    work = stored_values(block) * (_SPARSE_COST if sparse else 1)
    # Each task gives back a whole gradient, so it must be much longer than one.
    task = max(min(max(work // 8, _LEAST_TASK), _MOST_TASK), 32 * width)
    if work <= task:
        return [block]
    parts = even_slices(count, -(-count * task // work))
    return [block.take(part) for part in parts]


def error_sums(rows: Block | list[Block], centre: Array, theta: Array, fit: bool = True) -> Array:
    """Return (t, 2 + n): each target's squared errors, and then the gradient of half of them.

    With `fit` false, y is taken as zero, which gives the curvature along theta.
    """

    def sums_of(part: Block) -> Array:
        sums, y = np.empty((len(theta), 1 + theta.shape[1])), part.y if fit else None
        _kernels.descent.row_gradient(part.X, y, part.weights, centre, theta, sums)
        return sums

    return _add_up(sums_of, cut(rows) if isinstance(rows, Block) else rows)


def score_sums(block: Block, centre: Array, directions: Array) -> Array:
    """Return (2, k): the sums of the rows' scores along each direction, and of their squares."""

    def sums_of(part: Block) -> Array:
        scores = project(part.X, directions, centre=centre, dtype=np.float64)
        weighted = scores if part.weights is None else scores * part.weights[:, None]
        return np.array([np.einsum("ij->j", weighted), np.einsum("ij,ij->j", weighted, scores)])

    return _add_up(sums_of, cut(block))


def _add_up(task: Callable[[Block], Array], parts: list[Block]) -> Array:
    total: list[Array] = []

    def add(sums: Array) -> None:
        with np.errstate(all="ignore"):
            total.append(np.add(total.pop(), sums, out=sums) if total else sums)

    fold_tasks(task, parts, add)
    return total[0]


def describe(block: Block, parts: list[Block]) -> tuple[Columns, Array | None]:
    """Return the columns' spread and, for sparse rows, the share of each column that is stored."""
    weight, count = block.totals()
    width = block.n_features
    if not is_sparse(block.X):
        return Columns.of(weight, count, *spread_of(block), width), None

    def stored_sums(shift: Array) -> Array:
        def sums_of(part: Block) -> Array:
            sums = np.empty((width, 3))
            _kernels.descent.stored_sums(part.X, part.weights, shift, sums)
            return sums

        return _add_up(sums_of, parts).T

    with np.errstate(all="ignore"):
        stored, sums, squares = stored_sums(np.zeros(width))
        shift = np.zeros(width)
        # Zeros are a column's spread, so only one that has few can lose digits to its mean.
        if (stored > weight / 2).any():
            shift = sums / weight
            _, sums, squares = stored_sums(shift)
        absent = np.where(stored < weight * (1 - 1024 * EPSILON), weight - stored, 0)
        offset = (sums - absent * shift) / weight
        squares = squares + absent * shift * shift - weight * offset * offset
    if not np.isfinite(squares).all():
        raise_non_finite(block.X)
    assert block.y is not None
    y_mean, y_squares = spread_of(Block(block.y, weights=block.weights))
    mean, squares = np.append(shift + offset, y_mean), np.append(squares, y_squares)
    return Columns.of(weight, count, mean, np.maximum(squares, 0), width), stored / weight
