"""Rows under the table that are not data: totals, and notes such as the source."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.io.tables.spelling import cell_kind, decimal_marks

_MOST_ROWS = 6
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt|average|mean)\b.{0,20}",
    re.IGNORECASE,
)
_NOTE = re.compile(r"(sources?|notes?|quelle) ?:|[*#©] |```", re.IGNORECASE)


def count_footer_rows(frame: pl.DataFrame, rows: NDArray[np.int64], *, is_whole: bool) -> int:
    """Count the rows to drop from the end of a file's last block, which has no empty rows.

    Total can be a name, and Average a rating. So if the block `is_whole` table, a row of totals
    must add up, and otherwise its label must be new.
    """
    last_rows = frame.tail(_MOST_ROWS).rows()[::-1][: frame.height - is_whole]
    count = 0
    while count < len(last_rows) and (_lone_text(last_rows[count]) or _label(last_rows[count])):
        count += 1
    # Shrink the footer until its top row is surely not data.
    while count:
        top, above = last_rows[count - 1], frame.head(frame.height - count)
        if text := _lone_text(top):
            steps = np.diff(rows[: len(above) + 1])
            is_set_off = len(steps) and steps[-1] > steps.min()  # A gap, unless all rows have one.
            if _NOTE.match(text) or is_set_off:
                break
        elif _sums_up(top, above) if is_whole else _label(set(top) - _values(above)):
            break
        count -= 1
    return count


def _lone_text(row: Sequence[object]) -> str | None:
    """Return the first cell if it is text, and the only cell filled of several."""
    first, *rest = row
    if not isinstance(first, str) or not rest or any(cell is not None for cell in rest):
        return None
    return first if cell_kind(first) == "word" else None


def _values(frame: pl.DataFrame) -> set[object]:
    return {cell for column in frame.select(pl.col(pl.String)) for cell in column.unique()}


def _label(row: Iterable[object]) -> bool:
    return any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in row)


def _sums_up(row: Sequence[object], above: pl.DataFrame) -> bool:
    for cell, column in zip(row, above.get_columns(), strict=True):
        if cell is None or not decimal_marks(str(cell)):
            continue
        cells = column.cast(pl.String).append(pl.Series([str(cell)]))
        for point in ".,":
            digits = cells.str.replace_all(f"[^0-9{point}-]", "").str.replace(",", ".")
            numbers = digits.cast(pl.Float64, strict=False).to_numpy()
            values = numbers[:-1][np.isfinite(numbers[:-1])]
            summaries = [values.sum(), values.mean()] if np.unique(values).size > 1 else []
            if np.isclose(summaries, numbers[-1], rtol=1e-3, atol=0).any():
                return True
    return False
