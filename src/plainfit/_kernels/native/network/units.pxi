# What units do to their sums: activations, slopes and losses. Rows are padded to whole vectors.

from plainfit._kernels.native.common.tiles cimport (
    VECTOR_BYTES,
    splat_float,
    splat_int,
    vfloat,
    vint,
)

cdef extern from "simd.h" nogil:
    vfloat where_less(vfloat a, vfloat b, vfloat yes, vfloat no)

cdef enum:
    LANES = VECTOR_BYTES // 4
    ALIGN = 16  # as in networks.py
    NEXT_UNIT = ALIGN // LANES  # in vectors, where each unit has ALIGN rows side by side

# As in networks.py.
cdef enum Units:
    RELU, LOGISTIC, TANH, IDENTITY, SOFTMAX, ONE_AGAINST_REST


cdef inline vfloat larger(vfloat a, vfloat b) noexcept nogil:
    """The larger of the two, or `a` if either is NaN."""
    return where_less(a, b, b, a)


cdef inline vfloat exp_parts(vfloat x, vfloat* power) noexcept nogil:
    """For x <= 0, give exp(x) as power * (1 + result), where power is a whole power of two."""
    # Adding 1.5 * 2**23 rounds to a whole number, and leaves that in the low bits.
    cdef vfloat rounder = splat_float(12582912 + 127)
    x = larger(x, splat_float(-87))
    cdef vfloat rounded = x * splat_float(1.44269504) + rounder
    cdef vfloat twos = rounded - rounder
    cdef vfloat rest = x - twos * splat_float(0.693359375) + twos * splat_float(2.12194440e-4)
    (<vint*> power)[0] = ((<vint*> &rounded)[0] & splat_int(255)) << splat_int(23)
    cdef vfloat series = splat_float(1.0 / 5040) * rest + splat_float(1.0 / 720)
    series = series * rest + splat_float(1.0 / 120)
    series = series * rest + splat_float(1.0 / 24)
    series = series * rest + splat_float(1.0 / 6)
    series = series * rest + splat_float(0.5)
    return series * rest * rest + rest


cdef inline vfloat exp_negative(vfloat x) noexcept nogil:
    cdef vfloat power
    cdef vfloat part = exp_parts(x, &power)
    return power * part + power


cdef inline vfloat log_one_plus(vfloat x) noexcept nogil:
    """For x from 0 to 1, by the series of 2 atanh(x / (2 + x))."""
    cdef vfloat ratio = x / (splat_float(2) + x), series = splat_float(0)
    cdef int term
    for term in range(7):
        series = series * (ratio * ratio) + splat_float(2.0 / (13 - 2 * term))
    return series * ratio


cdef inline vfloat logarithm(vfloat x) noexcept nogil:
    """For x >= 1, or NaN."""
    cdef vint bits = (<vint*> &x)[0]
    cdef vint exponent = bits >> splat_int(23) | splat_int(0x4B000000)  # 2**23 + 127 + it
    cdef vint fraction = bits & splat_int(0x7FFFFF) | splat_int(0x3F800000)  # from 1 to 2
    cdef vfloat twos = (<vfloat*> &exponent)[0] - splat_float(8388608 + 127) + (x - x)
    return twos * splat_float(0.69314718) + log_one_plus((<vfloat*> &fraction)[0] - splat_float(1))


cdef inline vfloat softplus(vfloat x) noexcept nogil:
    """log(1 + exp(x))"""
    return larger(x, splat_float(0)) + log_one_plus(exp_negative(-larger(x, -x)))


cdef inline vfloat activation(vfloat z, Units units) noexcept nogil:
    cdef vfloat zero = splat_float(0), one = splat_float(1), small, power
    if units == RELU:
        return larger(z, zero)
    if units == LOGISTIC:
        small = exp_negative(-larger(z, -z))
        return where_less(z, zero, small, one) / (one + small)
    if units == TANH:
        # exp(-2|z|) - 1, without the cancellation near zero.
        small = exp_parts(splat_float(-2) * larger(z, -z), &power)
        small = power * small + (power - one)
        return where_less(z, zero, small, -small) / (splat_float(2) + small)
    return z


cdef inline vfloat slope(vfloat output, Units units) noexcept nogil:
    """The derivative of an activation, from its output."""
    cdef vfloat zero = splat_float(0), one = splat_float(1)
    if units == RELU:
        return where_less(zero, output, one, zero)
    if units == LOGISTIC:
        return output * (one - output)
    return one - output * output if units == TANH else one


# Below, a lane is a row, and z[u * NEXT_UNIT] holds the sums of unit u. `label` is the unit that
# should be on. Each loss leaves its derivative in the place of the sums.

cdef inline vfloat if_on(vfloat label, Py_ssize_t unit, vfloat yes, vfloat no) noexcept nogil:
    cdef vfloat gap = label - splat_float(unit)
    return where_less(gap * gap, splat_float(1), yes, no)


cdef inline vfloat largest_sum(const vfloat* z, Py_ssize_t units) noexcept nogil:
    cdef vfloat top = z[0]
    cdef Py_ssize_t u
    for u in range(1, units):
        top = larger(top, z[u * NEXT_UNIT])
    return top


cdef inline vfloat softmax_loss(vfloat* z, Py_ssize_t units, vfloat label) noexcept nogil:
    cdef vfloat top = largest_sum(z, units), total = splat_float(0), chosen = top, share
    cdef Py_ssize_t u
    for u in range(units):
        chosen = if_on(label, u, z[u * NEXT_UNIT], chosen)
        z[u * NEXT_UNIT] = exp_negative(z[u * NEXT_UNIT] - top)
        total += z[u * NEXT_UNIT]
    cdef vfloat inverse = splat_float(1) / total
    for u in range(units):
        share = z[u * NEXT_UNIT] * inverse
        z[u * NEXT_UNIT] = if_on(label, u, share - splat_float(1), share)
    return logarithm(total) + (top - chosen)


cdef inline vfloat logistic_loss(vfloat* z, Py_ssize_t units, vfloat label) noexcept nogil:
    cdef vfloat loss = splat_float(0), sign, wrongness
    cdef Py_ssize_t u
    for u in range(units):
        sign = if_on(label, u, splat_float(-1), splat_float(1))
        wrongness = sign * z[u * NEXT_UNIT]
        loss += softplus(wrongness)
        z[u * NEXT_UNIT] = sign * activation(wrongness, LOGISTIC)
    return loss


cdef inline void to_odds(vfloat* z, Py_ssize_t units, Units kind) noexcept nogil:
    """Replace sums by numbers in proportion to the probabilities, the largest of which is 1."""
    cdef Py_ssize_t u
    for u in range(units if kind == ONE_AGAINST_REST else 0):
        z[u * NEXT_UNIT] = -softplus(-z[u * NEXT_UNIT])
    cdef vfloat top = largest_sum(z, units), gap
    for u in range(units):
        gap = z[u * NEXT_UNIT] - top
        z[u * NEXT_UNIT] = where_less(gap, splat_float(-87), splat_float(0), exp_negative(gap))


cdef inline float squared_loss(
    float* delta, const float* sums, Py_ssize_t units, const float* targets, float gain
) noexcept nogil:
    """Of one row. `delta` receives `gain` times its derivative."""
    cdef Py_ssize_t j
    cdef float loss = 0, error
    for j in range(units):
        error = sums[j] - targets[j]
        loss += error * error
        delta[j] = gain * error
    return loss / 2
