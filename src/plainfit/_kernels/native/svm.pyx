"""The passes that fit a linear support vector machine. The NumPy twin documents the arguments."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from plainfit._kernels.native.common.rows cimport FLOAT64, load_rows, rows_of
from plainfit._kernels.native.common.tiles cimport dot, multiply, prefetch, real
from plainfit._kernels.native.linear.cholesky cimport BAND, factorise, substitute
from plainfit._kernels.native.linear.svm_rows cimport (
    Row,
    Source,
    add_scaled,
    announce,
    entries_dot,
    entry,
    row_add,
    row_dot,
    row_norm,
    score_all_classes,
    sparse_row,
)

include "common/memory.pxi"

QUICK_SWEEPS = True

cdef enum:
    AHEAD = 6  # rows sent for before their turn
    DEPTH = 96  # dense rows multiplied at a time
    STRIP = 32  # columns multiplied at a time: DEPTH x STRIP stays in the L1 cache

cdef double ROUNDING = 1e-10
cdef double JITTER = 1e-13


cdef class Scratch(Memory):
    cdef double* data

    def __cinit__(self, Py_ssize_t size):
        self.data = <double*> self.zeros(size * sizeof(double))


cdef void load(const Source* source, Py_ssize_t i, double* out) noexcept nogil:
    load_rows(out, 0, &source.dense, i, 1, source.centre)


cdef inline Row fetch(const Source* source, Py_ssize_t i, double* buffer) noexcept nogil:
    if not source.centre:
        return sparse_row(source, i)
    cdef Row row = Row(source.width, source.width, NULL, buffer, 1.0, source.bias)
    if source.ready:
        row.values = <const double*> (source.dense.data + i * source.dense.row_stride)
    else:
        load(source, i, buffer)
    return row


cdef inline Row visit(
    const Source* source, const Py_ssize_t* rows, Py_ssize_t left, double* buffer
) noexcept nogil:
    """The first of the `left` rows that are still to be visited."""
    if left > AHEAD:
        announce(source, rows[AHEAD])
    return fetch(source, rows[0], buffer)


cdef class Table:
    cdef Source source
    cdef object arrays

    @staticmethod
    def dense(X, const double[::1] centre, double bias):
        cdef Table table = Table()
        table.arrays = X, centre
        table.source.width, table.source.bias = centre.shape[0], bias
        table.source.dense, table.source.centre = rows_of(X), &centre[0]
        table.source.ready = (
            table.source.dense.kind == FLOAT64
            and table.source.dense.column_stride == sizeof(double)
            and not centre.base.any()
        )
        return table

    @staticmethod
    def sparse(
        const int64_t[::1] indptr, const int32_t[::1] indices, const double[::1] values,
        const double[::1] row_scale, Py_ssize_t width, double bias,
    ):
        cdef Table table = Table()
        table.arrays = indptr, indices, values, row_scale
        table.source.width, table.source.bias = width, bias
        table.source.indptr, table.source.indices = &indptr[0], &indices[0]
        if values is not None:
            table.source.values = &values[0]
        if row_scale is not None:
            table.source.row_scale = &row_scale[0]
        return table

    cdef Scratch buffer(self):
        return Scratch(self.source.width if self.source.centre else 0)

    def norms(self, const Py_ssize_t[::1] rows, double[::1] out):
        cdef Scratch buffer = Scratch(self.source.width + 1)
        cdef Py_ssize_t k
        cdef Row row
        with nogil:
            for k in range(rows.shape[0]):
                row = fetch(&self.source, rows[k], buffer.data)
                out[rows[k]] = row_norm(&row, buffer.data)

    def scores(self, const Py_ssize_t[::1] rows, const double[::1] weights, double[::1] out):
        cdef Scratch buffer = self.buffer()
        cdef Py_ssize_t k
        cdef Row row
        with nogil:
            for k in range(rows.shape[0]):
                row = fetch(&self.source, rows[k], buffer.data)
                out[rows[k]] = row_dot(&row, &weights[0])

    def predict(
        self, Py_ssize_t start, const double[:, :] coef, const double[::1] intercepts,
        double[:, ::1] out,
    ):
        cdef Py_ssize_t classes = out.shape[1], i, k
        cdef Row row
        with nogil:
            if coef.strides[1] == sizeof(double):
                for k in range(classes):
                    for i in range(out.shape[0]):
                        row = sparse_row(&self.source, start + i)
                        out[i, k] = entries_dot(&row, &coef[k, 0]) + intercepts[k]
            else:
                for i in range(out.shape[0]):
                    row = sparse_row(&self.source, start + i)
                    memcpy(&out[i, 0], &intercepts[0], classes * sizeof(double))
                    score_all_classes(&row, &coef[0, 0], classes, &out[i, 0])

    def add_rows(self, const Py_ssize_t[::1] rows, const double[::1] factors, double[::1] out):
        cdef Scratch buffer = self.buffer()
        cdef Py_ssize_t k, count = rows.shape[0]
        cdef Row row
        with nogil:
            for k in range(count):
                row = visit(&self.source, &rows[k], count - k, buffer.data)
                row_add(&row, factors[rows[k]], &out[0])

    def add_squares(self, const Py_ssize_t[::1] rows, const double[::1] factors, double[::1] out):
        cdef Scratch buffer = self.buffer()
        cdef Py_ssize_t k, j, count = rows.shape[0]
        cdef double factor
        cdef Row row
        with nogil:
            for k in range(count):
                row = visit(&self.source, &rows[k], count - k, buffer.data)
                factor = factors[rows[k]]
                out[row.width] += factor * row.bias * row.bias
                for j in range(row.length):
                    out[row.columns[j] if row.columns else j] += factor * entry(&row, j) ** 2

    def add_projections(
        self, const Py_ssize_t[::1] rows, const double[::1] factors, const double[::1] direction,
        double[::1] out,
    ):
        cdef Scratch buffer = self.buffer()
        cdef Py_ssize_t k, count = rows.shape[0]
        cdef Row row
        with nogil:
            for k in range(count):
                row = visit(&self.source, &rows[k], count - k, buffer.data)
                row_add(&row, factors[rows[k]] * row_dot(&row, &direction[0]), &out[0])

    def add_products(
        self, const Py_ssize_t[::1] rows, const double[::1] factors, double[:, ::1] out
    ):
        if self.source.centre:
            return self.add_dense_products(rows, factors, out)
        cdef Py_ssize_t k, j, count = rows.shape[0]
        cdef Row row
        with nogil:
            for k in range(count):
                row = visit(&self.source, &rows[k], count - k, NULL)
                for j in range(row.length):
                    row_add(&row, factors[rows[k]] * entry(&row, j), &out[row.columns[j], 0])
                out[row.width, row.width] += factors[rows[k]] * row.bias * row.bias

    cdef add_dense_products(
        self, const Py_ssize_t[::1] rows, const double[::1] factors, double[:, ::1] out
    ):
        cdef Py_ssize_t size = out.shape[0], count = rows.shape[0]
        cdef Py_ssize_t band, top, depth, part, left, wide, k, j
        # An odd number of cache lines apart, the rows of the panel do not evict each other.
        cdef Py_ssize_t stride = out.shape[1] | 8
        cdef Scratch scratch = Scratch(min(count, <Py_ssize_t> DEPTH) * (stride + STRIP))
        cdef double* panel = scratch.data
        cdef double* strip = panel + min(count, <Py_ssize_t> DEPTH) * stride
        with nogil:
            for band in range((count + DEPTH - 1) // DEPTH):
                top = band * DEPTH
                depth = min(count - top, <Py_ssize_t> DEPTH)
                for k in range(depth):
                    if top + k + AHEAD < count:
                        announce(&self.source, rows[top + k + AHEAD])
                    load(&self.source, rows[top + k], panel + k * stride)
                    panel[k * stride + size - 1] = self.source.bias
                for part in range((size + STRIP - 1) // STRIP):
                    left = part * STRIP
                    wide = min(size - left, <Py_ssize_t> STRIP)
                    for k in range(depth):
                        for j in range(wide):
                            strip[k * STRIP + j] = (
                                factors[rows[top + k]] * panel[k * stride + left + j]
                            )
                    multiply(
                        &out[0, left], out.shape[1], panel, 1, stride, strip, STRIP, depth,
                        left + wide, wide, True,
                    )

    def sweep(
        self, const Py_ssize_t[::1] rows, const double[::1] signs, const double[::1] costs,
        const double[::1] norms, double[::1] pulls, double[::1] weights, bint squared,
        double stiffness, double stride, double drop_beyond, double[::1] urgencies,
    ):
        cdef Scratch buffer = self.buffer()
        cdef Py_ssize_t k, i, count = rows.shape[0]
        cdef double gap = 0, worst = 0
        cdef double slack, old, new, softness, ascent, curvature
        cdef Row row
        with nogil:
            for k in range(count):
                if k + 2 * AHEAD < count:
                    i = rows[k + 2 * AHEAD]
                    prefetch(&signs[i])
                    prefetch(&costs[i])
                    prefetch(&norms[i])
                    prefetch(&pulls[i])
                    if self.source.indptr:
                        prefetch(self.source.indptr + i)
                i = rows[k]
                row = visit(&self.source, &rows[k], count - k, buffer.data)
                slack = 1 - signs[i] * row_dot(&row, &weights[0])
                old = fabs(pulls[i])
                softness = 0.5 / costs[i] if squared else 0
                ascent = slack - softness * old
                if old == 0 and ascent <= 0 or not squared and old == costs[i] and ascent >= 0:
                    urgencies[k] = -1 if fabs(ascent) > drop_beyond else 0
                    continue
                gap += row_gap(slack, old, costs[i], squared)
                worst = max(worst, fabs(ascent))
                curvature = norms[i] + stiffness + softness
                urgencies[k] = ascent * ascent / curvature
                new = max(old + stride * ascent / curvature, 0.0)
                new = new if squared else min(new, costs[i])
                pulls[i] = signs[i] * new
                row.bias *= stiffness
                row_add(&row, signs[i] * (new - old), &weights[0])
        return gap, worst


cdef inline double row_loss(double slack, double cost, bint squared) noexcept nogil:
    cdef double excess = max(slack - ROUNDING, 0.0)
    return cost * excess * (excess if squared else 1.0)


cdef inline double row_gap(double slack, double pull, double cost, bint squared) noexcept nogil:
    cdef double conjugate = pull * pull / (4 * cost) if squared else 0
    return row_loss(slack, cost, squared) + conjugate - pull * slack


def assess(
    const double[::1] scores, const double[::1] signs, const double[::1] costs,
    const double[::1] pulls, bint squared,
):
    cdef double loss = 0, gap = 0, imbalance = 0, slack
    cdef Py_ssize_t i
    with nogil:
        for i in range(scores.shape[0]):
            if costs[i]:
                slack = 1 - signs[i] * scores[i]
                loss += row_loss(slack, costs[i], squared)
                gap += row_gap(slack, fabs(pulls[i]), costs[i], squared)
                imbalance += pulls[i]
    return loss, gap, imbalance


def inner(const double[::1] a, const double[::1] b):
    return dot(&a[0], &b[0], a.shape[0])


def advance(double[::1] vector, const double[::1] direction, double step):
    add_scaled(&vector[0], &direction[0], step, vector.shape[0])


def highest(const real[:, ::1] scores, Py_ssize_t[::1] out):
    cdef Py_ssize_t i, k, best
    cdef real most
    with nogil:
        for i in range(scores.shape[0]):
            best, most = 0, scores[i, 0]
            for k in range(1, scores.shape[1]):
                best += (k - best) * (scores[i, k] > most)  # a branch here could not be foreseen
                most = max(most, scores[i, k])
            out[i] = best


def respond(
    const double[::1] scores, const double[::1] signs, const double[::1] costs,
    const double[::1] targets, double slope, double cap, double[::1] pulls, double[::1] curvatures,
):
    cdef double share
    cdef Py_ssize_t i
    with nogil:
        for i in range(scores.shape[0]):
            share = slope * (targets[i] - signs[i] * scores[i])
            curvatures[i] = costs[i] * ((share > 0) & (share < cap))
            pulls[i] = signs[i] * costs[i] * min(max(share, 0.0), cap)


def probe(
    const double[::1] scores, const double[::1] signs, const double[::1] costs,
    const double[::1] targets, double slope, double cap, const double[::1] changes, double step,
):
    cdef double first = 0, second = 0, share, change
    cdef Py_ssize_t i
    with nogil:
        for i in range(scores.shape[0]):
            change = signs[i] * changes[i]
            share = slope * (targets[i] - signs[i] * scores[i] - step * change)
            first -= costs[i] * change * min(max(share, 0.0), cap)
            second += costs[i] * change * change * ((share > 0) & (share < cap))
    return first, slope * second


def solve(const double[:, ::1] products, const double[::1] ridge, double[::1] vector):
    cdef Py_ssize_t size = products.shape[0], stride = products.shape[1] | 8, i
    cdef Scratch scratch = Scratch(size * (stride + BAND))
    cdef double* upper = scratch.data
    with nogil:
        for i in range(size):
            memcpy(upper + i * stride + i, &products[i, i], (size - i) * sizeof(double))
            upper[i * stride + i] = fabs(products[i, i]) * (1 + JITTER) + ridge[i]
        factorise(upper, size, stride, upper + size * stride, &ridge[0])
        substitute(upper, size, stride, &vector[0])
