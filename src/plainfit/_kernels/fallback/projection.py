"""Scores of rows along directions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

PANEL_CELLS = 1 << 17  # for each direction: with few, a copy is only quick if it stays in the cache


def project(
    X: NDArray[Any],
    centre: NDArray[np.float64],
    scale: NDArray[np.float64] | None,
    directions: NDArray[np.float64],
    offsets: NDArray[np.float64],
    out: NDArray[Any],
) -> bool:
    """Write (X - centre) / scale @ directions.T + offsets to `out`, and say if it is all finite.

    X is (m, n) or one row (n,), of any type and strides. `directions` is (k, n) in C order. `out`
    is (m, k) or (k,) in C order, and its type, float32 or float64, is that of the products.
    """
    with np.errstate(all="ignore"):
        if scale is not None:
            directions = directions / scale
        # What rounding leaves of the centre comes off the scores instead.
        rounded = centre.astype(np.result_type(X, out))
        weights = directions.T.astype(out.dtype, order="C")
        rows, scores = np.atleast_2d(X, out)
        height = 1 + PANEL_CELLS * len(directions) // len(centre)
        for start in range(0, len(rows), height):
            part = slice(start, start + height)
            panel = rows[part] - rounded if centre.any() else rows[part]
            np.matmul(panel.astype(out.dtype, copy=False), weights, out=scores[part])
        out += (offsets - directions @ (centre - rounded)).astype(out.dtype)
    unweighted = X[..., ~directions.any(axis=0)]  # a BLAS may skip a zero weight, and so a NaN
    return bool(np.isfinite(out).all() and np.isfinite(unweighted).all())
