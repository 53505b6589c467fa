"""Triangular factors: of a small matrix of products, and of rows themselves."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def inverse_root(products: Floats, least: Floats, root: Floats) -> None:
    """Write to `root` (n, n) the inverse of the lower Cholesky factor of `products`.

    A column is left out, and gets zeros, if the earlier ones leave no more of its sum of squares
    unexplained than its entry in `least` (n,).
    """
    try:
        lower = np.linalg.cholesky(products)
        if (lower.diagonal() ** 2 > least).all():
            root[:] = np.linalg.inv(lower.T).T  # an upper triangle needs no exchange of rows
            return
    except np.linalg.LinAlgError:
        pass
    # Elimination on [products | I]. Each column of I takes the place of one that has been cleared.
    root[:] = products
    for k, row in enumerate(root):
        scale = row[k] ** -0.5 if row[k] > least[k] else 0
        row[k], root[k + 1 :, k] = 1, 0
        row *= scale
        root[k + 1 :] -= row[k + 1 :, None] * row
        row[k + 1 :] = 0


def centred_factor(
    X: NDArray[Any],
    y: Floats | None,
    weights: Floats | None,
    shift: Floats,
    offset: Floats,
    factor: Floats,
) -> None:
    """Write to `factor` rows with the same weighted products as [X | y] - shift - offset.

    X has any type and strides. For more rows than the n columns, the factor is (n, n), from a QR.
    For fewer, which only this twin takes, it is the rows themselves.
    """
    count, width = X.shape
    centred = factor if count <= len(shift) else np.empty((count, len(shift)), order="F")
    np.subtract(X, shift[:width], out=centred[:, :width])
    if y is not None:
        np.subtract(y, shift[width:], out=centred[:, width:])
    centred -= offset
    if weights is not None:
        centred *= np.sqrt(weights)[:, None]
    if centred is not factor:
        varying = centred.any(axis=0)  # each empty column would let a row through as it is
        triangle = np.linalg.qr(centred if varying.all() else centred[:, varying], "r")
        factor[:] = 0
        factor[: len(triangle), varying] = triangle
