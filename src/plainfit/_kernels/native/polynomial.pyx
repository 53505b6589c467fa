"""Products of the values stored in each sparse row. The NumPy twin documents the arguments."""

from libc.stdint cimport int32_t

import numpy as np


def sparse_terms(
    const double[::1] factors, const int32_t[::1] columns, const int32_t[::1] starts,
    const int32_t[:, ::1] shifts, const int32_t[::1] row_starts, double[::1] values,
    int32_t[::1] terms,
):
    # For each value stored in a row, where its products begin in the latest degree.
    cdef Py_ssize_t[::1] firsts = np.empty(np.diff(starts).max(), np.intp)
    cdef Py_ssize_t row, degree, start, stored, place, end, first, i, k
    cdef int32_t shift
    cdef double factor
    with nogil:
        for row in range(starts.shape[0] - 1):
            start, stored, place = starts[row], starts[row + 1] - starts[row], row_starts[row]
            for i in range(stored):
                values[place], terms[place] = factors[start + i], columns[start + i]
                firsts[i] = place
                place += 1
            for degree in range(shifts.shape[0]):
                end = place
                for i in range(stored):
                    factor, shift = factors[start + i], shifts[degree, columns[start + i]]
                    first, firsts[i] = firsts[i], place
                    for k in range(first, end):
                        values[place], terms[place] = values[k] * factor, terms[k] + shift
                        place += 1
