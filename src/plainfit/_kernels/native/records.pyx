"""Delimited text, cut into cells and read by the column. The NumPy twin documents the arguments.

One pass finds every cell's end. After it no cell waits for the one before, and a column's cells
are alike, so reading by the column leaves the processor little to mispredict.
"""

cimport cython
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport NAN, ldexp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memset

from plainfit._kernels.native.common.bits cimport load, load_first
from plainfit._kernels.native.text.cells cimport (
    PADDING,
    Cells,
    Source,
    cell_at,
    count_bytes,
    split,
    trimmed,
)
from plainfit._kernels.native.text.numerals cimport (
    NO_NUMBER,
    POWERS,
    UNMARKED,
    Marks,
    Numeral,
    Power,
    Span,
    every_byte,
    is_nonzero,
    read_byte,
    read_number,
    read_short,
    with_bits,
)

import numpy as np

cdef enum:
    TILE_ROWS = 64
    CACHE_BITS = 14

ctypedef fused value:
    uint8_t
    double


cdef struct Spelling:
    Marks marks
    const uint64_t* missing
    Py_ssize_t n_missing


cdef Power[2 * POWERS + 1] all_tens
cdef Power* tens = all_tens + <int> POWERS


cdef void tabulate_tens():
    cdef object power, scaled, spare
    for power in range(-POWERS, POWERS + 1):
        scaled = (10 ** (power + POWERS) << 5 * POWERS) // 10 ** <object> POWERS
        spare = scaled.bit_length() - 64
        tens[power] = Power(10.0 ** power, scaled >> spare, ldexp(1, spare + 64 - 5 * POWERS))


tabulate_tens()


@cython.final
cdef class Records:
    cdef readonly object rows, widths, reaches
    cdef Cells _cells
    cdef tuple _memory

    def __init__(self, bytes text, str separator):
        cdef uint8_t mark = ord(separator)
        cdef Source source = Source(text, len(text), mark, b"\t" if mark == b" " else mark)
        cdef uint8_t[::1] copy = np.empty(source.size + PADDING, np.uint8)
        cdef Py_ssize_t n_lines, n_cells
        cdef Span whole
        with nogil:
            memcpy(&copy[0], source.original, source.size)
            memset(&copy[source.size], 0xFF, PADDING)  # which no separator is
            if source.size and copy[source.size - 1] != b"\n":
                copy[source.size] = b"\n"
                source.size += 1
            whole = Span(&copy[0], &copy[source.size])
            n_lines = count_bytes(whole, b"\n", b"\r")
            n_cells = count_bytes(whole, mark, source.other_separator) + n_lines
        shapes, self.rows = np.empty((3, n_lines), np.int32), np.empty(n_lines, np.int64)
        cdef int32_t[::1] ends = np.empty(n_cells + 1, np.int32)
        cdef int32_t[:, ::1] shape = shapes
        cdef int64_t[::1] rows = self.rows
        self._memory, self.widths, self.reaches = (copy, ends, shapes), shapes[1], shapes[2]
        self._cells = Cells(
            &copy[0], &ends[0], &shape[0, 0], &shape[1, 0], &shape[2, 0], &rows[0], 0, 0, -1, -1
        )
        with nogil:
            self._cells = split(self._cells, source)
        self.keep(self._cells.n_records)

    @property
    def n_rows(self):
        return self._cells.n_rows

    @property
    def fault(self):
        return self._cells.fault

    @property
    def unclosed(self):
        return self._cells.unclosed

    def keep(self, Py_ssize_t count):
        self._cells.n_records = count
        self.rows, self.widths = self.rows[:count], self.widths[:count]
        self.reaches = self.reaches[:count]

    def start(self, Py_ssize_t record):
        return self._cells.ends[self._cells.firsts[record]] + 1

    def cells(self, Py_ssize_t record):
        cdef Py_ssize_t position
        cdef Span cell
        words = []
        for position in range(self._cells.widths[record]):
            cell = trimmed(cell_at(&self._cells, record, position))
            word = (<const char*> cell.start)[:cell.end - cell.start].decode()
            words.append(word.replace("\r\n", "\n").replace("\r", "\n") if "\r" in word else word)
        return words

    def kinds(self, Py_ssize_t width):
        result = np.empty((self._cells.n_records, width), np.uint8)
        cdef uint8_t[:, ::1] kinds = result
        cdef Py_ssize_t record, position
        for position in range(width):
            for record in range(self._cells.n_records):
                kinds[record, position] = kind_of(trimmed(cell_at(&self._cells, record, position)))
        return result

    def numbers(
        self, const int64_t[::1] positions, str decimal, bint grouped, const uint64_t[::1] missing,
        value[:, ::1] out,
    ):
        result = np.full(positions.shape[0], UNMARKED, np.uint8)
        cdef uint8_t[::1] found = result
        cdef Spelling spelling = Spelling(marks_for(decimal, grouped), &missing[0], len(missing))
        cdef Py_ssize_t first = 0, count, column
        cdef value* tile
        cdef uint8_t numeral
        with nogil:
            while first < self._cells.n_records:
                count = min(TILE_ROWS, self._cells.n_records - first)
                for column in range(positions.shape[0]):
                    if not found[column]:
                        continue
                    tile = &out[column, first]
                    if value is double:
                        numeral = read_doubles(
                            &self._cells, first, count, positions[column], &spelling, tile
                        )
                    else:
                        numeral = read_bytes(&self._cells, first, count, positions[column], tile)
                    found[column] = found[column] | numeral if numeral else NO_NUMBER
                first += count
        return result

    def words(self, Py_ssize_t position):
        cdef Cells cells = self._cells
        cdef Py_ssize_t room = 0, record, n_codes
        for record in range(cells.n_records):
            room += size_of(cell_at(&cells, record, position)) + 1
        codes, starts = np.empty(cells.n_records, np.int32), np.empty(cells.n_records + 2, np.int32)
        cdef uint8_t[::1] letters = np.empty(room + 1, np.uint8)
        cdef int32_t[::1] codes_view = codes, starts_view = starts
        with nogil:
            n_codes = list_words(cells, position, &codes_view[0], &letters[0], &starts_view[0])
        return codes, (<char*> &letters[0])[:starts_view[n_codes]], starts[:n_codes + 1].copy()


