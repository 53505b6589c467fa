"""The compiled sparse expansion against its twin."""

import pytest
from numpy.testing import assert_array_equal

import plainfit as pf
from plainfit import _kernels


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
