"""Components from a scatter summary: the route for tall, streamed and distributed data."""

from __future__ import annotations

import numpy as np

from plainfit._base.blocks import RowSource
from plainfit._base.checks import Array
from plainfit._base.passes import WIDE, extend, factor_of, products_of
from plainfit._base.scatter import Scatter
from plainfit.models.pca import eigen
from plainfit.models.pca.spectrum import (
    RESOLVED,
    RESOLVED_IN_SINGLE,
    ROUNDING,
    Columns,
    Request,
    Spectrum,
    from_rows,
)

_QUICK_QR = 1 << 22  # rows x columns², below which a whole QR takes about a millisecond
_MOSTLY_PRODUCTS = 10  # rows a column, from which products take longer than decomposing them


def by_covariance(source: RowSource, request: Request, refine: bool) -> tuple[Spectrum, Scatter]:
    """One pass for the products; with `refine`, another for what they cannot resolve."""
    if _may_try_single(source, request):
        scatter = products_of(source, single=True)
        spectrum = decompose(scatter, request.in_single())
        if spectrum.resolves(request, RESOLVED_IN_SINGLE):
            return spectrum, scatter
    scatter = products_of(source)
    spectrum = decompose(scatter, request)
    if not refine or spectrum.resolves(request):
        return spectrum, scatter
    if scatter.count * source.n_features**2 < _QUICK_QR:
        return by_svd(source, request)
    if len(spectrum.squares) < np.count_nonzero(scatter.squares):
        spectrum = decompose(scatter, request._replace(n_components=None))
    return _refine(source, spectrum, scatter)


def _may_try_single(source: RowSource, request: Request) -> bool:
    """Products in float32 take half the time, but may prove too coarse once decomposed."""
    width = source.n_features
    if source.dtype != np.float32 or width < WIDE or not request.n_components:
        return False
    is_few = isinstance(request.n_components, int) and request.n_components <= width / 4
    return is_few or (source.n_rows or np.inf) >= _MOSTLY_PRODUCTS * width


def by_svd(source: RowSource, request: Request) -> tuple[Spectrum, Scatter]:
    """The SVD of a QR factor, which is that of the centred data."""
    scatter = factor_of(source)
    return decompose(scatter, request), scatter


def by_adding(seen: Scatter | None, batch: RowSource, request: Request) -> tuple[Spectrum, Scatter]:
    """One step of `partial_fit`."""
    tried = []

    def is_resolved(products: Scatter) -> bool:
        tried.append(decompose(products, request))
        # With too few rows, rounding would sit in directions that later rows will need.
        return products.count > batch.n_features and tried[0].resolves(request)

    scatter = extend(seen, batch, is_resolved)
    if not scatter.is_factor:
        return tried[0], scatter
    if len(scatter.matrix) >= WIDE and scatter.count <= batch.n_features:
        columns = _columns(scatter, request)
        factor = scatter.matrix if columns.scale is None else scatter.matrix / columns.scale
        spectrum = from_rows(columns, factor, *eigen.enough(factor @ factor.T, request), request)
        if spectrum.resolves(request):
            return spectrum, scatter
    return decompose(scatter, request), scatter


def _columns(scatter: Scatter, request: Request) -> Columns:
    totals = scatter.weight, scatter.count
    return Columns.of(*totals, scatter.mean, scatter.squares, request.standardize)


def decompose(scatter: Scatter, request: Request) -> Spectrum:
    """Return the components of the columns that vary. Constant ones get a weight of exactly 0."""
    columns = _columns(scatter, request)
    squares, matrix = columns.squares, scatter.matrix
    if columns.scale is not None:
        matrix = matrix / columns.scale
        if not scatter.is_factor:
            matrix /= columns.scale[:, None]
    varying = squares.nonzero()[0]
    some_constant = len(varying) < len(squares)
    if some_constant:
        matrix = (matrix if scatter.is_factor else matrix[varying]).take(varying, axis=1)
    values, axes = _singular(matrix) if scatter.is_factor else eigen.enough(matrix, request)
    if some_constant:
        axes, narrow = np.zeros((len(axes), len(squares))), axes
        axes[:, varying] = narrow
    return Spectrum(columns, values, axes, "svd" if scatter.is_factor else "covariance")


def _singular(factor: Array) -> tuple[Array, Array]:
    if len(factor) < factor.shape[1]:  # LAPACK is much quicker on the tall form
        axes, values, _ = np.linalg.svd(factor.T, full_matrices=False)
        return values**2, axes.T
    _, values, axes = np.linalg.svd(factor, full_matrices=False)
    return values**2, axes


def _refine(source: RowSource, spectrum: Spectrum, scatter: Scatter) -> tuple[Spectrum, Scatter]:
    """Take a direct SVD of the data within the faint directions alone.

    Products separate the faint directions from the strong ones accurately, though not from each
    other. They are usually few (a duplicated column, a set of indicators), so this is quick.
    """
    columns, values, axes = spectrum.columns, spectrum.squares.copy(), spectrum.axes.copy()
    scale = 1 if columns.scale is None else columns.scale
    strong = int(np.count_nonzero(values > RESOLVED * values[0]))
    faint = factor_of(source, along=(columns.mean, axes[strong:] / scale)).factor
    _, singular, rotation = np.linalg.svd(faint)
    values[strong:] = np.pad(singular**2, (0, len(rotation) - len(singular)))
    axes[strong:] = rotation @ axes[strong:]
    # The weakest strong direction leaks into the faint ones by about this much.
    rounding = max(ROUNDING, 1e-14 * (values[0] / values[strong - 1]) ** 0.5)
    order = np.argsort(-values, kind="stable")
    factor = np.sqrt(values)[:, None] * axes * scale
    return (
        Spectrum(columns, values[order], axes[order], "svd", rounding),
        scatter._replace(matrix=factor, is_factor=True),
    )
