"""Components from products of rows with rows, for data with too many columns for a covariance."""

from __future__ import annotations

from typing import Any

import numpy as np

from plainfit._base.blocks import Block
from plainfit._base.checks import Array
from plainfit._base.passes import spread_of
from plainfit._runtime.pool import even_slices, map_tasks
from plainfit.models.pca import eigen
from plainfit.models.pca.spectrum import RESOLVED_IN_SINGLE, Columns, Request, Spectrum, from_rows

_EXACT_ROWS = 1000  # up to here, all of a Gram matrix's eigenvalues cost little
_GRAM_PRODUCTS, _RANDOMIZED_PRODUCTS = 14, 10


def by_rows(block: Block, request: Request, solver: str, refine: bool) -> Spectrum | None:
    """Solve by "gram" or "randomized". With `refine`, return None if that is too coarse."""
    columns = Columns.of(*block.totals(), *spread_of(block), request.standardize)
    spread = columns.squares[columns.squares > 0]
    if not len(spread):
        return Spectrum(columns, np.zeros(0), np.zeros((0, block.n_features)), solver)
    if block.dtype == np.float32 and spread.min() > 1e-20 and spread.sum() < 1e30:
        spectrum = _solve(
            _centred(block, columns, np.float32), columns, request.in_single(), solver
        )
        if spectrum.resolves(request, RESOLVED_IN_SINGLE):
            return spectrum
    spectrum = _solve(_centred(block, columns, np.float64), columns, request, solver)
    return None if refine and not spectrum.resolves(request) else spectrum


def _centred(block: Block, columns: Columns, dtype: Any) -> Array:
    centred = np.empty_like(block.X, dtype)

    # In two steps, the mean comes off as accurately as in float64, and much sooner.
    rounded = columns.mean.astype(dtype)
    rest = (columns.mean - rounded).astype(dtype)

    def fill(rows: slice) -> None:
        np.subtract(block.X[rows], rounded, out=centred[rows])
        if dtype == np.float32:
            centred[rows] -= rest
        if columns.scale is not None:
            centred[rows] /= columns.scale.astype(dtype)
        if block.weights is not None:
            centred[rows] *= np.sqrt(block.weights[rows, None])

    map_tasks(fill, even_slices(len(centred), max(16, (1 << 18) // block.n_features)))
    return centred


def _solve(centred: Array, columns: Columns, request: Request, solver: str) -> Spectrum:
    dtype, size = centred.dtype, len(centred)
    gram = centred @ centred.T if solver == "gram" else None

    def multiply(rows: Array) -> Array:
        # Scaled to at most 1, so that the iteration's growth cannot overflow float32.
        peak = max(rows.max(), -rows.min()) or 1.0
        rows = np.divide(rows, peak, out=np.empty(rows.shape, dtype))
        image = (rows @ centred) @ centred.T if gram is None else rows @ gram
        return np.asarray(np.multiply(image, peak, dtype=np.float64))

    if gram is None:
        values, left = eigen.approximate(multiply, size, request, _RANDOMIZED_PRODUCTS)
    elif size > _EXACT_ROWS and eigen.is_few(request, size):
        values, left = eigen.approximate(multiply, size, request, _GRAM_PRODUCTS)
    else:
        values, left = eigen.enough(gram.astype(np.float64, copy=False), request)
    return from_rows(columns, centred, values, left, request)._replace(solver=solver)
