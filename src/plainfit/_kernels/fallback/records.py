"""Delimited text, cut into cells and read by the column."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLANKS = " \t\n\r\0\xa0"
_LONGEST_NUMBER = 1000
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)")
_UNMARKED, _MARKED = 1, 3


class Records:
    """The records of some UTF-8 text, less those in which every cell is empty.

    Any of the three usual line ends closes a record. A quotation mark counts only at the start of
    a cell. Cells lose the blanks round them, and those past the end of a record are empty.

    Parameters
    ----------
    text : bytes
        Less than 2 GB.
    separator : str
        One ASCII character. A space stands for any run of spaces and tabs.

    Attributes
    ----------
    rows : ndarray of shape (m,)
        Each record's place among all of them, of which there are `n_rows`.
    widths, reaches : ndarray of shape (m,)
        Each record's number of cells: all, and up to the last that is not empty.
    fault : int
        The first row with a quotation that is not closed or has text after it, or -1.
    unclosed : int
        If the text ends inside a quotation, the byte at which that record starts. Otherwise -1.
    """

    def __init__(self, text: bytes, separator: str) -> None:
        self.n_rows, self.fault, self.unclosed = 0, -1, -1
        self._records: list[list[str]] = []
        self._starts: list[int] = []
        rows, reaches, start = [], [], 0
        for line, cells in self._split(text.decode(), separator):
            if any(cells):
                reach = len(cells)
                while not cells[reach - 1]:
                    reach -= 1
                self._records.append(cells)
                self._starts.append(start)
                rows.append(self.n_rows)
                reaches.append(reach)
            self.n_rows += 1
            start += len(line.encode())
        self.rows: NDArray[np.int64] = np.array(rows, np.int64)
        self.widths: NDArray[np.int32] = np.array(list(map(len, self._records)), np.int32)
        self.reaches: NDArray[np.int32] = np.array(reaches, np.int32)
        self._columns = list(zip_longest(*self._records, fillvalue=""))

    def keep(self, count: int) -> None:
        """Forget all but the first `count` records."""
        self.rows, self.widths = self.rows[:count], self.widths[:count]
        self.reaches = self.reaches[:count]

    def start(self, record: int) -> int:
        """Return the byte at which a record starts."""
        return self._starts[record]

    def cells(self, record: int) -> list[str]:
        """Return a record's cells."""
        return list(self._records[record])

    def kinds(self, width: int) -> NDArray[np.uint8]:
        """Return (m, width) codes: 0 for an empty cell, 1 for a number with a decimal point, 2 with
        a decimal comma, 3 with either, and 4 for anything else."""
        codes = {".": 1, ",": 2, ".,": 3, "": 4}
        kinds = np.zeros((len(self.rows), width), np.uint8)
        for at in range(width):
            kinds[:, at] = [codes[decimal_marks(cell)] if cell else 0 for cell in self._column(at)]
        return kinds

    def numbers(
        self,
        positions: NDArray[np.int64],
        decimal: str,
        grouped: bool,
        missing: NDArray[np.uint64],
        out: NDArray[Any],
    ) -> NDArray[np.uint8]:
        """Read columns of nothing but numbers and missing values.

        Parameters
        ----------
        positions : ndarray of shape (n,)
        decimal : {".", ",", ""}
            The decimal mark, if there may be one.
        grouped : bool
            Whether digits may be grouped, if there is a decimal mark.
        missing : ndarray of shape (k,)
            Words in lower case that give NaN, as empty cells do, each packed into eight bytes.
        out : ndarray of shape (n, m)
            float64; or uint8, which takes only one to four digits, and no missing value.

        Returns
        -------
        ndarray of shape (n,)
            For each column, 0 if it holds anything else, and its row of `out` is of no use; 3 if a
            number has a decimal mark or grouped digits; and otherwise 1.
        """
        read = _read_byte if out.dtype == np.uint8 else _reader(decimal, grouped)
        absent = {b"", *missing.view("S8").tolist()}
        found = np.zeros(len(positions), np.uint8)
        for column, position in enumerate(positions):
            cells = self._column(position)
            spellings = dict.fromkeys(cells, math.nan)
            with suppress(ValueError):
                is_marked = False
                for cell in spellings:
                    spellings[cell] = number = read(cell)
                    if not math.isnan(number):
                        is_marked |= not set(cell).isdisjoint("., '")
                    elif out.dtype == np.uint8 or cell.encode().lower() not in absent:
                        raise ValueError(cell)
                out[column] = np.fromiter(map(spellings.__getitem__, cells), float, len(cells))
                found[column] = _MARKED if is_marked else _UNMARKED
        return found

    def words(self, position: int) -> tuple[NDArray[np.int32], bytes, NDArray[np.int32]]:
        """Return a column as codes into a list of words, of which the first is empty.

        Returns
        -------
        codes : ndarray of shape (m,)
            New codes come in order. Equal cells mostly share a code, but need not.
        letters : bytes
            The k words, each closed by a carriage return, which no cell holds.
        starts : ndarray of shape (k + 1,)
            Where each word starts in `letters`, and their length.
        """
        cells = self._column(position)
        places = {cell: code for code, cell in enumerate(dict.fromkeys(["", *cells]))}
        codes = np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))
        words = [f"{word}\r".encode() for word in places]
        return codes, b"".join(words), np.cumsum([0, *map(len, words)], dtype=np.int32)

    def _column(self, position: int) -> Sequence[str]:
        count = len(self.rows)
        return self._columns[position][:count] if position < len(self._columns) else [""] * count

    def _split(self, text: str, separator: str) -> Iterator[tuple[str, list[str]]]:
        """Yield each record's text and its cells."""
        text += "\n" * (text[-1:] not in ("", "\n"))
        ends = " \t" if separator == " " else re.escape(separator)
        lead = "[ \t]*" if separator == " " else " *"
        cell = re.compile(rf'{lead}(?:"((?:[^"]|"")*+)("?))?([^{ends}\r\n]*)([{ends}]?)')
        at = 0
        while line := _LINE.match(text, at):
            start, at = at, line.end()
            if '"' not in line[0] and separator != " ":
                yield line[0], [word.strip(_BLANKS) for word in line[0].split(separator)]
                continue
            cells, at, goes_on = [], start, True
            while goes_on and (match := cell.match(text, at)):
                quoted, close, rest, more = match.groups()
                at, goes_on = match.end(), bool(more)
                if quoted is not None and (rest or not close):
                    self.fault = self.n_rows if self.fault < 0 else self.fault
                    self.unclosed = -1 if close else len(text[:start].encode())
                if separator != " " or quoted is not None or rest:
                    word = re.sub("\r\n?", "\n", quoted).replace('""', '"') if quoted else ""
                    cells.append((word + rest).strip(_BLANKS))
            at += 1 + text.startswith("\r\n", at)
            yield text[start:at], cells


