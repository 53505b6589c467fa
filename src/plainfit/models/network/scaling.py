"""How columns are shifted and scaled inside a network, so that its user need not do it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from plainfit import _kernels
from plainfit._base.checks import Array, Names, check_finite, raise_non_finite
from plainfit._kernels.networks import SparseRows, pack, unpack
from plainfit._runtime.pool import even_slices, fold_tasks

#: A column with no more than this share of non-zero values is not centred: zeros cost nothing.
SPARSE_SHARE = 0.8
#: Weights are float32, and those of the raw columns are divided by the scale.
SMALLEST_SCALE, LARGEST_SCALE = 1e-30, 1e30
_CELLS_IN_A_TASK = 2_000_000


class ColumnSums(NamedTuple):
    """What is known of each column of some rows. All but `rows` have shape (n,)."""

    rows: int
    filled: Array  # how many values are not zero
    mean: Array
    squares: Array  # about the mean; exactly 0 for a constant column
    between: Array  # the part of `squares` that is due to differences between merged blocks

    @property
    def typical(self) -> Array:
        """The root mean square of the values that are not zero."""
        return np.asarray(
            np.sqrt((self.squares + self.rows * self.mean**2) / np.maximum(self.filled, 1))
        )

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


class Weights(NamedTuple):
    """A network for raw columns, with the scalings under which it is trained."""

    coefs: list[Array]
    intercepts: list[Array]
    inputs: Scaling
    targets: Scaling | None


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
        # Equal spreads would make the last components, mostly noise, as loud as the first. Their
        # own would drown any signal that they do hold. So go halfway.
        return Scaling(np.zeros_like(mean), np.sqrt(spread * spread.mean()))
    # Standardised, a rare pixel or word would be huge whenever it appeared.
    is_sparse = sums.filled <= SPARSE_SHARE * sums.rows
    is_centred = ~is_sparse & (np.abs(mean) > 0.1 * spread)
    # The kernel is quicker with an offset that float32 can hold, and any near the mean will do.
    rounded = mean.astype(np.float32)
    mean = np.where(np.abs(rounded - mean) <= 0.01 * spread, rounded, mean)
    return Scaling(np.where(is_centred, mean, 0.0), np.where(is_sparse, sums.typical, spread))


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


def sparse_rows(X: Any, offset: Array | None, factor: Array | None = None) -> SparseRows:
    """Return (X - offset) * factor for CSR X. Only well-filled columns have an offset."""
    if X.shape[1] >= 2**31:
        raise ValueError(f"X has {X.shape[1]:,} columns; a network takes fewer than 2**31.")
    if offset is not None and (columns := np.flatnonzero(offset)).size:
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
    packed: Array, sizes: tuple[int, ...], inputs: Scaling, targets: Scaling | None
) -> Weights:
    """Turn packed weights that work on scaled columns into weights and biases for the raw ones."""
    try:
        with np.errstate(over="raise", under="ignore"):
            coefs, intercepts = unpack(packed, sizes, inputs.factor.astype(np.float32))
            if targets is not None:
                coefs[-1] *= targets.scale.astype(np.float32)
                intercepts[-1] = intercepts[-1] * targets.scale + targets.offset
    except FloatingPointError:
        message = "The weights for these columns do not fit in float32. Change their units."
        raise ValueError(message) from None
    # From the weights as rounded, so that prediction gets back exactly what is taken off here.
    intercepts[0] -= _offset_sums(inputs, coefs[0])
    return Weights(coefs, intercepts, inputs, targets)


def to_scaled(
    coefs: list[Array], intercepts: list[Array], inputs: Scaling, targets: Scaling | None
) -> Array:
    """Undo `to_raw`, as far as it can be: the weights of constant columns stay zero."""
    coefs, intercepts = list(coefs), list(intercepts)
    intercepts[0] = intercepts[0] + _offset_sums(inputs, coefs[0])
    if targets is not None:
        coefs[-1] = coefs[-1] * targets.factor.astype(np.float32)
        intercepts[-1] = (intercepts[-1] - targets.offset) * targets.factor
    return pack(coefs, intercepts, inputs.scale.astype(np.float32))


def _offset_sums(inputs: Scaling, weights: Array) -> Any:
    # Not a BLAS product, whose threads would go on spinning into the next fit or prediction.
    offset, large = inputs.offset, np.flatnonzero(inputs.large_offset)
    sums = np.einsum("i,ij->j", offset[large], weights[large])
    if len(large) < np.count_nonzero(offset):
        small = offset.astype(np.float32)
        small[large] = 0
        sums += np.einsum("i,ij->j", small, weights)
    return sums
