"""Means and centred sums of products, in one pass. The NumPy twin documents the arguments.

Rows travel through three buffers:

stage   A few rows, shifted and in float64, whatever their type was. It stays in the L1 cache.
panel   DEPTH rows of the columns that vary, cut into strips about one tile wide. A last column of
        ones makes the products give the column sums too. 8-bit values go several rows to a lane.
blocks  The upper triangle of the running sums, a strip by a strip at a time, always in float64.
"""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from plainfit._kernels.native.rows cimport Rows, load_rows, rows_of
from plainfit._kernels.native.tiles cimport (
    PACKED_BIAS,
    PACKED_BYTES,
    TILE_ROWS,
    TILE_VECTORS,
    VECTOR_BYTES,
    aligned,
    multiply,
    number,
    real,
    round_up,
)

cdef enum:
    STAGE_ROWS = 16
    DEPTH = 128
    WIDE = 128  # from this many columns, looking for constant ones saves more than it costs

cdef struct Table:
    Rows X, y
    const double* weights
    const double* shift
    Py_ssize_t width  # of X and y together
    Py_ssize_t stride  # of the stage
    double* stage
    int32_t* varying  # the columns that need products, and then the column of ones
    Py_ssize_t used  # how many those are

cdef struct Sums:
    Py_ssize_t strip, strips
    void* panel
    void* biased  # the panel as the right-hand side of a product
    void* scratch  # one block, in the panel's type
    double* blocks
    const char** ahead  # the cache lines of the rows for the next panel
    Py_ssize_t lines, panel_step


cdef class Memory:
    """Zeroed, aligned room that is freed with its owner."""
    cdef void* address

    def __dealloc__(self):
        free(self.address)

    cdef char* reserve(self, size_t size) except NULL:
        self.address = calloc(size + 64, 1)
        if self.address == NULL:
            raise MemoryError
        return <char*> aligned(self.address)


cdef Table table_of(
    X, y, const double[::1] weights, const double[::1] shift, Memory memory
) except *:
    cdef Table table
    table.X = table.y = rows_of(X)
    if y is None:
        table.y.width = 0
    else:
        table.y = rows_of(y)
    table.weights = NULL
    if weights is not None:
        table.weights = &weights[0]
    table.shift = &shift[0]
    table.width = table.X.width + table.y.width
    table.stride = round_up(table.width + 1, 8)
    table.stage = <double*> memory.reserve((STAGE_ROWS + 1) * table.stride * sizeof(double))
    table.varying = <int32_t*> (table.stage + STAGE_ROWS * table.stride)
    return table


cdef void load(
    double* out, Py_ssize_t out_row, const Rows* rows, Py_ssize_t start, Py_ssize_t count,
    const double* shift,
) noexcept nogil:
    load_rows(out, out_row, rows, start, count, shift)


cdef Py_ssize_t stage_rows(Table* table, Py_ssize_t start) noexcept nogil:
    """Fill the stage from row `start`, and return how many rows it got."""
    cdef Py_ssize_t count = min(<Py_ssize_t> STAGE_ROWS, table.X.count - start), n = table.X.width
    load(table.stage, table.stride, &table.X, start, count, table.shift)
    if table.y.width:
        load(table.stage + n, table.stride, &table.y, start, count, table.shift + n)
    return count


cdef void find_varying(Table* table) noexcept nogil:
    """List the columns that differ from the shift. Dense data shows that in its first rows."""
    cdef Py_ssize_t width = table.width, start = 0, count, i, j
    cdef int32_t* varies = table.varying
    cdef int32_t all_vary = width < WIDE
    cdef const double* row
    while start < table.X.count and not all_vary:
        count = stage_rows(table, start)
        for i in range(count):
            row = table.stage + i * table.stride
            for j in range(width):
                varies[j] |= row[j] != 0
        all_vary = 1
        for j in range(width):
            all_vary &= varies[j]
        start += count
    table.used = 0
    for j in range(width + 1):
        if all_vary or j == width or varies[j]:
            table.varying[table.used] = <int32_t> j
            table.used += 1


