"""How columns are shifted and scaled inside a network, so that its user need not do it."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from plainfit import _kernels
from plainfit._base.blocks import Block, RowSource
from plainfit._base.checks import Array, Names, check_finite, raise_non_finite
from plainfit._kernels.networks import SparseRows
from plainfit._runtime.pool import even_slices, fold_tasks

#: A column with no more than this share of non-zero values is not centred: zeros cost nothing.
SPARSE_SHARE = 0.8
#: Weights are float32, and those of the raw columns are divided by the scale.
SMALLEST_SCALE, LARGEST_SCALE = 1e-30, 1e30
_CELLS_IN_A_TASK = 2_000_000
_SAMPLE_ROWS, _FEWEST_SAMPLED = 128, 10
_DEEPEST_SQUASH = 1e-15  # beyond this, the huge values would overflow float32 in their turn
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class ColumnSums(NamedTuple):
    """What is known of each column of some rows. All but `rows` have shape (n,)."""

    rows: int
    filled: Array  # how many values are not zero
    mean: Array
    squares: Array  # about the mean; exactly 0 for a constant column
    between: Array  # the part of `squares` that is due to differences between merged blocks

    def merge(self, other: ColumnSums) -> ColumnSums:
        if not self.rows or not other.rows:
            return self if self.rows else other
        rows, gap = self.rows + other.rows, other.mean - self.mean
        between = gap * gap * (self.rows * other.rows / rows)
        return ColumnSums(
            rows,
            self.filled + other.filled,
            self.mean + gap * (other.rows / rows),
            self.squares + other.squares + between,
            self.between + other.between + between,
        )


class Scaling(NamedTuple):
    """A network sees (x - offset) / scale. A scale of 0 marks a constant column, seen as 0."""

    offset: Array
    scale: Array

    @classmethod
    def none(cls, width: int) -> Scaling:
        return cls(np.zeros(width), np.ones(width))

    @property
    def factor(self) -> Array:
        return 1 / np.where(self.scale > 0, self.scale, np.inf)

    @property
    def large_offset(self) -> Array:
        """The offsets that would cost a float32 product digits, and zeros for the rest."""
        return np.where(np.abs(self.offset) > 8 * self.scale, self.offset, 0.0)


def sum_columns(X: Any, weights: Array | None, names: Names, name: str = "X") -> ColumnSums:
    """Summarise the rows of dense or CSR X whose weight is not zero, and refuse NaN in any row."""
    used = None if weights is None or weights.all() else np.flatnonzero(weights)
    rows, width = X.shape[0] if used is None else len(used), X.shape[1]
    if used is not None:
        check_finite(X, names, name=name)
    totals = np.zeros((3, width))
    if not rows:
        return ColumnSums(0, *np.zeros((4, width)))
    # Sums are taken about the first row, so that a large offset costs no digits.
    first = 0 if used is None else used[0]
    with np.errstate(all="ignore"):
        if isinstance(X, np.ndarray):
            origin = X[first].astype(np.float64)
            fold_tasks(
                lambda part: _kernels.propagation.column_sums(
                    X[part if used is None else used[part]], origin
                ),
                even_slices(rows, max(256, _CELLS_IN_A_TASK // width)),
                totals.__iadd__,
            )
        else:
            origin = X[first : first + 1].toarray()[0].astype(np.float64)
            for part in even_slices(rows, max(_CELLS_IN_A_TASK, width) * rows // (X.nnz + 1)):
                totals += _sparse_column_sums(X[part if used is None else used[part]], origin)
    if not np.isfinite(totals).all():
        raise_non_finite(X, names, name=name)
    filled, sums, squares = totals
    squares = np.maximum(squares - sums * (sums / rows), 0)
    return ColumnSums(rows, filled, origin + sums / rows, squares, np.zeros(width))


def _sparse_column_sums(X: Any, origin: Array) -> Array:
    columns = X.indices.astype(np.intp)
    gaps = X.data - origin[columns]
    stored, filled, sums, squares = (
        np.bincount(columns, values, X.shape[1]) for values in (None, X.data != 0, gaps, gaps**2)
    )
    absent = X.shape[0] - stored
    return np.stack([filled, sums - absent * origin, squares + absent * origin**2])


def standard_scaling(sums: ColumnSums, names: Names = None, name: str = "y") -> Scaling:
    """Give every column a mean of 0 and a standard deviation of 1."""
    spread = np.sqrt(sums.squares / max(1, sums.rows - 1))
    extreme = (spread > LARGEST_SCALE) | ((spread < SMALLEST_SCALE) & (spread > 0))
    extreme |= np.abs(sums.mean) > LARGEST_SCALE
    if extreme.any():
        column = int(extreme.argmax())
        raise ValueError(
            f"Column {column if names is None else repr(names[column])} of {name} has a mean of "
            f"{sums.mean[column]:.2g} and a spread of {spread[column]:.2g}, but a network works "
            f"with sizes from {SMALLEST_SCALE:g} to {LARGEST_SCALE:g}. Change its units."
        )
    return Scaling(sums.mean, spread)


def input_scaling(sums: ColumnSums, names: Names) -> Scaling:
    """Standardise, except where that is known to harm: sparse columns, and principal components."""
    mean, spread = standard_scaling(sums, names, "X")
    if _are_component_scores(mean, spread):
        # Equal spreads would make the last components, mostly noise, as loud as the first.
        return Scaling(np.zeros_like(mean), np.full_like(spread, np.sqrt(np.mean(spread**2))))
    # Standardised, a rare pixel or word would be huge whenever it appeared.
    is_sparse = sums.filled <= SPARSE_SHARE * sums.rows
    typical = np.sqrt((sums.squares + sums.rows * mean**2) / np.maximum(sums.filled, 1))
    is_centred = ~is_sparse & (np.abs(mean) > 0.1 * spread)
    # The kernel is quicker with an offset that float32 can hold, and any near the mean will do.
    rounded = mean.astype(np.float32)
    mean = np.where(np.abs(rounded - mean) <= 0.01 * spread, rounded, mean)
    return Scaling(np.where(is_centred, mean, 0.0), np.where(is_sparse, typical, spread))


def ignoring_outliers(scaling: Scaling, source: RowSource, sums: ColumnSums) -> Scaling:
    """Scale a column by its usual values, where a few huge ones would squash those to nothing."""
    columns = np.flatnonzero(sums.filled * _SAMPLE_ROWS >= _FEWEST_SAMPLED * sums.rows)
    sample = source.reduce(partial(_sample, columns, _SAMPLE_ROWS / sums.rows), _stacked)
    is_sparse = sums.filled[columns] <= SPARSE_SHARE * sums.rows
    centre = np.where(is_sparse, 0, np.sort(sample)[:, sample.shape[1] // 2])
    gaps = np.sort(np.abs(sample - centre[:, None]))
    counts = np.count_nonzero(gaps, axis=1)
    usual = gaps[np.arange(len(gaps)), -1 - counts // 10]  # a tenth of those not zero exceed it
    spread = np.where(is_sparse, scaling.scale[columns], np.sqrt(sums.squares[columns] / sums.rows))
    is_squashed = (counts >= _FEWEST_SAMPLED) & (8 * usual < spread)
    is_squashed &= usual > np.maximum(SMALLEST_SCALE, _DEEPEST_SQUASH * spread)
    offset, scale = scaling.offset.copy(), scaling.scale.copy()
    offset[columns[is_squashed]] = centre[is_squashed]
    scale[columns[is_squashed]] = usual[is_squashed]
    return Scaling(offset, scale)


def _sample(columns: Array, share: float, block: Block) -> Array:
    """Return a share of the rows, transposed. They follow no period that the data could have."""
    used = range(block.n_rows) if block.weights is None else np.flatnonzero(block.weights)
    places = np.arange(math.ceil(min(share, 1) * len(used))) * _GOLDEN_RATIO % 1 * len(used)
    places = places.astype(np.intp)
    rows: Any = block.X[places if block.weights is None else used[places]][:, columns]
    return np.array((rows if isinstance(rows, np.ndarray) else rows.toarray()).T, float, order="C")


def _stacked(first: Array, second: Array) -> Array:
    return np.hstack([first, second])


def _are_component_scores(mean: Array, spread: Array) -> bool:
    """Many centred columns, whose spreads fall steadily and not very far."""
    return bool(
        len(spread) >= 16
        and 0 < spread[0] <= 30 * spread.min()
        and (spread[1:] <= 1.1 * spread[:-1]).all()
        and (np.abs(mean) <= 0.1 * spread).all()
    )


def outgrown(old: Scaling, new: Scaling) -> Array:
    """Mark the columns whose values have left the range that the old scaling suits."""
    moved = np.abs(new.offset - old.offset) > 3 * np.maximum(old.scale, new.scale)
    return np.asarray(moved | (new.scale > 3 * old.scale))


def sparse_rows(X: Any, offset: Array, factor: Array | None = None) -> SparseRows:
    """Return (X - offset) * factor for CSR X. Only well-filled columns have an offset."""
    if X.shape[1] >= 2**31:
        raise ValueError(f"X has {X.shape[1]:,} columns; a network takes fewer than 2**31.")
    if (columns := np.flatnonzero(offset)).size:
        rows = X.shape[0]
        starts = len(columns) * np.arange(rows + 1)
        X = X - type(X)((np.tile(offset[columns], rows), np.tile(columns, rows), starts), X.shape)
    with np.errstate(over="ignore"):
        values = X.data if factor is None else factor.astype(np.float32)[X.indices]
        if factor is not None:
            values *= X.data
        values = values.astype(np.float32, copy=False)
    return SparseRows(
        np.asarray(X.indptr, np.int64), np.asarray(X.indices, np.int32), values, X.shape
    )


def to_raw(
    layers: list[Array], inputs: Scaling, targets: Scaling | None
) -> tuple[list[Array], list[Array]]:
    """Turn layers that work on scaled columns into weights and biases for the raw ones."""
    coefs = [layer[:-1] for layer in layers]
    intercepts = [layer[-1].astype(np.float64) for layer in layers]
    coefs[0] = coefs[0] * inputs.factor.astype(np.float32)[:, None]
    if targets is not None:
        coefs[-1] = coefs[-1] * targets.scale.astype(np.float32)
        intercepts[-1] = intercepts[-1] * targets.scale + targets.offset
    # From the weights as rounded, so that prediction gets back exactly what is taken off here.
    intercepts[0] -= _offset_sums(inputs, coefs[0])
    return coefs, intercepts


def to_scaled(
    coefs: list[Array], intercepts: list[Array], inputs: Scaling, targets: Scaling | None
) -> list[Array]:
    """Undo `to_raw`, as far as it can be: the weights of constant columns stay zero."""
    coefs, intercepts = list(coefs), list(intercepts)
    intercepts[0] = intercepts[0] + _offset_sums(inputs, coefs[0])
    coefs[0] = coefs[0] * inputs.scale.astype(np.float32)[:, None]
    if targets is not None:
        coefs[-1] = coefs[-1] * targets.factor.astype(np.float32)
        intercepts[-1] = (intercepts[-1] - targets.offset) * targets.factor
    return [
        np.concatenate([weights, biases[None]], dtype=np.float32)
        for weights, biases in zip(coefs, intercepts, strict=True)
    ]


def _offset_sums(inputs: Scaling, weights: Array) -> Any:
    # Not a BLAS product, whose threads would go on spinning into the next fit or prediction.
    offset, large = inputs.offset, np.flatnonzero(inputs.large_offset)
    sums = np.einsum("i,ij->j", offset[large], weights[large])
    if len(large) < np.count_nonzero(offset):
        small = offset.astype(np.float32)
        small[large] = 0
        sums += np.einsum("i,ij->j", small, weights)
    return sums
