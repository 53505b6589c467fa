"""Which character separates the cells of a text file."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Sequence

from plainfit.io.tables.spelling import cell_kind

# In order of preference when the evidence is equal: a comma is often only a decimal mark.
_SEPARATORS = "\t;|, "
_MOST_REMARKS = 5
_JUDGED_ROWS, _JUDGED_COLUMNS = 16, 200


def split_lines(lines: Sequence[str], separator: str) -> list[list[str]]:
    """Split a sample of lines into stripped cells. A space stands for any run of blanks."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    records = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip(" \t\n\0\xa0") for cell in record] for record in records]


def is_comment(record: Sequence[str]) -> bool:
    """Tell whether a record starts as a comment does, or as a fence round pasted text."""
    return record[0] in ("#", "%") or record[0].startswith(("# ", "% ", "```"))


def lower_half(records: Sequence[list[str]]) -> Sequence[list[str]]:
    """Return the part of a sample that is surely data: below any title, above any remarks."""
    filled = [record for record in records if any(record)]
    plain = [record for record in filled if not is_comment(record)] or filled
    end = len(plain)
    while end > 2 and end > len(plain) - _MOST_REMARKS and _is_remark(plain[end - 1]):
        end -= 1
    if end and _is_remark(plain[end - 1]):  # Then they are a column of text.
        end = len(plain)
    return plain[end // 2 : end]


def _is_remark(record: list[str]) -> bool:
    return not any(record[1:]) and cell_kind(record[0]) == "word"


def find_separator(lines: Sequence[str]) -> str:
    """Choose the separator that cuts most lines to one width, and then uncovers most numbers."""
    present = [mark for mark in _SEPARATORS if any(mark in line for line in lines)]
    scores = {mark: _score(split_lines(lines, mark), mark) for mark in present}
    usable = {mark: score for mark, score in scores.items() if score is not None}
    # A single column is read with a separator that it does not hold.
    absent = [mark for mark in "\t|;\x1f" if mark not in present]
    return max(usable, key=usable.__getitem__, default=(absent or present)[0])


def _score(records: list[list[str]], separator: str) -> tuple[float, float, int] | None:
    records = [record for record in records if any(record) and not is_comment(record)]
    body = lower_half(records)
    widths = Counter(len(record) for record in body if len(record) > 1)
    if 2 * widths.total() < max(len(body), 1):
        return None
    width = widths.most_common(1)[0][0]
    cells = [cell for record in body[:_JUDGED_ROWS] for cell in record[:_JUDGED_COLUMNS]]
    numbers = [cell for cell in cells if cell_kind(cell) == "number"]
    digits = sum(map(len, numbers))
    if separator == " " and len(numbers) < len(cells):
        # Spaces are common inside text, so they need more proof than the other separators.
        if not numbers or widths[width] < 0.8 * len(body):
            return None
        digits = 0
    # A few ragged rows are a mistake to report, not a reason to try another separator.
    evenness = min(widths[width] / len(body), 0.8)
    return evenness, sum(len(record) == width for record in records) / len(records), digits
