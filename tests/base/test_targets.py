import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.utils.class_weight import compute_sample_weight

from plainfit._base.errors import DataConversionWarning
from plainfit._base.targets import (
    check_labels,
    check_targets,
    check_weights,
    class_weights,
    encode_labels,
    target_name,
)


@pytest.mark.parametrize(
    "y",
    [
        [3, 0, 3, 1],
        [30, -1, 30, 7],
        np.array([1, -1, 1, -1], np.int8),
        np.array([2**63 + 1, 2**63, 2**63, 2**63], np.uint64),
        np.array([3, 0, 3, 1], np.uint64),
        [3.0, 0.0, 3.0, 1.0],
        [True, False, True, True],
        ["spam", "ham", "spam", "eggs"],
        np.array([3, 0, 3, 1], object),
        np.array(["spam", "ham", "spam", "eggs"], object),
        pd.Series(["spam", "ham", "spam", "eggs"]),
        pd.Series(["b", "a", "b", "c"], dtype=pd.CategoricalDtype(["z", "c", "b", "a"])),
        pd.Series([3, 0, 3, 1], dtype="category"),
        pd.Series(["b", "a", "b", "c"], dtype="category"),
        pd.Series([3, 0, 3, 1], dtype="Int64"),
        pl.Series(["b", "a", "b", "c"]),
    ],
)
def test_labels_are_coded_by_sorted_position(y):
    classes, codes = check_labels(y, 4)
    assert classes.tolist() == sorted(set(y))
    assert classes[codes].tolist() == list(y)
    assert codes.dtype == np.intp
    np.testing.assert_array_equal(encode_labels(y, classes), codes)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y"),
        ([0, 1], "X has 3 rows, but y has 2"),
        ([1, 1, 1], "only one class, 1"),
        ([0, 0.5, 1], r"continuous \(0.5 at row 1\)"),
        ([0, np.nan, 1], r"NaN\) at row 1"),
        (["a", "b", None], "missing label at row 2"),
        (["a", np.nan, "b"], "missing label at row 1"),
        (pd.Series(["a", None, "b"]), "missing label at row 1"),
        (pl.Series(["a", None, "b"]), "missing label at row 1"),
        ([1, "1", 2], "int and str"),
        (["1", 1, 2], "int and str"),
        (["a", "b", "a", "b"], "X has 3 rows, but y has 4"),
        (pd.Series(["a", "b", None], dtype="category"), "missing label at row 2"),
        (pd.Series(["a", ["b"], "c"]), "list and str"),
        (np.eye(3), "1d array"),
    ],
)
def test_bad_labels_are_explained(y, message):
    with pytest.raises(ValueError, match=message):
        check_labels(y, 3)


def test_a_column_of_labels_is_accepted_with_a_warning():
    with pytest.warns(DataConversionWarning):
        assert check_labels([[5], [2]], 2)[1].tolist() == [1, 0]


def test_labels_that_the_model_never_saw_are_named():
    with pytest.raises(ValueError, match="label 9 at row 1"):
        encode_labels([1, 9], np.array([1, 2]))
    with pytest.raises(ValueError, match="label 'c' at row 3"):
        encode_labels(["a", "a", "b", "c"], np.array(["a", "b"]))
    with pytest.raises(ValueError, match="are text, but the model's classes are numbers"):
        encode_labels(["1"], np.array([1, 2]))


def test_targets_become_contiguous_float64():
    y = check_targets(np.arange(6, dtype=np.uint8).reshape(2, 3).T, 3)
    assert y.dtype == np.float64
    assert y.flags.c_contiguous
    with pytest.raises(ValueError, match="y has an infinite value at row 1, column 'price'"):
        check_targets(pd.DataFrame({"price": [1, np.inf]}), 2)


def test_the_target_keeps_its_name():
    assert target_name(pd.Series([1], name="price")) == "price"
    assert target_name(pl.DataFrame({"price": [1]})) == "price"
    assert target_name([1]) is None


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2], "negative at row 1"),
        ([0, 0], "zero"),
        ([1, np.nan], "row 1"),
        ([1], "has 1"),
        ([[1], [1]], "1-D"),
    ],
)
def test_bad_weights_are_explained(weights, message):
    with pytest.raises(ValueError, match=message):
        check_weights(weights, 2)


@pytest.mark.parametrize("setting", ["balanced", {"a": 3}, {"a": 3, "b": 1, "c": 2, "absent": 9}])
def test_class_weights_match_scikit_learn(setting):
    y = list("aabacb")
    np.testing.assert_allclose(
        class_weights(setting, *check_labels(y, 6)), compute_sample_weight(setting, y)
    )


def test_balancing_counts_row_weights_as_repeats():
    classes, codes = check_labels([0, 0, 1], 3)
    weights = class_weights("balanced", classes, codes, np.array([1.0, 5.0, 2.0]))
    np.testing.assert_allclose(np.bincount(codes, weights), [4, 4])


def test_a_mistyped_class_weight_is_refused():
    with pytest.raises(ValueError, match="names 'Spam'"):
        class_weights({"Spam": 2}, *check_labels(["ham", "spam"], 2))
