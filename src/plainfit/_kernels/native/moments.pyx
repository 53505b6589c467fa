"""Means and centred sums of products, in one pass. The NumPy twin documents the arguments.

DEPTH shifted rows at a time go to a *panel*, with 8-bit values several rows to a lane. Tiles add
the lower triangle of its products to *running* sums of the panel's type, which are moved to the
float64 result before they can overflow or lose digits. A last column of ones makes the products
give the column sums too.

A tile's rows belong to a *group* of neighbouring columns. It passes over the panel's rows in which
that whole group is zero, as most are in images, counts and indicators.
"""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from plainfit._kernels.native.rows cimport (
    FLOAT32,
    INT8,
    UINT8,
    Rows,
    list_lines,
    load_rows,
    move_lines,
    rows_of,
)
from plainfit._kernels.native.tiles cimport (
    PACKED_BIAS,
    PACKED_BYTES,
    TILE_ROWS,
    TILE_VECTORS,
    VECTOR_BYTES,
    multiply,
    number,
    real,
    round_up,
)

include "memory.pxi"

cdef enum:
    DEPTH = 128
    RUN = 16  # panels in the running sums
    STRIP_BYTES = TILE_VECTORS * VECTOR_BYTES  # a tile's width
    STAGE_ROWS = 8  # that are converted together, and stay in the L1 cache

cdef struct Table:
    Rows X, y
    const double* weights
    Py_ssize_t width  # of X and y together

cdef struct Sums:
    Py_ssize_t width, first, stride, groups, panels
    void* panel  # (DEPTH, stride)
    void* running  # for each strip of columns, the rows from its diagonal down
    double* products  # (width, width), of which rows and columns from `first` are wanted
    Py_ssize_t products_row
    double* column_sums
    int32_t* steps  # (groups, DEPTH): where in the panel each group is not all zeros
    int32_t* step_counts
    bint skipping
    const char** ahead  # the cache lines of the rows for the next panel
    Py_ssize_t lines, panel_step


cdef Table table_of(X, y, const double[::1] weights) except *:
    cdef Table table
    table.X = table.y = rows_of(X)
    if y is None:
        table.y.width = 0
    else:
        table.y = rows_of(y)
    table.weights = NULL
    if weights is not None:
        table.weights = &weights[0]
    table.width = table.X.width + table.y.width
    return table


cdef void load(
    real* out, Py_ssize_t out_row, const Table* table, Py_ssize_t start, Py_ssize_t count,
    const real* shift,
) noexcept nogil:
    cdef const Rows* rows
    cdef int part
    for part in range(2 if table.y.width else 1):
        rows = &table.y if part else &table.X
        load_rows(out, out_row, rows, start, count, shift)
        out += rows.width
        shift += rows.width


