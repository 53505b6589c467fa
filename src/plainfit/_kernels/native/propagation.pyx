"""Forward and back propagation. The NumPy twin documents the arguments."""

from plainfit._kernels.native.rows cimport Rows, rows_of

import numpy as np

include "network/units.pxi"
include "network/batches.pxi"
include "network/layers.pxi"
include "network/training.pxi"
include "network/prediction.pxi"


def predict(X, offset, list coefs, list intercepts, int hidden, int last, out):
    return Prediction(X, offset, coefs, intercepts, hidden, last, out).run()


def column_sums(X, const double[::1] origin):
    cdef Rows rows = rows_of(X)
    cdef Py_ssize_t width = rows.width, height = max(16, 2048 // width), start = 0, count, i, j
    cdef list owned = []
    cdef double* block = <double*> reserve(owned, 8 * height * width)
    result = np.zeros((3, width))
    cdef double* filled = <double*> address(result)
    cdef double* sums = filled + width
    cdef double* squares = sums + width
    cdef const double* shift = &origin[0]
    cdef const double* row
    if abs(rows.column_stride) <= abs(rows.row_stride):
        height = max(1, 2048 // width)
    with nogil:
        while start < rows.count:
            count = min(height, rows.count - start)
            load(block, width, &rows, start, count, shift)
            for i in range(count):
                row = block + i * width
                for j in range(width):
                    filled[j] += 1.0 if row[j] != -shift[j] else 0.0
                    sums[j] += row[j]
                    squares[j] += row[j] * row[j]
            start += count
    return result
