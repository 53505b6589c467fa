"""The largest eigenvalues of a matrix of products, without paying for all the others."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from plainfit._base.checks import Array
from plainfit._base.parameters import make_rng
from plainfit.models.pca.spectrum import Request

_LEAST_SIZE = 256  # below this LAPACK is quicker than any iteration
# At these sizes only `eigh` wakes OpenBLAS's threads, which then spin against ours for 0.1 s.
_WAKES_BLAS = range(26, 41)
_CLEAR = 1e-3  # of the largest value: below this, the tolerance no longer follows a value down

Multiply = Callable[[Array], Array]  # gives rows @ matrix


class _Step(NamedTuple):
    values: Array
    vectors: Array
    used: int  # products so far
    needed: int  # products that are likely still to come


def every(matrix: Array) -> tuple[Array, Array]:
    """Return all eigenvalues from the largest down, and their vectors as rows.

    For a symmetric matrix with no negative eigenvalue this is its SVD, by LAPACK's fastest route.
    """
    if len(matrix) in _WAKES_BLAS:
        return np.linalg.svd(matrix)[1:]
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors.T[::-1]


def enough(matrix: Array, request: Request) -> tuple[Array, Array]:
    """Return at least the eigenpairs asked for, to the request's tolerance."""
    if is_few(request, len(matrix)):
        worth = 5 * len(matrix) // block_size(request)  # products that take as long as `every`
        for step in _iterate(lambda rows: rows @ matrix, len(matrix), request):
            if step.needed == 0:
                return step.values, step.vectors
            # The first estimate of the work ahead comes from a random start, and is too gloomy.
            if step.used + step.needed > worth and step.used > 2:
                break
    return every(matrix)


def approximate(
    multiply: Multiply, size: int, request: Request, products: int
) -> tuple[Array, Array]:
    """Return the leading eigenpairs as well as about so many calls of `multiply` can find them."""
    (last,) = deque(_iterate(multiply, size, request, products), maxlen=1)
    return last.values, last.vectors


def by_deflation(multiply: Multiply, size: int, request: Request, products: int) -> Array:
    """Return unit rows that span the leading eigenvectors, however far apart their values are.

    Beside a far larger value, an iteration cannot see a small one. So those that it has found are
    taken out of the matrix, and it goes again.
    """
    wanted, found = min(int(request.n_components or size), size), np.zeros((0, size))

    def outside(rows: Array) -> Array:
        return rows - rows @ found.T @ found if len(found) else rows

    while len(found) < wanted:
        rest = request._replace(n_components=wanted - len(found))
        values, vectors = approximate(
            lambda rows: outside(multiply(outside(rows))), size, rest, products
        )
        clear = values >= _CLEAR * values[0] if values[0] > 0 else slice(None)
        found = np.linalg.qr(np.vstack([found, vectors[clear]]).T)[0].T
    return found


def is_few(request: Request, size: int) -> bool:
    """Tell whether so few eigenpairs are wanted that iterating may beat LAPACK."""
    counted = isinstance(request.n_components, int)
    return counted and size >= max(_LEAST_SIZE, 5 * block_size(request))


def block_size(request: Request) -> int:
    """Return how many vectors to iterate on: spare ones make the wanted ones converge sooner."""
    count = int(request.n_components or 0)
    return count + max(10, count // 2)


def _iterate(
    multiply: Multiply, size: int, request: Request, most: int = 1 << 20
) -> Iterator[_Step]:
    """Subspace iteration from a random start, sped up by Chebyshev polynomials."""
    count, tolerance = min(int(request.n_components or size), size), request.tolerance
    start = make_rng(request.random_state).standard_normal((min(size, block_size(request)), size))
    rows, used = multiply(start), 1
    rows /= np.abs(rows).max() or 1  # or their squares could overflow
    while True:
        rows = _orthonormal(rows)
        image = multiply(rows)
        used += 1
        values, rotation = every(image @ rows.T)
        rows, image = rotation @ rows, rotation @ image
        residuals = (image[:count] - values[:count, None] * rows[:count]) / (values[0] or 1)
        shares = values[:count] / (values[0] or 1)
        error = float((np.linalg.norm(residuals, axis=1) / (shares + _CLEAR)).max())
        if error <= tolerance or not values[count - 1] > 1e-13 * values[0]:
            yield _Step(values[:count], rows[:count], used, 0)
            return
        # The polynomial stays within 1 up to the block's smallest value, and soars above it.
        half = max(values[-1], 1e-13 * values[0]) / 2
        slowest, fastest = (math.acosh(values[i] / half - 1) + 1e-9 for i in (count - 1, 0))
        needed = math.ceil(math.log(2 * error / tolerance) / slowest)
        yield _Step(values[:count], rows[:count], used, needed)
        if used >= most:
            return
        # Too high a degree, and the largest component would drown the rest in rounding.
        safe = int(-1.25 * math.log(tolerance) / fastest)
        degree = max(1, min(needed, safe, most - used, min(4, safe // 2) if used == 2 else 16))
        previous, rows = rows, image / half - rows
        for _ in range(degree - 1):
            previous, rows = rows, 2 * (multiply(rows) / half - rows) - previous
        used += degree - 1


def _orthonormal(rows: Array) -> Array:
    """Return unit rows at right angles that span the same space."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    rows = rows / np.where(lengths > 0, lengths, 1)
    # Whitening by small products is several times quicker than QR, where it is safe.
    for _ in range(2):
        values, vectors = every(rows @ rows.T)
        if not values[-1] > 1e-12 * values[0]:
            return np.linalg.qr(rows.T)[0].T
        rows = vectors / np.sqrt(values)[:, None] @ rows
        if values[-1] > 0.1 * values[0]:
            break
    return rows
