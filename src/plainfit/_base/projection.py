"""Scores of rows along fitted directions, on all cores."""

from __future__ import annotations

from typing import Any

import numpy as np

from plainfit import _kernels
from plainfit._base.checks import Array, raise_non_finite, result_dtype
from plainfit._runtime.pool import even_slices, map_tasks

# Work is counted in multiplications; reading a value costs about as much as this many.
_READ_COST = 8
_LEAST_TASK, _MOST_TASK = 1 << 22, 1 << 28


def project(
    X: Array,
    directions: Array,
    *,
    centre: Array | None = None,
    scale: Array | None = None,
    offsets: Array | None = None,
    names: Any = None,
    dtype: Any = None,
) -> Array:
    """Return (X - centre) / scale @ directions.T + offsets, for checked rows or one 1-D row.

    Scores are float32 for float32 and 8-bit input, else float64, unless `dtype` is given.
    """
    outputs, width = directions.shape
    directions = np.ascontiguousarray(directions, np.float64)
    shift = np.zeros(width) if centre is None else np.ascontiguousarray(centre, np.float64)
    scale = None if scale is None else np.ascontiguousarray(scale, np.float64)
    added = np.zeros(outputs) if offsets is None else np.ascontiguousarray(offsets, np.float64)
    scores = np.empty((*X.shape[:-1], outputs), result_dtype(X) if dtype is None else dtype)
    kernel = _kernels.projection.project
    row_cost = width * (outputs + _READ_COST)
    if X.ndim == 1 or len(X) * row_cost <= _LEAST_TASK:
        finite = kernel(X, shift, scale, directions, added, scores)
    else:
        # A task lays the directions out afresh, so it needs enough rows to pay for that.
        least = min(512, max(32, (len(X) + 1) // 2))
        rows = max(least, _LEAST_TASK // row_cost, min(len(X) // 16, _MOST_TASK // row_cost))
        finite = all(
            map_tasks(
                lambda part: kernel(X[part], shift, scale, directions, added, scores[part]),
                even_slices(len(X), rows),
            )
        )
    if not finite:
        raise_non_finite(X, names)
    return scores
