"""Columns of cells become numbers or text, in the same way in every block of a file."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.io.tables.options import Options, TableError, ambiguous_number, flag
from plainfit.io.tables.spelling import (
    GROUP_MARKS,
    MISSING_WORDS,
    SIGNS,
    UNIT,
    cell_kind,
    number_pattern,
)
from plainfit.io.tables.table import Column

Kind = Literal["number", "truth", "text"]
Rows = NDArray[np.int64]

_FIRST_CELLS = 2000  # Enough to tell text from numbers without matching patterns on a whole block.
_JUDGED_CELLS = 64
_STRAY_SHARE = 0.1
_FEW_WORDS = 3
_TRUTHS = {"true": 1.0, "false": 0.0}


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
        self._own_missing = [word.strip().lower() for word in options.missing]
        self._missing = MISSING_WORDS.union(self._own_missing)
        self._missing_numbers = _numbers_among(self._own_missing)
        self._marks = set(marks)
        self._doubt_points = doubt_points
        self._habits = {name: _Habits("text") for name in text}

    def convert(self, names: Sequence[str], block: Sequence[pl.Series], rows: Rows) -> list[Column]:
        """Return an array for each series, which holds numbers already or stripped text."""
        columns: dict[int, Column] = {}
        undecided: dict[int, pl.Series] = {}
        for at, (name, cells) in enumerate(zip(names, block, strict=True)):
            habits = self._habits.setdefault(name, _Habits())
            if not isinstance(cells.dtype, pl.String):
                habits.kind = "number"
                columns[at] = cells.to_numpy()
            elif (column := self._read_simply(name, cells, rows)) is not None:
                columns[at] = column
            else:
                undecided[at] = self._bare_numbers(name, cells)
                habits.decimal = habits.decimal or _proved_mark(undecided[at])
                self._marks.update(habits.decimal or "")
        # Only now has every column had its say on the file's decimal mark.
        for at, bare in undecided.items():
            columns[at] = self._read_numbers(names[at], block[at], bare, rows)
        return [self._blank_codes(columns[at]) for at in range(len(names))]

    def _read_simply(self, name: str, cells: pl.Series, rows: Rows) -> Column | None:
        """Read a column that needs no decimal mark: text, truth values or plain whole numbers."""
        habits = self._habits[name]
        if habits.kind is None:
            habits.kind = self._first_kind(cells)
        if habits.kind == "text":
            return self._read_text(cells)
        if habits.kind == "truth":
            truths = cells.str.to_lowercase().replace_strict(_TRUTHS, default=None)
            self._refuse_strays(name, cells, truths, rows)
            return truths.to_numpy() if truths.has_nulls() else truths.to_numpy() > 0
        if habits.decimal or habits.unit:
            return None
        whole = cells.cast(pl.Int64, strict=False)
        if whole.null_count() == cells.null_count():
            if whole.null_count() < len(whole):
                habits.kind = "number"
            return whole.cast(pl.Float64).to_numpy()
        return None

    def _first_kind(self, cells: pl.Series) -> Kind | None:
        """Spot clear text and truth values. Whatever may be numbers is judged later, and whole."""
        values = cells.drop_nulls()
        spread = values.gather_every(len(values) // _FIRST_CELLS + 1).to_list()
        first = [cell for cell in spread if cell.lower() not in self._missing]
        if first and all(cell.lower() in _TRUTHS for cell in first):
            known = values.str.to_lowercase().is_in([*_TRUTHS, *self._missing])
            return "truth" if known.all() else "text"
        kinds = [cell_kind(cell) for cell in first[:: len(first) // _JUDGED_CELLS + 1]]
        return "text" if 4 * kinds.count("number") < len(kinds) else None

    def _read_text(self, cells: pl.Series) -> Column:
        if self._own_missing:
            cells = cells.set(cells.str.to_lowercase().is_in(self._own_missing), None)
        if 2 * cells.head(_FIRST_CELLS).n_unique() > min(len(cells), _FIRST_CELLS):
            return _compose_accents(cells).to_numpy()
        # Categories share one Python string each, which saves time and memory.
        distinct = cells.drop_nulls().unique()
        codes = cells.cast(pl.Enum(distinct)).to_physical().fill_null(len(distinct))
        return np.array([*_compose_accents(distinct), None], object).take(codes.to_numpy())

    def _present(self, cells: pl.Series) -> pl.Series:
        return cells.filter(~cells.str.to_lowercase().is_in(self._missing))

    def _bare_numbers(self, name: str, cells: pl.Series) -> pl.Series:
        """Remove the column's unit, and spell digits and signs in the usual way."""
        if not self._present(cells.filter(cells.str.contains(r"[^0-9.,eE+-]|-$"))).len():
            return cells
        habits = self._habits[name]
        cells = cells.str.normalize("NFKC")
        if habits.unit is None:
            units = cells.str.extract(UNIT, 0).drop_nulls()
            # A sign of money may stand on a few cells, but a word or a percent sign changes the
            # meaning of a number, so it must be the rule.
            if 2 * len(units) > len(self._present(cells)) or units.str.contains(r"\p{Sc}").any():
                habits.unit = units.mode().sort()[0]
        if habits.unit:
            cells = cells.str.replace(habits.unit, "", literal=True).str.strip_chars()
        for pattern, replacement in SIGNS:
            cells = cells.str.replace(pattern, replacement.replace(r"\1", "${1}"))
        return cells

    def _read_numbers(self, name: str, cells: pl.Series, bare: pl.Series, rows: Rows) -> Column:
        habits = self._habits[name]
        agreed = next(iter(self._marks)) if len(self._marks) == 1 else None
        decimal = self._decimal or habits.decimal or agreed
        numbers = _parse(bare, decimal or ".")
        if habits.kind is None and not self._is_numeric(name, cells, numbers):
            habits.kind = "text"
            return self._read_text(cells)
        if decimal is None:
            self._refuse_ambiguous(name, cells, numbers, _parse(bare, ","), rows)
        if habits.unit == "%":
            marked = cells.str.ends_with("%") | (numbers == 0)
            numbers = (numbers / 100).set(~marked.fill_null(False), None)
        self._refuse_strays(name, cells, numbers, rows)
        if habits.kind is None and numbers.null_count() < len(numbers):
            habits.kind = "number"
            if habits.unit == "%":
                self.notes.append(f"{name!r} is in percent: 50% is read as 0.5.")
        return numbers.to_numpy()

    def _is_numeric(self, name: str, cells: pl.Series, numbers: pl.Series) -> bool:
        """Tell numbers with a few stray words from text with some numbers in it."""
        words = self._present(cells.filter(numbers.is_null()))
        values = numbers.drop_nulls()
        if len(words) > len(values):
            return False
        if len(words) <= max(2, _STRAY_SHARE * len(cells)):
            return True
        if words.n_unique() <= _FEW_WORDS < values.n_unique():
            return True
        self.notes.append(f"{name!r} mixes numbers with words such as {words[0]!r}, so it is text.")
        return False

    def _refuse_ambiguous(
        self, name: str, cells: pl.Series, by_point: pl.Series, by_comma: pl.Series, rows: Rows
    ) -> None:
        differ = (by_point != by_comma).fill_null(False)
        if not (self._doubt_points or self._marks):
            differ &= cells.str.contains(",", literal=True)
        if differ.any():
            at = differ.arg_true()[0]
            raise ambiguous_number(f"Row {rows[at]} of {name!r}", cells[at])

    def _refuse_strays(self, name: str, cells: pl.Series, read: pl.Series, rows: Rows) -> None:
        if read.null_count() == cells.null_count():
            return
        unread = (read.is_null() & cells.is_not_null()).arg_true()
        strays = unread.filter(~cells.gather(unread).str.to_lowercase().is_in(self._missing))
        if strays.is_empty():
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
        if not self._missing_numbers or column.dtype.kind in "Ob":
            return column
        return np.where(np.isin(column, self._missing_numbers), np.nan, column)


