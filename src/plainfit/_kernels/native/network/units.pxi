# What units do to their sums: activations, slopes and losses. Rows are padded to whole vectors.

from libc.math cimport INFINITY, fabsf, log1pf, logf
from libc.stdint cimport int32_t

from plainfit._kernels.native.tiles cimport VECTOR_BYTES, splat_float, splat_int, vfloat, vint

cdef extern from "simd.h" nogil:
    vfloat where_less(vfloat a, vfloat b, vfloat yes, vfloat no)

cdef enum:
    LANES = VECTOR_BYTES // 4

# As in networks.py.
cdef enum Units:
    RELU, LOGISTIC, TANH, IDENTITY, SOFTMAX, ONE_AGAINST_REST

cdef float[16] LANE_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]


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


cdef inline vfloat first_lanes(vfloat x, Py_ssize_t count, float filling) noexcept nogil:
    return where_less((<vfloat*> LANE_NUMBERS)[0], splat_float(count), x, splat_float(filling))


cdef inline float fold_lanes(vfloat x, bint take_largest) noexcept nogil:
    """The sum of the lanes, or the largest."""
    cdef float* lanes = <float*> &x
    cdef float[4] four
    cdef int lane
    for lane in range(4):
        four[lane] = lanes[lane]
    for lane in range(4, LANES):
        if take_largest:
            four[lane % 4] = max(four[lane % 4], lanes[lane])
        else:
            four[lane % 4] += lanes[lane]
    if take_largest:
        return max(four[0], four[1], four[2], four[3])
    return (four[0] + four[1]) + (four[2] + four[3])


# Each loss takes one row's sums, and writes `gain` times its derivative to `delta`, whose padding
# stays zero. `label` is the unit that should be on.

cdef inline float softmax_loss(
    float* delta, const float* sums, Py_ssize_t units, int32_t label, float gain
) noexcept nogil:
    cdef Py_ssize_t vectors = (units + LANES - 1) // LANES, v
    cdef const vfloat* z = <const vfloat*> sums
    cdef vfloat* out = <vfloat*> delta
    cdef vfloat tops = splat_float(-INFINITY), totals = splat_float(0)
    for v in range(vectors):
        tops = larger(tops, first_lanes(z[v], units - v * LANES, -INFINITY))
    cdef float top = fold_lanes(tops, True)
    for v in range(vectors):
        out[v] = first_lanes(exp_negative(z[v] - splat_float(top)), units - v * LANES, 0)
        totals += out[v]
    cdef float total = fold_lanes(totals, False)
    for v in range(vectors):
        out[v] *= splat_float(gain / total)
    delta[label] -= gain
    return logf(total) + (top - sums[label])


cdef inline float logistic_loss(
    float* delta, const float* sums, Py_ssize_t units, int32_t label, float gain
) noexcept nogil:
    cdef Py_ssize_t v, j
    cdef float loss = 0, wrongness, small
    cdef float one = 1, zero = 0
    cdef vfloat z
    for v in range((units + LANES - 1) // LANES):
        z = (<const vfloat*> sums)[v]
        (<vfloat*> delta)[v] = first_lanes(exp_negative(-larger(z, -z)), units - v * LANES, 0)
    for j in range(units):
        wrongness, small = -sums[j] if j == label else sums[j], delta[j]
        loss += (wrongness + fabsf(wrongness)) / 2 + log1pf(small)
        delta[j] = (-gain if j == label else gain) * (
            (small if wrongness < zero else one) / (one + small)
        )
    return loss


cdef inline float squared_loss(
    float* delta, const float* sums, Py_ssize_t units, const float* targets, float gain
) noexcept nogil:
    cdef Py_ssize_t j
    cdef float loss = 0, error
    for j in range(units):
        error = sums[j] - targets[j]
        loss += error * error
        delta[j] = gain * error
    return loss / 2
