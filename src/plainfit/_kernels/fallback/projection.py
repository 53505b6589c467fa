"""Scores of rows along directions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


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
        centred = np.subtract(X, centre, out=np.empty_like(X, dtype=out.dtype), dtype=np.float64)
        if scale is not None:
            centred /= scale
        np.matmul(centred, directions.T.astype(out.dtype, copy=False), out=out)
        out += offsets
    # A BLAS may skip a zero weight, and with it a NaN.
    return bool(np.isfinite(out).all() and (X.dtype.kind != "f" or np.isfinite(X).all()))
