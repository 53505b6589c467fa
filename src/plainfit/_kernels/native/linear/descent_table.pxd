# The rows that descent reads, dense or sparse, with what goes with them.

from plainfit._kernels.native.common.rows cimport Rows, rows_of

cdef enum:
    LOOK_AHEAD = 12  # shuffled rows are fetched this many rows before they are needed
    PREFETCH_BYTES = 1024  # of each row

cdef struct Table:
    Py_ssize_t count, width, targets
    const double* y
    const double* weights
    const double* centre
    bint is_sparse, wants_gradient
    # Dense: rows that are not plain float64 are converted into `stage`, a few at a time.
    Rows rows
    double* stage
    # Sparse:
    const double* values
    const char* indices
    const char* starts
    bint long_indices


cdef inline Table table_of(
    X, const double[:, ::1] y, const double[::1] weights, const double[::1] centre
) except *:
    """Describe the rows. The caller keeps the arrays alive."""
    cdef Table table
    table.count, table.width = X.shape
    table.targets, table.centre, table.wants_gradient = 0, &centre[0], True
    table.y, table.weights, table.stage = NULL, NULL, NULL
    if y is not None:
        table.y, table.targets = &y[0, 0], y.shape[1]
    if weights is not None:
        table.weights = &weights[0]
    table.is_sparse = hasattr(X, "indptr")
    if table.is_sparse:
        table.values = <const double*> rows_of(X.data).data
        table.indices, table.starts = rows_of(X.indices).data, rows_of(X.indptr).data
        table.long_indices = X.indices.itemsize == 8
    else:
        table.rows = rows_of(X)
    return table


cdef inline double error_of(
    const Table* table, Py_ssize_t row, Py_ssize_t target, double level
) noexcept nogil:
    """The error that a row would have if its slopes added nothing."""
    return level - table.y[row * table.targets + target] if table.y else level


cdef inline double weight_of(const Table* table, Py_ssize_t row) noexcept nogil:
    return table.weights[row] if table.weights else 1
