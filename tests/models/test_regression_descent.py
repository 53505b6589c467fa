"""Batch and minibatch descent, at given rates and at the automatic one."""

import re

import numpy as np
import pytest
from least_squares import make_problem, reference_fit, textbook_descent, theta_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import plainfit as pf
from plainfit._base.errors import ConvergenceWarning
from plainfit._runtime.pool import limit_threads

# Data that takes each way through the kernel: (rows, columns, container, batch_size).
ROUTES = {
    "moments": (200, 5, np.array, None),
    "wide": (20, 45, np.asfortranarray, None),
    "sparse": (2000, 110, sparse.csr_array, None),
    "minibatches": (600, 9, np.array, 16),
    "sparse minibatches": (600, 20, sparse.csr_array, 16),
}
every_route = pytest.mark.parametrize(
    ("count", "width", "container", "batch_size"), ROUTES.values(), ids=ROUTES
)


def fixed_steps(rate, steps, **options):
    return pf.LinearRegression(learning_rate=rate, max_iter=steps, tol=None, **options)


@every_route
@pytest.mark.parametrize("alpha", [0, 4])
@pytest.mark.parametrize("standardize", [False, True])
def test_textbook_iterates(rng, count, width, container, batch_size, alpha, standardize):
    X, y = make_problem(rng, count, width, density=0.6)
    whole = batch_size and count  # One batch of all the rows is batch descent.
    model = fixed_steps(0.01, 30, alpha=alpha, standardize=standardize, batch_size=whole)
    model.fit(container(X), y)
    mean, sd = (X.mean(axis=0), X.std(axis=0, ddof=1)) if standardize else (np.zeros(width), 1)
    path, costs = textbook_descent((X - mean) / sd, y, 0.01, 30, alpha)
    path[:, 1:] /= sd
    path[:, 0] -= path[:, 1:] @ mean
    assert_allclose(model.path_, path, atol=1e-11)
    assert_allclose(model.loss_curve_, costs, rtol=1e-10)
    assert_array_equal(theta_of(model), model.path_[-1])
    assert model.n_iter_ == 30
    assert model.r2_ == pytest.approx(model.score(X, y))


def test_a_long_descent_from_given_values(rng):
    X, y = make_problem(rng, 30, 2)
    model = fixed_steps(1e-4, 4500).fit(X, y, coef_init=[1, -1], intercept_init=2)
    assert_allclose(model.path_, textbook_descent(X, y, 1e-4, 4500, start=np.array([2, 1, -1]))[0])
    with pytest.raises(ValueError, match="coef_init must have shape"):
        model.fit(X, y, coef_init=[1, 2, 3])


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_minibatch_steps_are_the_textbooks(rng, container):
    X, y = make_problem(rng, 50, 4, density=0.5)
    theta, order = np.zeros(5), np.random.default_rng(7).permutation(50)
    for rows in np.split(order, range(8, 50, 8)):
        theta = textbook_descent(X[rows], y[rows], 0.02, 1, len(rows) / 10, theta)[0][-1]
    model = fixed_steps(0.02, 1, alpha=5, batch_size=8, random_state=7).fit(container(X), y)
    assert_allclose(theta_of(model), theta)


def test_stops_at_the_first_step_that_gains_too_little(rng):
    model = pf.LinearRegression(learning_rate=0.01, tol=1e-4).fit(*make_problem(rng))
    gains = -np.diff(model.loss_curve_) / model.loss_curve_[:-1]
    assert model.converged_
    assert gains[-1] <= 1e-4 < gains[:-1].min()


@every_route
@pytest.mark.parametrize("rate", ["auto", 1e-4])
def test_an_unfinished_descent_says_so(rng, count, width, container, batch_size, rate):
    X, y = make_problem(rng, count, width)
    model = pf.LinearRegression(solver="gd", learning_rate=rate, max_iter=2, batch_size=batch_size)
    with pytest.warns(ConvergenceWarning, match="after 2 steps"):
        model.fit(container(X), y)
    assert (model.n_iter_, model.converged_) == (2, False)
    assert "stopped at max_iter" in " ".join(model.summary().split())


@every_route
@pytest.mark.parametrize("rate", [3, 1e200])
def test_divergence_suggests_a_rate_that_works(rng, count, width, container, batch_size, rate):
    X, y = make_problem(rng, count, width)
    with pytest.raises(ValueError, match="diverges") as error:
        pf.LinearRegression(learning_rate=rate, batch_size=batch_size).fit(container(X), y)
    suggested = float(re.search(r"learning_rate=([^,]+),", str(error.value))[1])
    costs = fixed_steps(suggested, 20, batch_size=batch_size).fit(container(X), y).loss_curve_
    assert costs[-1] < costs[0] / 2


@pytest.mark.parametrize("batch_size", [None, 1, 32])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("x", "slope", "intercept"),
    [
        (np.arange(100.0, 200), 2, 1),
        (np.linspace(-1, 1, 100), 0.01, 0),
        (np.arange(9e9, 9e9 + 99), 1e-9, 0),
    ],
)
def test_the_automatic_rate_ignores_offset_and_scale(x, slope, intercept, container, batch_size):
    model = pf.LinearRegression(solver="gd", batch_size=batch_size)
    model.fit(container(x[:, None]), slope * x + intercept)
    assert model.coef_[0] == pytest.approx(slope, rel=1e-6)


