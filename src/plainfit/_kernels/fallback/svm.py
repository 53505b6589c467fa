"""The passes that fit a linear support vector machine.

Row i has a sign (+1 or -1), a cost, and a slack of 1 - sign * score. Its pull is its dual variable
times its sign, so that at the optimum the weights are the sum of the rows times their pulls.

`rows` picks rows by number, and every other array with a value for each row covers the whole table.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit._kernels.csr import csr_view

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

#: Each step of a sweep depends on the one before, so NumPy cannot take them together.
QUICK_SWEEPS = False

# Slack below this is rounding. Scaling the weights by 1 + ROUNDING would remove it.
ROUNDING = 1e-10
# Added to the diagonal, in proportion, to cover the rounding of the products.
JITTER = 1e-13
_FEW_ROWS = 256  # copying so many costs no more than finding that there is no need


class Table:
    """Rows that each end in one more entry, `bias`, whose weight is the intercept."""

    def __init__(self, arrays: tuple[Any, ...], width: int, bias: float) -> None:
        self._arrays, self._width, self._bias = arrays, width, bias
        self._is_dense = len(arrays) == 2
        self._is_shifted = self._is_dense and (arrays[1].any() or arrays[0].dtype != np.float64)
        self._matrix: Any = None

    @staticmethod
    def dense(X: NDArray[Any], centre: Floats, bias: float) -> "Table":
        """The rows of X - centre. X is (m, n), of any type and strides."""
        return Table((X, centre), len(centre), bias)

    @staticmethod
    def sparse(
        indptr: NDArray[np.int64],
        indices: NDArray[np.int32],
        values: Floats | None,
        row_scale: Floats | None,
        width: int,
        bias: float,
    ) -> "Table":
        """CSR rows times `row_scale`, where None stands for ones. Repeated columns add up."""
        values = np.ones(len(indices)) if values is None else values
        if row_scale is not None:
            values = values * np.repeat(row_scale, np.diff(indptr))
        return Table((values, indices, indptr), width, bias)

    def _take(self, rows: Indices) -> Any:
        """Return the rows, which may share memory with the table."""
        neighbours = len(rows) > _FEW_ROWS and (rows[1:] - rows[:-1] == 1).all()
        if self._is_dense:
            X, centre = self._arrays
            block = X[rows[0] : rows[-1] + 1] if neighbours else X[rows]
            return block - centre if self._is_shifted else block
        if neighbours:
            return self._stretch(rows[0], rows[-1] + 1)
        if self._matrix is None:
            self._matrix = self._stretch(0, len(self._arrays[2]) - 1)
        return self._matrix[rows]

    def _stretch(self, start: int, stop: int) -> Any:
        """Return neighbouring sparse rows, which share their entries with the table."""
        values, indices, indptr = self._arrays
        return csr_view(values, indices, indptr[start : stop + 1], self._width)

    def norms(self, rows: Indices, out: Floats) -> None:
        """Write each row's sum of squares, leaving out the bias."""
        block = self._take(rows)
        out[rows] = (block * block).sum(axis=1)

    def scores(self, rows: Indices, weights: Floats, out: Floats) -> None:
        """Write each row's product with the weights, (n + 1,)."""
        out[rows] = self._take(rows) @ weights[:-1] + self._bias * weights[-1]

    def predict(self, start: int, coef: Floats, intercepts: Floats, out: Floats) -> None:
        """Write rows @ coef.T + intercepts for len(out) rows of a sparse table.

        `coef` is (k, n), contiguous in either order.
        """
        block = self._stretch(start, start + len(out))
        if coef.flags.f_contiguous:
            np.add(block @ coef.T, intercepts, out=out)
        else:  # SciPy would first copy all the weights
            np.add(np.transpose([block @ weights for weights in coef]), intercepts, out=out)

    def add_rows(self, rows: Indices, factors: Floats, out: Floats) -> None:
        """Add factor * row to `out`, (n + 1,), for each row."""
        self._add(self._take(rows), factors[rows], self._bias, out)

    def add_squares(self, rows: Indices, factors: Floats, out: Floats) -> None:
        """Add factor * row ** 2 to `out` for each row, squaring a repeated column's parts apart."""
        block = self._take(rows)
        if self._is_dense:
            block = block**2
        else:
            block.data = block.data**2
        self._add(block, factors[rows], self._bias**2, out)

    def add_projections(
        self, rows: Indices, factors: Floats, direction: Floats, out: Floats
    ) -> None:
        """Add factor * (row @ direction) * row to `out` for each row."""
        block = self._take(rows)
        along = block @ direction[:-1] + self._bias * direction[-1]
        self._add(block, factors[rows] * along, self._bias, out)

    def add_products(self, rows: Indices, factors: Floats, out: Floats) -> None:
        """Add factor * outer(row, row) to the upper triangle of `out` for each row.

        `out` is (n + 1, n + 1 rounded up to a multiple of 8). The rest of it is scratch.
        """
        block, width = self._take(rows), self._width
        out[:width, :width] += block.T @ (block * factors[rows, None])
        self._add(block, self._bias * factors[rows], self._bias, out[:, width])

    @staticmethod
    def _add(block: Any, factors: Floats, bias: float, out: Floats) -> None:
        out[:-1] += block.T @ factors
        out[-1] += bias * factors.sum()

    def sweep(
        self,
        rows: Indices,
        signs: Floats,
        costs: Floats,
        norms: Floats,
        pulls: Floats,
        weights: Floats,
        squared: bool,
        stiffness: float,
        stride: float,
        drop_beyond: float,
        urgencies: Floats,
    ) -> tuple[float, float]:
        """Move each row's pull in turn `stride` times the way to its best, and the weights with it.

        The intercept moves by `stiffness` times each change. `urgencies`, (len(rows),), gets twice
        what each step could gain, or -1 for a row held at a bound by more than `drop_beyond`.
        Returns the sum of the gaps (see `assess`) and the steepest ascent that rows had in turn.
        """
        gap = worst = 0.0
        for turn, i in enumerate(rows):
            row = self._take(rows[turn : turn + 1])
            slack = 1 - signs[i] * ((row @ weights[:-1])[0] + self._bias * weights[-1])
            old = abs(pulls[i])
            softness, most = (0.5 / costs[i], np.inf) if squared else (0.0, costs[i])
            ascent = slack - softness * old
            if (old == 0 and ascent <= 0) or (old == most and ascent >= 0):
                urgencies[turn] = -1 if abs(ascent) > drop_beyond else 0
                continue
            gap += _losses_and_gaps(slack, old, costs[i], squared)[1]
            worst = max(worst, abs(ascent))
            curvature = norms[i] + stiffness + softness
            urgencies[turn] = ascent**2 / curvature
            new = min(max(old + stride * ascent / curvature, 0.0), most)
            pulls[i] = signs[i] * new
            self._add(row, np.array([signs[i] * (new - old)]), self._bias * stiffness, weights)
        return gap, worst


