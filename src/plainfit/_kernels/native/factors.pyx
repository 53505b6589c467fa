"""Triangular factors. The NumPy twin documents the arguments.

A QR takes the rows a panel at a time, small enough for the cache, and reflects each panel into the
triangle so far. The panel is stored by column, so every loop runs along whole vectors.
"""

from libc.math cimport copysign, sqrt

from plainfit._kernels.native.common.rows cimport Rows, load_columns, rows_of
from plainfit._kernels.native.common.tiles cimport (
    VECTOR_BYTES,
    aligned,
    dot,
    lane_sum,
    splat_double,
    vdouble,
)

import numpy as np

cdef enum:
    HEIGHT = 128  # of a panel
    GROUP = 4  # columns that are reflected together

cdef double TINY = 1e-300  # a smaller sum of squares has lost digits to underflow


def inverse_root(const double[:, :] products, const double[::1] least, double[:, ::1] root):
    cdef Py_ssize_t size = root.shape[0], k, i, j
    cdef double* row
    cdef double* later
    cdef double scale
    root[:, :] = products
    with nogil:
        for k in range(size):
            row = &root[k, 0]
            scale = 1 / sqrt(row[k]) if row[k] > least[k] else 0
            row[k] = 1
            for j in range(size):
                row[j] *= scale
            for i in range(k + 1, size):
                root[i, k] = 0
            for i in range(k + 1, size):
                later, scale = &root[i, 0], row[i]
                for j in range(size):
                    later[j] -= scale * row[j]
            for j in range(k + 1, size):
                row[j] = 0


cdef void load(double* panel, const Rows* rows, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    load_columns(panel, HEIGHT, rows, start, count)


cdef inline void reflect(
    const double* mirror, double head, double scale, double* columns, double* tops, int size
) noexcept nogil:
    """Reflect columns, with their cells in the triangle, in [head, mirror]. `size` is constant."""
    cdef Py_ssize_t vectors = HEIGHT * sizeof(double) // VECTOR_BYTES, v
    cdef vdouble sums[GROUP]
    cdef vdouble along
    cdef double share
    cdef int i
    for i in range(size):
        sums[i] = splat_double(0)
    for v in range(vectors):
        for i in range(size):
            sums[i] += (<const vdouble*> mirror)[v] * (<vdouble*> columns)[i * vectors + v]
    for i in range(size):
        share = (lane_sum(sums[i]) + head * tops[i]) * scale
        tops[i] -= share * head
        sums[i] = splat_double(share)
    for v in range(vectors):
        along = (<const vdouble*> mirror)[v]
        for i in range(size):
            (<vdouble*> columns)[i * vectors + v] -= sums[i] * along


cdef void fold_panel(double* panel, Py_ssize_t width, double* triangle) noexcept nogil:
    cdef Py_ssize_t k, j
    cdef double* mirror
    cdef double* row
    cdef double squares, length, head, scale
    for k in range(width):
        mirror, row = panel + k * HEIGHT, triangle + k * width
        squares = dot(mirror, mirror, HEIGHT)
        if squares < TINY:
            continue
        length = copysign(sqrt(row[k] * row[k] + squares), row[k])
        head, row[k] = row[k] + length, -length
        scale = 1 / length / head
        j = k + 1
        while j + GROUP <= width:
            reflect(mirror, head, scale, panel + j * HEIGHT, row + j, GROUP)
            j += GROUP
        while j < width:
            reflect(mirror, head, scale, panel + j * HEIGHT, row + j, 1)
            j += 1


def centred_factor(
    X, y, const double[::1] weights, const double[::1] shift, const double[::1] offset,
    double[:, ::1] factor,
):
    cdef Rows left = rows_of(X), right = left if y is None else rows_of(y)
    cdef Py_ssize_t width = shift.shape[0], start = 0, count, i, j
    cdef double[::1] room = np.zeros(width * HEIGHT + 8)
    cdef double* panel = <double*> aligned(&room[0])
    cdef double roots[HEIGHT]
    cdef double* column
    cdef bint is_weighted = weights is not None
    with nogil:
        factor[:, :] = 0
        while start < left.count:
            count = min(left.count - start, <Py_ssize_t> HEIGHT)
            load(panel, &left, start, count)
            if left.width < width:
                load(panel + left.width * HEIGHT, &right, start, count)
            for i in range(HEIGHT):
                roots[i] = 0 if i >= count else sqrt(weights[start + i]) if is_weighted else 1
            for j in range(width):
                column = panel + j * HEIGHT
                for i in range(HEIGHT):
                    column[i] = (column[i] - shift[j] - offset[j]) * roots[i]
            fold_panel(panel, width, &factor[0, 0])
            start += count
