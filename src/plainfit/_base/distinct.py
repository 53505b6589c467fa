"""The distinct values in a column of text, so that each is converted and judged only once."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from plainfit._base.checks import Array


def code_cells(cells: Sequence[Any]) -> tuple[Array, list[Any]]:
    """Return each cell's place among the distinct ones, and those."""
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    return np.fromiter(map(places.__getitem__, cells), np.intp, len(cells)), list(places)


def code_objects(column: Any) -> tuple[Array, list[Any]] | None:
    """Do the same for a series or a plain vector, unless it holds numbers or cannot be hashed."""
    with suppress(TypeError):
        # A frame library's text need not be Python strings yet.
        if hasattr(column, "factorize") and column.dtype.kind == "O":
            codes, distinct = column.factorize(use_na_sentinel=False)
            return codes, distinct.tolist()
        if hasattr(column, "replace_strict") and str(column.dtype) == "String" and len(column):
            distinct = column.unique()
            codes = column.replace_strict(distinct, range(len(distinct)))
            return codes.to_numpy(), distinct.to_list()
        if type(column) is np.ndarray and column.ndim == 1 and column.dtype.kind == "O":
            return code_cells(column.tolist())
    return None