cdef Sums sums_for(
    const Table* table, Py_ssize_t item_size, Py_ssize_t panel_rows, Memory memory
) except *:
    cdef Sums sums
    # Narrow tiles go three to a strip, so that its height is a whole number of tiles as well.
    sums.strip = (4 if TILE_VECTORS == 4 else 6) * VECTOR_BYTES // item_size
    sums.strips = (table.used + sums.strip - 1) // sums.strip
    cdef Py_ssize_t panel_size = sums.strips * DEPTH * sums.strip * item_size
    cdef Py_ssize_t block_size = sums.strip * sums.strip * sizeof(double)
    cdef Py_ssize_t blocks = sums.strips * (sums.strips + 1) // 2
    # Each tile on the diagonal fetches DEPTH of them.
    sums.lines = DEPTH * (
        table.used // sums.strip * ((sums.strip + TILE_ROWS - 1) // TILE_ROWS)
        + (table.used % sums.strip + TILE_ROWS - 1) // TILE_ROWS
    )
    cdef char* room = memory.reserve(
        (blocks + 1) * block_size + 2 * panel_size + sums.lines * sizeof(char*)
    )
    sums.scratch = room
    sums.blocks = <double*> (room + block_size)
    sums.panel = room + (blocks + 1) * block_size
    sums.biased = <char*> sums.panel + panel_size
    sums.ahead = <const char**> (<char*> sums.biased + panel_size)
    sums.panel_step = panel_rows * table.X.row_stride
    list_lines(sums.ahead, sums.lines, &table.X, panel_rows)
    return sums


