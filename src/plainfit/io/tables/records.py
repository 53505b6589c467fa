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

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.io.tables.options import TableError, flag

Types = Sequence[type[pl.DataType]]

BLOCK_CHARACTERS = 8 << 20
MAX_LINE_CHARACTERS = 16 << 20
_WIDE = 200


def read_line(stream: TextIO) -> str:
    """Read to the end of a line, which must be of a sane length."""
    line = stream.readline(MAX_LINE_CHARACTERS)
    if len(line) == MAX_LINE_CHARACTERS:
        raise TableError(f"A line is longer than {MAX_LINE_CHARACTERS:,} characters.")
    return line


class RecordReader:
    """Gives one frame row for each record of a stream, empty records included.

    The word `missing`, if there is one, is null in the columns that are parsed as numbers.
    """

    def __init__(self, stream: TextIO, separator: str, width: int, missing: str) -> None:
        self.rows_read = 0
        self._missing = missing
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
        # Each column has a fixed cost for each block, which larger blocks spread.
        text = self._stream.read(BLOCK_CHARACTERS * (2 if len(self._names) > _WIDE else 1))
        return text + read_line(self._stream) if text else ""

    def parse(self, text: str, types: Types | None, decimal: str) -> pl.DataFrame:
        """Parse a block as `types` if it can be, and otherwise as text."""
        text = _squeeze_blanks(text) if self._separator == " " else text
        # A header of our own fixes the width, and keeps Polars from taking the first bytes of
        # data for the signature of a compressed file.
        source = (self._separator.join(self._names) + "\n" + text).encode()
        frame = self._parse_regular(source, types, decimal) if self._is_regular(source) else None
        if frame is None:
            frame = self._parse_irregular(text)
        self.rows_read += frame.height
        return frame

    def _is_regular(self, source: bytes) -> bool:
        """Tell whether quotation marks stand only round whole cells, or doubled inside them."""
        if b'"' not in source:
            return True
        codes = np.frombuffer(source + b"\n", np.uint8)
        quotes = np.flatnonzero(codes == ord('"'))
        outside = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
        allowed = [ord(mark) for mark in (self._separator, "\n", '"')]
        return len(quotes) % 2 == 0 and bool(np.isin(outside, allowed, kind="table").all())

    def _parse_regular(
        self, source: bytes, types: Types | None, decimal: str
    ) -> pl.DataFrame | None:
        for attempt in filter(None, [types, [pl.String] * len(self._names)]):
            schema = dict(zip(self._names, attempt, strict=True))
            numeric = [name for name, kind in schema.items() if kind is not pl.String]
            nulls = dict.fromkeys(numeric, self._missing) if self._missing else {}
            try:
                frame = pl.read_csv(
                    source,
                    separator=self._separator,
                    schema=schema,
                    null_values=nulls or None,
                    decimal_comma=decimal == "," != self._separator,
                )
            except pl.exceptions.ComputeError:
                continue
            # A row of nothing but missing words is data, and must not pass for an empty row.
            if not (nulls and empty_rows(frame).any()):
                return frame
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


def empty_rows(frame: pl.DataFrame) -> NDArray[np.bool_]:
    """Mark the rows in which every cell is null."""
    if not all(column.has_nulls() for column in frame):
        return np.zeros(frame.height, bool)
    return frame.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()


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
