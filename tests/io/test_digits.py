import numpy as np
from sklearn.datasets import load_digits


def test_the_digits_are_the_published_ones(digits):
    for ours, theirs in zip(digits, load_digits(return_X_y=True), strict=True):
        np.testing.assert_array_equal(ours, theirs)
