from typing import Any

import numpy as np
from numpy.typing import NDArray

def dense_terms(X: NDArray[Any], degree: int, terms: NDArray[np.float64]) -> bool: ...
def sparse_terms(
    factors: NDArray[np.float64],
    columns: NDArray[np.int32],
    starts: NDArray[np.int32],
    shifts: NDArray[np.int32],
    row_starts: NDArray[np.int32],
    values: NDArray[np.float64],
    terms: NDArray[np.int32],
) -> None: ...
