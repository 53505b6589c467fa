"""Gradient descent on least squares. The NumPy twin documents the arguments.

Dense rows go in groups: one sweep finds a group's errors, and a second, while the rows are still
in the cache, adds them to the gradient. So X is read from memory once, where BLAS reads it twice.
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from plainfit._kernels.native.rows cimport FLOAT64, Rows, load_rows, rows_of
from plainfit._kernels.native.tiles cimport (
    VECTOR_BYTES,
    dot,
    lane_sum,
    prefetch,
    splat_double,
    vdouble,
)

import numpy as np

cdef enum:
    GROUP = 4
    LOOK_AHEAD = 12  # shuffled rows are fetched this many rows before they are needed
    PREFETCH_BYTES = 1024  # of each row: the processor itself follows a longer one


cdef struct Column:
    # One sparse column's part in a run of minibatches, kept together for the cache.
    double value, drift, scale


cdef class Table:
    """X, dense or CSR, with what goes with it."""

    cdef Py_ssize_t count, width, targets
    cdef const double* y
    cdef const double* weights
    cdef const double* centre
    cdef bint is_sparse
    # Dense: rows that are not plain float64 are converted into `stage`, a group at a time.
    cdef Rows rows
    cdef bint in_place
    cdef double[:, ::1] stage
    # Sparse:
    cdef const double* values
    cdef const char* indices
    cdef const char* starts
    cdef bint long_indices

    def __cinit__(
        self, X, const double[:, ::1] y, const double[::1] weights, const double[::1] centre
    ):
        self.count, self.width = X.shape
        if y is not None:
            self.y, self.targets = &y[0, 0], y.shape[1]
        if weights is not None:
            self.weights = &weights[0]
        self.centre = &centre[0]
        self.is_sparse = not isinstance(X, np.ndarray)
        if self.is_sparse:
            self.values = <const double*> rows_of(X.data).data
            self.indices = rows_of(X.indices).data
            self.starts = rows_of(X.indptr).data
            self.long_indices = X.indices.itemsize == 8
        else:
            self.rows = rows_of(X)
            self.in_place = self.rows.kind == FLOAT64 and self.rows.column_stride == sizeof(double)
            if not self.in_place:
                self.stage = np.zeros((GROUP + 1, self.width))


cdef inline Py_ssize_t at(const char* indices, Py_ssize_t place, bint is_long) noexcept nogil:
    return (<const int64_t*> indices)[place] if is_long else (<const int32_t*> indices)[place]


cdef inline double error_of(
    Table table, Py_ssize_t row, Py_ssize_t target, double level
) noexcept nogil:
    """The error that a row would have if its slopes added nothing."""
    return level - table.y[row * table.targets + target] if table.y else level


cdef inline double weight_of(Table table, Py_ssize_t row) noexcept nogil:
    return table.weights[row] if table.weights else 1


cdef inline void fetch(const void* start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t byte
    for byte in range(0, min(size + 63, <Py_ssize_t> PREFETCH_BYTES), 64):
        prefetch(<const char*> start + byte)


cdef const double* staged_row(Table table, Py_ssize_t row, int slot) noexcept nogil:
    load_rows(&table.stage[slot, 0], table.width, &table.rows, row, 1, &table.stage[GROUP, 0])
    return &table.stage[slot, 0]


cdef inline void add_group(
    Table table, const Py_ssize_t* rows, int size, Py_ssize_t targets, const double* theta,
    double* sums,
) noexcept nogil:
    """Add dense rows to the squared errors and the gradient. `size` is a constant at the call."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(double), width = table.width
    cdef Py_ssize_t vectors = width // lanes, target, v, j
    cdef const double* centre = table.centre
    cdef const double* x[GROUP]
    cdef vdouble dots[GROUP]
    cdef double errors[GROUP]
    cdef vdouble middle, total
    cdef double weighted
    cdef int i
    for i in range(size):
        if table.in_place:
            x[i] = <const double*> (table.rows.data + rows[i] * table.rows.row_stride)
        else:
            x[i] = staged_row(table, rows[i], i)
    for target in range(targets):
        for i in range(size):
            dots[i] = splat_double(0)
        for v in range(vectors):
            middle = (<const vdouble*> centre)[v]
            for i in range(size):
                dots[i] += ((<const vdouble*> x[i])[v] - middle) * (<const vdouble*> (theta + 1))[v]
        for i in range(size):
            errors[i] = error_of(table, rows[i], target, theta[0]) + lane_sum(dots[i])
        for j in range(vectors * lanes, width):
            for i in range(size):
                errors[i] += (x[i][j] - centre[j]) * theta[1 + j]
        for i in range(size):
            weighted = errors[i] * weight_of(table, rows[i])
            sums[0] += weighted * errors[i]
            sums[1] += weighted
            errors[i] = weighted
        for v in range(vectors):
            middle, total = (<const vdouble*> centre)[v], (<vdouble*> (sums + 2))[v]
            for i in range(size):
                total += ((<const vdouble*> x[i])[v] - middle) * splat_double(errors[i])
            (<vdouble*> (sums + 2))[v] = total
        for j in range(vectors * lanes, width):
            weighted = 0
            for i in range(size):
                weighted += (x[i][j] - centre[j]) * errors[i]
            sums[2 + j] += weighted
        theta += 1 + width
        sums += 2 + width


