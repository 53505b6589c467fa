"""What every solver is asked and what it returns, and the rules that they share."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from plainfit._base.checks import Array
from plainfit.models.covariance import WEIGHT_ROUNDING

#: Products hold a variance to about 8 digits if it is at least this share of the largest.
RESOLVED = 1e-7
#: What QR and the SVD leave of a direction with no spread, relative to the columns in it.
ROUNDING = 1e-12

_EPSILON = float(np.finfo(np.float64).eps)
_LIGHT = 1.5e9  # multiplications
_RESOLVED_IN_SINGLE = 1e-3  # to about 5 digits, for products summed partly in float32
_TIED = 1 - 1e-4


class Request(NamedTuple):
    n_components: int | float | None  # a count, a share of the variance, or all
    standardize: bool
    random_state: Any
    single: bool = False  # whether the products are summed partly in float32

    def is_light(self, rows: int | None, width: int) -> bool:
        """Tell whether what is left to BLAS and LAPACK is too little to be worth their threads."""
        side = min(width, rows or width)
        kept = self.n_components if isinstance(self.n_components, int) else side
        return width * side * kept < _LIGHT

    def how_many(self, squares: Array, total: float, available: int) -> int:
        """Return how many components to keep, given their sums of squares from the largest down."""
        if self.n_components is None:
            return available
        if isinstance(self.n_components, int):
            return self.n_components
        needed = (self.n_components - 1e-12) * total
        reached = int(squares.cumsum().searchsorted(needed)) + 1
        return max(1, min(reached, len(squares), available))


class Columns(NamedTuple):
    """The statistics of single columns."""

    weight: float
    rows: int  # those with a weight above zero
    mean: Array
    scale: Array | None  # standard deviations, 1 for a constant column; None unless standardised
    squares: Array  # centred sums of squares, after scaling

    @classmethod
    def of(cls, weight: float, rows: int, mean: Array, squares: Array, scaled: bool) -> Columns:
        if not scaled:
            return cls(weight, rows, mean, None, squares)
        freedom = degrees_of_freedom(weight)
        scale = np.sqrt(squares / freedom)
        varies = scale > 0
        scale[~varies] = 1
        return cls(weight, rows, mean, scale, varies * freedom)

    @property
    def available(self) -> int:
        """The most components that there can be. Weights count as repeats, within reason."""
        return min(len(self.mean), max(self.rows, min(int(self.weight), 1024)))


def degrees_of_freedom(weight: float) -> float:
    """Return m - 1. The first row given to `partial_fit` has no spread to divide."""
    return weight - 1 if weight > WEIGHT_ROUNDING else 1.0


class Spectrum(NamedTuple):
    """The leading components of the centred, and perhaps scaled, columns."""

    columns: Columns
    squares: Array  # (r,) squared singular values, from the largest down
    axes: Array  # (r, n) unit vectors
    solver: str
    rounding: float = ROUNDING

    def kept(self, request: Request) -> int:
        return request.how_many(self.squares, self.columns.squares.sum(), self.columns.available)

    def resolves(self, request: Request) -> bool:
        """Tell whether products were accurate enough for the components that will be kept."""
        # Centred rows span one dimension fewer than their number: the rest are known to be empty.
        real = min(self.kept(request), len(self.squares), self.columns.rows - 1)
        if real < 1:
            return True
        largest = self.squares[0]
        if not request.single:
            return bool(self.squares[real - 1] > RESOLVED * largest)
        # Rounding follows the size of a component's own columns, often far below the largest.
        spread = self.axes[:real] ** 2 @ self.columns.squares if len(self.axes) >= real else largest
        rounded = np.clip(10 * spread, largest / 10, largest)
        return bool((self.squares[:real] > _RESOLVED_IN_SINGLE * rounded).all())


def finish(spectrum: Spectrum, request: Request, dtype: np.dtype[Any]) -> tuple[Array, Array]:
    """Return the kept components' sums of squares, and their axes with stable signs."""
    kept = spectrum.kept(request)
    real = min(kept, spectrum.columns.rows - 1, len(spectrum.axes))
    squares, axes = spectrum.squares[:real], spectrum.axes[:kept]
    if len(squares) and squares[-1] <= 1e-6 * squares[0]:
        squares = np.where(_is_noise(spectrum, len(squares), dtype), 0, squares)
        order = np.argsort(-squares, kind="stable")
        squares, axes = squares[order], np.vstack([axes[order], axes[len(order) :]])
    if len(squares) < kept:
        squares = np.concatenate([squares, np.zeros(kept - len(squares))])
    if len(axes) < kept:
        axes = _complete(axes, kept, spectrum.columns)
    # The heaviest column pulls upwards. Among near ties the first does, whatever the rounding.
    sizes = np.abs(axes)
    leader = (sizes >= _TIED * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    signs = np.sign(axes[np.arange(kept), leader])
    return squares, np.multiply(axes, signs[:, None], order="C")


def _is_noise(spectrum: Spectrum, count: int, dtype: np.dtype[Any]) -> Array:
    """Find directions in which columns cancel, leaving only the solver's or input's rounding."""
    columns, shares = spectrum.columns, spectrum.axes[:count] ** 2
    spread = shares @ columns.squares
    mean = columns.mean if columns.scale is None else columns.mean / columns.scale
    epsilon = float(np.finfo(dtype).eps) if dtype.kind == "f" else 0.0
    stored = epsilon**2 * spread + columns.weight * (shares @ (epsilon * mean) ** 2)
    floor = np.maximum(np.minimum(stored, 1e-6 * spread), spectrum.rounding**2 * spread)
    floor = np.maximum(floor, (4 * _EPSILON) ** 2 * spectrum.squares[0])
    return np.asarray(spectrum.squares[:count] <= floor)


def _complete(axes: Array, count: int, columns: Columns) -> Array:
    """Add unit vectors at right angles to the axes, starting with any constant columns."""
    width = axes.shape[1]
    unused = np.flatnonzero((columns.squares == 0) & ~axes.any(axis=0))[: count - len(axes)]
    units = np.zeros((len(unused), width))
    units[np.arange(len(unused)), unused] = 1
    axes = np.vstack([axes, units])
    if len(axes) == count:
        return axes
    extra = np.random.default_rng(0).standard_normal((count - len(axes), width))
    for _ in range(2):  # once more removes what rounding left
        extra = np.linalg.qr((extra - extra @ axes.T @ axes).T)[0].T
    return np.vstack([axes, extra])
