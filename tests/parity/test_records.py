"""The compiled reader of delimited text against its twin, and its numbers against Python's."""

import os
import random
from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from plainfit import _kernels

ROUNDS = int(os.environ.get("PLAINFIT_FUZZ_ROUNDS", "200"))
MISSING = np.array([b"na", b"-", b"#div/0!", b"12345678"], "S8").view(np.uint64)
NOISE = [*'\n\n\r,,,;\t  """.-+0123456789e\0\xa0é', "\r\n", "NA", "inf", "word " * 14]
NUMERALS = [*"0011239..,,-+e' ", "123", "456", "00", "255", "256", "12345678", "E-", "Infinity"]


def spelt(codes, letters, starts):
    assert letters.count(b"\r") == len(starts) - 1
    return [letters[starts[code] : starts[code + 1]] for code in codes]


def contents(records):
    n, width = len(records.rows), records.widths.max(initial=0) + 1
    found = {
        "counts": (records.n_rows, records.fault, records.unclosed),
        "shapes": [array.tolist() for array in (records.rows, records.widths, records.reaches)],
        "cells": [(records.start(at), records.cells(at)) for at in range(n)],
        "kinds": records.kinds(width).tolist(),
        "words": [spelt(*records.words(position)) for position in range(width)],
    }
    for dtype, *marks in [
        (np.uint8, ".", True),
        (float, ".", False),
        (float, ".", True),
        (float, ",", True),
        (float, "", True),
    ]:
        out = np.zeros((width, n), dtype)
        read = records.numbers(np.arange(width), *marks, MISSING, out)
        found[dtype, *marks] = read.tolist(), repr(out[read > 0].tolist())
    return found


def assert_same(text, separator):
    native, twin = (
        kernel.Records(text.encode(), separator)
        for kernel in (_kernels.records, _kernels.twin("records"))
    )
    assert contents(native) == contents(twin), text
    for records in native, twin:
        records.keep(len(records.rows) // 2)
    assert contents(native) == contents(twin), text


@pytest.mark.parametrize("separator", ",\t \0-")
def test_noise(separator):
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        assert_same("".join(rng.choices(NOISE, k=rng.choice([0, 1, 3, 8, 30, 90]))), separator)


def test_cells_that_are_nearly_numbers():
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        cells = ["".join(rng.choices(NUMERALS, k=rng.randint(1, 6))) for _ in range(20)]
        assert_same(";".join([*cells, "1,23,456", "12,34,567.5", "1,23 456", "1,234,56"]), ";")
        for decimal in ".,":
            assert_array_equal(
                _kernels.records.read_words(cells, decimal),
                _kernels.twin("records").read_words(cells, decimal),
            )
        for cell in cells:
            assert _kernels.records.decimal_marks(cell) == _kernels.twin("records").decimal_marks(
                cell
            )


@pytest.mark.parametrize("n_rows", [1, 63, 64, 65, 129])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_rows_round_a_tile(rng, n_rows, end):
    lines = [
        f'{n},{x:.4f},{x!r},"w""{n % 3}",{"Na" if n % 5 else n}'
        for n, x in enumerate(rng.normal(size=n_rows).tolist())
    ]
    assert_same(end.join(lines), ",")
    assert_same(end.join([*lines, "256,x,,,#DIV/0!"]), ",")


@pytest.mark.parametrize("margin", range(56, 70))
def test_quotations_and_line_ends_round_a_vector(margin):
    assert_same("x" * margin + ',"a""\r\nb",1\r\n2,"c"d,"e', ",")
    assert_same("x" * margin + "\r\n1", ",")


def test_numbers_are_rounded_correctly(rng):
    size = 10 * ROUNDS
    values = (rng.normal(size=size) * 10.0 ** rng.integers(-70, 70, size)).tolist()
    words = [format(x, style) for x in values for style in ("", ".18e", ".5g", ".25g", ".12f")]
    with localcontext(prec=400):  # The hardest cases lie half way between two doubles.
        halves = [(Decimal(x) + Decimal(np.nextafter(x, 0))) / 2 for x in values]
        words += [format(x, style) for x in halves for style in ("e", ".18e", ".17e")]
    words += ["9007199254740993", "1e23", "4.9e-324", "2e-324", "1e309", "0e999", "9" * 1000]
    out = np.empty((1, len(words)))
    records = _kernels.records.Records("\n".join(words).encode(), ",")
    assert records.numbers(np.arange(1), ".", False, MISSING, out).all()
    assert_array_equal(out[0], list(map(float, words)))
