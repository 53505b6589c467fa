"""The handwritten digits that come with plainfit, for the demo and for trying things out."""

from __future__ import annotations

import os

import numpy as np
from numpy.typing import NDArray


def load_digits() -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Return 1,797 handwritten digits of 8 × 8 pixels.

    They are the test set of "Optical Recognition of Handwritten Digits", by E. Alpaydin and
    C. Kaynak (UCI Machine Learning Repository, 1998), under the licence CC BY 4.0.

    Returns
    -------
    X : ndarray of shape (1797, 64)
        One image a row, from 0 (blank) to 16 (full ink).
    y : ndarray of shape (1797,)
        The digit in each image.
    """
    with np.load(os.path.join(os.path.dirname(__file__), "digits.npz")) as digits:
        return digits["pixels"], digits["labels"].astype(np.int64)
