# Asking memory early for rows that the processor cannot foresee.

from plainfit._kernels.native.common.tiles cimport prefetch


cdef inline void send_for(const void* start, Py_ssize_t size, Py_ssize_t most) noexcept nogil:
    """Ask for up to `most` bytes of a shuffled row: the processor itself follows a longer one."""
    cdef Py_ssize_t byte
    for byte in range(0, min(size + 63, most), 64):
        prefetch(<const char*> start + byte)


cdef inline void read_ahead(
    const double* values, const char* indices, Py_ssize_t place, bint is_long
) noexcept nogil:
    """Ask for what later CSR rows store: each row's end is a branch that hides the run."""
    place += 512
    prefetch(values + place)
    prefetch(values + place + 8)
    prefetch(values + place + 16)
    prefetch(indices + place * (8 if is_long else 4))
    prefetch(indices + place * (8 if is_long else 4) + 64)