cdef void list_lines(
    const char** lines, Py_ssize_t room, const Rows* X, Py_ssize_t rows
) noexcept nogil:
    """List the cache lines of the first rows, spread evenly over the room."""
    cdef Py_ssize_t runs = 1, run_stride = 0, length = rows * X.row_stride, per_run, i, line
    if X.row_stride < X.column_stride:  # each column is a run of its own
        runs, run_stride = X.width, X.column_stride
    per_run = (length + 63) // 64
    if X.count <= rows or not 0 < runs * per_run <= room:
        runs = per_run = 0
    cdef double pace = <double> (runs * per_run) / room
    for i in range(room):
        line = <Py_ssize_t> (i * pace)
        lines[i] = X.data + (line // per_run * run_stride + line % per_run * 64 if line else 0)


cdef void product(
    number* c, const number* a, const number* b, Py_ssize_t strip, Py_ssize_t depth,
    Py_ssize_t rows, Py_ssize_t columns, const char** ahead,
) noexcept nogil:
    multiply(c, strip, a, 1, strip, b, strip, depth, rows, columns, False, ahead)


cdef void add_panel(
    Sums* sums, const number* left, const number* right, Py_ssize_t depth, Py_ssize_t used
) noexcept nogil:
    """blocks += left.T @ right, on and above the diagonal."""
    cdef Py_ssize_t strip = sums.strip, lanes = VECTOR_BYTES // sizeof(number)
    cdef Py_ssize_t down, across, rows, columns, top, skip, cell
    cdef number* scratch = <number*> sums.scratch
    cdef double* block = sums.blocks
    cdef const number* a
    cdef const number* b
    cdef const char** ahead = sums.ahead
    for cell in range(sums.lines):
        ahead[cell] = <const char*> (<size_t> ahead[cell] + sums.panel_step)
    for across in range(sums.strips):
        b = right + across * DEPTH * strip
        columns = min(strip, used - across * strip)
        for down in range(across + 1):
            a = left + down * DEPTH * strip
            rows = min(strip, used - down * strip)
            if down < across:
                product(scratch, a, b, strip, depth, rows, columns, NULL)
            else:
                top = 0
                while top < rows:
                    skip = top - top % lanes
                    product(
                        scratch + top * strip + skip, a + top, b + skip, strip, depth,
                        min(<Py_ssize_t> TILE_ROWS, rows - top), columns - skip, ahead,
                    )
                    ahead += DEPTH
                    top += TILE_ROWS
            for cell in range(rows * strip):
                block[cell] += scratch[cell]
            block += strip * strip


cdef inline void place(
    number* panel_row, const Table* table, Py_ssize_t strip, const double* row, double factor
) noexcept nogil:
    """Copy the columns in use from a staged row to their strips."""
    cdef Py_ssize_t left = 0, count, j
    while left < table.used:
        count = min(strip, table.used - left)
        if table.used > table.width:
            for j in range(round_up(count, 4)):
                panel_row[j] = <number> (row[left + j] * factor)
        else:
            for j in range(count):
                panel_row[j] = <number> (row[table.varying[left + j]] * factor)
        panel_row += DEPTH * strip
        left += strip


cdef void add_floats(Table* table, Sums* sums, real* panel) noexcept nogil:
    cdef Py_ssize_t start = 0, depth = 0, count, i
    for i in range(STAGE_ROWS):
        table.stage[i * table.stride + table.width] = 1
    while start < table.X.count:
        count = stage_rows(table, start)
        for i in range(count):
            place(
                panel + (depth + i) * sums.strip, table, sums.strip, table.stage + i * table.stride,
                sqrt(table.weights[start + i]) if table.weights else 1,
            )
        start += count
        depth += count
        if depth == DEPTH or start == table.X.count:
            add_panel(sums, panel, panel, depth, table.used)
            depth = 0


cdef bint pack_bytes(uint32_t* packed, const double* rows, Py_ssize_t stride) noexcept nogil:
    """Pack a few staged rows into one, and say whether all of their values were bytes."""
    cdef Py_ssize_t j
    cdef int i
    cdef uint32_t byte, lane, exact = 1
    cdef double value
    for j in range(stride):
        lane = 0
        for i in range(PACKED_BYTES):
            value = rows[i * stride + j]
            byte = <uint32_t> <int32_t> value & 255
            exact &= <double> <int32_t> byte == value
            lane |= byte << (i * 32 // PACKED_BYTES)
        packed[j] = lane
    return exact


cdef bint add_bytes(Table* table, Sums* sums, uint32_t* packed) noexcept nogil:
    cdef Py_ssize_t start = 0, depth = 0, strip = sums.strip, count, group, left, cell, i, j
    cdef int32_t* panel = <int32_t*> sums.panel
    cdef int32_t* biased = <int32_t*> sums.biased
    cdef uint32_t top_bits = <uint32_t> PACKED_BIAS * 0x01010101U  # flipping them subtracts it
    while start < table.X.count:
        count = stage_rows(table, start)
        memset(table.stage + count * table.stride, 0, (STAGE_ROWS - count) * table.stride * 8)
        for i in range(count):
            table.stage[i * table.stride + table.width] = 1
        for group in range((count + PACKED_BYTES - 1) // PACKED_BYTES):
            if not pack_bytes(
                packed, table.stage + group * PACKED_BYTES * table.stride, table.stride
            ):
                return False
            left = 0
            while left < table.used:
                cell = left * DEPTH + depth * strip
                for j in range(min(strip, table.used - left)):
                    panel[cell + j] = <int32_t> packed[table.varying[left + j]]
                for j in range(strip):
                    biased[cell + j] = <int32_t> (<uint32_t> panel[cell + j] ^ top_bits)
                left += strip
            depth += 1
        start += count
        if depth == DEPTH or start == table.X.count:
            add_panel(sums, panel, biased, depth, table.used)
            depth = 0
    return True


cdef inline double* cell_of(const Sums* sums, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    cdef Py_ssize_t strip = sums.strip, across = j // strip
    cdef Py_ssize_t block = across * (across + 1) // 2 + i // strip
    return sums.blocks + (block * strip + i % strip) * strip + j % strip


cdef void centre(
    const Table* table, const Sums* sums, bint exact, double* offset, double* products
) noexcept nogil:
    """Turn the sums about the shift into the whole symmetric matrix about the mean."""
    cdef Py_ssize_t width = table.width, ones = table.used - 1, strip = sums.strip
    cdef Py_ssize_t across, left, i, j, row, column
    cdef double bias = PACKED_BIAS if exact else 0, value
    cdef double total = cell_of(sums, ones, ones)[0] / (1 - bias)
    cdef double* column_sums = table.stage
    cdef double* cells
    memset(offset, 0, width * sizeof(double))
    memset(products, 0, width * width * sizeof(double))
    for i in range(ones):
        column_sums[i] = cell_of(sums, i, ones)[0] / (1 - bias)
        offset[table.varying[i]] = column_sums[i] / total
    for across in range(sums.strips):
        left = across * strip
        for i in range(min(ones, left + strip)):
            row = table.varying[i]
            cells = cell_of(sums, i, left) - left
            for j in range(max(i, left), min(ones, left + strip)):
                column = table.varying[j]
                if exact:  # whole numbers below 2**53, so only the division rounds
                    value = cells[j] + bias * column_sums[i]
                    value = (total * value - column_sums[i] * column_sums[j]) / total
                else:
                    value = cells[j] - column_sums[i] * offset[column]
                products[row * width + column] = products[column * width + row] = value


def centred_squares(
    X, y, const double[::1] weights, const double[::1] shift, double[::1] offset,
    double[::1] squares,
):
    cdef Memory memory = Memory()
    cdef Table table = table_of(X, y, weights, shift, memory)
    cdef Py_ssize_t width = table.width, start = 0, count, i, j
    cdef double total = 0, weight
    cdef double* sums = &offset[0]
    cdef double* squared = &squares[0]
    cdef const double* row
    with nogil:
        for j in range(width):
            sums[j] = squared[j] = 0
        while start < table.X.count:
            count = stage_rows(&table, start)
            for i in range(count):
                weight = table.weights[start + i] if table.weights else 1
                total += weight
                row = table.stage + i * table.stride
                for j in range(width):
                    sums[j] += weight * row[j]
                    squared[j] += weight * row[j] * row[j]
            start += count
        for j in range(width):
            squared[j] -= sums[j] * (sums[j] / total)
            sums[j] /= total


def centred_products(
    X, y, const double[::1] weights, const double[::1] shift, double[::1] offset,
    double[:, ::1] products, bint single,
):
    cdef Memory for_table = Memory(), for_sums = Memory()
    cdef Table table = table_of(X, y, weights, shift, for_table)
    with nogil:
        find_varying(&table)
    cdef Sums sums = sums_for(&table, 4 if single else 8, DEPTH, for_sums)
    with nogil:
        if single:
            add_floats(&table, &sums, <float*> sums.panel)
        else:
            add_floats(&table, &sums, <double*> sums.panel)
        centre(&table, &sums, False, &offset[0], &products[0, 0])


def byte_products(X, const double[::1] shift, double[::1] offset, double[:, ::1] products):
    cdef Memory for_table = Memory(), for_sums = Memory(), for_row = Memory()
    cdef Table table = table_of(X, None, None, shift, for_table)
    cdef uint32_t* packed = <uint32_t*> for_row.reserve(table.stride * sizeof(uint32_t))
    cdef bint exact
    with nogil:
        find_varying(&table)
    cdef Sums sums = sums_for(&table, 4, DEPTH * PACKED_BYTES, for_sums)
    with nogil:
        exact = add_bytes(&table, &sums, packed)
        if exact:
            centre(&table, &sums, True, &offset[0], &products[0, 0])
    return exact
