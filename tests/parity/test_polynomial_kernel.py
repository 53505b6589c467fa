"""The compiled expansions against their twins."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import plainfit as pf
from plainfit import _kernels


@pytest.mark.parametrize("degree", [1, 2, 4])
@pytest.mark.parametrize("layout", ["float64", "float32", "int16", "bool", "fortran", "reversed"])
def test_dense_terms(rng, degree, layout):
    for shape in (1, 1), (1, 5), (3, 4), (127, 3), (129, 1), (2048, 2), (2049, 5):
        X = rng.uniform(-3, 3, shape)
        layouts = {"fortran": np.asfortranarray(X), "reversed": X[::-1, ::-1]}
        X = layouts[layout] if layout in layouts else X.astype(layout)
        total = pf.PolynomialFeatures(degree).fit(X).n_output_features_
        native, twin = np.zeros((2, total, len(X) + 2))
        kernels = (_kernels.polynomial, native), (_kernels.twin("polynomial"), twin)
        assert all(kernel.dense_terms(X, degree, out[:, 1:-1]) for kernel, out in kernels)
        assert_array_equal(native, twin)
        if X.dtype.kind == "f":
            X[-1, 0] = np.inf
            assert not any(kernel.dense_terms(X, degree, out[:, 1:-1]) for kernel, out in kernels)


@pytest.mark.parametrize("degree", [1, 2, 4])
@pytest.mark.parametrize("density", [0, 0.2, 1])
@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (20, 9)])
def test_sparse_terms(rng, monkeypatch, degree, density, shape):
    X = pytest.importorskip("scipy.sparse").csr_array(
        rng.normal(size=shape) * (rng.random(shape) < density)
    )
    native = pf.PolynomialFeatures(degree).fit_transform(X)
    monkeypatch.setattr(_kernels, "polynomial", _kernels.twin("polynomial"))
    twin = pf.PolynomialFeatures(degree).fit_transform(X)
    assert_array_equal(native.indices, twin.indices)
    assert_array_equal(native.data, twin.data)