def _compose_accents(text: pl.Series) -> pl.Series:
    is_ascii = text.str.len_bytes().sum() == text.str.len_chars().sum()
    return text if is_ascii else text.str.normalize("NFC")


def _numbers_among(words: Sequence[str]) -> list[float]:
    return [float(word) for word in words if re.fullmatch(r"[+-]?[0-9]+\.?[0-9]*", word)]


def _proved_mark(bare: pl.Series) -> str | None:
    """Return the decimal mark that a column of numbers cannot be read without."""
    for cells in (bare.head(_FIRST_CELLS), bare):
        point, comma = (cells.str.contains(number_pattern(mark)) for mark in ".,")
        lead = int(point.sum()) - int(comma.sum())
        if lead and 2 * (point | comma).sum() >= len(cells) - cells.null_count():
            return "." if lead > 0 else ","
    return None


def _parse(bare: pl.Series, decimal: str) -> pl.Series:
    """Return the numbers, with null for every cell that is not one."""
    if decimal == "." or not bare.str.contains(".", literal=True).any():
        ungrouped = bare if decimal == "." else bare.str.replace(",", ".", literal=True)
        numbers = ungrouped.cast(pl.Float64, strict=False)
        if not bare.filter(numbers.is_null()).str.contains("[0-9]").any():
            return numbers
    digits = bare.str.replace_all(GROUP_MARKS[decimal], "").str.replace(",", ".", literal=True)
    invalid = ~bare.str.contains(number_pattern(decimal)).fill_null(False)
    return digits.cast(pl.Float64, strict=False).set(invalid, None)
