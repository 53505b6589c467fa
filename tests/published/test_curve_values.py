"""The bias and variance exercise of the Stanford machine learning class."""

import numpy as np
import pytest

import plainfit as pf


@pytest.fixture
def dam(data_dir):
    with np.load(data_dir / "mlclass" / "ex5data1.npz") as data:
        return {part: (data[f"X{part}"], data[f"y{part}"]) for part in ("", "val", "test")}


def polynomial(degree, alpha=0):
    line = pf.LinearRegression(alpha=alpha, standardize=True)
    return pf.make_pipeline(pf.PolynomialFeatures(degree), line)


def test_best_penalty_and_its_test_cost(dam):
    alphas = [0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]
    curve = pf.validation_curve(polynomial(8), *dam[""], "alpha", alphas, validation=dam["val"])
    assert curve.best_value == 3
    X_test, y_test = dam["test"]
    predicted = polynomial(8, curve.best_value).fit(*dam[""]).predict(X_test)
    assert pf.metrics.cost(y_test, predicted) == pytest.approx(3.859888, abs=1e-6)


@pytest.mark.parametrize(
    ("degree", "alpha", "expected"),
    [(1, 0, "underfit"), (8, 0, "overfit"), (8, 1, "good"), (8, 3, "good"), (8, 100, "underfit")],
)
def test_diagnoses(dam, degree, alpha, expected):
    curve = pf.learning_curve(polynomial(degree, alpha), *dam[""], validation=dam["val"])
    assert curve.diagnosis == expected
