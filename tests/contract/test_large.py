"""Arrays of more than 2³¹ elements, where a 32-bit offset would wrap round."""

import numpy as np
import pytest

import plainfit as pf

pytestmark = pytest.mark.slow

ROWS, COLUMNS, FILLED = 2**25 + 2**16, 64, 1000


@pytest.fixture(scope="module")
def large():
    """Zeros, which take no memory until they are written, and then digits past element 2³¹."""
    X, y = np.zeros((ROWS, COLUMNS), np.uint8), np.zeros(ROWS, np.uint8)
    X[-FILLED:], y[-FILLED:] = (part[:FILLED] for part in pf.load_digits())
    assert (ROWS - FILLED) * COLUMNS > 2**31
    return X, y


def test_covariance_counts_the_last_rows(large):
    X, _ = large
    tail = X[-FILLED:].astype(float)
    sums = tail.sum(axis=0)
    expected = (tail.T @ tail - np.outer(sums, sums) / ROWS) / (ROWS - 1)
    np.testing.assert_allclose(pf.covariance(X), expected, rtol=1e-9, atol=1e-15)


def test_least_squares_counts_the_last_rows(large):
    X, y = large
    tail = X[-FILLED:].astype(float)
    expected = np.linalg.solve(tail.T @ tail + np.eye(COLUMNS), tail.T @ y[-FILLED:])
    model = pf.LinearRegression(alpha=1, fit_intercept=False).fit(X, y)
    np.testing.assert_allclose(model.coef_, expected, atol=1e-8)


@pytest.mark.parametrize(
    ("make", "method"),
    [
        (lambda: pf.PCA(2), "transform"),
        (lambda: pf.LinearRegression(), "predict"),
        (lambda: pf.LinearSVC(0.01), "decision_function"),
        (lambda: pf.MLPRegressor((4,), max_iter=3, tol=None), "predict"),
    ],
    ids=["PCA", "LinearRegression", "LinearSVC", "MLPRegressor"],
)
def test_the_last_rows_get_their_own_results(large, make, method):
    X, y = large
    apply = getattr(make().fit(X[-FILLED:], y[-FILLED:] % 2), method)
    np.testing.assert_allclose(apply(X)[-FILLED:], apply(X[-FILLED:]), atol=1e-4)
