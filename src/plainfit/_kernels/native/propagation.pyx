"""Forward and back propagation. The NumPy twin documents the arguments."""

from libc.string cimport memcpy

from plainfit._kernels.native.common.rows cimport Rows, rows_of
from plainfit._kernels.native.common.tiles cimport prefetch, round_up, splat_double, vdouble

import numpy as np

include "common/memory.pxi"
include "network/units.pxi"
include "network/batches.pxi"
include "network/updates.pxi"
include "network/products.pxi"
include "network/masked.pxi"
include "network/layers.pxi"
include "network/passes.pxi"
include "network/training.pxi"
include "network/prediction.pxi"

cdef extern from "simd.h" nogil:
    vdouble differs(vdouble a, vdouble b)


def predict(X, offset, list coefs, list intercepts, int hidden, int last, out):
    return Prediction(X, offset, coefs, intercepts, hidden, last, out).run()


cdef void add_columns(
    double* totals, const double* block, Py_ssize_t rows, Py_ssize_t width, const double* shift,
    const char* coming, Py_ssize_t lines,
) noexcept nogil:
    """Add a block to the three rows of totals, and meanwhile ask memory for `lines` more."""
    cdef Py_ssize_t lanes = LANES // 2, line = 0, left = 0, i
    cdef vdouble filled, sums, squares, value, zero
    while left < width:
        filled = sums = squares = splat_double(0)
        zero = -(<const vdouble*> (shift + left))[0]
        for i in range(rows):
            value = (<const vdouble*> (block + i * width + left))[0]
            filled += differs(value, zero)
            sums += value
            squares += value * value
            if line < lines:
                prefetch(coming + 64 * line)
                line += 1
        (<vdouble*> (totals + left))[0] += filled
        (<vdouble*> (totals + width + left))[0] += sums
        (<vdouble*> (totals + 2 * width + left))[0] += squares
        left += lanes


def column_sums(X, const double[::1] origin):
    cdef Rows rows = rows_of(X)
    cdef Py_ssize_t width = rows.width, padded = round_up(width, 8), start = 0, count
    cdef bint by_row = abs(rows.column_stride) <= abs(rows.row_stride)
    cdef Py_ssize_t height = max(4 if by_row else 16, 2048 // padded), line
    cdef Py_ssize_t lines = height * rows.row_stride // 64 if by_row else 0
    cdef Memory memory = Memory()
    cdef double* block = <double*> memory.zeros(8 * height * padded)
    cdef double* totals = <double*> memory.zeros(8 * 4 * padded)
    cdef double* shift = totals + 3 * padded
    memcpy(shift, &origin[0], 8 * width)
    with nogil:
        while start < rows.count:
            count = min(height, rows.count - start)
            load(block, padded, &rows, start, count, shift)
            add_columns(
                totals, block, count, padded, shift,
                rows.data + (start + 2 * height) * rows.row_stride, lines,
            )
            start += count
    result = np.empty((3, width))
    for line in range(3):
        memcpy(address(result[line]), totals + line * padded, 8 * width)
    return result
