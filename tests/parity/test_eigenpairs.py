"""The eigenpairs kernel and its twin, against matrices made from known eigenvalues."""

import numpy as np
import pytest

from plainfit import _kernels

KERNELS = [_kernels.eigenpairs, _kernels.twin("eigenpairs")]


def turned(values, rng):
    axes = np.linalg.qr(rng.normal(size=(len(values), len(values))))[0]
    return axes * values @ axes.T


def assert_finds(matrix, wanted, share=np.inf, room=None):
    for kernel in KERNELS:
        values = np.empty(room or len(wanted))
        vectors = np.empty((len(values), len(matrix)))
        lower = np.tril(matrix) + np.triu(np.full_like(matrix, np.nan), 1)
        assert kernel.largest(lower, share, values, vectors) == len(wanted)
        values, vectors = values[: len(wanted)], vectors[: len(wanted)]
        rounding = 1e-13 * wanted[0]
        np.testing.assert_allclose(values, wanted, 0, rounding)
        np.testing.assert_allclose(vectors @ matrix, values[:, None] * vectors, 0, rounding)
        np.testing.assert_allclose(vectors @ vectors.T, np.eye(len(wanted)), 0, 1e-7)


@pytest.mark.parametrize("size", [1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 100])
@pytest.mark.parametrize("factor", [1, 1e250, 1e-250])
def test_any_count_and_scale(size, factor):
    values = np.geomspace(1, 1e-5, size) * factor
    matrix = turned(values, np.random.default_rng(size))
    for count in {1, (size + 1) // 2, size}:
        assert_finds(matrix, values[:count])


def test_it_stops_at_a_share():
    values = np.arange(100.0, 0, -1)
    assert_finds(turned(values, np.random.default_rng(0)), values[:51], 0.75, room=100)


def test_matrices_that_fall_apart_or_have_zero_pivots():
    rng = np.random.default_rng(0)
    assert_finds(np.diag(rng.permutation(33.0 - np.arange(34))), 33.0 - np.arange(34))
    blocks = np.zeros((40, 40))
    blocks[:13, :13], blocks[25:, 25:] = (turned(np.arange(n) + n / 4, rng) for n in (13, 15))
    assert_finds(blocks, np.linalg.eigvalsh(blocks)[::-1][:28])
    chain = 2 * np.eye(31) + np.eye(31, k=1) + np.eye(31, k=-1)
    assert_finds(chain, 2 + 2 * np.cos(np.arange(1, 32) * np.pi / 32))


@pytest.mark.parametrize("kernel", KERNELS)
def test_tied_values_are_refused_or_right(kernel):
    matrix = turned(np.r_[3.0, 2, 2, np.linspace(1, 0, 20)], np.random.default_rng(0))
    values, vectors = np.empty(3), np.empty((3, 23))
    count = kernel.largest(matrix, np.inf, values, vectors)
    assert count == 0 or np.allclose(vectors @ matrix @ vectors.T, np.diag([3, 2, 2]))
