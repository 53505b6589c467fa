# Solving a positive definite system as U'U, on one thread and without the BLAS.
#
# U is found a band of rows at a time. Nearly all the work is one product, in which the band loses
# what the rows above it account for. Rows must be padded to whole vectors.

from libc.math cimport fabs, sqrt

from plainfit._kernels.native.common.tiles cimport dot, multiply
from plainfit._kernels.native.linear.svm_rows cimport add_scaled

cdef enum:
    BAND = 32
    DEPTH = 96


cdef inline void factorise(
    double* upper, Py_ssize_t size, Py_ssize_t stride, double* above, const double* ridge
) noexcept nogil:
    """Overwrite the upper triangle with U. `above` is scratch for size * BAND numbers."""
    cdef Py_ssize_t band, top, high, i, j
    cdef double* row
    cdef double scale
    for band in range((size + BAND - 1) // BAND):
        top = band * BAND
        high = min(size - top, <Py_ssize_t> BAND)
        for i in range(top):
            for j in range(high):
                above[i * BAND + j] = -upper[i * stride + top + j]
        for j in range((top + DEPTH - 1) // DEPTH):
            i = j * DEPTH
            multiply(
                upper + top * stride + top, stride, above + i * BAND, 1, BAND,
                upper + i * stride + top, stride, min(top - i, <Py_ssize_t> DEPTH), high,
                size - top, True,
            )
        for i in range(top, top + high):
            row = upper + i * stride
            for j in range(top, i):
                add_scaled(row + i, upper + j * stride + i, -upper[j * stride + i], size - i)
            # No exact pivot is below its ridge.
            row[i] = max(fabs(row[i]), ridge[i])
            scale = 1 / sqrt(row[i])
            for j in range(i, size):
                row[j] *= scale


cdef inline void substitute(
    const double* upper, Py_ssize_t size, Py_ssize_t stride, double* vector
) noexcept nogil:
    """Overwrite `vector` with x, where U'U x = vector."""
    cdef Py_ssize_t i
    for i in range(size):
        vector[i] /= upper[i * stride + i]
        add_scaled(vector + i + 1, upper + i * stride + i + 1, -vector[i], size - i - 1)
    for i in reversed(range(size)):
        vector[i] -= dot(upper + i * stride + i + 1, vector + i + 1, size - i - 1)
        vector[i] /= upper[i * stride + i]