cdef void add_dense(
    Table table, const Py_ssize_t* order, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t length,
    Py_ssize_t targets, const double* theta, double* sums,
) noexcept nogil:
    """Add the rows order[start:stop], of `length` in all; with no order, the rows start:stop."""
    cdef Py_ssize_t rows[GROUP]
    cdef Py_ssize_t size, later, i
    while start < stop:
        size = GROUP if start + GROUP <= stop else 1
        for i in range(size):
            rows[i] = order[start + i] if order else start + i
            if start + i + LOOK_AHEAD < length:
                later = order[start + i + LOOK_AHEAD] if order else start + i + LOOK_AHEAD
                fetch(
                    table.rows.data + later * table.rows.row_stride,
                    table.width * table.rows.column_stride,
                )
                prefetch(table.y + later * table.targets if table.y else table.centre)
        if size == GROUP:
            add_group(table, rows, GROUP, targets, theta, sums)
        else:
            add_group(table, rows, 1, targets, theta, sums)
        start += size


cdef inline void add_sparse(
    Table table, Py_ssize_t target, const double* theta, double* sums, bint is_long
) noexcept nogil:
    """Add every row to one target's sums."""
    cdef const double* values = table.values
    cdef const char* indices = table.indices
    cdef double level = theta[0] - dot(theta + 1, table.centre, table.width)
    cdef double squares = 0, total = 0, error, weighted
    cdef Py_ssize_t row, first, last, p, j
    for row in range(table.count):
        first, last = at(table.starts, row, is_long), at(table.starts, row + 1, is_long)
        error = error_of(table, row, target, level)
        for p in range(first, last):
            error += values[p] * theta[1 + at(indices, p, is_long)]
        weighted = error * weight_of(table, row)
        squares += weighted * error
        total += weighted
        for p in range(first, last):
            sums[2 + at(indices, p, is_long)] += weighted * values[p]
    sums[0], sums[1] = squares, total
    for j in range(table.width):
        sums[2 + j] -= total * table.centre[j]


cdef void dense_minibatches(
    Table table, const Py_ssize_t[::1] order, Py_ssize_t batch_size, const double[::1] rates,
    const double* scales, const double* decay, double* theta, double* sums,
) noexcept nogil:
    cdef Py_ssize_t width = table.width, length = order.shape[0], step, start, stop, target, j
    cdef double* model
    cdef double* gradient
    cdef double rate, share
    for step in range(rates.shape[0]):
        start, stop = step * batch_size, min((step + 1) * batch_size, length)
        add_dense(table, &order[0], start, stop, length, table.targets, theta, sums)
        rate, share = rates[step], rates[step] / (stop - start)
        for target in range(table.targets):
            model, gradient = theta + target * (1 + width), sums + target * (2 + width) + 1
            model[0] -= share * scales[0] * gradient[0]
            gradient[0] = 0
            for j in range(1, 1 + width):
                model[j] -= share * scales[j] * gradient[j] + rate * decay[j - 1] * model[j]
                gradient[j] = 0