def read_words(words, str decimal):
    result = np.empty(len(words))
    cdef double[::1] out = result
    cdef Marks marks = marks_for(decimal, True)
    cdef Py_ssize_t at
    for at, word in enumerate(words):
        out[at] = read_word(word, marks)
    return result


def decimal_marks(str word):
    cdef double by_point = read_word(word, marks_for(".", True))
    cdef double by_comma = read_word(word, marks_for(",", True))
    return ("", ".", ",", ".,")[(by_point == by_point) + 2 * (by_comma == by_comma)]


cdef Marks marks_for(str decimal, bint grouped) noexcept:
    if not decimal:
        return Marks(b"0", 0)
    return Marks(ord(decimal), grouped * (ord(",") if decimal == "." else ord(".")))


cdef inline size_t size_of(Span cell) noexcept nogil:
    return cell.end - cell.start


cdef Numeral read_any(Span cell, Marks marks, double* out) noexcept nogil:
    return read_number(cell, marks, tens, out)


cdef double read_word(word, Marks marks) except? -1:
    cdef Py_ssize_t size
    cdef const uint8_t* text = <const uint8_t*> PyUnicode_AsUTF8AndSize(word, &size)
    cdef double number
    return number if read_any(Span(text, text + size), marks, &number) else NAN


cdef inline uint8_t kind_of(Span cell) noexcept nogil:
    cdef double number
    if not size_of(cell):
        return 0
    cdef Numeral by_point = read_any(cell, Marks(b".", b","), &number)
    if by_point == UNMARKED:
        return 3
    return (by_point != NO_NUMBER) + 2 * (read_any(cell, Marks(b",", b"."), &number) > 0) or 4


cdef inline bint is_missing(Span cell, const Spelling* spelling) noexcept nogil:
    cdef uint64_t word = load_first(cell.start, size_of(cell)), low = word & every_byte(0x7F), known
    cdef uint64_t capitals = low + every_byte(128 - ord("A")) & ~(low + every_byte(127 - ord("Z")))
    cdef int n_matches = 0
    word |= (capitals & ~word & every_byte(0x80)) >> 2
    for known in spelling.missing[:spelling.n_missing]:
        n_matches += known == word
    return n_matches and size_of(cell) <= 8