def _losses_and_gaps(slack: Any, pull: Any, cost: Any, squared: bool) -> tuple[Any, Any]:
    loss = cost * np.maximum(slack - ROUNDING, 0) ** (2 if squared else 1)
    conjugate = pull**2 / (4 * cost) if squared else 0
    return loss, loss + conjugate - pull * slack


def assess(
    scores: Floats, signs: Floats, costs: Floats, pulls: Floats, squared: bool
) -> tuple[float, float, float]:
    """Return the total loss, the rows' part of the duality gap, and the sum of the pulls.

    A row's gap is zero when its pull is the one that its slack calls for.
    """
    costs = np.where(costs > 0, costs, np.finfo(float).tiny)
    losses, gaps = _losses_and_gaps(1 - signs * scores, np.abs(pulls), costs, squared)
    return float(losses.sum()), float(gaps.sum()), float(pulls.sum())


def inner(a: Floats, b: Floats) -> float:
    """Return a @ b, without waking the threads of the BLAS."""
    return float(np.einsum("i,i", a, b))


def advance(vector: Floats, direction: Floats, step: float) -> None:
    """Add step * direction to `vector`."""
    vector += step * direction


def highest(scores: NDArray[Any], out: Indices) -> None:
    """Write the place of each row's first highest score. `scores` is finite and in C order."""
    scores.argmax(axis=1, out=out)


def respond(
    scores: Floats,
    signs: Floats,
    costs: Floats,
    targets: Floats,
    slope: float,
    cap: float,
    pulls: Floats,
    curvatures: Floats,
) -> None:
    """Write the pulls of a smoothed loss, and its curvatures divided by `slope`.

    A row's pull is a share of its cost, which grows as its margin falls short of its target.
    """
    shares = slope * (targets - signs * scores)
    np.multiply(costs, (shares > 0) & (shares < cap), out=curvatures)
    np.multiply(signs * costs, np.clip(shares, 0, cap), out=pulls)


def probe(
    scores: Floats,
    signs: Floats,
    costs: Floats,
    targets: Floats,
    slope: float,
    cap: float,
    changes: Floats,
    step: float,
) -> tuple[float, float]:
    """Return the first two derivatives in `step` of that loss at scores + step * changes."""
    pulls, curvatures = np.empty((2, len(scores)))
    respond(scores + step * changes, signs, costs, targets, slope, cap, pulls, curvatures)
    return -inner(pulls, changes), slope * inner(curvatures, changes**2)


def solve(products: Floats, ridge: Floats, vector: Floats) -> None:
    """Overwrite `vector` with x, where (products + diag(ridge)) @ x = vector.

    `products` is laid out as `Table.add_products` leaves it, and `ridge` is positive.
    """
    upper = np.triu(products[:, : len(vector)])
    matrix = upper + upper.T
    diagonal = np.abs(upper.diagonal()) * (1 + JITTER) + ridge
    np.fill_diagonal(matrix, diagonal)
    scale = diagonal**-0.5
    vector[:] = scale * np.linalg.solve(matrix * scale * scale[:, None], scale * vector)
