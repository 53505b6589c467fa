"""Delimited text, cut into blocks of whole records.

Polars parses a block whenever it is regular, straight to numbers if the guessed types hold. The
standard library's slower reader takes the rest, such as a stray quote or a row that is too long,
since it can name the row.
"""

from __future__ import annotations

import csv
import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import TextIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.io.tables.options import TableError, flag

Types = list[type[pl.DataType]]

BLOCK_CHARACTERS = 2 << 20  # Larger buffers come fresh from the system each time, which is slow.
MAX_LINE_CHARACTERS = 16 << 20
_COLUMNS_PER_BLOCK = 200
_LONGEST_CELL = 8
_BLOCKS_AHEAD = 2
_HIDDEN_POINT = b"\x7f"
_BLANKS = " \t\n\0\xa0"


def read_line(stream: TextIO) -> str:
    """Read to the end of a line, which must be of a sane length."""
    line = stream.readline(MAX_LINE_CHARACTERS)
    if len(line) == MAX_LINE_CHARACTERS:
        raise TableError(f"A line is longer than {MAX_LINE_CHARACTERS:,} characters.")
    return line


class RecordReader:
    """Gives one frame row for each record of a stream, empty records included, with text stripped.

    Columns are parsed as `types` where they can be, with the `decimal` mark ("" for whole numbers
    only) and with the word `missing`, if there is one, as null. Otherwise they are text.
    """

    def __init__(
        self, stream: TextIO, separator: str, decimal: str, types: Types, missing: str
    ) -> None:
        self.rows_read = 0
        self._stream = stream
        self._separator = separator
        self._decimal = decimal
        self._types = types
        self._missing = missing
        self._names = [f"c{position}" for position in range(len(types))]

    def skip(self, n_records: int) -> None:
        """Pass over the records above the data."""
        records = self._split(self._lines(), strict=False)
        for _ in range(n_records):
            next(records, None)
        self.rows_read += n_records

    def frames(self, cell_length: float) -> Iterator[pl.DataFrame]:
        """Yield the records block by block, given the characters in a typical cell."""
        # Each column has a fixed cost for each block, which larger blocks spread. Short cells
        # grow most when parsed, so memory allows their blocks less.
        most = round(1.5 * min(cell_length, _LONGEST_CELL))
        size = BLOCK_CHARACTERS * min(len(self._names) // _COLUMNS_PER_BLOCK + 1, most)
        # A header of our own fixes the width, and keeps Polars from taking the first bytes of
        # data for the signature of a compressed file.
        header = self._separator.join(self._names).encode()
        pending: deque[tuple[bytes, Future[pl.DataFrame | None] | None]] = deque()
        with ThreadPoolExecutor(_BLOCKS_AHEAD) as pool:
            while block := self._stream.read(size).encode():
                block = b"".join([header, b"\n", block, read_line(self._stream).encode()])
                block = _squeeze_blanks(block) if self._separator == " " else block
                parsing = pool.submit(self._parse, block) if self._is_regular(block) else None
                pending.append((block, parsing))
                # An irregular block may need the lines after it, so they are not read ahead.
                while len(pending) > (_BLOCKS_AHEAD if parsing else 0):
                    yield self._finish(*pending.popleft())
            while pending:
                yield self._finish(*pending.popleft())

    def _finish(self, block: bytes, parsing: Future[pl.DataFrame | None] | None) -> pl.DataFrame:
        frame = parsing.result() if parsing else None
        if frame is None:
            frame = _stripped(self._parse_irregular(block.partition(b"\n")[2].decode()))
        self.rows_read += frame.height
        return frame

    def _is_regular(self, block: bytes) -> bool:
        """Tell whether quotation marks stand only round whole cells, or doubled inside them."""
        if b'"' not in block:
            return True
        codes = np.frombuffer(block, np.uint8)
        quotes = np.flatnonzero(codes == ord('"'))
        outside = codes.take(np.append(quotes[::2] - 1, quotes[1::2] + 1), mode="clip").tobytes()
        return len(quotes) % 2 == 0 and not outside.translate(
            None, f'{self._separator}\n"'.encode()
        )

    def _parse(self, block: bytes) -> pl.DataFrame | None:
        # Polars takes a point for a decimal mark whatever it is told, so it must not see one.
        if self._decimal == "." or b"." not in block or self._separator == ".":
            frame = self._parse_typed(block)
        elif _HIDDEN_POINT in block:
            return None
        elif (frame := self._parse_typed(block.replace(b".", _HIDDEN_POINT))) is not None:
            restored = pl.col(pl.String).str.replace_all(_HIDDEN_POINT.decode(), ".", literal=True)
            frame = frame.with_columns(restored)
        return None if frame is None else _stripped(frame)

    def _parse_typed(self, block: bytes) -> pl.DataFrame | None:
        all_text: Types = [pl.String] * len(self._names)
        for attempt in (self._types, all_text):
            schema = dict(zip(self._names, attempt, strict=True))
            numeric = [name for name, kind in schema.items() if kind is not pl.String]
            nulls = dict.fromkeys(numeric, self._missing) if self._missing else {}
            try:
                frame = pl.read_csv(
                    block,
                    separator=self._separator,
                    schema=schema,
                    null_values=nulls or None,
                    decimal_comma=self._decimal == ",",
                )
            except pl.exceptions.ComputeError:
                self._types = [pl.Float64 if kind is pl.UInt8 else kind for kind in self._types]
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
            yield line

    def _split(self, lines: Iterator[str], *, strict: bool) -> Iterator[list[str]]:
        if self._separator == " ":
            lines = (re.sub(r"[ \t]+", " ", line.strip(" \t\n")) + "\n" for line in lines)
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=strict)


def empty_rows(frame: pl.DataFrame) -> NDArray[np.bool_]:
    """Mark the rows in which every cell is null."""
    if not all(frame.to_series(at).has_nulls() for at in range(frame.width)):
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


def _stripped(frame: pl.DataFrame) -> pl.DataFrame:
    if pl.String not in frame.dtypes:
        return frame
    return frame.with_columns(pl.col(pl.String).str.strip_chars(_BLANKS).replace("", None))


def _squeeze_blanks(source: bytes) -> bytes:
    """Leave one space between cells, and none at either end of a line."""
    codes = np.frombuffer(source.replace(b"\t", b" "), np.uint8)
    for shift in (1, -1):  # A space is spare after a space or a line's start, or before its end.
        is_space = codes == ord(" ")
        spare = is_space & np.roll(is_space | (codes == ord("\n")), shift)
        codes = codes[~spare] if spare.any() else codes
    return codes.tobytes()
