"""Numbers in text, correctly rounded. The twin of `records` states their grammar as a pattern."""

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport strtod
from libc.string cimport memcpy

from plainfit._kernels.native.common.bits cimport leading_zeros, load


cdef extern from * nogil:
    ctypedef unsigned long long uint128 "unsigned __int128"

cdef extern from "<strings.h>" nogil:
    int strncasecmp(const char* first, const char* second, size_t size)

cdef enum:
    LONGEST_NUMBER = 1000  # bytes
    EXACT_DIGITS = 19  # this many always fit in 64 bits
    EXACT_POWER = 22  # of ten, in a double
    POWERS = 64  # ten is tabulated from the power -POWERS up to POWERS

cdef enum Numeral:
    NO_NUMBER = 0
    UNMARKED = 1
    MARKED = 3  # it holds a decimal mark, or its digits are grouped


cdef struct Span:
    const uint8_t* start
    const uint8_t* end


cdef struct Marks:
    int point  # the decimal mark, or "0" if numbers must be whole
    int other  # the mark that may group thousands, as may ' and a space; 0 if nothing may


cdef struct Power:
    double value
    uint64_t head  # its first 64 bits, rounded down
    double unit  # what 2 ** 64 times the last of them is worth


cdef inline uint64_t every_byte(uint8_t byte) noexcept nogil:
    return 0x0101010101010101ULL * byte


cdef inline uint64_t non_digits(uint64_t digits) noexcept nogil:
    """Set the top bit of each byte that is over 9."""
    return (digits + every_byte(0x76) | digits) & every_byte(0x80)


cdef inline uint32_t value_of_four(uint32_t digits) noexcept nogil:
    """Join neighbours into numbers of two digits, and those into one."""
    return ((digits * (10 << 8 | 1) >> 8) & 0x00FF00FF) * (100 << 16 | 1) >> 16


cdef inline int value_of(uint64_t digits) noexcept nogil:
    return 10_000 * value_of_four(digits) + value_of_four(digits >> 32)


cdef inline uint64_t is_nonzero(uint64_t bits) noexcept nogil:
    return (bits | 0 - bits) >> 63


cdef inline double with_bits(double value, uint64_t more) noexcept nogil:
    """Set some bits, such as the sign, which a branch could not predict."""
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    bits |= more
    memcpy(&value, &bits, 8)
    return value


cdef inline uint64_t read_short(
    uint64_t word, uint64_t size, uint8_t point, double* out
) noexcept nogil:
    """Read up to eight characters with no sign or exponent, and return their Numeral.

    Nothing here branches or looks up, so a loop over it compiles to vector instructions.
    """
    cdef uint64_t digits = (word ^ every_byte(b"0")) << (64 - 8 * size & 63)
    cdef uint64_t mark = non_digits(digits) >> 7  # a 1 in the byte of the decimal mark
    cdef uint64_t is_marked = is_nonzero(mark)
    cdef uint64_t at_mark = (mark << 8) - mark, before = mark - is_marked
    cdef uint64_t faults = mark & before | (digits ^ every_byte(point ^ ord("0"))) & at_mark
    faults |= (size - 1 | size - 1 - is_marked) >> 3
    digits = (digits & before) << 8 | digits & ~(before | at_mark)
    out[0] = <double> value_of(digits) / value_of(mark | (1 - is_marked) << 56)
    return (1 + 2 * is_marked) & (is_nonzero(faults) - 1)


cdef inline bint read_byte(uint32_t word, uint32_t size, uint8_t* out) noexcept nogil:
    """Read up to four digits likewise, and tell whether they are a number up to 255."""
    cdef uint32_t digits = (word ^ 0x30303030) << (32 - 8 * size & 31)
    cdef uint32_t number = value_of_four(digits)
    out[0] = number
    return not ((digits + 0x76767676 | digits) & 0x80808080U | size - 1 >> 2 | number >> 8)


cdef inline int take_digits(Span* rest, uint64_t* value) noexcept nogil:
    """Move a run of digits from the start of `rest` to the end of `value`, and count them."""
    cdef const uint8_t* start = rest.start
    while rest.end - rest.start >= 8 and not non_digits(load(rest.start) ^ every_byte(b"0")):
        value[0] = value[0] * 100_000_000 + value_of(load(rest.start) ^ every_byte(b"0"))
        rest.start += 8
    while rest.start < rest.end and <uint8_t> (rest.start[0] - ord("0")) < 10:
        value[0] = value[0] * 10 + (rest.start[0] - ord("0"))
        rest.start += 1
    return rest.start - start


cdef inline bint take(Span* rest, int character) noexcept nogil:
    if rest.start == rest.end or rest.start[0] != character:
        return False
    rest.start += 1
    return True


