# Gathering a batch of the user's rows as float32: whole, or as lists of the values that are not 0.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from plainfit._kernels.native.rows cimport Rows, load_rows, rows_of
from plainfit._kernels.native.tiles cimport (
    aligned,
    prefetch,
    real,
    round_up,
    splat_float,
    splat_int,
    vfloat,
    vint,
)

import numpy as np

cdef extern from "simd.h" nogil:
    int keep_nonzero(float* values, int32_t* kept, vfloat x, vint places)

cdef enum:
    ALIGN = 16  # as in networks.py
    ROWS_AHEAD = 4  # how early a shuffled row is asked for

cdef int32_t[16] LANE_PLACES = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]

# List i is places[starts[i]:starts[i + 1]], with the values beside them.
cdef struct Lists:
    int64_t* starts
    int32_t* places
    float* values

cdef struct Source:
    Py_ssize_t count, width
    bint is_sparse
    Lists sparse
    Rows dense
    const double* offset
    const float* scale  # padded to ALIGN
    double listed_share  # dense rows are listed while no more than this share of them is not 0

# A layer's input. Only the first layer's is ever listed.
cdef struct Batch:
    Py_ssize_t rows, stride
    float* dense
    bint is_listed, is_finite
    Lists by_row, by_column


cdef void* address(array) except? NULL:
    return NULL if array is None else <void*> rows_of(array).data


cdef void* reserve(list owner, Py_ssize_t size, bint zeroed=False) except NULL:
    """Memory that starts on a cache line, and lasts as long as `owner`."""
    owner.append((np.zeros if zeroed else np.empty)(size + 128, np.uint8))
    return aligned(address(owner[len(owner) - 1]))


cdef inline Py_ssize_t row_stride(Py_ssize_t width) noexcept nogil:
    """An odd number of cache lines, so that the rows of a column do not evict each other."""
    return round_up(width, ALIGN) | ALIGN


cdef Source source_of(X, offset, Py_ssize_t first_units) except *:
    cdef Source source
    memset(&source, 0, sizeof(Source))
    source.is_sparse = isinstance(X, tuple)
    if source.is_sparse:
        source.count, source.width = X.shape
        source.sparse = Lists(
            <int64_t*> address(X.indptr), <int32_t*> address(X.indices), <float*> address(X.data)
        )
        return source
    source.dense = rows_of(X)
    source.count, source.width = source.dense.count, source.dense.width
    source.offset = <double*> address(offset)
    # A listed value costs about twice a tiled one, and as much as 4 vectors of units to list.
    cdef double vectors = round_up(first_units, ALIGN) // LANES
    source.listed_share = vectors / (2 * vectors + 4) if source.width >= 64 else 0
    return source


cdef Lists reserve_lists(list owner, Py_ssize_t lists, Py_ssize_t entries) except *:
    return Lists(
        <int64_t*> reserve(owner, 8 * (lists + 2)),
        <int32_t*> reserve(owner, 4 * entries),
        <float*> reserve(owner, 4 * entries),
    )


cdef Batch reserve_batch(
    list owner, const Source* source, Py_ssize_t rows, Py_ssize_t sparse_entries, bint by_column
) except *:
    """Room for `rows` rows, which hold at most `sparse_entries` values if the source is sparse."""
    cdef Batch batch
    cdef Py_ssize_t entries = sparse_entries
    memset(&batch, 0, sizeof(Batch))
    if not source.is_sparse:
        batch.stride = row_stride(source.width)
        batch.dense = <float*> reserve(owner, 4 * rows * batch.stride, True)
        entries = <Py_ssize_t> (source.listed_share * rows * source.width) + 2 * batch.stride
    if source.is_sparse or source.listed_share:
        batch.by_row = reserve_lists(owner, rows, entries)
        if by_column:
            batch.by_column = reserve_lists(owner, source.width, entries)
    return batch


cdef void load(
    real* out, Py_ssize_t out_row, const Rows* rows, Py_ssize_t start, Py_ssize_t count,
    const double* shift,
) noexcept nogil:
    load_rows(out, out_row, rows, start, count, shift)