def read_words(words: Sequence[str], decimal: str) -> NDArray[np.float64]:
    """Return the number that each word is, its digits perhaps grouped, or NaN."""
    return np.fromiter(map(_reader(decimal, True), words), float, len(words))


def decimal_marks(word: str) -> str:
    """Return the decimal marks with which a word is a number: "", ".", "," or ".,"."""
    return "".join(mark for mark in ".," if not math.isnan(_reader(mark, True)(word)))


def _read_byte(word: str) -> float:
    is_byte = len(word) <= 4 and word.isascii() and word.isdigit() and int(word) < 256
    return int(word) if is_byte else math.nan


@cache
def _reader(decimal: str, grouped: bool) -> Callable[[str], float]:
    """Return a function that gives a word's number, or NaN."""
    whole, groups = "[0-9]+", " '" + ("," if decimal == "." else ".")
    if decimal and grouped:
        whole += f"|[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{3}})+"
        whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" * (decimal == ".")  # as in India
    digits = f"(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+" if decimal else whole
    is_number = re.compile(
        f"(?ai)[+-]?(?:(?:{digits})(?:e[+-]?[0-9]{{1,8}})?|inf|infinity)"
    ).fullmatch
    usual = str.maketrans(decimal, "." * len(decimal), groups)

    def read(word: str) -> float:
        fits = len(word) <= _LONGEST_NUMBER and is_number(word)
        return float(word.translate(usual)) if fits else math.nan

    return read
