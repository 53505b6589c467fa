import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plainfit as pf
from plainfit._runtime.pool import limit_threads


@pytest.mark.parametrize("shape", [(2, 1), (50, 3), (40_000, 17), (5_000, 140), (30, 1600)])
@pytest.mark.parametrize("ddof", [0, 1])
def test_matches_numpy(rng, shape, ddof):
    X = rng.normal(3, 2, shape)
    assert_allclose(pf.covariance(X, ddof=ddof), np.cov(X.T, ddof=ddof), atol=1e-12)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int64", "float16", "float32", ">f8"])
def test_any_type_is_summed_in_float64_or_better(rng, dtype):
    X = rng.integers(-128 * (dtype == "int8"), 128, (20_000, 50)).astype(dtype)
    assert_allclose(pf.covariance(X), np.cov(X.T.astype(float)), atol=1e-9)


def test_one_fraction_among_whole_numbers_is_kept(rng):
    X = rng.integers(0, 255, (1000, 50)).astype(float)
    X[777, 7] += 0.25
    assert_allclose(pf.covariance(X), np.cov(X.T), atol=1e-9)


def test_correlation_and_constant_columns(rng):
    X = np.column_stack([rng.normal(size=(99, 3)), np.full(99, 0.1)])
    result = pf.covariance(X, standardize=True)
    assert_allclose(result[:3, :3], np.corrcoef(X[:, :3].T))
    assert not result[3].any()


def test_weights_count_as_repeats(rng):
    X, repeats = rng.normal(size=(60_000, 9)), rng.integers(0, 4, 60_000)
    repeats[:40_000] = 0
    X[:40_000] += 1e12
    wanted = np.cov(np.repeat(X, repeats, axis=0).T)
    assert_allclose(pf.covariance(X, sample_weight=repeats), wanted, atol=1e-13)


def test_heavy_rows_far_from_the_rest_lose_no_digits(rng):
    X, weights = rng.normal(size=(1000, 2)), np.full(1000, 1e-30)
    X[1] += 1e8
    weights[1], weights[2:14] = 1e-20, 1
    wanted = np.cov(X.T, aweights=weights, ddof=0)
    assert_allclose(pf.covariance(X, sample_weight=weights, ddof=0), wanted, rtol=1e-12)


def test_thread_count_changes_nothing(rng):
    X = rng.normal(size=(100_000, 20))
    results = []
    for threads in (1, 2, 5):
        with limit_threads(threads):
            results.append(pf.covariance(X))
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])


def test_a_memory_map_is_not_copied(tmp_path, rng):
    np.save(tmp_path / "X.npy", rng.integers(0, 256, (400_000, 100), np.uint8))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    with limit_threads(2):
        pf.covariance(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


@pytest.mark.parametrize(("value", "words"), [(np.nan, "NaN"), (-np.inf, "infinite")])
@pytest.mark.parametrize("row", [0, 77_777])
def test_the_first_bad_cell_is_named(value, words, row):
    X = np.ones((100_000, 60))
    X[row, 3] = X[99_999, 0] = value
    with pytest.raises(ValueError, match=f"{words}.* row {row}, column 3"):
        pf.covariance(X)


@pytest.mark.parametrize(("factor", "words"), [(1e200, "too large"), (1e-200, "too small")])
def test_values_whose_squares_do_not_fit_are_refused(rng, factor, words):
    with pytest.raises(ValueError, match=words):
        pf.covariance(rng.normal(size=(50, 2)) * factor, standardize=True)


def test_limits():
    with pytest.raises(ValueError, match="limit is 30,000 columns"):
        pf.covariance(np.zeros((2, 100_000)))
    with pytest.raises(ValueError, match="sums to 1"):
        pf.covariance([[1], [2]], sample_weight=[0.5, 0.5])
