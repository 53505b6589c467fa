"""PCA and covariance against published values."""

from fractions import Fraction

import numpy as np
import pytest

import plainfit as pf


@pytest.mark.parametrize(("share", "components"), [(0.99, 331), (0.95, 154)])
def test_mnist_components(mnist, share, components):
    assert pf.PCA(share).fit(mnist.x_train).n_components_ == components


def test_ex7(data_dir):
    X = np.load(data_dir / "mlclass" / "ex7data1.npz")["X"]
    pca = pf.PCA(1, standardize=True).fit(X)
    np.testing.assert_allclose(pca.components_, [[0.707107, 0.707107]], atol=1e-6)
    assert abs(pca.transform_one(X[0])[0]) == pytest.approx(1.481274, abs=1e-6)


@pytest.mark.parametrize(("number", "deviation"), [(1, 1), (2, 0.1), (3, 0.1), (4, 0.1)])
def test_nist_variances(data_dir, number, deviation):
    text = (data_dir / "nist_strd" / f"NumAcc{number}.dat").read_text()
    X = np.array(text.rpartition("---")[2].split(), float)[:, None]
    stored = [Fraction(value) for value in X[:, 0]]
    mean = sum(stored) / len(X)
    exact = float(sum((value - mean) ** 2 for value in stored) / (len(X) - 1))
    streamed = pf.PCA()
    for batch in np.array_split(X, 3):
        streamed.partial_fit(batch)
    assert exact**0.5 == pytest.approx(deviation, rel=1e-8)
    assert pf.covariance(X)[0, 0] == pytest.approx(exact, rel=1e-13)
    assert pf.PCA().fit(X).explained_variance_[0] == pytest.approx(exact, rel=1e-13)
    assert streamed.explained_variance_[0] == pytest.approx(exact, rel=1e-13)