cdef inline bint take_sign(Span* rest) noexcept nogil:
    """Pass over any sign, and tell whether it is a minus."""
    cdef uint8_t sign = rest.start[0] if rest.start < rest.end else 0
    rest.start += (sign == b"-") + (sign == b"+")
    return sign == b"-"


cdef inline int take_groups(Span* rest, int other, int n_first, uint64_t* value) noexcept nogil:
    """Take the groups after the first: 1,234,567 or, in India, 12,34,567. Return the number of
    digits so far, or -1 if they are wrongly grouped."""
    cdef int n_digits = n_first, size = 3
    cdef bint is_indian = False, has_commas = other == b","
    while True:
        if take(rest, b" ") or take(rest, b"'"):
            has_commas = False
        elif not take(rest, other):
            return n_digits if size == 3 and (has_commas or not is_indian) else -1
        if is_indian and size == 3:
            return -1
        size = take_digits(rest, value)
        is_indian = is_indian or (size == 2 and n_digits == n_first <= 2)
        if size != 3 and not (size == 2 and is_indian):
            return -1
        n_digits += size


cdef inline bint scale(uint64_t whole, int power, const Power* tens, double* out) noexcept nogil:
    """Find whole * 10 ** power, unless its rounding is too close to call."""
    # Up to 2 ** 53 would be exact, but that bound cuts through the numbers of 16 digits.
    if whole == 0 or (whole < 1ULL << 46 and -EXACT_POWER <= power <= EXACT_POWER):
        power = power if whole else 0
        out[0] = whole / tens[-power].value if power < 0 else whole * tens[power].value
        return True
    if not -POWERS <= power <= POWERS:
        return False
    # The exact product lies less than two units above `top`. If all of that range, and a little
    # below it, rounds to one double, so does the product.
    cdef int shift = leading_zeros(whole)
    cdef double unshift = with_bits(0, <uint64_t> (1024 - shift) << 52)  # 2 ** (1 - shift)
    cdef long long top = <uint128> (whole << shift) * tens[power].head >> 65
    out[0] = <double> top * tens[power].unit * unshift
    return <double> (top - 1) == <double> (top + 2)


cdef inline double scale_slowly(Span digits, long long power) noexcept nogil:
    cdef char[LONGEST_NUMBER + 32] text  # with no decimal mark, so the locale cannot matter
    cdef int size = 0
    while digits.start < digits.end:
        text[size] = digits.start[0]
        size += b"0" <= digits.start[0] <= b"9"
        digits.start += 1
    snprintf(text + size, 32, "e%lld", power)
    return strtod(text, NULL)


cdef inline Numeral read_number(
    Span rest, Marks marks, const Power* tens, double* out
) noexcept nogil:
    """Read any number, from a cell with no blanks round it."""
    if rest.end - rest.start > LONGEST_NUMBER:
        return NO_NUMBER
    cdef bint is_negative = take_sign(&rest), is_small, is_marked
    cdef Span digits = rest
    cdef uint64_t whole = 0, exponent = 0
    cdef int n_digits = take_digits(&rest, &whole), n_places = 0, size
    if marks.other and 1 <= n_digits <= 3 and digits.start[0] != b"0":
        n_digits = take_groups(&rest, marks.other, n_digits, &whole)
        if n_digits < 0:
            return NO_NUMBER
    is_marked = rest.start - digits.start > n_digits
    if take(&rest, marks.point):
        is_marked = True
        n_places = take_digits(&rest, &whole)
        n_digits += n_places
    if n_digits == 0:
        size, out[0] = digits.end - digits.start, -INFINITY if is_negative else INFINITY
        if (size == 3 or size == 8) and not strncasecmp(<char*> digits.start, "infinity", size):
            return UNMARKED
        return NO_NUMBER
    digits.end = rest.start
    cdef long long power = 0
    if take(&rest, b"e") or take(&rest, b"E"):
        is_small = take_sign(&rest)
        if not 1 <= take_digits(&rest, &exponent) <= 8:
            return NO_NUMBER
        power = -<long long> exponent if is_small else exponent
    if rest.start != rest.end:
        return NO_NUMBER
    power -= n_places
    while n_digits > EXACT_DIGITS and (digits.start[0] == b"0" or digits.start[0] == marks.point):
        n_digits -= digits.start[0] == b"0"
        digits.start += 1
    if n_digits > EXACT_DIGITS or not scale(whole, power, tens, out):
        out[0] = scale_slowly(digits, power)
    out[0] = with_bits(out[0], <uint64_t> is_negative << 63)
    return MARKED if is_marked else UNMARKED
