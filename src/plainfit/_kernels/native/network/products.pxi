# Products of matrices whose rows are padded to ALIGN: tiled, listed, or by dot products.

from libc.string cimport memset

from plainfit._kernels.native.common.tiles cimport RESUME, multiply, round_up, splat_float, vfloat

cdef extern from "simd.h" nogil:
    vfloat interleave(vfloat a, vfloat b, int half)

cdef enum:
    NARROW = 4  # so few columns would waste most of a tile's lanes


cdef void dense_product(
    float* c, Py_ssize_t c_row, const float* a, Py_ssize_t a_row, Py_ssize_t a_step,
    const float* b, Py_ssize_t b_step, Py_ssize_t depth, Py_ssize_t rows, Py_ssize_t width,
    Py_ssize_t piece=512,
) noexcept nogil:
    """C = A B. Every row of A meets a `piece` of B's rows while that is in the cache."""
    cdef Py_ssize_t done = 0
    while done < depth or not done:
        multiply(
            c, c_row, a + done * a_step, a_row, a_step, b + done * b_step, b_step,
            min(piece, depth - done), rows, width, RESUME if done else 0,
        )
        done += piece


cdef inline void add_entry(
    vfloat* sums, Lists a, Py_ssize_t entry, const float* b, Py_ssize_t b_step, int vectors
) noexcept nogil:
    cdef const vfloat* row = <const vfloat*> (b + a.places[entry] * b_step)
    cdef int v
    for v in range(vectors):
        sums[v] += splat_float(a.values[entry]) * row[v]


cdef inline Py_ssize_t listed_tile(
    float* c, Py_ssize_t c_row, Lists a, const float* b, Py_ssize_t b_step, Py_ssize_t rows,
    bint any_order, int vectors,
) noexcept nogil:
    """Fill `vectors` (a constant) of each row of C, and return how many columns that is."""
    cdef vfloat[8] sums, others
    cdef Py_ssize_t i, entry, stop
    cdef int v
    for i in range(rows):
        entry, stop = a.starts[i], a.starts[i + 1]
        for v in range(vectors):
            sums[v] = others[v] = splat_float(0)
        # With few sums, each addition would wait for the last: alternate between two sets.
        while any_order and vectors <= 4 and entry + 1 < stop:
            add_entry(sums, a, entry, b, b_step, vectors)
            add_entry(others, a, entry + 1, b, b_step, vectors)
            entry += 2
        while entry < stop:
            add_entry(sums, a, entry, b, b_step, vectors)
            entry += 1
        for v in range(vectors):
            (<vfloat*> (c + i * c_row))[v] = sums[v] + others[v]
    return vectors * LANES


cdef void listed_product(
    float* c, Py_ssize_t c_row, Lists a, Py_ssize_t top, const float* b, Py_ssize_t b_step,
    Py_ssize_t rows, Py_ssize_t width, bint any_order,
) noexcept nogil:
    """C = A B, where the rows of A are the lists from `top` on."""
    cdef Py_ssize_t done
    a.starts += top
    while width > 0:
        if LANES < 16 and width >= 8 * LANES:
            done = listed_tile(c, c_row, a, b, b_step, rows, any_order, 8)
        elif width >= 4 * LANES:
            done = listed_tile(c, c_row, a, b, b_step, rows, any_order, 4)
        elif LANES == 16 and width == 3 * LANES:
            done = listed_tile(c, c_row, a, b, b_step, rows, any_order, 3)
        elif width >= 2 * LANES:
            done = listed_tile(c, c_row, a, b, b_step, rows, any_order, 2)
        else:
            done = listed_tile(c, c_row, a, b, b_step, rows, any_order, 1)
        c += done
        b += done
        width -= done


cdef inline float sum_of_lanes(vfloat x) noexcept nogil:
    cdef float* lanes = <float*> &x
    cdef float[4] four
    cdef int lane
    for lane in range(4):
        four[lane] = lanes[lane]
    for lane in range(4, LANES):
        four[lane % 4] += lanes[lane]
    return (four[0] + four[2]) + (four[1] + four[3])


cdef void narrow_product(
    float* c, Py_ssize_t c_row, const float* a, Py_ssize_t a_row, const float* transposed,
    Py_ssize_t depth, Py_ssize_t rows, Py_ssize_t width,
) noexcept nogil:
    """C = A B, from the transpose of B. A's padding may hold anything."""
    cdef Py_ssize_t last = (depth - 1) // LANES, i, j, v
    cdef vfloat lanes, used = splat_float(depth - last * LANES), sums
    cdef const vfloat* row
    cdef const vfloat* column
    for i in range(LANES):
        (<float*> &lanes)[i] = i
    for j in range(width):
        column = <const vfloat*> (transposed + j * round_up(depth, ALIGN))
        for i in range(rows):
            row = <const vfloat*> (a + i * a_row)
            sums = where_less(lanes, used, row[last] * column[last], splat_float(0))
            for v in range(last):
                sums += row[v] * column[v]
            c[i * c_row + j] = sum_of_lanes(sums)


cdef inline void interleave_halves(vfloat* out, const vfloat* square) noexcept nogil:
    """Done once for each bit of a lane's number, this transposes a square of vectors."""
    cdef int i
    for i in range(LANES // 2):
        out[2 * i] = interleave(square[i], square[i + LANES // 2], 0)
        out[2 * i + 1] = interleave(square[i], square[i + LANES // 2], 1)


cdef inline void transpose_square(
    float* out, Py_ssize_t out_row, const float* a, Py_ssize_t a_row, Py_ssize_t rows,
    Py_ssize_t columns,
) noexcept nogil:
    cdef vfloat[5][LANES] squares
    cdef int i, turns = 4 if LANES == 16 else 3 if LANES == 8 else 2
    for i in range(LANES):
        squares[0][i] = (<const vfloat*> (a + i * a_row))[0] if i < rows else splat_float(0)
    for i in range(turns):
        interleave_halves(squares[i + 1], squares[i])
    for i in range(LANES):
        if i < columns:
            (<vfloat*> (out + i * out_row))[0] = squares[turns][i]


cdef void transpose(
    float* out, Py_ssize_t out_row, const float* a, Py_ssize_t a_row, Py_ssize_t rows,
    Py_ssize_t columns,
) noexcept nogil:
    """out (columns, rows) = A.T, padded with zeros."""
    cdef Py_ssize_t i, j
    if min(rows, columns) <= NARROW:
        for j in range(columns):
            memset(out + j * out_row + round_up(rows, ALIGN) - ALIGN, 0, 4 * ALIGN)
        for i in range(rows if rows <= columns else 0):
            for j in range(columns):
                out[j * out_row + i] = a[i * a_row + j]
        for j in range(columns if rows > columns else 0):
            for i in range(rows):
                out[j * out_row + i] = a[i * a_row + j]
        return
    for i in range(round_up(rows, ALIGN) // LANES):
        for j in range((columns + LANES - 1) // LANES):
            transpose_square(
                out + (j * out_row + i) * LANES, out_row, a + (i * a_row + j) * LANES, a_row,
                rows - i * LANES, columns - j * LANES,
            )
