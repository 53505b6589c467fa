import numpy as np
from numpy.typing import NDArray

def largest(
    matrix: NDArray[np.float64],
    share: float,
    values: NDArray[np.float64],
    vectors: NDArray[np.float64],
) -> int: ...
