"""PolynomialFeatures against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import PolynomialFeatures

import plainfit as pf


@pytest.mark.parametrize("shape", [(1, 1), (9, 2), (30, 6), (20_000, 3)])
@pytest.mark.parametrize("degree", [1, 2, 3, 5])
def test_terms_names_and_powers(rng, shape, degree):
    X = rng.normal(size=shape) * (rng.random(shape) < 0.6)
    ours, theirs = pf.PolynomialFeatures(degree), PolynomialFeatures(degree, include_bias=False)
    expected = theirs.fit_transform(X)
    assert_allclose(ours.fit_transform(X), expected)
    assert_allclose(ours.transform(sparse.csc_matrix(X)).toarray(), expected)
    assert_allclose(ours.transform_one(X[0]), expected[0])
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert_array_equal(ours.powers_, theirs.powers_)


def test_column_names_are_kept():
    model = pf.PolynomialFeatures().fit(pd.DataFrame({"Age": [1], "KM": [2]}))
    assert "Age, KM, Age^2, Age KM and KM^2" in " ".join(model.summary().split())


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_integers_do_not_wrap_round(container):
    terms = pf.PolynomialFeatures(4).fit_transform(container(np.array([[255]], np.uint8)))
    assert terms[0, 3] == 255**4


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_overflow_and_missing_values_are_refused(container):
    model = pf.PolynomialFeatures(3).fit([[1, 2]])
    with pytest.raises(ValueError, match="too large to raise"):
        model.transform(container([[1, 1e150]]))
    with pytest.raises(ValueError, match="row 0, column 1"):
        model.transform(container([[0, np.nan]]))


def test_too_many_terms_are_refused_at_once():
    with pytest.raises(ValueError, match="more than 2,147,483,647 terms"):
        pf.PolynomialFeatures(10).fit(np.ones((1, 784)))
    with pytest.raises(ValueError, match="fewer columns or rows"):
        pf.PolynomialFeatures(2).fit_transform(np.broadcast_to(np.uint8(1), (60_000, 784)))


def test_a_cubic_in_float32_years_is_not_rounded_away():
    years = np.arange(1990, 2021, dtype=np.float32)[:, None]
    y = (years[:, 0].astype(float) - 2005) ** 3
    curve = pf.make_pipeline(pf.PolynomialFeatures(3), pf.LinearRegression()).fit(years, y)
    np.testing.assert_allclose(curve.predict(years), y, atol=1e-3)
