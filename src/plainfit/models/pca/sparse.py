"""Components of sparse rows, which are centred without ever being filled in."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from plainfit._base.blocks import Block
from plainfit._base.checks import Array, check_finite
from plainfit._runtime.pool import even_slices, map_tasks
from plainfit.models.pca import eigen
from plainfit.models.pca.spectrum import Columns, Request, Spectrum

_MOST_PRODUCTS = 40
_VECTORS_A_TASK = 32


def by_iteration(source: Block, request: Request) -> Spectrum:
    """Find a few components by products with the stored values alone."""
    check_finite(source.X)
    X: Any = source.X.astype(np.float64, copy=False)
    weights = np.ones(source.n_rows) if source.weights is None else source.weights
    columns = _columns(X, weights, request.standardize)
    roots = np.sqrt(weights)
    inverse = (columns.squares > 0) / (1 if columns.scale is None else columns.scale)
    values = X.data * inverse[X.indices] * np.repeat(roots, np.diff(X.indptr))
    scaled = type(X)((values, X.indices, X.indptr), shape=X.shape)

    def centred(scores: Array) -> Array:
        means = np.einsum("m,mk->k", roots, scores) / columns.weight
        return np.asarray(scores - roots[:, None] * means)

    def to_rows(axes: Array) -> Array:
        return centred(scaled @ axes.T).T

    def to_columns(scores: Array) -> Array:
        return np.asarray(scaled.T @ centred(scores.T)).T

    def threaded(step: Callable[[Array], Array], vectors: Array) -> Array:
        parts = even_slices(len(vectors), min(_VECTORS_A_TASK, -(-len(vectors) // 2)))
        return np.vstack(map_tasks(lambda part: step(vectors[part]), parts))

    # Iterate on the shorter side, where the vectors are cheaper to keep at right angles.
    tall = source.n_rows > source.n_features
    there, back = (to_rows, to_columns) if tall else (to_columns, to_rows)
    vectors = eigen.by_deflation(
        lambda block: threaded(lambda part: back(there(part)), block),
        min(X.shape),
        request._replace(tolerance=1e-7),
        _MOST_PRODUCTS,
    )
    far, singular, rotation = np.linalg.svd(threaded(there, vectors).T, full_matrices=False)
    return Spectrum(columns, singular**2, rotation @ vectors if tall else far.T, "randomized")


def _columns(X: Any, weights: Array, standardize: bool) -> Columns:
    total, width = float(weights.sum()), X.shape[1]
    # Deviations are taken from one real row first, so a constant column gives exactly 0.
    origin = X[[int(weights.argmax())]].toarray()[0]
    stored = np.repeat(weights, np.diff(X.indptr))
    rows = int(np.count_nonzero(weights))
    full = np.bincount(X.indices, stored > 0, width) == rows
    zeros = np.where(full, 0, total - np.bincount(X.indices, stored, width))
    shifted = np.bincount(X.indices, stored * (X.data - origin[X.indices]), width)
    mean = origin + (shifted - zeros * origin) / total
    squares = np.bincount(X.indices, stored * (X.data - mean[X.indices]) ** 2, width)
    return Columns.of(total, rows, mean, squares + zeros * mean**2, standardize)
