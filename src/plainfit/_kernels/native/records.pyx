"""Delimited text, cut into cells and read by the column. The NumPy twin documents the arguments.

One pass finds every cell's end, 64 bytes at a time. After it no cell waits for the one before, and
a column's cells are alike, so reading by the column leaves the processor little to mispredict.
"""

cimport cython
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.math cimport NAN, ldexp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memmove, memset

from plainfit._kernels.native.numerals cimport (
    MARKED,
    NO_NUMBER,
    POWERS,
    UNMARKED,
    Marks,
    Numeral,
    Power,
    Span,
    every_byte,
    load,
    lowest_bit,
    read_byte,
    read_number,
    read_short,
)

import numpy as np


cdef extern from "simd.h" nogil:
    uint64_t places_of(const uint8_t* text, uint8_t byte)

cdef enum:
    PADDING = 72  # a line's end, and room to load 64 bytes at any place
    TILE_ROWS = 64
    CACHE_BITS = 14

ctypedef fused value:
    uint8_t
    double

cdef Power[2 * POWERS + 1] all_tens
cdef Power* tens = all_tens + <int> POWERS


cdef void tabulate_tens():
    cdef object power, scaled, spare
    for power in range(-POWERS, POWERS + 1):
        scaled = (10 ** (power + POWERS) << 5 * POWERS) // 10 ** <object> POWERS
        spare = scaled.bit_length() - 64
        tens[power] = Power(10.0 ** power, scaled >> spare, ldexp(1, spare + 64 - 5 * POWERS))


tabulate_tens()


cdef Marks marks_for(str decimal, bint grouped) noexcept:
    if not decimal:
        return Marks(256, 0)
    return Marks(ord(decimal), grouped * (ord(",") if decimal == "." else ord(".")))


cdef inline bint is_blank(uint8_t byte) noexcept nogil:
    return byte in b" \t\n\r\0"


cdef inline Span trimmed(Span cell) noexcept nogil:
    """Strip blanks, and no-break spaces, which are C2 A0."""
    cdef const uint8_t* last
    while cell.start < cell.end:
        last = cell.end - 1
        if is_blank(last[0]):
            cell.end -= 1
        elif is_blank(cell.start[0]):
            cell.start += 1
        elif last[0] == 0xA0 and last > cell.start and (last - 1)[0] == 0xC2:
            cell.end -= 2
        elif cell.start[0] == 0xC2 and cell.start[1] == 0xA0:
            cell.start += 2
        else:
            break
    return cell


cdef inline uint64_t head_of(const uint8_t* text, size_t size) noexcept nogil:
    """Return the first eight bytes, or as many as there are, of which there is at least one."""
    return load(text) & (~0ULL >> (64 - 8 * min(size, <size_t> 8)))


cdef inline bint is_among(Span cell, const uint64_t* words, Py_ssize_t count) noexcept nogil:
    """Look for a cell, in lower case, among words of up to eight bytes."""
    cdef uint64_t word = head_of(cell.start, cell.end - cell.start)
    cdef uint64_t low = word & every_byte(0x7F), known
    cdef uint64_t capitals = low + every_byte(128 - ord("A")) & ~(low + every_byte(127 - ord("Z")))
    cdef bint is_found = False
    word |= (capitals & ~word & every_byte(0x80)) >> 2
    for known in words[:count]:
        is_found |= known == word
    return is_found and cell.end - cell.start <= 8


cdef Numeral read_any(Span cell, Marks marks, double* out) noexcept nogil:
    return read_number(cell, marks, tens, out)


cdef inline Numeral read_quickly(Span cell, int point, value* out) noexcept nogil:
    if value is double:
        return read_short(cell, point, tens, out)
    else:
        return read_byte(cell, out)


cdef inline Numeral read_double(Span cell, Marks marks, double* out) noexcept nogil:
    return read_short(cell, marks.point, tens, out) or read_any(cell, marks, out)


