"""Delimited text, cut into blocks of whole records.

Polars parses a block whenever it is regular, straight to numbers if the guessed types hold. The
standard library's slower reader takes the rest, such as a stray quote or a row that is too long,
since it can name the row.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TextIO

import polars as pl

from plainfit.io.tables.options import TableError, flag

Types = Sequence[type[pl.DataType]]

BLOCK_CHARACTERS = 8 << 20
MAX_LINE_CHARACTERS = 16 << 20


def read_line(stream: TextIO) -> str:
    """Read to the end of a line, which must be of a sane length."""
    line = stream.readline(MAX_LINE_CHARACTERS)
    if len(line) == MAX_LINE_CHARACTERS:
        raise TableError(f"A line is longer than {MAX_LINE_CHARACTERS:,} characters.")
    return line


class RecordReader:
    """Gives one frame row for each record of a stream, empty records included."""

    def __init__(self, stream: TextIO, separator: str, width: int) -> None:
        self.rows_read = 0
        self._stream = stream
        self._separator = separator
        self._names = [f"c{position}" for position in range(width)]

    def skip(self, n_records: int) -> None:
        """Pass over the records above the data."""
        records = self._split(self._lines(), strict=False)
        for _ in range(n_records):
            next(records, None)
        self.rows_read += n_records

    def next_text(self) -> str:
        """Return the next block of whole lines, or "" at the end."""
        text = self._stream.read(BLOCK_CHARACTERS)
        return text + read_line(self._stream) if text else ""

    def parse(self, text: str, types: Types | None, decimal: str) -> pl.DataFrame:
        """Parse a block as `types` if it can be, and otherwise as text."""
        text = _squeeze_blanks(text) if self._separator == " " else text
        frame = self._parse_regular(text, types, decimal) if self._is_regular(text) else None
        if frame is None:
            frame = self._parse_irregular(text)
        self.rows_read += frame.height
        return frame

    def _is_regular(self, text: str) -> bool:
        if '"' not in text:
            return True
        edge = rf"\x{ord(self._separator):02x}\n"
        cell = f'(?:"(?:[^"]|"")*"|[^"{edge}]*)'
        return bool(pl.Series([text]).str.contains(rf"\A(?:{cell}[{edge}])*{cell}\z")[0])

    def _parse_regular(self, text: str, types: Types | None, decimal: str) -> pl.DataFrame | None:
        # A header of our own fixes the width, and keeps Polars from taking the first bytes of
        # data for the signature of a compressed file.
        source = (self._separator.join(self._names) + "\n" + text).encode()
        for attempt in filter(None, [types, [pl.String] * len(self._names)]):
            try:
                return pl.read_csv(
                    source,
                    separator=self._separator,
                    schema=dict(zip(self._names, attempt, strict=True)),
                    decimal_comma=decimal == "," != self._separator,
                )
            except pl.exceptions.ComputeError:
                continue
        return None

    def _parse_irregular(self, text: str) -> pl.DataFrame:
        width = len(self._names)
        block = io.StringIO(text)
        records: list[list[str]] = []
        try:
            # A quoted cell may run on past the block, and the reader then draws more lines.
            for record in self._split(chain(block, self._lines()), strict=True):
                if any(cell.strip() for cell in record[width:]):
                    row = self.rows_read + len(records) + 1
                    raise too_many_cells(row, record, self._separator)
                records.append(record[:width] + [""] * (width - len(record)))
                if block.tell() == len(text):
                    break
        except csv.Error as error:
            raise TableError(
                f"Row {self.rows_read + len(records) + 1} has a quotation mark that is not closed, "
                f"or text after the closing one ({error})."
            ) from None
        schema = dict.fromkeys(self._names, pl.String)
        return pl.DataFrame(records, schema=schema, orient="row")

    def _lines(self) -> Iterator[str]:
        while line := read_line(self._stream):
            yield _squeeze_blanks(line) if self._separator == " " else line

    def _split(self, lines: Iterator[str], *, strict: bool) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=strict)


def too_many_cells(row: int, cells: Sequence[object], separator: str) -> TableError:
    """Describe a row that reaches outside the table's columns."""
    start = separator.join("" if cell is None else str(cell) for cell in cells)[:60]
    if re.match("# (name|type):", start):
        return TableError(f"Row {row} starts a second variable. Save each to a file of its own.")
    return TableError(
        f"Row {row} ({start!r}) has more cells than the table has columns. A cell with "
        f"{separator!r} in it needs quotation marks; {flag('separator')} sets another separator."
    )


def _squeeze_blanks(text: str) -> str:
    squeezed = pl.Series([text]).str.replace_all(r"[ \t]{2,}|\t", " ")
    return str(squeezed.str.replace_all("(?m)^ | $", "")[0])
