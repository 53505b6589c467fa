"""The compiled triangular factors against their twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from plainfit import _kernels

WIDTHS = [1, 2, 3, 4, 5, 8, 9, 17, 64]


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("dependent", [False, True])
def test_inverse_root(rng, width, dependent):
    X = rng.normal(size=(200, width)) / 14
    if dependent:
        X[:, width // 2] = X[:, : width // 2].sum(axis=1)
    native, twin = np.ones((2, width, width))
    _kernels.factors.inverse_root((X.T @ X).T, np.full(width, 1e-9), native)
    _kernels.twin("factors").inverse_root(X.T @ X, np.full(width, 1e-9), twin)
    assert_allclose(native, twin, atol=1e-12)
    kept = (np.arange(width) != width // 2) | (not dependent)
    assert_array_equal(native.any(axis=0), kept)
    assert_allclose(native @ X.T @ X @ native.T, np.diag(kept * 1.0), atol=1e-12)


@pytest.mark.parametrize("layout", ["float64", "float32", "uint8", "int64", "fortran", "reversed"])
@pytest.mark.parametrize("width", WIDTHS)
def test_centred_factor(rng, layout, width):
    for count in width + 3, 127, 128, 129, 300:
        X = rng.uniform(0, 99, (count, width))
        X[:, width // 2] = 7
        layouts = {"fortran": np.asfortranarray(X), "reversed": X[::-1, ::-1]}
        X = layouts[layout] if layout in layouts else X.astype(layout)
        y = rng.normal(size=(count, 2)) if rng.random() < 0.5 else None
        weights = rng.integers(3, size=count) / 2 if rng.random() < 0.5 else None
        shift = np.append(X[0], [] if y is None else y[0])
        constant, offset = (X == 7).all(axis=0), rng.normal(size=len(shift))
        offset[:width][constant] = 0
        native, twin = np.ones((2, len(shift), len(shift)))
        _kernels.factors.centred_factor(X, y, weights, shift, offset, native)
        _kernels.twin("factors").centred_factor(X, y, weights, shift, offset, twin)
        assert_allclose(native.T @ native, twin.T @ twin, atol=1e-7)
        assert not native[:, :width][:, constant].any()


def test_many_copies_of_a_column_do_not_spoil_the_others(rng):
    X = np.column_stack([np.tile(rng.normal(size=(200, 1)), 40), rng.normal(size=200)])
    factor, zeros = np.empty((41, 41)), np.zeros(41)
    _kernels.factors.centred_factor(X, None, None, zeros, zeros, factor)
    assert_allclose(factor.T @ factor, X.T @ X, atol=1e-10)
