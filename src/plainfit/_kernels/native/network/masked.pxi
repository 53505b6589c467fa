# Products that skip the zeros of A, such as blank pixels and the half of relu units that are off.
#
# The depth is taken 64 steps at a time. A block of B then stays in the L1 cache, and one word for
# each row of A marks the steps that matter. Sums run in the order of a tile's, so the choice
# between the two changes no result.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from plainfit._kernels.native.common.bits cimport count_bits, lowest_bit
from plainfit._kernels.native.common.tiles cimport aligned, splat_float, vfloat

cdef extern from "simd.h" nogil:
    uint64_t nonzero_lanes(vfloat x)

cdef enum:
    BLOCK = 64  # rows and columns of B
    MASKED_ROWS = 128  # of A, that meet a block
    PROBES = 16

cdef struct Matrix:
    const float* data
    Py_ssize_t stride, rows, depth


cdef inline uint64_t nonzero_bits(const float* values, Py_ssize_t count) noexcept nogil:
    """Of up to 64 values."""
    cdef uint64_t bits = 0
    cdef Py_ssize_t j
    if count == BLOCK:
        for j in range(BLOCK // LANES):
            bits |= nonzero_lanes((<const vfloat*> values)[j]) << j * LANES
        return bits
    for j in range(count // LANES):
        bits |= nonzero_lanes((<const vfloat*> values)[j]) << j * LANES
    for j in range(count // LANES * LANES, count):
        bits |= <uint64_t> (values[j] != 0) << j
    return bits


cdef bint has_many_zeros(Matrix a, Py_ssize_t width) noexcept nogil:
    """Tell, from a few stretches of A, whether skipping would pay for so many columns of B."""
    cdef Py_ssize_t vectors = (min(width, <Py_ssize_t> BLOCK) + LANES - 1) // LANES
    cdef Py_ssize_t filled = 0, probe
    if a.depth < BLOCK // 2 or a.rows < PROBES:
        return False
    for probe in range(PROBES):
        filled += count_bits(nonzero_lanes((<const vfloat*> (
            a.data + probe * a.stride + (a.depth - LANES) * probe // (PROBES - 1)
        ))[0]))
    # With its share of the masks and copies, a step costs about 5 vectors more than in a tile.
    return filled * (vectors + 5.5) < vectors * PROBES * LANES


cdef inline uint64_t take_step(
    vfloat* sums, uint64_t mask, const float* a, const float* block, int vectors
) noexcept nogil:
    """Take the first step that is marked, and return the others."""
    cdef size_t k = <unsigned> lowest_bit(mask)
    cdef const float* row = block + k * BLOCK
    cdef int v
    for v in range(vectors):
        sums[v] += splat_float(a[k]) * (<const vfloat*> row)[v]
    return mask & (mask - 1)


cdef inline Py_ssize_t masked_strip(
    float* c, Py_ssize_t c_row, Matrix a, const uint64_t* masks, const float* b, Py_ssize_t b_step,
    bint resume, int vectors,
) noexcept nogil:
    """Fill `vectors` (a constant) of each row of C, and return how many columns that is."""
    cdef float[BLOCK * BLOCK + 16] room
    cdef float* block = <float*> aligned(room)
    cdef vfloat[8] sums, others
    cdef Py_ssize_t i, other
    cdef uint64_t mask, other_mask
    cdef int v
    for i in range(a.depth):
        memcpy(block + i * BLOCK, b + i * b_step, 4 * vectors * LANES)
    # With few sums, each addition would wait for the last: take two rows together.
    cdef bint in_pairs = vectors <= 4
    i = 0
    while i < a.rows:
        other = min(i + in_pairs, a.rows - 1)
        mask, other_mask = masks[i], masks[other] if in_pairs else 0
        for v in range(vectors):
            sums[v] = (<vfloat*> (c + i * c_row))[v] if resume else splat_float(0)
            others[v] = (<vfloat*> (c + other * c_row))[v] if resume else splat_float(0)
        while mask and other_mask:
            mask = take_step(sums, mask, a.data + i * a.stride, block, vectors)
            other_mask = take_step(others, other_mask, a.data + other * a.stride, block, vectors)
        while mask:
            mask = take_step(sums, mask, a.data + i * a.stride, block, vectors)
        while other_mask:
            other_mask = take_step(others, other_mask, a.data + other * a.stride, block, vectors)
        for v in range(vectors):
            (<vfloat*> (c + i * c_row))[v] = sums[v]
            if in_pairs:
                (<vfloat*> (c + other * c_row))[v] = others[v]
        i = other + 1
    return vectors * LANES


cdef void masked_block(
    float* c, Py_ssize_t c_row, Matrix a, const float* b, Py_ssize_t b_step, Py_ssize_t width,
    bint resume,
) noexcept nogil:
    cdef uint64_t[MASKED_ROWS] masks
    cdef Py_ssize_t done, vectors, i
    for i in range(a.rows):
        masks[i] = nonzero_bits(a.data + i * a.stride, a.depth)
    while width > 0:
        vectors = (width + LANES - 1) // LANES
        if LANES < 16 and vectors >= 8:
            done = masked_strip(c, c_row, a, masks, b, b_step, resume, 8)
        elif LANES == 8 and vectors >= 6:
            done = masked_strip(c, c_row, a, masks, b, b_step, resume, 6)
        elif vectors >= 4:
            done = masked_strip(c, c_row, a, masks, b, b_step, resume, 4)
        elif LANES == 16 and vectors == 3:
            done = masked_strip(c, c_row, a, masks, b, b_step, resume, 3)
        elif vectors >= 2:
            done = masked_strip(c, c_row, a, masks, b, b_step, resume, 2)
        else:
            done = masked_strip(c, c_row, a, masks, b, b_step, resume, 1)
        c += done
        b += done
        width -= done


cdef void product(
    float* c, Py_ssize_t c_row, Matrix a, const float* b, Py_ssize_t b_step, Py_ssize_t width,
    Py_ssize_t piece=512,
) noexcept nogil:
    """C = A B, masked if that pays, or else as `dense_product` makes it."""
    cdef Matrix part = a
    cdef Py_ssize_t k, i
    if not has_many_zeros(a, width):
        dense_product(c, c_row, a.data, a.stride, 1, b, b_step, a.depth, a.rows, width, piece)
        return
    for i in range((a.rows + MASKED_ROWS - 1) // MASKED_ROWS):
        part.rows = min(<Py_ssize_t> MASKED_ROWS, a.rows - i * MASKED_ROWS)
        for k in range((a.depth + BLOCK - 1) // BLOCK):
            part.data = a.data + i * MASKED_ROWS * a.stride + k * BLOCK
            part.depth = min(<Py_ssize_t> BLOCK, a.depth - k * BLOCK)
            masked_block(
                c + i * MASKED_ROWS * c_row, c_row, part, b + k * BLOCK * b_step, b_step, width,
                k > 0,
            )
