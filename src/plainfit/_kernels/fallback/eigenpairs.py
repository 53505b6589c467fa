"""The largest eigenvalues of a symmetric matrix with no negative one, and their vectors."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def largest(matrix: Floats, share: float, values: Floats, vectors: Floats) -> int:
    """Write eigenvalues (k,) from the largest down, and unit vectors (k, n); return how many.

    It stops once they sum to `share` of the trace, which must be above zero. Only the lower
    triangle of `matrix` (n, n) counts. The compiled kernel returns 0 if two values are almost
    equal, and leaves the vectors of close ones only nearly at right angles.
    """
    every, columns = np.linalg.eigh(matrix)
    count = min(len(values), int(every[::-1].cumsum().searchsorted(share * matrix.trace())) + 1)
    values[:count], vectors[:count] = every[::-1][:count], columns.T[::-1][:count]
    return count