cdef inline void fetch_sparse(
    Table table, const Py_ssize_t* order, Py_ssize_t place, Py_ssize_t length
) noexcept nogil:
    """Fetch a later row's values, and where a still later one starts."""
    cdef Py_ssize_t size = 8 if table.long_indices else 4, row, first, count
    if place + 2 * LOOK_AHEAD < length:
        prefetch(table.starts + order[place + 2 * LOOK_AHEAD] * size)
        row = order[place + LOOK_AHEAD]
        first = at(table.starts, row, table.long_indices)
        count = at(table.starts, row + 1, table.long_indices) - first
        fetch(table.values + first, count * sizeof(double))
        fetch(table.indices + first * size, count * size)
        prefetch(table.y + row * table.targets)


cdef void sparse_minibatches(
    Table table, const Py_ssize_t[::1] order, Py_ssize_t batch_size, const double[::1] rates,
    const double* scales, double decay, Py_ssize_t target, double* theta, Column* columns,
    double* errors,
) noexcept nogil:
    """Step in time that depends only on the values stored in the batch.

    Decay and centring move every slope, but each along a fixed direction. So a slope is held as
    shrink * value + drifted * drift, and those two parts of a step change one number each.
    """
    cdef Py_ssize_t length = order.shape[0], step, start, stop, place, row, p, j
    cdef const char* starts = table.starts
    cdef const char* indices = table.indices
    cdef const double* values = table.values
    cdef bint is_long = table.long_indices
    cdef double shrink = 1, drifted = 0, centre_drift = 0
    cdef double at_centre = dot(theta + 1, table.centre, table.width)  # centre @ slopes
    cdef double on_value, on_drift, error, total, pull, share, kept
    cdef Column* column
    for j in range(table.width):
        columns[j] = Column(theta[1 + j], scales[1 + j] * table.centre[j], scales[1 + j])
        centre_drift += table.centre[j] * columns[j].drift
    for step in range(rates.shape[0]):
        start, stop = step * batch_size, min((step + 1) * batch_size, length)
        total = pull = 0
        for place in range(start, stop):
            fetch_sparse(table, &order[0], place, length)
            row = order[place]
            on_value = on_drift = 0
            for p in range(at(starts, row, is_long), at(starts, row + 1, is_long)):
                column = columns + at(indices, p, is_long)
                on_value += values[p] * column.value
                on_drift += values[p] * column.drift
            error = error_of(table, row, target, theta[0]) - at_centre
            error = (error + shrink * on_value + drifted * on_drift) * weight_of(table, row)
            errors[place - start] = error
            total += error
            pull += error * (on_drift - centre_drift)
        share, kept = rates[step] / (stop - start), 1 - rates[step] * decay
        theta[0] -= share * scales[0] * total
        at_centre = kept * at_centre - share * pull
        drifted = kept * drifted + share * total
        shrink *= kept
        if fabs(shrink) < 1e-100:
            for j in range(table.width):
                columns[j].value *= shrink
            shrink = 1
        share /= shrink
        for place in range(start, stop):
            row, error = order[place], share * errors[place - start]
            for p in range(at(starts, row, is_long), at(starts, row + 1, is_long)):
                column = columns + at(indices, p, is_long)
                column.value -= error * values[p] * column.scale
    for j in range(table.width):
        theta[1 + j] = shrink * columns[j].value + drifted * columns[j].drift


cdef inline double short_dot(const double* a, const double* b, Py_ssize_t length) noexcept nogil:
    """Each step waits for the last, so on few columns summing a vector's lanes is the delay."""
    if length >= 8:
        return dot(a, b, length)
    cdef double total = a[0] * b[0]
    cdef Py_ssize_t j
    for j in range(1, length):
        total += a[j] * b[j]
    return total