cdef inline uint8_t kind_of(Span cell) noexcept nogil:
    cdef double number
    if cell.start == cell.end:
        return 0
    cdef Numeral by_point = read_double(cell, Marks(b".", b","), &number)
    cdef Numeral by_comma = read_double(cell, Marks(b",", b"."), &number)
    return (by_point != NO_NUMBER) + 2 * (by_comma != NO_NUMBER) or 4


cdef str spelling(Span cell):
    cdef size_t size = cell.end - cell.start
    cdef str word = PyUnicode_DecodeUTF8(<char*> cell.start, size, NULL)
    if memchr(cell.start, b"\r", size):
        return word.replace("\r\n", "\n").replace("\r", "\n")
    return word


cdef Py_ssize_t count_bytes(Span text, uint8_t first, uint8_t second) noexcept nogil:
    cdef Py_ssize_t total = 0, i
    cdef uint8_t count  # small, so that the compiler counts a vector of bytes at once
    while text.start < text.end:
        count = 0
        for i in range(64):
            count += (text.start[i] == first) | (text.start[i] == second)
        total += count
        text.start += 64
    return total


@cython.final
cdef class Records:
    cdef readonly object rows, widths, reaches
    cdef readonly Py_ssize_t n_rows, fault, unclosed
    cdef uint8_t[::1] _text  # a copy, in which spaces have replaced the quoting
    cdef int32_t[::1] _ends  # where each cell ends, after a first entry of -1
    cdef int32_t[::1] _firsts, _widths, _reaches  # of each filled record
    cdef int64_t[::1] _rows
    cdef Py_ssize_t _count

    def __init__(self, const uint8_t[::1] text, str separator):
        cdef Py_ssize_t size = text.shape[0], n_lines, n_separators
        cdef uint8_t mark = ord(separator), other_mark = b"\t" if mark == b" " else mark
        self._text = np.empty(size + PADDING, np.uint8)
        cdef uint8_t* copy = &self._text[0]
        with nogil:
            memset(copy + size, 0, PADDING)
            if size:
                memcpy(copy, &text[0], size)
                if copy[size - 1] != b"\n":
                    copy[size] = b"\n"
                    size += 1
            n_lines = count_bytes(Span(copy, copy + size), b"\n", b"\r")
            n_separators = count_bytes(Span(copy, copy + size), mark, other_mark)
        self._ends = np.empty(n_lines + n_separators + 1, np.int32)
        self._firsts = np.empty(n_lines, np.int32)
        self.rows = np.empty(n_lines, np.int64)
        self.widths, self.reaches = np.empty(n_lines, np.int32), np.empty(n_lines, np.int32)
        self._rows, self._widths, self._reaches = self.rows, self.widths, self.reaches
        self.n_rows, self.fault, self.unclosed, self._count = 0, -1, -1, 0
        with nogil:
            self._split(&text[0], size, mark, other_mark)
        self.keep(self._count)

    cdef void _split(
        self, const uint8_t* original, Py_ssize_t size, uint8_t mark, uint8_t other_mark
    ) noexcept nogil:
        cdef uint8_t* text = &self._text[0]
        cdef int32_t* ends = &self._ends[0]
        cdef Py_ssize_t base = 0, following, n = 0, first = 0, at, before
        cdef uint64_t plain, special, places
        cdef bint is_spaced = mark == b" ", is_trailed
        ends[0] = -1
        while base < size:
            following = base + 64
            plain = places_of(text + base, mark)
            special = places_of(text + base, b"\n") | places_of(text + base, b"\r")
            special |= places_of(text + base, b'"')
            if is_spaced:
                special, plain = special | plain | places_of(text + base, other_mark), 0
            places = plain | special
            while places:
                at = base + lowest_bit(places)
                if places & -places & plain:
                    n += 1
                    ends[n] = at
                elif text[at] == b'"':
                    before = at - 1
                    while before > ends[n] and original[before] in (b" ", mark, other_mark):
                        before -= 1
                    if before == ends[n]:
                        following = self._unquote(at, size, mark, other_mark, ends[first] + 1)
                        break
                elif text[at] == b"\n" or text[at] == b"\r" and text[at + 1] != b"\n":
                    n += 1
                    ends[n] = at
                    before = at - 1 - (at > 0 and text[at - 1] == b"\r")
                    is_trailed = is_spaced and before >= 0 and original[before] in b" \t"
                    self._end_record(first, n - first, is_trailed)
                    first = n
                elif text[at] != b"\r" and at > ends[n] + 1 and original[at - 1] not in b" \t":
                    n += 1
                    ends[n] = at
                places &= places - 1
            base = following

    cdef Py_ssize_t _unquote(
        self, Py_ssize_t at, Py_ssize_t size, uint8_t mark, uint8_t other_mark, Py_ssize_t start
    ) noexcept nogil:
        """Blank the quoting of the cell that opens here, and return the place after its close."""
        cdef uint8_t* text = &self._text[0]
        cdef Py_ssize_t source = at + 1, target = at + 1, close
        cdef uint8_t* quote
        while True:
            quote = <uint8_t*> memchr(text + source, b'"', size - source)
            close = quote - text if quote else size - 1
            if target < source:
                memmove(text + target, text + source, close + 1 - source)
            target += close + 1 - source
            if not quote or quote[1] != b'"':
                break
            source = close + 2
        # The content moves up to whatever follows it, so that a cell stays in one piece.
        cdef Py_ssize_t length = target - at - 2, end = close + (quote != NULL)
        if length == close - at - 1 and text[end] in (mark, other_mark, b"\n", b"\r"):
            text[at] = b" "
            text[end - 1] = b" " if quote else text[end - 1]
        else:
            memmove(text + end - length, text + at + 1, length)
            memset(text + at, b" ", end - length - at)
        if not quote:
            self.unclosed = start
        if self.fault < 0 and (not quote or text[end] not in (mark, other_mark, b"\n", b"\r")):
            self.fault = self.n_rows
        return end

    cdef inline void _end_record(self, int32_t first, int32_t width, bint is_trailed) noexcept nogil:
        """Keep a record unless it is empty. Blanks that trail it are no separator."""
        cdef int32_t reach = width
        cdef Span cell
        while reach:
            cell = trimmed(self._span(first + reach - 1))
            if cell.start < cell.end:
                self._firsts[self._count], self._rows[self._count] = first, self.n_rows
                self._widths[self._count] = max(width - is_trailed, reach)
                self._reaches[self._count] = reach
                self._count += 1
                break
            reach -= 1
        self.n_rows += 1

    cdef inline Span _span(self, Py_ssize_t cell) noexcept nogil:
        return Span(&self._text[self._ends[cell] + 1], &self._text[self._ends[cell + 1]])

    cdef inline Span _cell(self, Py_ssize_t record, Py_ssize_t position) noexcept nogil:
        if position >= self._reaches[record]:
            return Span(&self._text[0], &self._text[0])
        return self._span(self._firsts[record] + position)

    def keep(self, Py_ssize_t count):
        self._count = count
        self.rows, self.widths = self.rows[:count], self.widths[:count]
        self.reaches = self.reaches[:count]

    def start(self, Py_ssize_t record):
        return self._ends[self._firsts[record]] + 1

    def cells(self, Py_ssize_t record):
        return [spelling(trimmed(self._cell(record, at))) for at in range(self._widths[record])]

    def kinds(self, Py_ssize_t width):
        result = np.empty((self._count, width), np.uint8)
        cdef uint8_t[:, ::1] kinds = result
        cdef Py_ssize_t record, position
        for position in range(width):
            for record in range(self._count):
                kinds[record, position] = kind_of(trimmed(self._cell(record, position)))
        return result

    def numbers(
        self, const int64_t[::1] positions, str decimal, bint grouped, const uint64_t[::1] missing,
        value[:, ::1] out,
    ):
        result = np.full(positions.shape[0], UNMARKED, np.uint8)
        cdef uint8_t[::1] found = result
        cdef Marks marks = marks_for(decimal, grouped)
        cdef Py_ssize_t tile, column
        with nogil:
            for tile in range((self._count + TILE_ROWS - 1) // TILE_ROWS):
                for column in range(positions.shape[0]):
                    if found[column]:
                        found[column] = read_tile(
                            self, tile * TILE_ROWS, positions[column], marks, &missing[0],
                            missing.shape[0], &out[column, 0], found[column],
                        )
        return result

    def words(self, Py_ssize_t position):
        result = np.empty(self._count, np.intp)
        cdef Py_ssize_t[::1] codes = result
        cdef int32_t[::1] records = np.empty(self._count + 1, np.int32)  # where each code first is
        cdef int32_t[1 << CACHE_BITS] cache
        cdef Py_ssize_t n_codes = 1, record, size, code
        cdef int bits = 4
        cdef uint64_t key
        cdef Span cell, known
        while bits < CACHE_BITS and 1 << bits < 16 * self._count:
            bits += 1
        with nogil:
            memset(cache, 0, sizeof(int32_t) << bits)
            for record in range(self._count):
                cell = trimmed(self._cell(record, position))
                size, code = cell.end - cell.start, 0
                if size:
                    key = head_of(cell.start, size) * 0x9E3779B97F4A7C15ULL
                    key ^= load(cell.end - 8) if size > 8 else 0
                    key = (key ^ key >> 29) * 0x9E3779B97F4A7C15ULL >> (64 - bits)
                    code = cache[key]
                    known = trimmed(self._cell(records[code], position)) if code else Span(NULL, NULL)
                    if known.end - known.start != size or memcmp(known.start, cell.start, size):
                        code = cache[key] = n_codes
                        records[code] = record
                        n_codes += 1
                codes[record] = code
        spellings = np.empty(n_codes, object)
        cdef object[::1] places = spellings
        for code in range(1, n_codes):
            places[code] = spelling(trimmed(self._cell(records[code], position)))
        return result, spellings


cdef inline uint8_t read_tile(
    Records records, Py_ssize_t first, Py_ssize_t position, Marks marks, const uint64_t* missing,
    Py_ssize_t n_missing, value* out, uint8_t found,
) noexcept nogil:
    cdef Py_ssize_t record
    cdef Numeral numeral
    cdef Span cell
    for record in range(first, min(first + TILE_ROWS, records._count)):
        cell = records._cell(record, position)
        numeral = read_quickly(cell, marks.point, out + record)
        if not numeral:
            cell = trimmed(cell)
            if value is uint8_t:
                numeral = read_byte(cell, out + record)
            elif cell.start < cell.end:
                numeral = read_double(cell, marks, out + record)
            if value is double and not numeral:
                out[record] = NAN
                if cell.start == cell.end or is_among(cell, missing, n_missing):
                    continue
            if not numeral:
                return NO_NUMBER
        found |= numeral
    return found


def read_words(words, str decimal):
    result = np.empty(len(words))
    cdef double[::1] out = result
    cdef Marks marks = marks_for(decimal, True)
    cdef Py_ssize_t at, size
    cdef const uint8_t* text
    for at, word in enumerate(words):
        text = <const uint8_t*> PyUnicode_AsUTF8AndSize(word, &size)
        if not read_any(Span(text, text + size), marks, &out[at]):
            out[at] = NAN
    return result


def decimal_marks(str word):
    cdef Py_ssize_t size
    cdef const uint8_t* text = <const uint8_t*> PyUnicode_AsUTF8AndSize(word, &size)
    cdef double number
    return "".join([
        mark for mark in ".," if read_any(Span(text, text + size), marks_for(mark, True), &number)
    ])
