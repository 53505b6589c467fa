"""Texts to words, and words to rows of column numbers. The NumPy twin documents the arguments.

A text is taken a piece at a time, small enough to stay in the cache. `spacing` rewrites the piece
as words with zero bytes between them. A bit mask of each 64 bytes then gives the words' edges with
no branch per character, and `lexicon` numbers the words where they lie.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, qsort
from libc.string cimport memcmp, memcpy, memset

from plainfit._kernels.native.lexicon cimport (
    Buffer,
    Lexicon,
    Slot,
    Words,
    append,
    append_word,
    close_lexicon,
    free_words,
    load,
    make_room,
    number_words,
    open_lexicon,
    reserve,
    slot_of,
)
from plainfit._kernels.native.spacing cimport (
    IS_INVISIBLE,
    IS_SEPARATOR,
    IS_UNKNOWN,
    MOST_BYTES_PER_CHARACTER,
    Alphabet,
    Text,
    code_at,
    learn_alphabet,
    space_out,
    text_of,
)

import numpy as np


cdef extern from *:
    bint is_ascii "PyUnicode_IS_ASCII" (object text)
    int lowest_bit "__builtin_ctzll" (uint64_t bits) noexcept nogil
    uint64_t reverse_bytes "__builtin_bswap64" (uint64_t value) noexcept nogil

cdef enum:
    PIECE = 8192  # characters
    PADDING = 128  # zero bytes after a piece: a whole block of 64, and room to read past a word
    PIECES_BETWEEN_SIGNAL_CHECKS = 1024
    USUAL_WORDS = 1 << 14  # in a large batch

UNKNOWN, SEPARATOR, LETTER, MARK, UNSPACED, SYMBOL, INVISIBLE = range(IS_INVISIBLE + 1)


cdef inline uint64_t letter_mask(const uint8_t* block) noexcept nogil:
    """Return a bit for each of 64 bytes, set if the byte is not zero."""
    cdef uint64_t low = 0x7F7F7F7F7F7F7F7FULL, mask = 0, eight
    cdef int i
    for i in range(8):
        eight = load(block + 8 * i, 8)
        eight = (((eight & low) + low) | eight) & ~low
        mask |= (eight * 0x0002040810204081ULL) >> 56 << (8 * i)  # gathers the top bits
    return mask


cdef class WordTable:
    cdef Lexicon lexicon

    def __cinit__(self):
        open_lexicon(&self.lexicon, <int64_t> hash("seed"))

    def __dealloc__(self):
        close_lexicon(&self.lexicon)

    def __len__(self):
        return self.lexicon.count

    def add(self, list words, list new=None):
        numbers = np.empty(len(words), np.int32)
        cdef int32_t[::1] out = numbers
        cdef int32_t unseen = self.lexicon.count
        cdef Words packed = Words(Buffer(NULL, 0, 0), Buffer(NULL, 0, 0))
        cdef Py_ssize_t size, i
        cdef const char* word
        try:
            append_word(&packed, b"", 0)
            for i in range(out.shape[0]):
                word = PyUnicode_AsUTF8AndSize(words[i], &size)
                append_word(&packed, word, size if word[0] else 0)
            number_words(&self.lexicon, &packed, &out[0])
        finally:
            free_words(&packed)
        for i in range(0 if new is None else out.shape[0]):
            if out[i] == unseen:
                new.append(words[i])
                unseen += 1
        return numbers

    def absorb(self, WordTable other):
        numbers = np.empty(other.lexicon.count, np.int32)
        cdef int32_t[::1] out = numbers
        with nogil:
            number_words(&self.lexicon, &other.lexicon.words, &out[0])
        return numbers

    def words(self, Py_ssize_t start=0):
        cdef const size_t* starts = <const size_t*> self.lexicon.words.starts.data
        cdef const char* letters = <const char*> self.lexicon.words.letters.data
        cdef Py_ssize_t i
        return [
            PyUnicode_DecodeUTF8(letters + starts[i], starts[i + 1] - starts[i], NULL)
            for i in range(start, self.lexicon.count)
        ]


cdef class Scanner:
    """The memory of one scan."""

    cdef Alphabet alphabet
    cdef Lexicon* lexicon
    cdef Buffer texts, spaced, edges, indices

    def __dealloc__(self):
        free(self.texts.data)
        free(self.spaced.data)
        free(self.edges.data)
        free(self.indices.data)

    cdef Py_ssize_t space(
        self, const Text* text, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        reserve(&self.spaced, (stop - start) * MOST_BYTES_PER_CHARACTER + 2 * PADDING)
        cdef Py_ssize_t size = space_out(self.spaced.data, text, start, stop, &self.alphabet)
        memset(self.spaced.data + size, 0, PADDING)
        return size

    cdef int add_words(self, Py_ssize_t size, int32_t row) except -1 nogil:
        """Add to the row those words of the spaced piece that it does not yet have."""
        reserve(&self.edges, (size + 2) * sizeof(size_t))
        reserve(&self.indices, (size // 2 + 1) * sizeof(int32_t))
        cdef const uint8_t* spaced = self.spaced.data
        cdef size_t* edges = <size_t*> self.edges.data
        cdef int32_t* out = <int32_t*> (self.indices.data + self.indices.used)
        cdef Py_ssize_t count = 0, block, i
        cdef uint64_t letters = 0, carry, changes
        cdef Slot* slot
        for block in range(size // 64 + 1):
            carry = letters >> 63
            letters = letter_mask(spaced + 64 * block)
            changes = letters ^ (letters << 1 | carry)
            while changes:
                edges[count] = 64 * block + lowest_bit(changes)
                count += 1
                changes &= changes - 1
        for i in range(0, count, 2):
            slot = slot_of(self.lexicon, spaced + edges[i], edges[i + 1] - edges[i])
            out[0] = slot.number
            out += slot.last_row != row
            slot.last_row = row
        self.indices.used = <uint8_t*> out - self.indices.data
        return 0

    cdef int add_text(self, const Text* text, int32_t row) except -1 nogil:
        cdef Py_ssize_t start = 0, pieces = 0, stop
        while start < text.length:
            stop = min(start + PIECE, text.length)
            while stop < text.length and self.alphabet.kinds[code_at(text, stop)] != IS_SEPARATOR:
                stop += 1
            self.add_words(self.space(text, start, stop), row)
            start = stop
            pieces += 1
            if pieces % PIECES_BETWEEN_SIGNAL_CHECKS == 0:
                with gil:
                    PyErr_CheckSignals()
        return 0


def unknown_characters(list texts, const uint8_t[::1] kinds):
    cdef set unknown = set()
    cdef Text text
    cdef Py_ssize_t i
    for item in texts:
        if not is_ascii(item):
            text = text_of(item)
            for i in range(text.length):
                if kinds[code_at(&text, i)] == IS_UNKNOWN:
                    unknown.add(code_at(&text, i))
    return unknown


def irregular_words(list words):
    cdef Py_ssize_t i
    return [i for i in range(len(words)) if len(words[i]) < 2 or not is_ascii(words[i])]


def respell(list words, change):
    # PyStemmer is quicker with bytes, and most words come back unchanged and need no new string.
    cdef list changed = words.copy()
    cdef Py_ssize_t size, i
    cdef const char* word
    cdef bytes new
    for i in range(len(words)):
        word = PyUnicode_AsUTF8AndSize(words[i], &size)
        new = change(word[:size])
        if len(new) != size or memcmp(<const char*> new, word, size):
            changed[i] = new.decode("utf-8")
    return changed


def split_words(text, const uint8_t[::1] kinds):
    cdef Scanner scanner = Scanner()
    cdef Text whole = text_of(text)
    learn_alphabet(&scanner.alphabet, &kinds[0])
    cdef Py_ssize_t size = scanner.space(&whole, 0, whole.length)
    return scanner.spaced.data[:size].decode("utf-8").replace("\0", " ").split()


def find_words(list texts, const uint8_t[::1] kinds):
    cdef Scanner scanner = Scanner()
    cdef WordTable table = WordTable()
    cdef Py_ssize_t count = len(texts), characters = 0, row
    cdef Text text
    for item in texts:
        text = text_of(item)
        append(&scanner.texts, &text, sizeof(Text))
        characters += text.length
    scanner.lexicon = &table.lexicon
    learn_alphabet(&scanner.alphabet, &kinds[0])

    indptr = np.zeros(count + 1, np.int64)
    cdef int64_t[::1] ends = indptr
    with nogil:
        make_room(scanner.lexicon, min(characters // 16, USUAL_WORDS))
        for row in range(count):
            scanner.add_text(<Text*> scanner.texts.data + row, row)
            ends[row + 1] = scanner.indices.used // sizeof(int32_t)
    indices = np.empty(ends[count], np.int32)
    cdef int32_t[::1] copy = indices
    if ends[count]:
        memcpy(&copy[0], scanner.indices.data, scanner.indices.used)
    return table, indptr, indices


cdef struct Part:
    const int64_t* indptr
    const int32_t* indices
    const int32_t* columns


cdef Py_ssize_t unite(
    const Part* parts, Py_ssize_t n_parts, Py_ssize_t row, uint64_t* seen, int32_t* out
) noexcept nogil:
    """Write a row's distinct new columns, and set their bits in `seen`."""
    cdef Py_ssize_t count = 0, p, i
    cdef int32_t column
    for p in range(n_parts):
        for i in range(parts[p].indptr[row], parts[p].indptr[row + 1]):
            column = parts[p].columns[parts[p].indices[i]]
            if column >= 0:
                out[count] = column
                count += 1 - (seen[column >> 6] >> (column & 63) & 1)
                seen[column >> 6] |= 1ULL << (column & 63)
    return count


