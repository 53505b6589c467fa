import numpy as np
import pytest

import plainfit as pf
from plainfit import plot

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def parabola(rng):
    x = rng.normal(size=(200, 1))
    return x, x[:, 0] ** 2


def test_learning_curve_states_the_diagnosis(ax, parabola):
    curve = pf.learning_curve(pf.LinearRegression(), *parabola, target_error=0.01)
    validation, training, target = plot.learning_curve(curve, ax=ax).lines
    assert ax.get_title("left").startswith("Underfit")
    np.testing.assert_array_equal(validation.get_data(), [curve.sizes, curve.validation_error])
    np.testing.assert_array_equal(training.get_ydata(), curve.train_error)
    assert target.get_ydata()[0] == 0.01


def test_huge_errors_on_tiny_samples_do_not_flatten_the_curves(ax, parabola, rng):
    model = pf.make_pipeline(pf.PolynomialFeatures(4), pf.LinearRegression())
    curve = pf.learning_curve(model, parabola[0], parabola[1] + rng.normal(size=200))
    top = plot.learning_curve(curve, ax=ax).get_ylim()[1]
    assert curve.validation_error[-1] < top < curve.validation_error.max() / 100


@pytest.mark.parametrize(
    ("param", "values", "scale", "places"),
    [
        ("alpha", [3, 1, 2], "linear", [1, 2, 3]),
        ("alpha", [0.01, 1, 100], "log", [0.01, 1, 100]),
        ("alpha", [100, 0, 0.01], "linear", [0, 1, 2]),
        ("solver", ["exact", "gd"], "linear", [0, 1]),
    ],
)
def test_validation_curve_finds_a_place_for_every_value(ax, parabola, param, values, scale, places):
    curve = pf.validation_curve(pf.LinearRegression(), *parabola, param, values)
    validation, _, best = plot.validation_curve(curve, ax=ax).lines
    assert (ax.get_xscale(), validation.get_xdata().tolist()) == (scale, places)
    assert best.get_xdata()[0] == places[np.argmin(validation.get_ydata())]
