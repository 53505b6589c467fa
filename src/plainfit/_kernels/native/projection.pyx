"""Scores of rows along directions. The NumPy twin documents the arguments."""

from libc.stdint cimport int32_t

from plainfit._kernels.native.rows cimport (
    FLOAT32,
    Rows,
    columns_of,
    list_lines,
    load_rows,
    move_lines,
    rows_of,
)
from plainfit._kernels.native.tiles cimport (
    TILE_ROWS,
    TILE_VECTORS,
    VECTOR_BYTES,
    dot,
    multiply,
    real,
    round_up,
)

include "memory.pxi"

cdef enum:
    GROUPS = 8  # of a tile's height each
    PANEL_ROWS = GROUPS * TILE_ROWS
    DEPTH = 128  # columns at a time: that much of a strip of directions stays in the L1 cache
    FEW_DIRECTIONS = 2  # up to here a tile would waste most of its lanes
    FEW_ROWS = 8  # up to here laying the directions out for tiles costs more than it saves
    FEW_FOR_COLUMNS = 16  # up to so many directions, turning columns into rows does not pay
    RUN = 512  # rows at a time, where the data lies by columns
    RUNS = 8  # and columns
    LINE = 8  # doubles in a cache line


cdef struct Affine:
    const double* centre
    const double* scale  # of each column, or NULL
    Rows directions
    const double* offsets

cdef struct Panel:
    void* values  # (PANEL_ROWS, stride)
    Py_ssize_t count, width, stride
    int32_t* steps  # for each DEPTH columns and each group: those that are not all zeros
    int32_t* step_counts
    bint skipping
    const char** ahead  # the cache lines of the next rows
    Py_ssize_t lines, fetched


cdef inline Py_ssize_t pieces_of(Py_ssize_t size, Py_ssize_t piece) noexcept nogil:
    return (size + piece - 1) // piece


cdef void load(
    real* out, Py_ssize_t out_row, const Rows* rows, Py_ssize_t start, Py_ssize_t count,
    const real* shift,
) noexcept nogil:
    load_rows(out, out_row, rows, start, count, shift)


cdef inline void lay_out(
    real* strip, real* offsets, Py_ssize_t lanes, const Affine* affine, Py_ssize_t first,
    const real* subtracted,
) noexcept nogil:
    """Write `lanes` scaled directions as the columns of `strip`, and their offsets.

    The offsets make up for what rounding left of the centre when it was `subtracted`.
    """
    cdef const Rows* directions = &affine.directions
    cdef Py_ssize_t count = min(lanes, directions.count - first), top, j, k
    cdef Rows turned = columns_of(directions, first, count)
    cdef double stage[32][64]
    cdef double zeros[64]
    cdef double sums[64]
    cdef double factor, rest
    for k in range(lanes):
        zeros[k], sums[k] = 0, affine.offsets[first + k] if k < count else 0
        for j in range(32):
            stage[j][k] = 0
    for top in range(0, turned.count, 32):
        load[double](&stage[0][0], 64, &turned, top, min(32, turned.count - top), zeros)
        for j in range(top, min(top + 32, turned.count)):
            factor = 1 / affine.scale[j] if affine.scale else 1
            rest = (affine.centre[j] - subtracted[j]) * factor
            for k in range(lanes):
                strip[j * lanes + k] = <real> (stage[j - top][k] * factor)
                sums[k] -= stage[j - top][k] * rest
    for k in range(lanes):
        offsets[k] = <real> sums[k]


