import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import plainfit as pf

GRID = {"degree": [1, 2], "ridge__alpha": [1000, 0.01]}


@pytest.fixture
def parabola(rng):
    X = rng.normal(size=(100, 2))
    return X, X[:, 0] ** 2 + rng.normal(scale=0.1, size=100)


@pytest.fixture
def model():
    return make_pipeline(StandardScaler(), PolynomialFeatures(), Ridge())


def test_fits_on_training_chooses_on_validation_and_reports_on_test(model, parabola):
    result = pf.tune(model, *parabola, GRID)
    (X_train, _), *held_out = pf.split(*parabola)
    validation_cost, test_cost = (
        metrics.mean_squared_error(y, result.best_model.predict(X)) / 2 for X, y in held_out
    )
    assert result.best_params == {"degree": 2, "ridge__alpha": 0.01}
    np.testing.assert_allclose(result.best_model[0].mean_, X_train.mean(axis=0))
    assert result.validation_error.min() == pytest.approx(validation_cost)
    assert result.test_error == pytest.approx(test_cost)
    assert result.summary().startswith("The best choice is degree=2, ridge__alpha=0.01. On 20 test")


def test_the_test_rows_play_no_part_in_the_choice(model, parabola):
    X, y = parabola
    test_rows = pf.split(np.arange(100), y)[2][0]
    honest = pf.tune(model, X, y, GRID)
    X[test_rows] += 100
    spoilt = pf.tune(model, X, y, GRID)
    np.testing.assert_array_equal(spoilt.validation_error, honest.validation_error)
    assert spoilt.test_error > 1000 * honest.test_error


def test_two_classes_get_precision_recall_and_auc(parabola):
    X, y = parabola[0], np.where(parabola[0][:, 0] + parabola[1] > 0.5, "spam", "ham")
    result = pf.tune(LogisticRegression(), X, y, {"C": [1, 10]})
    X_test, y_test = pf.split(X, y)[2]
    predicted = result.best_model.predict(X_test)
    assert result.test_scores == pytest.approx(
        {
            "accuracy": 1 - result.test_error,
            "precision": metrics.precision_score(y_test, predicted, pos_label="spam"),
            "recall": metrics.recall_score(y_test, predicted, pos_label="spam"),
            "auc": metrics.roc_auc_score(y_test, result.best_model.decision_function(X_test)),
        }
    )


def test_a_list_of_grids_can_swap_a_step(model, parabola):
    tree = DecisionTreeRegressor()
    grids = [{"alpha": [1e6]}, {"ridge": [tree], "ridge__max_depth": [4, 5]}]
    result = pf.tune(model, *parabola, grids)
    assert len(result.params) == 3
    assert result.best_model[-1].max_depth == result.best_params["ridge__max_depth"]
    assert tree.max_depth is None


@pytest.mark.parametrize("grid", [[], "alpha", {"alpha": 1.0}])
def test_a_malformed_grid_is_refused(parabola, grid):
    with pytest.raises(TypeError, match="list"):
        pf.tune(Ridge(), *parabola, grid)
