"""The cells of delimited text, and the pass that finds them 64 bytes at a time."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memmove, memset

from plainfit._kernels.native.common.bits cimport lowest_bit, places_of
from plainfit._kernels.native.text.numerals cimport Span

cdef enum:
    PADDING = 72  # behind the text: a line's end, and room to load 64 bytes at any place


cdef struct Cells:
    uint8_t* text  # a copy, in which spaces have replaced the quoting
    int32_t* ends  # where each cell ends, after a first entry of -1
    int32_t* firsts  # each record's first cell
    int32_t* widths
    int32_t* reaches
    int64_t* rows
    Py_ssize_t n_records, n_rows, fault, unclosed


cdef struct Source:
    const uint8_t* original
    Py_ssize_t size  # of the copy, which ends a line
    uint8_t separator, other_separator


cdef inline bint is_blank(uint8_t byte) noexcept nogil:
    return byte in b" \t\n\r\0"


cdef inline Span trimmed(Span cell) noexcept nogil:
    """Strip blanks, and no-break spaces, which are C2 A0."""
    cdef const uint8_t* last
    while cell.start < cell.end:
        last = cell.end - 1
        if <signed char> last[0] > ord(" ") and <signed char> cell.start[0] > ord(" "):
            break
        elif is_blank(last[0]):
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


cdef inline Span span_of(const Cells* cells, Py_ssize_t cell) noexcept nogil:
    return Span(cells.text + (cells.ends[cell] + 1), cells.text + cells.ends[cell + 1])


cdef inline Span cell_at(const Cells* cells, Py_ssize_t record, Py_ssize_t position) noexcept nogil:
    if position >= cells.reaches[record]:
        return Span(cells.text, cells.text)
    return span_of(cells, cells.firsts[record] + position)


cdef inline Py_ssize_t count_bytes(Span text, uint8_t first, uint8_t second) noexcept nogil:
    cdef Py_ssize_t total = 0, i
    cdef uint8_t count  # small, so that the compiler counts a vector of bytes at once
    while text.start < text.end:
        count = 0
        for i in range(64):
            count += (text.start[i] == first) | (text.start[i] == second)
        total += count
        text.start += 64
    return total


cdef inline Py_ssize_t unquote(
    Cells* cells, Source source, Py_ssize_t opening, Py_ssize_t record_start
) noexcept nogil:
    """Blank the quoting of a cell, and return the place after its closing mark."""
    cdef uint8_t* text = cells.text
    cdef Py_ssize_t unread = opening + 1, kept = opening + 1, close
    cdef uint8_t* quote
    while True:  # A doubled mark stands for one.
        quote = <uint8_t*> memchr(text + unread, b'"', source.size - unread)
        close = quote - text if quote else source.size - 1
        if kept < unread:
            memmove(text + kept, text + unread, close + 1 - unread)
        kept += close + 1 - unread
        if not quote or quote[1] != b'"':
            break
        unread = close + 2
    cdef Py_ssize_t length = kept - opening - 2, end = close + (quote != NULL)
    cdef bint is_sound = quote and text[end] in (
        source.separator, source.other_separator, b"\n", b"\r"
    )
    if is_sound and length == close - opening - 1:
        text[opening], text[close] = b" ", b" "
        return end
    # The content moves up to whatever follows it, so that the cell stays in one piece.
    memmove(text + end - length, text + opening + 1, length)
    memset(text + opening, b" ", end - length - opening)
    if not quote:
        cells.unclosed = record_start
    if not is_sound and cells.fault < 0:
        cells.fault = cells.n_rows
    return end


cdef inline void end_record(
    Cells* cells, int32_t first, int32_t n_cells, bint is_trailed
) noexcept nogil:
    """Keep a record unless it is empty. If blanks trail it, they were no separator."""
    cdef int32_t reach = n_cells
    cdef Py_ssize_t record = cells.n_records
    cdef Span cell
    while reach:
        cell = trimmed(span_of(cells, first + reach - 1))
        if cell.start < cell.end:
            cells.firsts[record], cells.rows[record] = first, cells.n_rows
            cells.widths[record], cells.reaches[record] = max(n_cells - is_trailed, reach), reach
            cells.n_records += 1
            break
        reach -= 1
    cells.n_rows += 1


cdef inline Cells split(Cells cells, Source source) noexcept nogil:
    """Find the cells and the records, for which there is room."""
    cdef const uint8_t* text = cells.text
    cdef const uint8_t* original = source.original
    cdef int32_t* ends = cells.ends
    cdef Py_ssize_t base = 0, following, n = 0, first = 0, at, before
    cdef uint64_t plain, special, places
    cdef bint is_spaced = source.separator == b" ", is_trailed
    ends[0] = -1
    while base < source.size:
        following = base + 64
        plain = places_of(text + base, source.separator)
        special = places_of(text + base, b"\n") | places_of(text + base, b"\r")
        special |= places_of(text + base, b'"')
        if is_spaced:
            special, plain = special | plain | places_of(text + base, b"\t"), 0
        places = plain | special
        while places:
            at = base + lowest_bit(places)
            if places & -places & plain:
                n += 1
                ends[n] = at
            elif text[at] == b'"':
                before = at - 1
                while before > ends[n] and original[before] in (b" ", source.other_separator):
                    before -= 1
                if before == ends[n]:
                    at = unquote(&cells, source, at, ends[first] + 1)
                    if at >= following:
                        following = at
                        break
                    places &= ~0ULL << (at - base)
                    continue
            elif text[at] == b"\n" or text[at] == b"\r" and text[at + 1] != b"\n":
                n += 1
                ends[n] = at
                is_trailed = False
                if is_spaced and cells.unclosed < 0:
                    before = at - 1 - (at > 0 and text[at - 1] == b"\r")
                    is_trailed = before >= 0 and original[before] in b" \t"
                end_record(&cells, first, n - first, is_trailed)
                first = n
            elif text[at] != b"\r" and at > ends[n] + 1 and original[at - 1] not in b" \t":
                n += 1
                ends[n] = at
            places &= places - 1
        base = following
    return cells
