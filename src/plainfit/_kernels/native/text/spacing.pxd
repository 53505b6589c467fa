"""Text as words with gaps: Python's characters in, UTF-8 words with zero bytes between them out.

All that depends on Unicode happens here, so that finding and hashing the words deals with bytes.
"""

from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

cdef enum Kind:  # the NumPy twin explains them
    IS_UNKNOWN, IS_SEPARATOR, IS_LETTER, IS_MARK, IS_UNSPACED, IS_SYMBOL, IS_INVISIBLE

cdef enum:
    MOST_BYTES_PER_CHARACTER = 10  # four bytes in each of two pairs, and gaps
    BLOCK = 32  # characters

ctypedef fused character:
    uint8_t
    uint16_t
    uint32_t


cdef struct Text:
    const void* data
    Py_ssize_t length
    int width  # bytes in a character


cdef struct Alphabet:
    const uint8_t* kinds
    bint is_usual  # every ASCII character is spelt as `usual_spelling` says
    # What each ASCII character becomes, so that plain text needs no branch on the kind.
    uint8_t spelling[128][4]
    uint8_t length[128]


cdef inline Text text_of(text) noexcept:
    return Text(PyUnicode_DATA(text), PyUnicode_GET_LENGTH(text), PyUnicode_KIND(text))


cdef inline uint32_t code_at(const Text* text, Py_ssize_t i) noexcept nogil:
    if text.width == 1:
        return (<const uint8_t*> text.data)[i]
    if text.width == 2:
        return (<const uint16_t*> text.data)[i]
    return (<const uint32_t*> text.data)[i]


cdef inline uint8_t usual_spelling(uint8_t code) noexcept nogil:
    """Spell an ASCII character by arithmetic, which vectorises as a look-up would not."""
    cdef uint8_t lower = code | 32
    cdef uint8_t other = code if (<uint8_t> (code - c"0") < 10) | (code == c"_") else 0
    return lower if <uint8_t> (lower - c"a") < 26 else other


cdef inline void learn_alphabet(Alphabet* alphabet, const uint8_t* kinds) noexcept nogil:
    cdef int code, lower
    alphabet.kinds, alphabet.is_usual = kinds, True
    for code in range(128):
        lower = code + 32 if ord("A") <= code <= ord("Z") else code
        alphabet.spelling[code][0] = lower if kinds[code] == IS_LETTER else 0
        alphabet.spelling[code][1] = lower
        alphabet.spelling[code][2] = alphabet.spelling[code][3] = 0
        alphabet.length[code] = 3 if kinds[code] == IS_SYMBOL else 1
        alphabet.is_usual &= alphabet.spelling[code][0] == usual_spelling(code)
        alphabet.is_usual &= alphabet.length[code] == 1


cdef inline uint8_t* put(uint8_t* out, uint32_t code) noexcept nogil:
    """Write one character from beyond ASCII as UTF-8."""
    cdef int extra = 1 + (code >= 0x800) + (code >= 0x10000), i
    out[0] = <uint8_t> ((0xFF80 >> extra) | (code >> 6 * extra))
    for i in range(extra):
        out[extra - i] = 0x80 | ((code >> 6 * i) & 0x3F)
    return out + extra + 1


cdef inline uint8_t* put_pairs(
    uint8_t* out, const character** cursor, const character* stop, const uint8_t* kinds
) noexcept nogil:
    """Write a run of unspaced characters, each with its marks, as overlapping pairs."""
    cdef const character* at = cursor[0]
    cdef uint8_t* last = out
    cdef Py_ssize_t seen = 0, size, i
    while at < stop:
        if kinds[at[0]] == IS_UNSPACED:
            if seen >= 2:
                size = out - last
                out[0] = 0
                for i in range(size):
                    out[1 + i] = last[i]
                out += 1 + size
            seen += 1
            last = out
            out = put(out, at[0])
        elif kinds[at[0]] == IS_MARK:
            out = put(out, at[0])
        elif kinds[at[0]] != IS_INVISIBLE:
            break
        at += 1
    cursor[0] = at
    return out


cdef inline bint space_ascii(uint8_t* out, const character* at) noexcept nogil:
    """Write a block of characters in the usual alphabet, and say whether they were all ASCII."""
    cdef uint8_t[BLOCK] spelt
    cdef character together = 0
    cdef int i
    for i in range(BLOCK):
        spelt[i] = usual_spelling(<uint8_t> at[i])
        together |= at[i]
    memcpy(out, spelt, BLOCK)
    return together < 128


cdef inline uint8_t* space_characters(
    uint8_t* out, const character* at, const character* stop, const Alphabet* alphabet
) noexcept nogil:
    cdef const character* run
    cdef const character* next_block = at if alphabet.is_usual else stop
    cdef uint32_t code
    cdef uint8_t kind
    while at < stop:
        if at >= next_block:
            while stop - at > BLOCK and space_ascii(out, at):
                at, out = at + BLOCK, out + BLOCK
            next_block = at + min(stop - at, <Py_ssize_t> BLOCK)
        code = at[0]
        at += 1
        if code < 128:
            memcpy(out, alphabet.spelling[code], 4)
            out += alphabet.length[code]
            continue
        kind = alphabet.kinds[code]
        if kind == IS_LETTER or (kind == IS_MARK and (out - 1)[0] != 0):
            out = put(out, code)
        elif kind != IS_INVISIBLE:
            out[0] = 0
            out += 1
            if kind == IS_SYMBOL:
                out = put(out, code)
            elif kind == IS_UNSPACED:
                run = at - 1
                out = put_pairs(out, &run, stop, alphabet.kinds)
                at = run
            out[0] = 0
            out += 1
    return out


cdef inline Py_ssize_t space_out(
    uint8_t* out, const Text* text, Py_ssize_t start, Py_ssize_t stop, const Alphabet* alphabet
) noexcept nogil:
    """Write a gap and then the words of text[start:stop], and return the number of bytes."""
    cdef const uint8_t* narrow = <const uint8_t*> text.data
    cdef const uint16_t* middle = <const uint16_t*> text.data
    cdef const uint32_t* wide = <const uint32_t*> text.data
    out[0] = 0
    if text.width == 1:
        return space_characters(out + 1, narrow + start, narrow + stop, alphabet) - out
    if text.width == 2:
        return space_characters(out + 1, middle + start, middle + stop, alphabet) - out
    return space_characters(out + 1, wide + start, wide + stop, alphabet) - out
