"""Every model takes data in any usual form, and refuses bad data without losing anything."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from zoo import EXAMPLES, assert_same, every_model, every_numeric_model, outputs

import plainfit as pf
from plainfit._base.errors import NotFittedError
from plainfit._base.estimator import Estimator

COLUMNS = ["age", "height", "weight", "income", "rooms"]


def read_only(X):
    return np.frombuffer(X.tobytes()).reshape(X.shape)


FORMS = {
    "list": np.ndarray.tolist,
    "read-only": read_only,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 3, axis=1)[:, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "record field": lambda X: np.rec.fromarrays([X.astype("u1"), X], names="pad,x")["x"],
    "big-endian": lambda X: X.astype(">f8"),
    "pandas": lambda X: pd.DataFrame(X, columns=COLUMNS),
    "polars": lambda X: pl.DataFrame(X, schema=COLUMNS),
    **{
        name: lambda X, name=name: X.astype(name)
        for name in ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4"]
    },
}


def test_every_public_model_has_an_example():
    public = (getattr(pf, name) for name in pf.__all__)
    models = {m.__name__ for m in public if isinstance(m, type) and issubclass(m, Estimator)}
    assert models == set(EXAMPLES)


@every_numeric_model
@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_the_data_does_not_change_the_result(example, form):
    X, y = example.data()
    X = np.abs(X).round()
    given = FORMS[form](X.copy())
    expected = outputs(example.make().fit(X, y), X)
    assert_same(outputs(example.make().fit(given, y), given), expected, tolerance=5e-3)
    np.testing.assert_array_equal(given, X)


@every_numeric_model
def test_one_row_gives_what_a_batch_gives(example):
    model, X = example.fitted, example.X
    method = "predict" if hasattr(model, "predict") else "transform"
    singly = np.array([getattr(model, f"{method}_one")(row) for row in X])
    assert_same({method: singly}, {method: getattr(model, method)(X)}, tolerance=1e-4)
    for bad, message in [([1, 2, np.nan, 4, 5], "column 2"), ([1, 2], "has 2 features")]:
        with pytest.raises(ValueError, match=message):
            getattr(model, f"{method}_one")(np.array(bad))


@every_numeric_model
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, "n/a"])
def test_a_bad_cell_is_named_and_the_old_model_is_kept(example, value):
    X, y = example.data()
    good = pd.DataFrame(X, columns=COLUMNS)
    model = example.make().fit(good, y)
    before = outputs(model, good)
    bad = good.astype({"weight": type(value) if isinstance(value, float) else object})
    bad.loc[77, "weight"] = value
    with pytest.raises(ValueError, match="row 77, column 'weight'"):
        model.fit(bad, y)
    for method in before:
        with pytest.raises(ValueError, match="row 77, column 'weight'"):
            getattr(model, method)(bad)
    assert_same(outputs(model, good), before)


@every_numeric_model
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scale", [0, 1e-300, 1e-30, 1e30, 1e160, 1e300])
def test_extreme_values_give_finite_results_or_an_error(example, scale):
    X, y = example.data()
    try:
        results = outputs(example.make().fit(X * scale, y), X * scale)
    except ValueError as error:
        results = {"error": np.array(type(error) is not np.linalg.LinAlgError or np.nan)}
    assert all(np.isfinite(values).all() for values in results.values() if values.dtype.kind == "f")


@every_model
def test_an_unfitted_model_says_so(example):
    with pytest.raises(NotFittedError):
        outputs(example.make(), example.X)
    with pytest.raises(NotFittedError):
        example.make().summary()


@every_model
def test_no_rows_are_refused_and_the_old_model_is_kept(example):
    X, y = example.data()
    model = example.fit()
    with pytest.raises(ValueError, match=r"\w"):
        model.fit(X[:0], y[:0])
    assert_same(outputs(model, X), outputs(example.fitted, X))


@every_model
def test_a_refit_is_a_fresh_fit(example):
    X, y = example.data()
    model = example.make().fit(X[:24], y[:24])
    outputs(model, X)
    assert_same(outputs(model.fit(X, y), X), outputs(example.fitted, X))


@every_numeric_model
def test_a_model_keeps_no_view_of_its_data(example):
    X, y = example.data()
    model = example.make().fit(X, y)
    X[:], y[:] = 0, y[0]
    assert_same(outputs(model, example.X), outputs(example.fitted, example.X))


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("PCA", lambda model: model.components_),
        ("LinearRegression", lambda model: model.coef_),
        ("LinearSVC", lambda model: model.coef_),
        ("MLPClassifier", lambda model: model.coefs_[-1]),
        ("MLPRegressor", lambda model: model.coefs_[0]),
    ],
)
def test_weights_edited_in_place_take_effect_or_are_read_only(name, weights):
    example = EXAMPLES[name]
    model = example.fit()
    outputs(model, example.X)
    if weights(model).flags.writeable:
        weights(model)[:] *= -1
    assert_same(outputs(model, example.X), outputs(copy.deepcopy(model), example.X))


@every_model
@pytest.mark.parametrize("copier", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_used_model_can_be_copied(example, copier):
    expected = outputs(example.fitted, example.X)
    twin = copier(example.fitted)
    assert_same(outputs(twin, example.X), expected)
    assert twin.summary() == example.fitted.summary()


@every_numeric_model
def test_the_summary_uses_the_users_column_names(example):
    X, y = example.data()
    summary = example.make().fit(pd.DataFrame(X, columns=COLUMNS), y).summary()
    assert summary.blocks
    assert not any(f"x{column}" in summary for column in range(len(COLUMNS)))
