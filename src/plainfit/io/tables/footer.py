"""Rows under the table that are not data: totals, and notes such as the source."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from plainfit.io.tables.spelling import cell_kind, decimal_marks

_MOST_ROWS = 6
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt|average|mean)\b.{0,20}",
    re.IGNORECASE,
)
_NOTE = re.compile(r"(sources?|notes?|quelle)\b|[*#©]|```|.*\w \w+ \w", re.IGNORECASE)


def count_footer_rows(frame: pl.DataFrame, *, is_whole: bool) -> int:
    """Count the rows to drop from the end of a file's last block, which has no empty rows.

    If the block `is_whole` table, a row of totals must also add up, since Total can be a name.
    """
    last_rows = frame.tail(_MOST_ROWS).rows()[::-1][: frame.height - 1]
    count = 0
    while count < len(last_rows) and (_is_note(last_rows[count]) or _label(last_rows[count])):
        count += 1
    while count and is_whole:
        top = last_rows[count - 1]
        if _is_note(top) or _sums_up(top, frame.head(frame.height - count)):
            break
        count -= 1
    return count


def _is_note(row: Sequence[object]) -> bool:
    first, *rest = row
    if not isinstance(first, str) or not rest or any(cell is not None for cell in rest):
        return False
    return cell_kind(first) == "word" and bool(_NOTE.match(first))


def _label(row: Sequence[object]) -> bool:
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