cdef uint8_t read_doubles(
    const Cells* cells, Py_ssize_t first, Py_ssize_t count, Py_ssize_t position,
    const Spelling* spelling, double* out,
) noexcept nogil:
    """Read part of a column, and return NO_NUMBER or the highest Numeral in it."""
    cdef uint64_t[TILE_ROWS] words, sizes, negatives, numerals
    cdef uint64_t found = UNMARKED, are_read = UNMARKED, is_empty
    cdef uint8_t point = spelling.marks.point
    cdef Py_ssize_t i
    cdef double number
    cdef Span cell
    for i in range(count):
        cell = trimmed(cell_at(cells, first + i, position))
        negatives[i] = (size_of(cell) > 1) & (cell.start[0] == b"-")
        words[i], sizes[i] = load(cell.start + negatives[i]), size_of(cell) - negatives[i]
    for i in range(count):
        is_empty = 1 - is_nonzero(sizes[i])
        numerals[i] = read_short(words[i], sizes[i], point, &number) | is_empty
        out[i] = with_bits(number, negatives[i] << 63 | (0 - is_empty) >> 1)  # all ones are NaN
        found |= numerals[i]
        are_read &= numerals[i]
    for i in range(0 if are_read else count):
        if not numerals[i]:
            cell = trimmed(cell_at(cells, first + i, position))
            numerals[i] = read_any(cell, spelling.marks, out + i)
            found |= numerals[i]
            if not numerals[i]:
                if not is_missing(cell, spelling):
                    return NO_NUMBER
                out[i] = NAN
    return found


cdef uint8_t read_bytes(
    const Cells* cells, Py_ssize_t first, Py_ssize_t count, Py_ssize_t position, uint8_t* out
) noexcept nogil:
    cdef uint32_t[TILE_ROWS] words, sizes
    cdef uint32_t are_read = True
    cdef Py_ssize_t i
    cdef Span cell
    for i in range(count):
        cell = trimmed(cell_at(cells, first + i, position))
        words[i], sizes[i] = load(cell.start), size_of(cell)
    for i in range(count):
        are_read &= read_byte(words[i], sizes[i], out + i)
    return UNMARKED if are_read else NO_NUMBER


cdef Py_ssize_t list_words(
    Cells cells, Py_ssize_t position, int32_t* codes, uint8_t* letters, int32_t* starts
) noexcept nogil:
    """Return the number of codes. A word is looked for only in the one place of a small cache
    where it may be, so that no column is slow, whatever its words."""
    cdef int32_t[1 << CACHE_BITS] cache
    cdef Py_ssize_t n_codes = 1, record, size, code
    cdef int bits = 4
    cdef uint64_t key
    cdef Span cell
    while bits < CACHE_BITS and 1 << bits < 16 * cells.n_records:
        bits += 1
    memset(cache, 0, sizeof(int32_t) << bits)
    letters[0], starts[0], starts[1] = b"\r", 0, 1
    for record in range(cells.n_records):
        cell = trimmed(cell_at(&cells, record, position))
        size, code = size_of(cell), 0
        if size:
            key = load_first(cell.start, size) * 0x9E3779B97F4A7C15ULL
            key ^= load(cell.end - 8) if size > 8 else 0
            key = (key ^ key >> 29) * 0x9E3779B97F4A7C15ULL >> (64 - bits)
            code = cache[key]
            if (
                starts[code + 1] - starts[code] != size + 1
                or memcmp(letters + starts[code], cell.start, size)
            ):
                code = cache[key] = n_codes
                n_codes += 1
                starts[n_codes] = starts[code] + copy_word(cell, letters + starts[code])
        codes[record] = code
    return n_codes


cdef inline size_t copy_word(Span cell, uint8_t* out) noexcept nogil:
    """Copy a cell with its line ends as line feeds, close it with a return, and count the bytes."""
    cdef size_t size = size_of(cell), at
    memcpy(out, cell.start, size)
    if memchr(cell.start, b"\r", size):
        size = 0
        for at in range(size_of(cell)):
            out[size] = b"\n" if cell.start[at] == b"\r" else cell.start[at]
            size += cell.start[at] != b"\r" or cell.start[at + 1] != b"\n"
    out[size] = b"\r"
    return size + 1
