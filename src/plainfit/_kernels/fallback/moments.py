"""Means and centred sums of products of the columns of [X | y].

X is (m, n), of any type and strides; y is (m, t) or None; `weights` is (m,) or None. The caller
gives a `shift` near the mean, which is subtracted first so that a large offset costs no digits.
Each function writes the mean less the shift to `offset`. NaN and infinity show in the results.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# So many products of values from -128 to 127 sum exactly in float32.
EXACT_ROWS = 1024
PANEL_CELLS = 1 << 16


def centred_squares(
    X: NDArray[Any],
    y: Floats | None,
    weights: Floats | None,
    shift: Floats,
    offset: Floats,
    squares: Floats,
) -> None:
    """Write each column's centred sum of squares to `squares`."""
    total = len(X) if weights is None else weights.sum()
    offset[:] = squares[:] = 0
    with np.errstate(all="ignore"):
        for panel, roots in _panels(X, y, weights, shift, np.float64, PANEL_CELLS // len(shift)):
            offset += roots @ panel
            squares += np.einsum("ij,ij->j", panel, panel)
        offset /= total
        squares -= total * offset * offset


def centred_products(
    X: NDArray[Any],
    y: Floats | None,
    weights: Floats | None,
    shift: Floats,
    offset: Floats,
    products: Floats,
    single: bool,
) -> None:
    """Write the centred sums of products. With `single`, short runs are summed in float32."""
    total = len(X) if weights is None else weights.sum()
    dtype = np.float32 if single else np.float64
    rows = max(4 * EXACT_ROWS, PANEL_CELLS // len(shift))
    offset[:] = products[:] = 0
    with np.errstate(all="ignore"):
        # Subtracting is quicker with nothing to convert.
        rounded: Floats = shift.astype(dtype if X.dtype == dtype and y is None else np.float64)
        for panel, roots in _panels(X, y, weights, rounded, dtype, rows):
            offset += roots @ panel
            products += panel.T @ panel
        offset /= total
        products -= total * np.outer(offset, offset)
        offset += rounded - shift


def byte_products(X: NDArray[Any], shift: Floats, offset: Floats, products: Floats) -> bool:
    """Do the same in exact integers, if all of X - shift is whole and from 0 to 255.

    Returns False otherwise. X may have up to 65,536 rows.
    """
    sums, raw = np.zeros(offset.shape), np.zeros(products.shape)
    for start in range(0, len(X), EXACT_ROWS):
        block = X[start : start + EXACT_ROWS]
        if block.dtype != np.uint8 or shift.any():
            values = block - shift
            with np.errstate(invalid="ignore"):
                block = values.astype(np.uint8)
            if not np.array_equal(block, values):
                return False
        panel = np.subtract(block, 128, dtype=np.float32)
        sums += np.ones(len(panel), np.float32) @ panel
        raw += panel.T @ panel
    offset[:] = (sums + 128 * len(X)) / len(X)
    products[:] = (len(X) * raw - np.outer(sums, sums)) / len(X)
    return True


def _panels(
    X: NDArray[Any], y: Floats | None, weights: Floats | None, shift: Floats, dtype: Any, rows: int
) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Yield runs of shifted rows, each times the root of its weight, and those roots."""
    rows, width = min(len(X), max(1, rows)), X.shape[1]
    room = np.empty_like(X, dtype, shape=(rows, len(shift)))
    for start in range(0, len(X), rows):
        part = slice(start, start + rows)
        panel = room[: len(X[part])]
        np.subtract(X[part], shift[:width], out=panel[:, :width])
        if y is not None:
            np.subtract(y[part], shift[width:], out=panel[:, width:])
        roots = np.ones(len(panel), dtype)
        if weights is not None:
            roots[:] = np.sqrt(weights[part])
            panel *= roots[:, None]
        yield panel, roots
