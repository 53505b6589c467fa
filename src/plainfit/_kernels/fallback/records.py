"""Delimited text, cut into cells and read by the column."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

Places = NDArray[np.int64]

_LONGEST_NUMBER = 1000
_EXACT_DIGITS = 15
_TENS = np.array([10**power for power in range(_EXACT_DIGITS)], float)
_BLANKS = bytes.maketrans(b" \t\n\r", bytes(4))
_KINDS = {".": 1, ",": 2, ".,": 3, "": 4}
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
        text += b"\n" * (text[-1:] not in (b"", b"\n"))
        self._text, outline, faults = _unquote(text, separator)
        self._bytes = np.frombuffer(self._text, np.uint8)
        ends, is_last, is_trailed = _find_ends(outline, separator)
        starts = np.append(0, ends + 1)[:-1]
        self._starts, self._ends = _trim(self._text, starts, ends)

        lasts = np.flatnonzero(is_last)
        firsts = np.append(0, lasts + 1)[:-1]
        filled = np.append(-1, np.flatnonzero(self._starts < self._ends))
        reaches = filled[filled.searchsorted(lasts, "right") - 1] + 1 - firsts
        widths = np.maximum(lasts + 1 - firsts - is_trailed, reaches)
        self.n_rows = len(lasts)
        self.rows: Places = np.flatnonzero(reaches > 0)
        self.widths: NDArray[np.int32] = widths[self.rows].astype(np.int32)
        self.reaches: NDArray[np.int32] = reaches[self.rows].astype(np.int32)
        self.fault = int(ends[lasts].searchsorted(faults[0])) if faults else -1
        self.unclosed = int(starts[firsts[-1]]) if len(text) - 1 in faults[-1:] else -1
        self._firsts = firsts[self.rows]
        self._record_starts = starts[self._firsts]

    def keep(self, count: int) -> None:
        """Forget all but the first `count` records."""
        self.rows, self.widths = self.rows[:count], self.widths[:count]
        self.reaches = self.reaches[:count]

    def start(self, record: int) -> int:
        """Return the byte at which a record starts."""
        return int(self._record_starts[record])

    def cells(self, record: int) -> list[str]:
        """Return a record's cells."""
        cells = self._firsts[record] + np.arange(self.widths[record])
        return self._spell(self._starts[cells], self._ends[cells])

    def kinds(self, width: int) -> NDArray[np.uint8]:
        """Return (m, width) codes: 0 for an empty cell, 1 for a number with a decimal point, 2 with
        a decimal comma, 3 with either, and 4 for anything else."""
        kinds = np.zeros((len(self.rows), width), np.uint8)
        for at in range(width):
            cells = self._spell(*self._column(at))
            codes = {cell: _KINDS[decimal_marks(cell)] if cell else 0 for cell in set(cells)}
            kinds[:, at] = list(map(codes.__getitem__, cells))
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
        absent = {b"", *missing.view("S8").tolist()}
        found = np.zeros(len(positions), np.uint8)
        for column, position in enumerate(positions):
            starts, ends = self._column(position)
            numbers, is_marked = _read_short(self._bytes, starts, ends, decimal)
            if out.dtype == np.uint8:
                fits = (numbers < 256) & ~np.signbit(numbers) & (ends - starts <= 4)
                if is_marked or not fits.all():
                    continue
            unread = np.flatnonzero(np.isnan(numbers) & (starts < ends))
            # The first few show most columns of text for what they are.
            for part in filter(len, (unread[:8], unread[8:])):
                words = self._spell(starts[part], ends[part])
                numbers[part] = _read(words, decimal, grouped)
                others = set(compress(words, np.isnan(numbers[part]).tolist()))
                if not absent.issuperset(word.encode().lower() for word in others):
                    break
                is_marked |= not set("., '").isdisjoint("".join(set(words) - others))
            else:
                out[column], found[column] = numbers, _MARKED if is_marked else _UNMARKED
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
        cells = self._spell(*self._column(position))
        places = {cell: code for code, cell in enumerate(dict.fromkeys(["", *cells]))}
        codes = np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))
        words = [f"{word}\r".encode() for word in places]
        return codes, b"".join(words), np.cumsum([0, *map(len, words)], dtype=np.int32)

    def _column(self, position: int) -> tuple[Places, Places]:
        """Return where each of a column's cells starts and ends."""
        is_there = position < self.reaches
        cells = (self._firsts[: len(self.rows)] + position) * is_there
        return self._starts[cells] * is_there, self._ends[cells] * is_there

    def _spell(self, starts: Places, ends: Places) -> list[str]:
        spans = map(slice, starts.tolist(), ends.tolist())
        words = list(map(bytes.decode, map(self._text.__getitem__, spans)))
        return [re.sub("\r\n?", "\n", word) if "\r" in word else word for word in words]


def read_words(words: Sequence[str], decimal: str) -> NDArray[np.float64]:
    """Return the number that each word is, its digits perhaps grouped, or NaN."""
    return _read(words, decimal, True)


def decimal_marks(word: str) -> str:
    """Return the decimal marks with which a word is a number: "", ".", "," or ".,"."""
    return "".join(mark for mark in ".," if _grammar(mark, True).fullmatch(word))


