"""The largest eigenvalues of a matrix of products, without paying for all the others."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from plainfit._base.checks import Array
from plainfit._base.parameters import make_rng
from plainfit.models.pca.spectrum import Request

_LEAST_SIZE = 256  # below this LAPACK is quicker than any iteration
_TOLERANCE = 1e-11


def every(matrix: Array) -> tuple[Array, Array]:
    """Return all eigenvalues from the largest down, and their vectors as rows.

    For a symmetric matrix with no negative eigenvalue this is its SVD, by LAPACK's fastest route.
    """
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors.T[::-1]


def enough(matrix: Array, request: Request, *, settle: bool = False) -> tuple[Array, Array]:
    """Return at least the eigenpairs asked for. With `settle`, a close approximation will do."""
    count, size = request.n_components, len(matrix)
    if isinstance(count, int) and size >= max(_LEAST_SIZE, 5 * block_size(count)):
        budget = 32 if settle else 5 * size // block_size(count)
        found = leading(lambda rows: rows @ matrix, size, request, budget, settle=settle)
        if found is not None:
            return found
    return every(matrix)


def block_size(count: int) -> int:
    """Return how many vectors to iterate on: spare ones make the wanted ones converge sooner."""
    return count + max(10, count // 2)


def leading(
    multiply: Callable[[Array], Array],
    size: int,
    request: Request,
    budget: int,
    *,
    settle: bool,
    tolerance: float = _TOLERANCE,
) -> tuple[Array, Array] | None:
    """Subspace iteration from a random start, sped up by Chebyshev polynomials.

    `multiply` gives rows @ matrix. If `budget` such products will not reach the tolerance, this
    returns None, or with `settle` the best that they do reach.
    """
    assert isinstance(request.n_components, int)
    count = min(request.n_components, size)
    start = make_rng(request.random_state).standard_normal((min(size, block_size(count)), size))
    rows = multiply(start)
    first_round = True
    while True:
        rows = np.linalg.qr(rows.T)[0].T
        image = multiply(rows)
        values, rotation = every(image @ rows.T)
        rows, image = rotation @ rows, rotation @ image
        if not values[-1] > 1e-13 * values[0]:  # the block already spans the whole matrix
            return (values[:count], rows[:count]) if settle else None
        residuals = (image[:count] - values[:count, None] * rows[:count]) / values[0]
        error = float(
            (np.linalg.norm(residuals, axis=1) / (values[:count] / values[0] + 1e-3)).max()
        )
        if error <= tolerance or (settle and budget <= 1):
            return values[:count], rows[:count]
        # The polynomial stays within 1 up to the block's smallest value, and soars above it.
        half = values[-1] / 2
        slowest, fastest = (math.acosh(values[i] / half - 1) + 1e-9 for i in (count - 1, 0))
        needed = math.log(2 * error / tolerance) / slowest
        if not settle and not first_round and needed > budget:
            return None
        # Too high a degree, and the largest component would drown the rest in rounding.
        safe = -0.8 * math.log(tolerance) / fastest
        degree = max(1, min(math.ceil(needed), int(safe), budget - 1, 4 if first_round else 16))
        previous, rows = rows, image / half - rows
        for _ in range(degree - 1):
            previous, rows = rows, 2 * (multiply(rows) / half - rows) - previous
        budget -= degree
        first_round = False