def moment_steps(
    const double[:, ::1] curvature, const double[:, ::1] cross, const double[::1] offset,
    const double[::1] y_mean, const double[::1] y_variance, const double[::1] rates,
    double[:, :, ::1] path, double[:, ::1] costs, double[:, ::1] gradient,
):
    cdef Py_ssize_t width = offset.shape[0], steps = path.shape[0], step, target, j
    cdef double bias, pull, cost
    cdef const double* theta
    with nogil:
        for step in range(steps):
            for target in range(path.shape[1]):
                theta = &path[step, target, 0]
                bias = theta[0] - y_mean[target] + short_dot(theta + 1, &offset[0], width)
                cost = y_variance[target]
                gradient[target, 0] = bias
                for j in range(width):
                    pull = short_dot(&curvature[j, 0], theta + 1, width) - cross[target, j]
                    cost += theta[1 + j] * (pull - cross[target, j])
                    gradient[target, 1 + j] = pull + bias * offset[j]
                costs[step, target] = (cost + bias * bias) / 2
                if step + 1 < steps:
                    for j in range(1 + width):
                        path[step + 1, target, j] = theta[j] - rates[j] * gradient[target, j]


def conjugate_step(
    const double[:, ::1] turn, const double[::1] scales, double flat, double[:, ::1] theta,
    double[:, ::1] gradient, double[:, ::1] direction, double[:, ::1] state,
):
    cdef Py_ssize_t size = scales.shape[0], target, j
    cdef double[::1] room = np.empty(size)
    cdef double* scaled = &room[0]
    cdef double* along
    cdef double steepness, curvature, length, kept
    with nogil:
        for target in range(theta.shape[0]):
            steepness, along = state[1, target], &direction[target, 0]
            if steepness == 0:
                continue
            for j in range(size):
                scaled[j] = along[j] / (scales[j] + (scales[j] == 0)) * (scales[j] > 0)
            curvature = dot(along, &turn[target, 0], size)
            state[2, target] = curvature / dot(along, scaled, size)
            if not state[2, target] > flat:
                state[1, target] = 0
                continue
            length = steepness / curvature
            for j in range(size):
                theta[target, j] += length * along[j]
                gradient[target, j] += length * turn[target, j]
                scaled[j] = scales[j] * gradient[target, j]
            state[0, target] -= length * steepness / 2
            state[1, target] = dot(&gradient[target, 0], scaled, size)
            kept = state[1, target] / steepness
            for j in range(size):
                along[j] = kept * along[j] - scaled[j]


def row_gradient(X, y, weights, centre, const double[:, ::1] theta, double[:, ::1] sums):
    cdef Table table = Table(X, y, weights, centre)
    cdef Py_ssize_t targets = theta.shape[0], target
    with nogil:
        memset(&sums[0, 0], 0, targets * (2 + table.width) * sizeof(double))
        if not table.is_sparse:
            add_dense(table, NULL, 0, table.count, table.count, targets, &theta[0, 0], &sums[0, 0])
        else:
            for target in range(targets):
                if table.long_indices:
                    add_sparse(table, target, &theta[target, 0], &sums[target, 0], True)
                else:
                    add_sparse(table, target, &theta[target, 0], &sums[target, 0], False)


def minibatch_steps(
    X, y, weights, centre, const Py_ssize_t[::1] order, Py_ssize_t batch_size,
    const double[::1] rates, const double[::1] scales, const double[::1] decay,
    double[:, ::1] theta,
):
    cdef Table table = Table(X, y, weights, centre)
    cdef Py_ssize_t width = table.width, target
    cdef double[::1] room = np.zeros(
        3 * width + batch_size if table.is_sparse else table.targets * (2 + width)
    )
    with nogil:
        if table.is_sparse:
            for target in range(table.targets):
                sparse_minibatches(
                    table, order, batch_size, rates, &scales[0], decay[0], target,
                    &theta[target, 0], <Column*> &room[0], &room[3 * width],
                )
        else:
            dense_minibatches(
                table, order, batch_size, rates, &scales[0], &decay[0], &theta[0, 0], &room[0]
            )


def stored_sums(X, weights, const double[::1] shift, double[:, ::1] sums):
    cdef Table table = Table(X, None, weights, shift)
    cdef bint is_long = table.long_indices
    cdef Py_ssize_t row, p, j
    cdef double weight, value
    with nogil:
        memset(&sums[0, 0], 0, 3 * table.width * sizeof(double))
        for row in range(table.count):
            weight = weight_of(table, row)
            for p in range(at(table.starts, row, is_long), at(table.starts, row + 1, is_long)):
                j = at(table.indices, p, is_long)
                value = table.values[p] - shift[j]
                sums[j, 0] += weight
                sums[j, 1] += weight * value
                sums[j, 2] += weight * value * value