@every_route
@pytest.mark.parametrize("alpha", [0, 3])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_the_automatic_rate_finds_the_exact_answer(
    rng, count, width, container, batch_size, alpha, standardize, fit_intercept
):
    options = {"alpha": alpha, "standardize": standardize, "fit_intercept": fit_intercept}
    X, y = make_problem(rng, count, width, targets=2, density=0.7)
    weights = rng.integers(0, 9, count).astype(float)
    model = pf.LinearRegression(solver="gd", batch_size=batch_size, **options)
    model.fit(container(X), y, weights)
    assert_allclose(theta_of(model), reference_fit(X, y, weights, **options), atol=1e-7)
    assert model.loss_curve_[0] == pytest.approx((weights @ y**2).sum() / weights.sum() / 2)
    assert (np.diff(model.loss_curve_) <= 1e-12).all()


@pytest.mark.parametrize("route", ["moments", "sparse", "minibatches", "sparse minibatches"])
@pytest.mark.parametrize("gap", [1, 1e-2, 1e-4, 1e-7, 0])
@pytest.mark.parametrize("y_scale", [1e-30, 1e30])
def test_the_automatic_rate_on_awkward_columns(rng, route, gap, y_scale):
    count, width, container, batch_size = ROUTES[route]
    Z = rng.normal(size=(count, 1)) + gap * rng.normal(size=(count, width))
    y = Z @ rng.normal(size=width) + rng.normal(size=count)
    X = (Z + rng.normal(size=width) * 10) * 10.0 ** rng.integers(-7, 8, width)
    model = pf.LinearRegression(solver="gd", batch_size=batch_size).fit(container(X), y * y_scale)
    best = reference_fit(Z, y)
    assert_allclose(model.predict(X) / y_scale, best[0] + Z @ best[1:], atol=1e-4)


@every_route
def test_no_tol_takes_every_step(rng, count, width, container, batch_size):
    X, y = make_problem(rng, count, width)
    model = fixed_steps("auto", 40, solver="gd", batch_size=batch_size).fit(container(X), y)
    assert model.n_iter_ == len(model.path_) - 1 == 40
    assert model.loss(X, y) < pf.LinearRegression().fit(X, y).loss(X, y) * 1.05 + 1e-6


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_the_seed_decides_the_result_and_threads_do_not(rng, container):
    X, y = make_problem(rng, 17_000, 70)

    def fit(threads, seed):
        with limit_threads(threads):
            return pf.LinearRegression(batch_size=64, random_state=seed).fit(container(X), y).path_

    assert_array_equal(fit(1, 0), fit(3, 0))
    assert not np.array_equal(fit(1, 0)[1], fit(1, 1)[1])


def test_a_huge_path_is_not_kept(rng):
    X = sparse.random_array((50, 100_000), density=1e-4, random_state=rng)
    model = fixed_steps(0.1, 25).fit(X, rng.normal(size=50))
    assert model.path_ is None
    assert len(model.loss_curve_) == 26


@every_route
def test_a_missing_value_is_named(rng, count, width, container, batch_size):
    X, y = make_problem(rng, count, width)
    X[11, 2] = np.nan
    with pytest.raises(ValueError, match="row 11, column 2"):
        pf.LinearRegression(solver="gd", batch_size=batch_size).fit(container(X), y)


def test_batch_descent_on_a_stream(rng):
    X, y = make_problem(rng)
    stream = pf.Stream(lambda: [(X[:77], y[:77]), (X[77:], y[77:])])
    model = fixed_steps(0.01, 30).fit(stream, None)
    assert_allclose(model.path_, textbook_descent(X, y, 0.01, 30)[0])
    with pytest.raises(ValueError, match="in memory"):
        pf.LinearRegression(batch_size=8).fit(stream, None)


def test_a_faint_column_of_wide_sparse_rows_gets_no_huge_slope():
    from scipy.sparse import csr_array

    rng = np.random.default_rng(0)
    X, y = rng.random((60, 600)) * (rng.random((60, 600)) < 0.05), rng.normal(size=60)
    X[:, :10] *= 1e-4
    model = pf.LinearRegression(solver="gd").fit(csr_array(X), y)
    smallest = np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ (y - y.mean())
    np.testing.assert_allclose(model.coef_, smallest, atol=1e-9)
    assert "solver='exact'" in str(model.summary())


@pytest.mark.parametrize("batch_size", [None, 8])
def test_offsets_in_sparse_rows_cost_descent_no_digits(batch_size):
    from scipy.sparse import csr_array

    rng = np.random.default_rng(0)
    X, y = rng.normal(1e5, size=(30, 100)), rng.normal(size=30)
    model = pf.LinearRegression(solver="gd", batch_size=batch_size).fit(csr_array(X), y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-8)
    assert abs(model.coef_).max() < 1