cdef void sort_by_bits(
    int32_t* columns, Py_ssize_t count, const uint64_t* seen, uint64_t* used
) noexcept nogil:
    """Read the columns back from `seen` in order. `used` has a bit for each of its words."""
    cdef Py_ssize_t done = 0, group = 0, i, word
    cdef uint64_t bits
    for i in range(count):
        used[columns[i] >> 12] |= 1ULL << (columns[i] >> 6 & 63)
    while done < count:
        while used[group]:
            word = 64 * group + lowest_bit(used[group])
            used[group] &= used[group] - 1
            bits = seen[word]
            while bits:
                columns[done] = 64 * word + lowest_bit(bits)
                done += 1
                bits &= bits - 1
        group += 1


def renumber(list parts, Py_ssize_t n_columns, bint ordered):
    cdef Py_ssize_t n_parts = len(parts), n_rows = len(parts[0][0]) - 1, most = 0, row, count, i
    cdef Py_ssize_t n_words = n_columns // 64 + 1
    cdef const int64_t[::1] old_indptr
    cdef const int32_t[::1] old_indices, columns
    cdef bytearray pointers = bytearray(n_parts * sizeof(Part))
    cdef Part* part = <Part*> <char*> pointers
    for i in range(n_parts):
        old_indptr, old_indices, columns = parts[i]
        part[i] = Part(&old_indptr[0], &old_indices[0], &columns[0])
        most += old_indices.shape[0]

    indptr, indices = np.zeros(n_rows + 1, np.int64), np.empty(most, np.int32)
    cdef int64_t[::1] ends = indptr
    cdef int32_t[::1] out = indices
    cdef uint64_t[::1] seen = np.zeros(n_words + n_words // 64 + 1, np.uint64)
    with nogil:
        for row in range(n_rows):
            count = unite(part, n_parts, row, &seen[0], &out[ends[row]])
            ends[row + 1] = ends[row] + count
            if ordered:
                sort_by_bits(&out[ends[row]], count, &seen[0], &seen[n_words])
            for i in range(ends[row], ends[row + 1]):
                seen[out[i] >> 6] = 0
    return indptr, indices[:ends[n_rows]]


cdef struct Entry:
    const char* word
    Py_ssize_t size
    Py_ssize_t position


cdef int compare_spellings(const void* left, const void* right) noexcept nogil:
    cdef const Entry* a = <const Entry*> left
    cdef const Entry* b = <const Entry*> right
    return memcmp(a.word, b.word, min(a.size, b.size)) or (a.size > b.size) - (a.size < b.size)


def spelling_order(list words):
    # UTF-8 sorts as code points do. NumPy sorts the heads, which leaves only short runs of ties.
    cdef Py_ssize_t count = len(words), start = 0, size, i
    heads = np.zeros(count, np.uint64)
    cdef uint64_t[::1] head = heads
    cdef const char* word
    for i in range(count):
        word = PyUnicode_AsUTF8AndSize(words[i], &size)
        memcpy(&head[i], word, min(size, 8))
        head[i] = reverse_bytes(head[i])
    positions = np.argsort(heads)
    cdef Py_ssize_t[::1] order = positions
    cdef bytearray memory = bytearray(count * sizeof(Entry))
    cdef Entry* ties = <Entry*> <char*> memory
    cdef Py_ssize_t stop
    while start < count:
        stop = start + 1
        while stop < count and head[order[stop]] == head[order[start]]:
            stop += 1
        if stop - start > 1:
            for i in range(stop - start):
                ties[i].position = order[start + i]
                ties[i].word = PyUnicode_AsUTF8AndSize(words[order[start + i]], &ties[i].size)
            qsort(ties, stop - start, sizeof(Entry), compare_spellings)
            for i in range(stop - start):
                order[start + i] = ties[i].position
        start = stop
    return positions
