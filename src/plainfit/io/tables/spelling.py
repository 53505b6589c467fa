"""How numbers and missing values are spelt. The patterns suit both `re` and Polars."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import Literal

# In lower case. Among numbers they mean that a value is missing; among text they are text.
_MISSING_SIGNS = ("", "-", "--", "–", "—", ".", "..", "?")
_MISSING_NAMES = ("na", "n/a", "n.a.", "<na>", "nan", "null", "none", "\\n")
_SHEET_ERRORS = ("#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!")
MISSING_WORDS = frozenset(_MISSING_SIGNS + _MISSING_NAMES + _SHEET_ERRORS)

_CURRENCY = "[$€£¥₹₩₽]"
# A currency, a percent sign, or a word set off by a space. "3rd" and "A1" are not numbers.
UNIT = rf"{_CURRENCY}|%$|°[CF]?$| [^\d\s().,+-]{{1,6}}[23]?$"

# Each turns another way of writing a sign into the usual one.
SIGNS = (
    ("[−–]", "-"),
    (r"^\((.+)\)$", r"-\1"),
    (r"^([^-].*)-$", r"-\1"),
    (r"^([+-]) ", r"\1"),
)
GROUP_MARKS = {".": "[, '’]", ",": "[. '’]"}


def number_pattern(decimal: str) -> str:
    """Match a whole cell that is a number with this decimal mark, its digits perhaps grouped."""
    point, group = re.escape(decimal), GROUP_MARKS[decimal]
    indian = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal == "." else ""
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+{indian})"
    digits = f"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9]+)?"
    return f"^[+-]?(?:{digits}|(?i:inf|infinity))$"


_NUMBERS = {mark: re.compile(number_pattern(mark)) for mark in GROUP_MARKS}
# The commonest cells, whose mark cannot be grouping thousands.
_PLAIN_FRACTION = re.compile(r"-?(?![1-9][0-9]{0,2}[.,][0-9]{3}$)[0-9]+([.,])[0-9]+")


@lru_cache(maxsize=4096)
def decimal_marks(cell: str) -> str:
    """Return the decimal marks with which a cell is a number: "", ".", "," or ".,"."""
    if cell.isdecimal():
        return ".,"
    if cell[:1].isalpha() and cell[0] not in "iI":  # Only "inf" starts with a letter.
        return ""
    if plain := _PLAIN_FRACTION.fullmatch(cell):
        return plain[1]
    bare = re.sub(UNIT, "", unicodedata.normalize("NFKC", cell), count=1).strip()
    for pattern, replacement in SIGNS:
        bare = re.sub(pattern, replacement, bare)
    return "".join(mark for mark, number in _NUMBERS.items() if number.match(bare))


def cell_kind(cell: str) -> Literal["missing", "number", "word"]:
    """Classify one cell, already stripped of spaces."""
    if cell.removeprefix("-").replace(",", ".").replace(".", "", 1).isdecimal() or decimal_marks(
        cell
    ):
        return "number"
    return "missing" if cell.lower() in MISSING_WORDS else "word"