cdef Sums sums_for(
    const Table* table, Py_ssize_t item_size, Py_ssize_t panel_rows, double[::1] column_sums,
    double[:, :] products, Py_ssize_t first, Memory memory,
) except *:
    cdef Py_ssize_t width = table.width, strip = STRIP_BYTES // item_size, cells = 0, left = 0
    cdef Sums sums
    sums.width, sums.first, sums.panels, sums.column_sums = width, first, 0, &column_sums[0]
    sums.products, sums.products_row = &products[0, 0], products.strides[0] // 8
    # An odd number of cache lines to a row spreads a strip evenly over the cache.
    sums.stride = round_up(width + 1, 64 // item_size)
    if width > strip:
        sums.stride |= 64 // item_size
    sums.groups = width // TILE_ROWS + 1
    while left < width:
        cells += (width + 1 - max(left, first)) * strip
        left += strip
    sums.panel = memory.zeros(DEPTH * sums.stride * item_size)
    sums.running = memory.zeros(cells * item_size)
    sums.steps = <int32_t*> memory.zeros(sums.groups * (DEPTH + 1) * sizeof(int32_t))
    sums.step_counts = sums.steps + sums.groups * DEPTH
    sums.lines = DEPTH * min(cells // (strip * TILE_ROWS) + 1, 3 * sums.groups)
    sums.ahead = <const char**> memory.zeros((sums.lines + DEPTH) * sizeof(char*))
    sums.panel_step = panel_rows * table.X.row_stride
    list_lines(sums.ahead, sums.lines, &table.X, panel_rows)
    return sums


cdef void product(
    number* c, const number* a, const number* b, Py_ssize_t stride, Py_ssize_t depth,
    Py_ssize_t rows, Py_ssize_t columns, const char** ahead, const int32_t* steps,
) noexcept nogil:
    cdef Py_ssize_t strip = STRIP_BYTES // sizeof(number)
    if steps:
        multiply(c, strip, a, 1, 1, b, 1, depth, rows, columns, True, ahead, steps)
    else:
        multiply(c, strip, a, 1, stride, b, stride, depth, rows, columns, True, ahead)


cdef inline Py_ssize_t group_end(const Sums* sums, Py_ssize_t group) noexcept nogil:
    """The short group comes first, where the triangle is narrow."""
    return sums.width + 1 - (sums.groups - 1 - group) * TILE_ROWS


cdef inline Py_ssize_t group_of(const Sums* sums, Py_ssize_t column) noexcept nogil:
    return sums.groups - 1 - (sums.width - column) // TILE_ROWS


cdef bint list_steps(Sums* sums, const number* panel, Py_ssize_t depth) noexcept nogil:
    """Find where each group is not all zeros, and say whether that saves enough work."""
    cdef Py_ssize_t stride = sums.stride, total = 0, saved = 0, group, count, k
    cdef const char* first
    cdef int32_t* steps
    cdef uint64_t word, bits
    cdef size_t i
    for group in range(group_of(sums, sums.first), sums.groups):
        first = <const char*> (panel + max(0, group_end(sums, group) - TILE_ROWS))
        steps, count = sums.steps + group * DEPTH, 0
        for k in range(depth):
            bits = 0
            for i in range(TILE_ROWS * sizeof(number) // 8):
                memcpy(&word, first + k * stride * sizeof(number) + 8 * i, 8)
                bits |= word
            steps[count] = <int32_t> (k * stride)
            count += bits != 0
        sums.step_counts[group] = <int32_t> count
        saved += depth - count
        total += depth
    return saved > 0.2 * total


cdef void add_panel(
    Sums* sums, const number* panel, const number* biased, Py_ssize_t depth, bint is_last
) noexcept nogil:
    """Add panel.T @ biased, on and below the diagonal."""
    cdef Py_ssize_t width = sums.width, strip = STRIP_BYTES // sizeof(number)
    cdef Py_ssize_t left = 0, fetched = 0, group, top, end, count
    cdef number* running = <number*> sums.running
    if sums.panels % RUN == 0 or sums.skipping:
        sums.skipping = list_steps(sums, panel, depth)
    move_lines(sums.ahead, sums.lines, sums.panel_step)
    while left < width:
        top = max(left, sums.first)
        for group in range(group_of(sums, top), sums.groups):
            end = group_end(sums, group)
            count = sums.step_counts[group] if sums.skipping else depth
            if count:
                product(
                    running, panel + top, biased + left, sums.stride, count, end - top,
                    min(strip, min(end, width) - left),
                    sums.ahead + fetched if fetched < sums.lines else NULL,
                    sums.steps + group * DEPTH if sums.skipping else NULL,
                )
            fetched += count
            running += (end - top) * strip
            top = end
        left += strip
    sums.panels += 1
    if is_last or sums.panels % RUN == 0:
        settle(sums, <number*> sums.running)


cdef void settle(Sums* sums, number* running) noexcept nogil:
    """Move the running sums to the result."""
    cdef Py_ssize_t width = sums.width, strip = STRIP_BYTES // sizeof(number), left = 0, i, j
    cdef double* row
    cdef bint is_first = sums.panels <= RUN
    while left < width:
        for i in range(max(left, sums.first), width + 1):
            row = (sums.products + i * sums.products_row if i < width else sums.column_sums) + left
            for j in range(min(strip, width - left)):
                row[j] = running[j] if is_first else row[j] + running[j]
            memset(running, 0, STRIP_BYTES)
            running += strip
        left += strip


cdef double add_floats(const Table* table, Sums* sums, const real* shift) noexcept nogil:
    """Return the sum of the weights."""
    cdef Py_ssize_t width = table.width, stride = sums.stride, start = 0, depth, i, j
    cdef real* panel = <real*> sums.panel
    cdef double total = 0
    cdef real root
    for i in range(DEPTH):
        panel[i * stride + width] = 1
    while start < table.X.count:
        depth = min(<Py_ssize_t> DEPTH, table.X.count - start)
        load(panel, stride, table, start, depth, shift)
        if table.weights:
            for i in range(depth):
                total += table.weights[start + i]
                root = <real> sqrt(table.weights[start + i])
                for j in range(width):
                    panel[i * stride + j] *= root
                panel[i * stride + width] = root
        start += depth
        add_panel(sums, panel, panel, depth, start == table.X.count)
    return total if table.weights else table.X.count


cdef bint pack_bytes(uint32_t* packed, const real* rows, Py_ssize_t stride) noexcept nogil:
    """Pack a few rows into one, and say whether all of their values were bytes."""
    cdef Py_ssize_t j
    cdef int i
    cdef uint32_t byte, lane, exact = 1
    cdef real value
    for j in range(stride):
        lane = 0
        for i in range(PACKED_BYTES):
            value = rows[i * stride + j]
            byte = <uint32_t> <int32_t> value & 255
            exact &= <real> <int32_t> byte == value
            lane |= byte << (i * 32 // PACKED_BYTES)
        packed[j] = lane
    return exact


cdef bint add_bytes(
    const Table* table, Sums* sums, const real* shift, real* stage, uint32_t* biased
) noexcept nogil:
    cdef Py_ssize_t stride = sums.stride, start = 0, depth = 0, count, i, j
    cdef uint32_t* panel = <uint32_t*> sums.panel
    cdef uint32_t top_bits = <uint32_t> PACKED_BIAS * 0x01010101U  # flipping them subtracts it
    while start < table.X.count:
        count = min(<Py_ssize_t> STAGE_ROWS, table.X.count - start)
        load(stage, stride, table, start, count, shift)
        memset(stage + count * stride, 0, (STAGE_ROWS - count) * stride * sizeof(real))
        for i in range(count):
            stage[i * stride + table.width] = 1
        for i in range((count + PACKED_BYTES - 1) // PACKED_BYTES):
            if not pack_bytes(panel + depth * stride, stage + i * PACKED_BYTES * stride, stride):
                return False
            if PACKED_BIAS:
                for j in range(depth * stride, (depth + 1) * stride):
                    biased[j] = panel[j] ^ top_bits
            depth += 1
        start += count
        if depth == DEPTH or start == table.X.count:
            add_panel(
                sums, <int32_t*> panel, <int32_t*> (biased if PACKED_BIAS else panel), depth,
                start == table.X.count,
            )
            depth = 0
    return True


cdef void centre(Sums* sums, double total, bint exact) noexcept nogil:
    """Turn the sums about the shift into the mean, and the whole symmetric matrix about it."""
    cdef Py_ssize_t width = sums.width, step = sums.products_row, top, i, j
    cdef double bias = PACKED_BIAS if exact else 0, own
    cdef double* column_sums = sums.column_sums
    cdef double* products = sums.products
    cdef double* row
    for i in range(width):
        column_sums[i] += bias * total
    for i in range(sums.first, width):
        row, own = products + i * step, column_sums[i]
        if exact:  # whole numbers below 2**53, so only the division rounds
            for j in range(i + 1):
                row[j] = (total * (row[j] + bias * own) - own * column_sums[j]) / total
        else:
            own /= total
            for j in range(i + 1):
                row[j] -= own * column_sums[j]
    for i in range(width):
        column_sums[i] /= total
    for top in range(sums.first, width, 8):  # a cache line of each row at a time
        for j in range(min(top + 8, width)):
            for i in range(max(top, j + 1), min(top + 8, width)):
                products[j * step + i] = products[i * step + j]


def centred_squares(
    X, y, const double[::1] weights, const double[::1] shift, double[::1] offset,
    double[::1] squares,
):
    cdef Memory memory = Memory()
    cdef Table table = table_of(X, y, weights)
    cdef Py_ssize_t width = table.width, stride = round_up(width, 8), start = 0, count, i, j
    cdef double* stage = <double*> memory.zeros(STAGE_ROWS * stride * sizeof(double))
    cdef double total = 0, weight
    cdef double* sums = &offset[0]
    cdef double* squared = &squares[0]
    cdef const double* row
    with nogil:
        for j in range(width):
            sums[j] = squared[j] = 0
        while start < table.X.count:
            count = min(<Py_ssize_t> STAGE_ROWS, table.X.count - start)
            load(stage, stride, &table, start, count, &shift[0])
            for i in range(count):
                weight = table.weights[start + i] if table.weights else 1
                total += weight
                row = stage + i * stride
                for j in range(width):
                    sums[j] += weight * row[j]
                    squared[j] += weight * row[j] * row[j]
            start += count
        for j in range(width):
            squared[j] -= sums[j] * (sums[j] / total)
            sums[j] /= total


def centred_products(
    X, y, const double[::1] weights, const double[::1] shift, double[::1] offset,
    double[:, :] products, bint single, Py_ssize_t first=0,
):
    cdef Memory memory = Memory()
    cdef Table table = table_of(X, y, weights)
    cdef Sums sums = sums_for(&table, 4 if single else 8, DEPTH, offset, products, first, memory)
    cdef float* rounded = memory.floats(shift) if single else NULL
    cdef Py_ssize_t j
    with nogil:
        if single:
            centre(&sums, add_floats(&table, &sums, rounded), False)
            for j in range(table.width):
                offset[j] += rounded[j] - shift[j]
        else:
            centre(&sums, add_floats(&table, &sums, &shift[0]), False)


def byte_products(
    X, const double[::1] shift, double[::1] offset, double[:, :] products, Py_ssize_t first=0
):
    cdef Memory memory = Memory()
    cdef Table table = table_of(X, None, None)
    cdef Sums sums = sums_for(&table, 4, DEPTH * PACKED_BYTES, offset, products, first, memory)
    cdef void* stage = memory.zeros(STAGE_ROWS * sums.stride * sizeof(double))
    cdef uint32_t* biased = <uint32_t*> memory.zeros(DEPTH * sums.stride * 4 if PACKED_BIAS else 0)
    cdef float* rounded = memory.floats(shift)
    cdef bint exact
    with nogil:
        if table.X.kind in (UINT8, INT8, FLOAT32):
            exact = add_bytes(&table, &sums, rounded, <float*> stage, biased)
        else:
            exact = add_bytes(&table, &sums, &shift[0], <double*> stage, biased)
        if exact:
            centre(&sums, table.X.count, True)
    return exact
