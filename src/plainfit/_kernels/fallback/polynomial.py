"""Products of the values stored in each sparse row."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]


@np.errstate(all="ignore")
def sparse_terms(
    factors: Floats,
    columns: Indices,
    starts: Indices,
    shifts: Indices,
    row_starts: Indices,
    values: Floats,
    terms: Indices,
) -> None:
    """Fill the CSR `values` and `terms`, whose `row_starts` are known, from sorted CSR rows.

    Each degree is made from the last: a stored value times the products that hold no earlier one.
    Multiplying by column j adds shifts[d, j] to the number of a term of degree d + 1.
    """
    stored = np.diff(starts)
    products, numbers, ends, free = factors, columns, starts, row_starts[:-1].copy()
    firsts = np.arange(len(factors))  # each stored value's first product, in the latest degree
    for degree in range(len(shifts) + 1):
        if degree:
            runs = np.repeat(ends[1:], stored) - firsts
            totals = np.append(0, np.cumsum(runs))
            earlier = np.arange(totals[-1]) + np.repeat(firsts - totals[:-1], runs)
            products = products[earlier] * np.repeat(factors, runs)
            numbers = numbers[earlier] + np.repeat(shifts[degree - 1, columns], runs)
            firsts, ends = totals[:-1], totals[starts]
        places = np.arange(len(products)) + np.repeat(free - ends[:-1], np.diff(ends))
        values[places], terms[places] = products, numbers
        free += np.diff(ends)