cdef int by_dots(const Rows* rows, const Affine* affine, real* out, Memory memory) except -1:
    cdef Py_ssize_t width = rows.width, stride = round_up(width, LINE), start = 0, count, i, j, k
    cdef Py_ssize_t height = min(rows.count, max(16, 2048 // stride))
    cdef Py_ssize_t outputs = affine.directions.count
    cdef double* panel = <double*> memory.zeros(height * stride * sizeof(double))
    cdef const double* direction
    cdef int finite = 1
    with nogil:
        while start < rows.count:
            count = min(height, rows.count - start)
            load(panel, stride, rows, start, count, affine.centre)
            if affine.scale:
                for i in range(count):
                    for j in range(width):
                        panel[i * stride + j] /= affine.scale[j]
            for k in range(outputs):
                direction = <double*> (affine.directions.data + k * affine.directions.row_stride)
                for i in range(count):
                    out[i * outputs + k] = <real> (
                        affine.offsets[k] + dot(panel + i * stride, direction, width)
                    )
            for i in range(count * outputs):
                finite &= out[i] - out[i] == 0
            out += count * outputs
            start += count
    return finite


cdef int by_columns(const Rows* rows, const Affine* affine, real* out, Memory memory) except -1:
    """Work on the transposes, so that each column is read in long runs."""
    cdef Py_ssize_t width = rows.width, outputs = affine.directions.count, stride = RUN + 2 * LINE
    cdef Py_ssize_t start = 0, piece, left, depth, i, j, k
    cdef real* zeros = <real*> memory.zeros((RUN + width) * sizeof(real))
    cdef real* weights = <real*> memory.zeros(outputs * width * sizeof(real))
    cdef real* panel = <real*> memory.zeros((RUNS + outputs) * stride * sizeof(real))
    cdef real* scores = panel + RUNS * stride
    cdef real centre, rest, factor
    cdef int finite = 1
    cdef Rows turned
    with nogil:
        load(weights, width, &affine.directions, 0, outputs, zeros)
        while start < rows.count:
            turned = columns_of(rows, start, min(<Py_ssize_t> RUN, rows.count - start))
            for piece in range(pieces_of(width, RUNS)):
                left = piece * RUNS
                depth = min(<Py_ssize_t> RUNS, width - left)
                load(panel, stride, &turned, left, depth, zeros)
                for j in range(depth):
                    centre = <real> affine.centre[left + j]
                    rest = <real> (affine.centre[left + j] - centre)
                    factor = <real> (1 / affine.scale[left + j]) if affine.scale else 1
                    if centre or affine.scale:
                        for i in range(j * stride, j * stride + turned.width):
                            panel[i] = (panel[i] - centre - rest) * factor
                multiply(
                    scores, stride, weights + left, width, 1, panel, stride, depth, outputs,
                    turned.width, left > 0,
                )
            for k in range(outputs):
                for i in range(turned.width):
                    out[i * outputs + k] = scores[k * stride + i] + <real> affine.offsets[k]
            for i in range(turned.width * outputs):
                finite &= out[i] - out[i] == 0
            out += turned.width * outputs
            start += RUN
    return finite


cdef bint list_steps(Panel* panel, const real* values) noexcept nogil:
    """Find the columns in which each group is not all zeros, and say if that saves enough work."""
    cdef Py_ssize_t total = 0, piece, left, depth, group, count, place, i, j
    cdef int32_t used[DEPTH]
    cdef const real* first
    for piece in range(pieces_of(panel.width, DEPTH)):
        left = piece * DEPTH
        depth = min(<Py_ssize_t> DEPTH, panel.width - left)
        for group in range(GROUPS):
            first = values + group * TILE_ROWS * panel.stride + left
            for j in range(depth):
                used[j] = 0
                for i in range(TILE_ROWS):
                    used[j] |= first[i * panel.stride + j] != 0
            place, count = piece * GROUPS + group, 0
            for j in range(depth):
                panel.steps[place * DEPTH + count] = <int32_t> j
                count += used[j]
            panel.step_counts[place] = <int32_t> count
            total += count
    return total < 0.7 * GROUPS * panel.width


cdef void score_panel(real* scores, Panel* panel, const real* strip, int outputs) noexcept nogil:
    """Write the products of the panel with one strip of directions."""
    cdef Py_ssize_t lanes = TILE_VECTORS * VECTOR_BYTES // sizeof(real)
    cdef Py_ssize_t piece, group, left, top, place, depth
    for piece in range(pieces_of(panel.width, DEPTH)):
        for group in range(pieces_of(panel.count, TILE_ROWS)):
            left, top, place = piece * DEPTH, group * TILE_ROWS, piece * GROUPS + group
            depth = min(<Py_ssize_t> DEPTH, panel.width - left)
            if panel.skipping:
                depth = panel.step_counts[place]
            multiply(
                scores + top * lanes, lanes, <real*> panel.values + top * panel.stride + left,
                panel.stride, 1, strip + left * lanes, lanes, depth, TILE_ROWS, outputs, left > 0,
                panel.ahead + panel.fetched if panel.fetched < panel.lines else NULL,
                panel.steps + place * DEPTH if panel.skipping else NULL,
            )
            panel.fetched += depth


cdef int by_tiles(const Rows* rows, const Affine* affine, real* out, Memory memory) except -1:
    cdef Py_ssize_t width = rows.width, outputs = affine.directions.count, start = 0
    cdef Py_ssize_t strip, first, count, i, k
    cdef Py_ssize_t lanes = TILE_VECTORS * VECTOR_BYTES // sizeof(real)
    cdef Py_ssize_t strips = pieces_of(outputs, lanes), lists = pieces_of(width, DEPTH) * GROUPS
    cdef real* weights = <real*> memory.zeros(strips * lanes * (width + 1) * sizeof(real))
    cdef real* offsets = weights + strips * lanes * width
    cdef real* scores = <real*> memory.zeros((PANEL_ROWS * lanes + width) * sizeof(real))
    cdef real* shift = scores + PANEL_ROWS * lanes
    cdef real* row
    cdef int finite = 1
    cdef Panel panel
    panel.width, panel.stride = width, round_up(width, 64 // sizeof(real)) | 64 // sizeof(real)
    panel.values = memory.zeros(PANEL_ROWS * panel.stride * sizeof(real))
    panel.steps = <int32_t*> memory.zeros(lists * (DEPTH + 1) * sizeof(int32_t))
    panel.step_counts = panel.steps + lists * DEPTH
    panel.skipping = strips * width >= DEPTH
    panel.lines = GROUPS * width * (rows.count > PANEL_ROWS)
    panel.ahead = <const char**> memory.zeros((panel.lines + DEPTH) * sizeof(char*))
    with nogil:
        list_lines(panel.ahead, panel.lines, rows, PANEL_ROWS)
        for i in range(width):
            shift[i] = <real> affine.centre[i]
        for strip in range(strips):
            first = strip * lanes
            lay_out(weights + first * width, offsets + first, lanes, affine, first, shift)
        while start < rows.count:
            panel.count, panel.fetched = min(<Py_ssize_t> PANEL_ROWS, rows.count - start), 0
            load(<real*> panel.values, panel.stride, rows, start, panel.count, shift)
            move_lines(panel.ahead, panel.lines, PANEL_ROWS * rows.row_stride)
            panel.skipping = panel.skipping and list_steps(&panel, <real*> panel.values)
            for strip in range(strips):
                first = strip * lanes
                count = min(lanes, outputs - first)
                score_panel(scores, &panel, weights + first * width, count)
                for i in range(panel.count):
                    row = out + (start + i) * outputs + first
                    for k in range(count):
                        row[k] = scores[i * lanes + k] + offsets[first + k]
                        finite &= row[k] - row[k] == 0
            start += PANEL_ROWS
    return finite


cdef int fill(const Rows* rows, const Affine* affine, real* out) except -1:
    cdef bint is_few = rows.count <= FEW_ROWS or affine.directions.count <= FEW_DIRECTIONS
    cdef bint lies_by_columns = 0 < rows.row_stride < rows.column_stride and rows.count > PANEL_ROWS
    if lies_by_columns and affine.directions.count <= FEW_FOR_COLUMNS:
        return by_columns(rows, affine, out, Memory())
    if is_few and affine.directions.column_stride == sizeof(double):
        return by_dots(rows, affine, out, Memory())
    return by_tiles(rows, affine, out, Memory())


def project(
    X, const double[::1] centre, const double[::1] scale, directions, const double[::1] offsets, out
):
    cdef Rows rows = rows_of(X), scores = rows_of(out)
    cdef Affine affine = Affine(&centre[0], NULL, rows_of(directions), &offsets[0])
    if scale is not None:
        affine.scale = &scale[0]
    if not (
        rows.width == centre.shape[0] == affine.directions.width
        and (scale is None or scale.shape[0] == rows.width)
        and scores.width == affine.directions.count == offsets.shape[0]
        and scores.count == rows.count
    ):
        raise ValueError("The model's arrays do not match each other in shape.")
    if scores.kind == FLOAT32:
        return fill(&rows, &affine, <float*> scores.data) == 1
    return fill(&rows, &affine, <double*> scores.data) == 1


include "projection_sparse.pxi"