cdef inline void prefetch_row(const Rows* rows, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(min(rows.width * rows.column_stride // 64 + 1, 64)):
        prefetch(rows.data + row * rows.row_stride + 64 * line)


cdef void gather_dense(
    Batch* batch, const Source* source, const int64_t* order, Py_ssize_t start
) noexcept nogil:
    cdef Py_ssize_t vectors = (source.width + LANES - 1) // LANES, listed = 0, i, v
    cdef int32_t* places = batch.by_row.places
    cdef float* values = batch.by_row.values
    cdef const vfloat* scale = <const vfloat*> source.scale
    cdef vfloat poison = splat_float(0)
    cdef vfloat* row
    cdef vint columns
    batch.is_listed = source.listed_share > 0
    if order == NULL:
        load(batch.dense, batch.stride, &source.dense, start, batch.rows, source.offset)
    for i in range(batch.rows):
        row = <vfloat*> (batch.dense + i * batch.stride)
        if order != NULL:
            if i + ROWS_AHEAD < batch.rows:
                prefetch_row(&source.dense, order[start + i + ROWS_AHEAD])
            load(<float*> row, 0, &source.dense, order[start + i], 1, source.offset)
        if scale != NULL:
            for v in range(vectors):
                row[v] *= scale[v]
        else:
            # Unscaled rows are new to us. Zero times a NaN or an infinity is NaN.
            for v in range(vectors):
                poison = where_less(row[v] - row[v], splat_float(1), poison, splat_float(1))
        if batch.is_listed:
            batch.by_row.starts[i] = listed
            columns = (<vint*> LANE_PLACES)[0]
            for v in range(vectors):
                listed += keep_nonzero(values + listed, places + listed, row[v], columns)
                columns += splat_int(LANES)
            batch.by_row.starts[i + 1] = listed
            batch.is_listed = listed <= (source.listed_share * (i + 1) + 1) * source.width
    batch.is_finite = fold_lanes(poison, False) == 0


cdef void gather_sparse(
    Batch* batch, const Lists* rows, const int64_t* order, Py_ssize_t start
) noexcept nogil:
    cdef Py_ssize_t listed = 0, first, length, i
    batch.is_listed = batch.is_finite = True
    if order == NULL:
        batch.by_row = Lists(rows.starts + start, rows.places, rows.values)
        return
    batch.by_row.starts[0] = 0
    for i in range(batch.rows):
        first = rows.starts[order[start + i]]
        length = rows.starts[order[start + i] + 1] - first
        memcpy(batch.by_row.places + listed, rows.places + first, 4 * length)
        memcpy(batch.by_row.values + listed, rows.values + first, 4 * length)
        listed += length
        batch.by_row.starts[i + 1] = listed


cdef void list_by_column(
    Lists columns, Lists rows, Py_ssize_t count, Py_ssize_t width
) noexcept nogil:
    """A counting sort. Each column's start serves as its cursor, and ends as the next one's."""
    cdef Py_ssize_t entry, slot, i, j
    cdef int64_t* cursors = columns.starts + 1
    memset(columns.starts, 0, 8 * (width + 2))
    for entry in range(rows.starts[count]):
        cursors[rows.places[entry] + 1] += 1
    for j in range(width):
        cursors[j + 1] += cursors[j]
    for i in range(count):
        for entry in range(rows.starts[i], rows.starts[i + 1]):
            j = rows.places[entry]
            slot = cursors[j]
            cursors[j] = slot + 1
            columns.places[slot], columns.values[slot] = <int32_t> i, rows.values[entry]


cdef void gather(
    Batch* batch, const Source* source, const int64_t* order, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    """Fill the batch with rows order[start:start + count], or those rows themselves if NULL."""
    batch.rows = count
    if source.is_sparse:
        gather_sparse(batch, &source.sparse, order, start)
    else:
        gather_dense(batch, source, order, start)
    if batch.is_listed and batch.by_column.starts != NULL:
        list_by_column(batch.by_column, batch.by_row, count, source.width)
