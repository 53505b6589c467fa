"""A few huge values must silence neither their own column nor the others."""

import numpy as np
import pytest
from scipy import sparse

import plainfit as pf

OLD, NEW = slice(600), slice(600, None)


@pytest.fixture
def table(rng):
    X = rng.normal(size=(1_200, 4))
    y = X[:, 0] + np.abs(X[:, 1])
    X[:, 0] += 50
    return X, y


@pytest.mark.parametrize("slip", [-99_999, 1e6, 1e12])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
def test_a_classifier_sees_past_one_slip(table, slip, form, solver):
    X, y = table[0], table[1] > 0.8
    X[5, 0] = slip
    model = pf.MLPClassifier((64,), solver=solver, max_iter=40, tol=None).fit(form(X[OLD]), y[OLD])
    assert model.score(form(X[NEW]), y[NEW]) > 0.94


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: np.int32(100 * X)])
@pytest.mark.parametrize("hidden", [(64,), (32, 32)])
@pytest.mark.parametrize("rows", [[5], slice(None, None, 41)])
def test_a_regressor_learns_the_column_and_answers_wild_rows_sanely(table, form, hidden, rows):
    X, y = table
    X[rows, 0] = -99_999
    given = form(X[OLD])
    model = pf.MLPRegressor(hidden, max_iter=40).fit(given, y[OLD])
    assert model.score(given, y[OLD]) > 0.9
    assert model.score(form(X[NEW]), y[NEW]) > 0.9
    assert given.min() <= -99_999


def test_slips_in_two_columns_and_in_a_weightless_row(table):
    X, y = table
    X[5, 0], X[9, 1], X[11, 1] = 1e6, -1e5, 1e9
    weights = np.arange(600) != 11
    model = pf.MLPRegressor(max_iter=40).fit(X[OLD], y[OLD], weights)
    assert model.score(X[OLD], y[OLD], weights) > 0.95


def test_huge_values_that_explain_huge_targets_are_kept(rng):
    X = np.exp(3 * rng.normal(size=(1_200, 1)))
    X[5] = 1e6
    assert pf.MLPRegressor(max_iter=60).fit(X, 2 * X[:, 0]).score(X, 2 * X[:, 0]) > 0.98


def test_a_rare_class_far_out_in_the_tail_is_kept(table):
    X, y = table[0], np.arange(1_200) % 100 == 0
    X[::50, 0], X[y, 0] = 1e4, 1e5
    assert pf.MLPClassifier(()).fit(X[OLD], y[OLD]).score(X[NEW], y[NEW]) == 1


def test_a_regressor_with_many_wild_columns_stays_bounded(table, rng):
    X, y = table
    X = np.column_stack(
        [X, np.where(rng.random((1_200, 6)) < 0.03, -99_999, rng.random((1_200, 6)))]
    )
    assert pf.MLPRegressor(max_iter=40).fit(X[OLD], y[OLD]).score(X[NEW], y[NEW]) > 0.9


def test_a_linear_regressor_stays_least_squares(table):
    X, y = table
    X[5, 0] = 1e4
    design = np.column_stack([X, np.ones(1_200)])
    wanted = design @ np.linalg.lstsq(design, y)[0]
    np.testing.assert_allclose(pf.MLPRegressor(()).fit(X, y).predict(X), wanted, atol=0.02)
