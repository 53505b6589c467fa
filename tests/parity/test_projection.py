"""The projection kernel against its twin, and both against the formula."""

import numpy as np
import pytest

from plainfit import _kernels

KERNELS = [_kernels.projection, _kernels.twin("projection")]


@pytest.mark.parametrize("outputs", [1, 2, 3, 4, 7, 8, 9, 16, 17, 31, 33, 48, 64, 65])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scores(outputs, dtype):
    rng = np.random.default_rng(outputs)
    for height, width in [(1, 1), (1, 129), (8, 17), (9, 16), (47, 7), (49, 128), (103, 257)]:
        X = rng.integers(0, 99, (height, width)).astype(rng.choice(list("BhqQfd")))
        X = np.asarray(X, order=rng.choice(["C", "F"]))
        centre, offsets = rng.normal(50, 1, width), rng.normal(size=outputs)
        scale = rng.random(width) + 1 if rng.random() < 0.5 else None
        directions = rng.normal(size=(outputs, width))
        wanted = (X - centre) / (1 if scale is None else scale) @ directions.T + offsets
        for kernel in KERNELS:
            for rows, part in [(X, wanted), (X[-1], wanted[-1])]:
                out = np.empty(part.shape, dtype)
                assert kernel.project(rows, centre, scale, directions, offsets, out)
                np.testing.assert_allclose(out, part, atol=1e4 * np.finfo(dtype).eps, rtol=1e-5)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("outputs", [1, 5])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_is_noticed_even_under_a_weight_of_zero(kernel, outputs, value):
    X = np.ones((20, 9))
    X[19, 8] = value
    zeros, out = np.zeros((outputs, 9)), np.empty((20, outputs))
    assert not kernel.project(X, np.zeros(9), None, zeros, np.zeros(outputs), out)
