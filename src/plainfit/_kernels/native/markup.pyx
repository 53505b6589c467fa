"""HTML as text and tags. The twin documents the arguments, and its pattern is the grammar.

Tags are found in the source's UTF-8. That holds no NUL but its last byte, which stops every scan.
"""

from cpython.mem cimport PyMem_Free
from cpython.unicode cimport PyUnicode_AsUCS4Copy, PyUnicode_DecodeUTF8, PyUnicode_FromKindAndData
from libc.string cimport memcpy, strchr, strcspn, strlen, strspn, strstr

cdef enum:
    LONGEST_BLOCK = 13  # letters in a name


cdef struct Tag:
    const char* start  # at the end of the source if there are no more tags
    const char* name
    const char* attributes  # where the name ends
    const char* attributes_end
    const char* end


cdef inline char lower(char letter) noexcept:
    return letter + 32 if c"A" <= letter <= c"Z" else letter


cdef inline bint ends_name(char letter) noexcept:
    return letter in b"\0\t\n\v\f\r />"


cdef inline bint starts_with(const char* at, const char* word) noexcept:
    """Compare with a word in lower case, whatever the case of the source."""
    while word[0] and lower(at[0]) == word[0]:
        at, word = at + 1, word + 1
    return word[0] == 0


cdef inline bint is_named(const char* at, const char* name) noexcept:
    return starts_with(at, name) and ends_name(at[strlen(name)])


cdef inline const char* seek(const char* at, char letter) noexcept:
    """Return where `letter` comes next, or else the end of the source."""
    cdef const char* found = strchr(at, letter)
    return found if found else at + strlen(at)


cdef inline const char* past_bracket(const char* at) noexcept:
    at = seek(at, c">")
    return at + (at[0] != 0)


cdef const char* past_element(const char* at, const char* end_tag, bint ends_at_body) noexcept:
    while True:
        at = seek(at + 1, c"<")
        if at[0] == 0 or starts_with(at, end_tag):
            return past_bracket(at)
        if ends_at_body and starts_with(at, b"<body"):
            return at


cdef const char* past_comment(const char* inside) noexcept:
    cdef const char* at = inside
    if starts_with(at, b">") or starts_with(at, b"->"):
        return past_bracket(at)
    while at[0] and not (starts_with(at, b"-->") or starts_with(at, b"--!>")):
        at = seek(at + 1, c"-")
    return past_bracket(at)


cdef const char* past_attributes(const char* at) noexcept:
    cdef const char* quote
    while True:
        at += strcspn(at, b">=")
        if at[0] != c"=":
            return at
        at += 1
        at += strspn(at, b"\t\n\v\f\r ")
        quote = strchr(at + 1, at[0]) if at[0] in b"\"'" else NULL
        at = quote + 1 if quote else at


cdef Tag next_tag(const char* at) noexcept:
    cdef Tag tag
    while True:
        tag.start = at = seek(at, c"<")
        at += at[0] != 0
        tag.name = tag.attributes = tag.attributes_end = tag.end = at
        if is_named(at, b"script"):
            tag.end = past_element(at, b"</script", False)
        elif is_named(at, b"style"):
            tag.end = past_element(at, b"</style", True)
        elif is_named(at, b"title"):
            tag.end = seek(at, c"<")
        elif c"a" <= lower(at[at[0] == c"/"]) <= c"z":
            at += 1
            while not ends_name(at[0]):
                at += 1
            tag.attributes, tag.attributes_end = at, past_attributes(at)
            tag.end = tag.attributes_end + (tag.attributes_end[0] != 0)
        elif starts_with(at, b"!--"):
            tag.end = past_comment(at + 3)
        elif at[0] in b"!?/":
            tag.end = past_bracket(at)
        elif tag.start[0]:
            continue
        return tag


cdef bint is_block(const Tag* tag, const char* blocks) noexcept:
    cdef const char* name = tag.name + (tag.name[0] == c"/")
    cdef Py_ssize_t size = tag.attributes - name, i
    cdef char[LONGEST_BLOCK + 3] spaced
    if not 0 < size <= LONGEST_BLOCK:
        return False
    for i in range(size):
        spaced[1 + i] = lower(name[i])
    spaced[0], spaced[size + 1], spaced[size + 2] = c" ", c" ", 0
    return strstr(blocks, spaced) != NULL


cdef inline char* copy(char* out, const char* start, const char* end) noexcept:
    memcpy(out, start, end - start)
    return out + (end - start)


cdef inline str decode(const char* start, const char* end):
    return PyUnicode_DecodeUTF8(start, end - start, "surrogatepass")


def find_tags(source):
    cdef bytes utf8 = source.encode("utf-8", "surrogatepass")
    cdef list names = [], attributes = []
    cdef Tag tag = next_tag(utf8)
    while tag.start[0]:
        names.append(decode(tag.name, tag.attributes))
        attributes.append(decode(tag.attributes, tag.attributes_end))
        tag = next_tag(tag.end)
    return names, attributes


def strip_tags(source, blocks, list hidden):
    cdef bytes utf8 = source.encode("utf-8", "surrogatepass"), block_names = blocks.encode()
    cdef bytearray shown = bytearray(len(utf8)), attributes = bytearray(len(utf8))  # all NULs
    cdef char* shown_end = shown
    cdef char* attributes_end = attributes
    cdef Py_ssize_t number = 0, first = 0, last = -1
    cdef const char* at = utf8
    cdef Tag tag
    stretches = iter(hidden)
    while at[0]:
        tag = next_tag(at)
        if number > last:
            first, last = next(stretches, (len(utf8), len(utf8)))
        if number <= first:
            shown_end = copy(shown_end, at, tag.start)
        if number < first and is_block(&tag, block_names):
            shown_end += 1
        if tag.attributes < tag.attributes_end:
            if attributes_end != <char*> attributes:
                attributes_end[0] = c" "
                attributes_end += 1
            attributes_end = copy(attributes_end, tag.attributes, tag.attributes_end)
        at, number = tag.end, number + 1
    return decode(shown, shown_end), decode(attributes, attributes_end)


def collapse_spaces(text):
    cdef Py_UCS4* letters = PyUnicode_AsUCS4Copy(text)
    cdef Py_UCS4 letter, gap = 0
    cdef Py_ssize_t kept = 0
    for letter in letters[:len(text)]:
        if letter == 0:
            gap = ord("\n")
        elif letter.isspace():
            gap = gap if gap else ord(" ")
        else:
            if gap and kept:
                letters[kept] = gap
                kept += 1
            letters[kept], gap = letter, 0
            kept += 1
    try:
        return PyUnicode_FromKindAndData(sizeof(Py_UCS4), letters, kept)
    finally:
        PyMem_Free(letters)
