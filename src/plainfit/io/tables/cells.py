"""Columns of cells become numbers or text, in the same way in every block of a file."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plainfit import _kernels
from plainfit.io.tables.options import Options, TableError, ambiguous_number, flag
from plainfit.io.tables.spelling import CURRENCIES, MISSING_WORDS, UNIT, cell_kind, usual_signs
from plainfit.io.tables.table import Column

Kind = Literal["number", "truth", "text"]
Rows = NDArray[np.int64]
Readings = dict[str, NDArray[np.float64]]  # A column's numbers, or NaN, with each decimal mark.

_FIRST_CELLS = 2000  # Enough to tell text from numbers without judging a whole block.
_JUDGED_CELLS = 64
_STRAY_SHARE = 0.1
_FEW_WORDS = 3
_TRUTHS = {"true": 1.0, "false": 0.0}
_NOT_BARE = re.compile(r"[^0-9.,eE+-]|-$")


class Words:
    """A column as `codes` (m,) into `spellings`, so that a repeated cell is judged only once.

    The first spelling is None, for an empty cell. The others have no blanks round them.
    """

    def __init__(self, codes: NDArray[np.integer[Any]], spellings: NDArray[np.object_]) -> None:
        self.codes = codes
        self.spellings = spellings

    def __getitem__(self, at: int) -> str:
        return str(self.spellings[self.codes[at]])

    @cached_property
    def distinct(self) -> list[str]:
        """The spellings of the cells that are not empty. A few may be listed twice."""
        return list(self.spellings[1:].tolist())

    def spread(self, values: ArrayLike, empty: float) -> NDArray[Any]:
        """Turn a value for each of `distinct` into one for each cell."""
        return np.concatenate(([empty], values)).take(self.codes)

    def others(self, among: NDArray[np.intp], words: Collection[str]) -> NDArray[np.intp]:
        """Return those of some cells that are not empty, nor in lower case one of the `words`."""
        codes = self.codes[among]
        is_other = np.zeros(len(self.spellings), bool)
        is_other[codes] = True
        is_other[0] = False
        judged = is_other.nonzero()[0]
        is_other[judged] = [word.lower() not in words for word in self.spellings[judged].tolist()]
        return among[is_other[codes]]


class Plain(NamedTuple):
    """How a number may be spelt, for a source to read a column of them unaided."""

    decimal: str
    grouped: bool
    missing: NDArray[np.uint64]


class Block(NamedTuple):
    """Some rows of the wanted columns."""

    rows: Rows
    numbers: Sequence[Column | None]  # None for a column that is not all plain numbers.
    marked: Collection[int]  # The columns whose numbers depend on the decimal mark.
    words: Callable[[int], Words]


@dataclass
class _Habits:
    """What the blocks so far have shown of one column."""

    kind: Kind | None = None
    decimal: str | None = None
    unit: str | None = None


class CellReader:
    """Converts the blocks of one file, and holds each column to its first values' kind.

    Parameters
    ----------
    options : Options
    text : collection of str
        The columns that are text whatever they hold.
    marks : collection of str
        The decimal marks that the file is already known to use.
    doubt_points : bool
        Whether "1.234" could be a thousand and more, as it could between semicolons.
    """

    def __init__(
        self,
        options: Options,
        text: Collection[str],
        marks: Collection[str] = (),
        *,
        doubt_points: bool = False,
    ) -> None:
        self.notes: list[str] = []
        self._decimal = options.decimal
        self._own_missing = {word.strip().lower() for word in options.missing}
        self._missing = MISSING_WORDS | self._own_missing
        self._missing_numbers = _numbers_among(self._own_missing)
        self._marks = set(marks)
        self._doubt_points = doubt_points
        self._habits = {name: _Habits("text") for name in text}
        known = self._decimal or self._agreed_mark()
        presumed = "" if marks or doubt_points else "."
        self.plain = Plain(known or presumed, bool(known), _packed(self._missing))

    def convert(self, names: Sequence[str], block: Block) -> list[Column]:
        """Return an array for each of a block's columns."""
        columns: dict[int, Column] = {}
        plain: dict[int, _Habits] = {}
        undecided: dict[int, tuple[Words, Readings]] = {}
        for at, (name, numbers) in enumerate(zip(names, block.numbers, strict=True)):
            habits = self._habits.get(name) or self._habits.setdefault(name, _Habits())
            is_usual = not habits.unit and habits.decimal in (None, self.plain.decimal)
            if numbers is not None and is_usual and habits.kind in (None, "number"):
                columns[at], plain[at] = numbers, habits
                continue
            cells = block.words(at)
            habits.kind = habits.kind or self._first_kind(cells)
            if habits.kind == "text":
                columns[at] = self._read_text(cells)
            elif habits.kind == "truth":
                columns[at] = self._read_truths(name, cells, block.rows)
            else:
                undecided[at] = cells, self._readings(habits, cells)

        # Once the mark that plain numbers were read with is in doubt, they must prove it too.
        is_in_doubt = self._marks != {self.plain.decimal} and (self._marks or undecided)
        for at, habits in plain.items():
            if not habits.decimal and at in block.marked:
                if is_in_doubt and not self._decimal:
                    cells = block.words(at)
                    undecided[at] = cells, self._readings(habits, cells)
                    continue
                habits.decimal = self.plain.decimal
            if not habits.kind and _has_a_number(columns[at]):
                habits.kind = "number"
        # Only now has every column had its say on the file's decimal mark.
        for at in sorted(undecided):
            columns[at] = self._read_numbers(names[at], *undecided[at], block.rows)
        arrays = [columns[at] for at in range(len(names))]
        return list(map(self._blank_codes, arrays)) if self._missing_numbers else arrays

    def _agreed_mark(self) -> str | None:
        return next(iter(self._marks)) if len(self._marks) == 1 else None

    def _first_kind(self, cells: Words) -> Kind | None:
        """Spot clear text and truth values. Whatever may be numbers is judged later, and whole."""
        filled = cells.codes.nonzero()[0]
        first = cells.others(filled[:: len(filled) // _FIRST_CELLS + 1], self._missing)
        if len(first) and cells[first[0]].lower() in _TRUTHS:
            unknown = partial(cells.others, words={*_TRUTHS, *self._missing})
            if not len(unknown(first)):
                return "text" if len(unknown(filled)) else "truth"
        judged = cells.spellings[cells.codes[first[:: len(first) // _JUDGED_CELLS + 1]]].tolist()
        numbers = {word for word in set(judged) if cell_kind(word) == "number"}
        return "text" if 4 * sum(map(numbers.__contains__, judged)) < len(judged) else None

    def _read_text(self, cells: Words) -> Column:
        spellings = cells.spellings
        if not all(map(str.isascii, cells.distinct)):
            composed = map(partial(unicodedata.normalize, "NFC"), cells.distinct)
            spellings = np.fromiter([None, *composed], object, len(spellings))
        if self._own_missing:
            is_missing = [word.lower() in self._own_missing for word in cells.distinct]
            spellings = np.where([True, *is_missing], np.array(None), spellings)
        return spellings.take(cells.codes)

    def _read_truths(self, name: str, cells: Words, rows: Rows) -> Column:
        truths = cells.spread(
            [_TRUTHS.get(word.lower(), np.nan) for word in cells.distinct], np.nan
        )
        if not np.isnan(truths).any():
            return truths > 0
        self._refuse_strays(name, cells, truths, rows)
        return truths

    def _readings(self, habits: _Habits, cells: Words) -> Readings:
        """Read a column with each decimal mark, and note the one that it proves, if any."""
        bare = self._bare_numbers(habits, cells)
        readings = {
            mark: cells.spread(_kernels.records.read_words(bare, mark), np.nan) for mark in ".,"
        }
        if not habits.decimal:
            habits.decimal = _proved_mark(cells, readings)
            self._marks.update(habits.decimal or "")
        return readings

    def _bare_numbers(self, habits: _Habits, cells: Words) -> list[str]:
        """Remove the column's unit, and spell digits and signs in the usual way."""
        words = cells.distinct
        if all(word.lower() in self._missing for word in filter(_NOT_BARE.search, words)):
            return words
        words = list(map(partial(unicodedata.normalize, "NFKC"), words))
        if unit := habits.unit or self._find_unit(cells, words):
            habits.unit = unit
            words = [word.replace(unit, "", 1).strip() for word in words]
        return list(map(usual_signs, words))

    def _find_unit(self, cells: Words, words: list[str]) -> str | None:
        counts = np.bincount(cells.codes, minlength=len(cells.spellings))[1:].tolist()
        units: Counter[str] = Counter()
        n_present = 0
        for word, unit, count in zip(words, map(UNIT.search, words), counts, strict=True):
            n_present += count * (word.lower() not in self._missing)
            if unit:
                units[unit[0]] += count
        # A sign of money may stand on a few cells, but a word or a percent sign changes the
        # meaning of a number, so it must be the rule.
        if 2 * units.total() > n_present or not set(CURRENCIES).isdisjoint("".join(units)):
            return max(sorted(units), key=units.__getitem__)
        return None

    def _read_numbers(self, name: str, cells: Words, readings: Readings, rows: Rows) -> Column:
        habits = self._habits[name]
        decimal = self._decimal or habits.decimal or self._agreed_mark()
        numbers = readings[decimal or "."]
        if habits.kind is None and not self._is_numeric(name, cells, numbers):
            habits.kind = "text"
            return self._read_text(cells)
        if decimal is None:
            self._refuse_ambiguous(name, cells, readings, rows)
        if habits.unit == "%":
            is_marked = cells.spread([word.endswith("%") for word in cells.distinct], False)
            numbers = np.where((is_marked > 0) | (numbers == 0), numbers / 100, np.nan)
        self._refuse_strays(name, cells, numbers, rows)
        if habits.kind is None and _has_a_number(numbers):
            habits.kind = "number"
            if habits.unit == "%":
                self.notes.append(f"{name!r} is in percent: 50% is read as 0.5.")
        return numbers

    def _strays(self, cells: Words, read: Column) -> NDArray[np.intp]:
        return cells.others(np.isnan(read).nonzero()[0], self._missing)

    def _is_numeric(self, name: str, cells: Words, numbers: Column) -> bool:
        """Tell numbers with a few stray words from text with some numbers in it."""
        strays, values = self._strays(cells, numbers), numbers[~np.isnan(numbers)]
        if len(strays) > len(values):
            return False
        if len(strays) <= max(2, _STRAY_SHARE * len(numbers)):
            return True
        if len(set(cells.spellings[cells.codes[strays]])) <= _FEW_WORDS < len(np.unique(values)):
            return True
        self.notes.append(
            f"{name!r} mixes numbers with words such as {cells[strays[0]]!r}, so it is text."
        )
        return False

    def _refuse_ambiguous(self, name: str, cells: Words, readings: Readings, rows: Rows) -> None:
        by_point, by_comma = readings["."], readings[","]
        for at in np.flatnonzero((by_point < by_comma) | (by_point > by_comma)).tolist():
            if self._doubt_points or self._marks or "," in cells[at]:
                raise ambiguous_number(f"Row {rows[at]} of {name!r}", cells[at])

    def _refuse_strays(self, name: str, cells: Words, read: Column, rows: Rows) -> None:
        strays = self._strays(cells, read)
        if not len(strays):
            return
        at = strays[0]
        kind = "true and false" if self._habits[name].kind == "truth" else "numbers"
        others = f" (and {len(strays) - 1:,} more such cells)" if len(strays) > 1 else ""
        advice = (
            f"Correct it, count it as missing with {flag('missing')}, "
            f"or read the column as text with {flag('text')}."
        )
        if re.search(r"\d[.,]\d", cells[at]):
            advice += f" {flag('decimal')} sets the decimal mark."
        elif at == 0:
            advice += f" If this row is the header, use --header and {flag('skip_rows')}."
        raise TableError(
            f"Row {rows[at]} of {name!r} has {cells[at][:60]!r} among {kind}{others}. {advice}"
        )

    def _blank_codes(self, column: Column) -> Column:
        """Blank the numbers, such as -999, that the user says stand for a missing value."""
        if column.dtype.kind in "Ob":
            return column
        return np.where(np.isin(column, self._missing_numbers), np.nan, column)


def _numbers_among(words: Collection[str]) -> list[float]:
    return [float(word) for word in words if re.fullmatch(r"[+-]?[0-9]+\.?[0-9]*", word)]


def _packed(words: Collection[str]) -> NDArray[np.uint64]:
    """Pack each word that fits into eight bytes."""
    short = [word for word in map(str.encode, words) if len(word) <= 8]
    return np.array(short, "S8").view(np.uint64)


def _has_a_number(column: Column) -> bool:
    return bool(column[0] == column[0] or not np.isnan(column).all())


def _proved_mark(cells: Words, readings: Readings) -> str | None:
    """Return the decimal mark that a column of numbers cannot be read without."""
    for part in slice(_FIRST_CELLS), slice(None):
        point, comma = (~np.isnan(readings[mark][part]) for mark in ".,")
        lead = int(point.sum()) - int(comma.sum())
        if lead and 2 * (point | comma).sum() >= np.count_nonzero(cells.codes[part]):
            return "." if lead > 0 else ","
    return None
