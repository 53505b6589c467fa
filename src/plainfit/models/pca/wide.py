"""Components from products of rows with rows, for data with too many columns for a covariance."""

from __future__ import annotations

from typing import Any

import numpy as np

from plainfit._base.bands import gram
from plainfit._base.blocks import Block
from plainfit._base.checks import Array, is_sparse
from plainfit._base.passes import spread_of
from plainfit._runtime.pool import even_slices, map_tasks
from plainfit.models.pca import eigen
from plainfit.models.pca.iterated import by_iteration, sparse_columns
from plainfit.models.pca.spectrum import RESOLVED_IN_SINGLE, Columns, Request, Spectrum, from_rows


def by_rows(block: Block, request: Request, solver: str, refine: bool) -> Spectrum | None:
    """Solve by "gram" or "randomized". With `refine`, return None if that is too coarse."""
    if is_sparse(block.X):
        return by_iteration(block, sparse_columns(block, request.standardize), request, np.float64)
    columns = Columns.of(*block.totals(), *spread_of(block), request.standardize)
    spread = columns.squares[columns.squares > 0]
    if not len(spread):
        return Spectrum(columns, np.zeros(0), np.zeros((0, block.n_features)), solver)
    solve = _by_gram if solver == "gram" else by_iteration
    if block.dtype == np.float32 and spread.min() > 1e-20 and spread.sum() < 1e30:
        spectrum = solve(block, columns, request.in_single(), np.float32)
        if spectrum.resolves(request, RESOLVED_IN_SINGLE):
            return spectrum
    spectrum = solve(block, columns, request, np.float64)
    return None if refine and not spectrum.resolves(request) else spectrum


def _by_gram(block: Block, columns: Columns, request: Request, dtype: Any) -> Spectrum:
    centred = _centred(block, columns, dtype)
    return from_rows(columns, centred, *eigen.enough(gram(centred), request), request)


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
