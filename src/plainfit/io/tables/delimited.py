"""CSV and its relatives."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import TextIO

import numpy as np
import polars as pl

from plainfit.io.tables.cells import CellReader, Rows
from plainfit.io.tables.footer import count_footer_rows
from plainfit.io.tables.layout import find_layout
from plainfit.io.tables.options import Options, TableError, flag
from plainfit.io.tables.records import RecordReader, Types, empty_rows, read_line, too_many_cells
from plainfit.io.tables.separator import find_separator, split_lines
from plainfit.io.tables.spelling import MISSING_WORDS
from plainfit.io.tables.table import PIXEL_COLUMNS, Table

_SAMPLE_LINES = 400
_SAMPLE_CHARACTERS = 32_000  # Cuts a wide file's sample short, but not below the next figure.
_FEWEST_SAMPLE_LINES = 16
_BYTES = frozenset(map(str, range(256)))


class DelimitedText:
    """A table in text that can be opened again and again."""

    def __init__(self, open_text: Callable[[], TextIO], options: Options) -> None:
        self._open_text = open_text
        self._options = options
        with self._reading() as stream:
            lines = _sample_lines(stream, options.skip_rows or 0)
        declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0]) if lines else None
        if declared:  # Excel's hint, which is not a row of the table.
            lines[0] = "\n"
        try:
            self._separator = options.separator or (
                declared[1] if declared else find_separator(lines[options.skip_rows or 0 :])
            )
            records = split_lines(lines, self._separator)
        except csv.Error as error:
            raise TableError(f"The file does not look like a table ({error}).") from None
        self._layout = find_layout(records, self._separator, options)
        self._cell_length = max(sum(map(len, lines)) / sum(map(len, records)), 1)
        self._sample = records[self._layout.first_row :]
        words = [cell for cell in set().union(*self._sample) if cell.lower() in MISSING_WORDS]
        self._missing_word = max(words, key=lambda word: (len(word), word), default="")
        self.columns = self._layout.names
        self.has_header = self._layout.has_header
        self.notes = list(self._layout.notes)

    def blocks(self, wanted: Sequence[int], text: Sequence[int]) -> Iterator[Table]:
        """Yield the `wanted` columns block by block, with those at `text` left as text."""
        names = [self.columns[at] for at in wanted]
        cells = CellReader(
            self._options,
            [self.columns[at] for at in text],
            self._layout.decimal_marks,
            doubt_points=self._separator == ";",
        )
        for frame, rows in self._without_footer(self._frames(text)):
            series = frame.get_columns()
            yield Table(names, cells.convert(names, [series[at] for at in wanted], rows), rows)
        self.notes += cells.notes

    def _frames(self, text: Sequence[int]) -> Iterator[tuple[pl.DataFrame, Rows]]:
        layout = self._layout
        decimal = self._certain_decimal()
        types = self._guess_types({layout.positions[at] for at in text}, decimal)
        with self._reading() as stream:
            reader = RecordReader(stream, self._separator, decimal, types, self._missing_word)
            reader.skip(layout.first_row)
            for frame in reader.frames(self._cell_length):
                rows = np.arange(reader.rows_read - frame.height, reader.rows_read) + 1
                frame, rows = self._trim(frame, rows)
                if len(rows):
                    yield frame, rows

    def _certain_decimal(self) -> str:
        """Return the file's decimal mark, or "" while each column must show its own."""
        marks = self._options.decimal or "".join(self._layout.decimal_marks)
        if not marks:
            return "" if self._separator == ";" else "."
        return marks if len(marks) == 1 and marks != self._separator else ""

    def _guess_types(self, text: set[int], decimal: str) -> Types:
        """Guess which columns Polars can parse unaided. A wrong guess only costs time."""
        types: Types = [pl.String] * self._layout.width
        point = f"(?:[{decimal}][0-9]++)?" if decimal else ""
        plain = re.compile(rf"(?:[+-]?[0-9]*+{point}(?<=[0-9])(?:[eE][+-]?[0-9]++)?\n)++")
        named = set(self._layout.positions)
        for at, column in enumerate(zip_longest(*self._sample, fillvalue="")):
            cells = set(column) - {"", self._missing_word}
            if at in named and at not in text and plain.fullmatch("\n".join(cells) + "\n"):
                types[at] = (
                    pl.UInt8 if len(named) >= PIXEL_COLUMNS and cells <= _BYTES else pl.Float64
                )
        return types

    def _trim(self, frame: pl.DataFrame, rows: Rows) -> tuple[pl.DataFrame, Rows]:
        """Drop empty rows, and the empty columns round the table."""
        if (empty := empty_rows(frame)).any():
            frame, rows = frame.filter(~empty), rows[~empty]
        if frame.width == len(self.columns):
            return frame, rows
        series = frame.get_columns()
        for position in set(range(len(series))) - set(self._layout.positions):
            if series[position].null_count() < frame.height:
                at = series[position].is_not_null().arg_true()[0]
                raise too_many_cells(rows[at], frame.row(at), self._separator)
        return pl.DataFrame([series[position] for position in self._layout.positions]), rows

    def _without_footer(
        self, frames: Iterator[tuple[pl.DataFrame, Rows]]
    ) -> Iterator[tuple[pl.DataFrame, Rows]]:
        held, is_whole = next(frames, None), True
        if held is None:
            return
        for following in frames:
            yield held
            held, is_whole = following, False
        frame, rows = held
        end = frame.height - count_footer_rows(frame, rows, is_whole=is_whole)
        if end < frame.height:
            self.notes.append(f"Totals or notes from row {rows[end]} on are not data: skipped.")
            frame, rows = frame.head(end), rows[:end]
        if end:
            yield frame, rows

    @contextmanager
    def _reading(self) -> Iterator[TextIO]:
        try:
            with self._open_text() as stream:
                yield stream
        except UnicodeError as error:
            raise TableError(
                f"The text cannot be decoded ({error}). Name its encoding with {flag('encoding')}."
            ) from None


def _sample_lines(stream: TextIO, skipped: int) -> list[str]:
    lines: list[str] = []
    filled = characters = 0
    while line := read_line(stream):
        lines.append(line)
        if len(lines) > skipped and line.strip(" \t\n,;"):
            filled, characters = filled + 1, characters + len(line)
        is_enough = filled >= _FEWEST_SAMPLE_LINES and characters > _SAMPLE_CHARACTERS
        if is_enough or filled == _SAMPLE_LINES or len(lines) > skipped + 100 * _SAMPLE_LINES:
            break
    return lines
