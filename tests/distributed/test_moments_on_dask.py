"""PCA, covariance and regression on a real cluster."""

import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import plainfit as pf

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("client")]


@pytest.fixture
def X(rng):
    return rng.normal(100, np.arange(1, 7), (3000, 6))


@pytest.fixture
def y(X, rng):
    return rng.normal(X @ np.arange(6))


def frame_of(X):
    return pd.DataFrame(X, columns=list("abcdef"))


def unmeasured(values, chunk):
    array = da.from_array(values, chunks=chunk)
    return array[da.ones(len(values), chunks=array.chunks[:1], dtype=bool)]


LAYOUTS = {
    "uneven and empty": lambda X: da.from_array(X, chunks=((1, 0, 2000, 999, 0), 6)),
    "column chunks": lambda X: da.from_array(X, chunks=(700, 4)),
    "unknown sizes": lambda X: unmeasured(X, (400, 4)),
    "frame": lambda X: dd.from_pandas(frame_of(X), npartitions=5),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_pca_and_covariance_match_memory(X, rng, layout):
    lazy, weights = LAYOUTS[layout](X), rng.integers(0, 3, len(X))
    weights[0] = 0
    wanted = pf.PCA(4, standardize=True).fit(X, sample_weight=weights)
    pca = pf.PCA(4, standardize=True).fit(lazy, sample_weight=weights)
    scores = pca.transform(lazy)
    assert isinstance(scores, da.Array)
    assert_allclose(scores.compute(), wanted.transform(X), atol=1e-10)
    assert_allclose(pf.covariance(lazy), np.cov(X.T), atol=1e-10)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("solver", ["exact", "gd"])
def test_regression_matches_memory_with_y_chunked_differently(X, y, layout, solver):
    lazy = LAYOUTS[layout](X)
    wanted = pf.LinearRegression(solver=solver).fit(X, y)
    model = pf.LinearRegression(solver=solver).fit(lazy, da.from_array(y, chunks=1100))
    assert_allclose(model.coef_, wanted.coef_, atol=1e-10)
    predictions = model.predict(lazy)
    assert isinstance(predictions, da.Array)
    assert_allclose(predictions.compute(), wanted.predict(X), rtol=1e-10)


def test_as_many_unknown_blocks_that_do_not_line_up(X, y):
    model = pf.LinearRegression().fit(unmeasured(X, 1000), unmeasured(y, 1200))
    assert_allclose(model.coef_, pf.LinearRegression().fit(X, y).coef_, atol=1e-10)
    with pytest.raises(ValueError, match="3,000 rows, but y has 2,999"):
        pf.LinearRegression().fit(unmeasured(X, 1000), unmeasured(y[1:], 1000))


def test_ill_conditioned_data_keeps_its_digits():
    hilbert = 1 / (np.arange(50)[:, None] + np.arange(6) + 1)
    for X in hilbert, np.tile(hilbert, (4000, 1)):
        wanted = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
        pca = pf.PCA().fit(da.from_array(X, chunks=(len(X) // 7, 6)))
        assert_allclose(pca.singular_values_, wanted, rtol=1e-7)
    powers = np.arange(21.0)[:, None] ** np.arange(1, 6)
    model = pf.LinearRegression().fit(da.from_array(powers, chunks=(4, 5)), powers.sum(axis=1) + 1)
    assert_allclose(model.coef_, 1, rtol=1e-7)


def test_column_names_are_kept_and_checked_at_once(X):
    lazy = dd.from_pandas(frame_of(X).astype({"a": int, "b": bool}), npartitions=3)
    pca = pf.PCA(2).fit(lazy)
    assert list(pca.feature_names_in_) == list("abcdef")
    with pytest.raises(ValueError, match="same order"):
        pca.transform(lazy[list("bacdef")])


def test_lazy_scores_ignore_a_later_fit(X):
    pca = pf.PCA(2).fit(X)
    wanted, scores = pca.transform(X), pca.transform(da.from_array(X, chunks=1000))
    pca.fit(X[:10])
    assert_allclose(scores.compute(), wanted)


def test_an_error_in_one_block_names_its_cause(X):
    X[2345, 4] = np.nan
    with pytest.raises(ValueError, match=r"starts at row 2,000.*NaN.*row 345, column 4"):
        pf.PCA().fit(da.from_array(X, chunks=(1000, 6)))


def test_a_model_that_needs_all_rows_says_so(X, y):
    with pytest.raises(TypeError, match="compute"):
        pf.LinearSVC().fit(da.from_array(X), y > y.mean())


def test_a_worker_may_die_during_the_fit(client, X, y, tmp_path):
    def die_once(block, marker):
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return block
        os._exit(1)

    def fragile(name):
        return da.from_array(X, chunks=(300, 6)).map_blocks(die_once, tmp_path / name, meta=X[:0])

    assert_allclose(pf.PCA().fit(fragile("pca")).loadings_, pf.PCA().fit(X).loadings_, atol=1e-10)
    client.wait_for_workers(2)
    model = pf.LinearRegression().fit(fragile("regression"), y)
    assert_allclose(model.coef_, pf.LinearRegression().fit(X, y).coef_, atol=1e-10)
    assert len(list(tmp_path.iterdir())) == 2


def test_loss_is_summed_over_blocks():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(90, 3)), rng.normal(size=90), np.arange(90) // 30
    model = pf.LinearRegression().fit(X, y)
    lazy = model.loss(da.from_array(X, 30), da.from_array(y, 40), weights)
    assert lazy == pytest.approx(np.average((model.predict(X) - y) ** 2, weights=weights) / 2)


def test_more_columns_than_rows_need_no_square_matrix():
    X = np.random.default_rng(0).normal(size=(12, 40_000))
    lazy = pf.PCA(3).fit(da.from_array(X, (5, -1)))
    np.testing.assert_allclose(lazy.explained_variance_, pf.PCA(3).fit(X).explained_variance_)


def test_sparse_blocks_are_refused_by_name():
    from scipy.sparse import csr_array

    with pytest.raises(TypeError, match="X is sparse"):
        pf.PCA().fit(da.ones((20, 3), chunks=10).map_blocks(csr_array))
