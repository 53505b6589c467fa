from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

def inverse_root(products: _Floats, least: _Floats, root: _Floats) -> None: ...
def centred_factor(
    X: NDArray[Any],
    y: _Floats | None,
    weights: _Floats | None,
    shift: _Floats,
    offset: _Floats,
    factor: _Floats,
) -> None: ...