def _unquote(text: bytes, separator: str) -> tuple[bytes, bytes, list[int]]:
    """Return the text with spaces for its quoting; the text with its quotations blotted out; and
    the last place of each faulty one. An unclosed quotation takes the text's last place."""
    if b'"' not in text:
        return text, text, []
    blanks, ends = (b" \t", b" \t") if separator == " " else (b" ", separator.encode())
    quoted = rb'(?<![^%b\r\n])[%b]*+"((?:[^"]++|"")*+)("?)' % (re.escape(ends), blanks)
    content, outline, faults = bytearray(text), bytearray(text), []
    for match in re.finditer(quoted, text):
        start, end, inside = match.start(1) - 1, match.end(), match[1].replace(b'""', b'"')
        if not match[2] or text[end] not in ends + b"\r\n":
            faults.append(end - 1)
        if not match[2]:
            end, inside = end - 1, inside[:-1]
        content[start:end], outline[start:end] = inside.rjust(end - start), b"\xff" * (end - start)
    return bytes(content), bytes(outline), faults


def _find_ends(outline: bytes, separator: str) -> tuple[Places, NDArray[np.bool_], Any]:
    """Return where each cell ends, whether it ends a row, and for each row whether blanks that
    are no separator trail it."""
    codes = np.frombuffer(outline, np.uint8)
    ends_row = codes == ord("\n")
    is_return = codes == ord("\r")
    is_paired = is_return & np.roll(ends_row, -1)
    ends_row |= is_return & ~is_paired
    parts, is_trailed = codes == ord(separator), False
    if separator == " ":
        is_blank = parts | (codes == ord("\t"))
        parts = is_blank & ~np.roll(is_blank | ends_row, 1)
        is_trailed = np.roll(is_blank | (is_paired & np.roll(is_blank, 1)), 1)[ends_row]
    ends = np.flatnonzero(parts | ends_row)
    return ends, ends_row[ends], is_trailed


def _trim(text: bytes, starts: Places, ends: Places) -> tuple[Places, Places]:
    """Move each cell's ends in past blanks and no-break spaces. An empty cell has no length."""
    codes = np.frombuffer(text.replace(b"\xc2\xa0", b"  ").translate(_BLANKS), np.uint8)
    untidy = np.flatnonzero((starts < ends) & ((codes[starts] == 0) | (codes[ends - 1] == 0)))
    if len(untidy):
        starts, ends = starts.copy(), ends.copy()
        solid = np.append(np.flatnonzero(codes), len(codes))
        first, stop = solid.searchsorted(starts[untidy]), solid.searchsorted(ends[untidy])
        starts[untidy], ends[untidy] = (
            solid[first] * (first < stop),
            (solid[stop - 1] + 1) * (first < stop),
        )
    return starts, ends


def _read_short(
    codes: NDArray[np.uint8], starts: Places, ends: Places, decimal: str
) -> tuple[NDArray[np.float64], bool]:
    """Read the cells of a few digits, with perhaps a minus and a decimal mark, and give NaN for
    the others. Tell also whether any has the mark."""
    is_negative = codes[starts] == ord("-")
    starts, sizes = starts + is_negative, ends - starts - is_negative
    whole = np.zeros(len(sizes))
    n_digits, n_marks, n_places = np.zeros((3, len(sizes)), np.int8)
    for place in range(min(sizes.max(initial=0), _EXACT_DIGITS)):
        characters, is_inside = codes.take(starts + place, mode="clip"), place < sizes
        digits = characters - np.uint8(ord("0"))
        is_digit = is_inside & (digits < 10)
        whole = np.where(is_digit, 10 * whole + digits, whole)
        n_digits += is_digit
        n_places += is_digit & (n_marks > 0)
        n_marks += is_inside & (characters == ord(decimal)) if decimal else 0
    is_read = (n_digits > 0) & (n_marks <= 1) & (n_digits + n_marks == sizes)
    numbers = np.where(is_negative, -whole, whole) / _TENS[n_places]
    return np.where(is_read, numbers, np.nan), bool((is_read & (n_marks > 0)).any())


def _read(words: Sequence[str], decimal: str, grouped: bool) -> NDArray[np.float64]:
    numbers = np.full(len(words), np.nan)
    is_number = np.fromiter(map(_grammar(decimal, grouped).fullmatch, words), bool, len(words))
    usual = str.maketrans(decimal, "." * len(decimal), _group_marks(decimal))
    spelt = "\n".join(compress(words, is_number.tolist()))
    numbers[is_number] = list(map(float, spelt.translate(usual).split()))
    return numbers


def _group_marks(decimal: str) -> str:
    return " '" + ("," if decimal == "." else ".")


@cache
def _grammar(decimal: str, grouped: bool) -> re.Pattern[str]:
    whole = "[0-9]++"
    if decimal and grouped:
        whole += f"|[1-9][0-9]{{0,2}}(?:[{_group_marks(decimal)}][0-9]{{3}})+"
        whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" * (decimal == ".")  # as in India
    digits = f"(?:{whole})(?:[{decimal}][0-9]*+)?|[{decimal}][0-9]++" if decimal else whole
    number = f"[+-]?(?:(?:{digits})(?:e[+-]?[0-9]{{1,8}})?|inf|infinity)"
    return re.compile(f"(?!.{{{_LONGEST_NUMBER + 1}}}){number}", re.ASCII | re.IGNORECASE)
