"""Scores of rows along directions. The NumPy twin documents the arguments."""

from libc.stdlib cimport calloc, free

from plainfit._kernels.native.rows cimport FLOAT32, Rows, load_rows, rows_of
from plainfit._kernels.native.tiles cimport (
    TILE_VECTORS,
    VECTOR_BYTES,
    aligned,
    dot,
    multiply,
    real,
    round_up,
)

cdef enum:
    PANEL_ROWS = 48
    DEPTH = 128  # columns at a time: that much of a strip of directions stays in the L1 cache
    FEW_DIRECTIONS = 2  # up to here a tile would waste most of its lanes
    FEW_ROWS = 8  # up to here laying the directions out for tiles costs more than it saves


cdef struct Affine:
    const double* centre
    const double* scale  # of each column, or NULL
    const double* directions  # (outputs, width)
    const double* offsets
    Py_ssize_t outputs


cdef void load(
    real* out, Py_ssize_t out_row, const Rows* rows, Py_ssize_t start, Py_ssize_t count,
    const double* shift,
) noexcept nogil:
    load_rows(out, out_row, rows, start, count, shift)


cdef int by_dots(const Rows* rows, const Affine* affine, real* out) noexcept nogil:
    cdef Py_ssize_t width = rows.width, stride = round_up(width, 8), start = 0, count, i, j, k
    cdef Py_ssize_t height = min(rows.count, max(16, 2048 // stride))
    cdef void* memory = calloc(height * stride + 8, sizeof(double))
    if memory == NULL:
        return -1
    cdef double* panel = <double*> aligned(memory)
    while start < rows.count:
        count = min(height, rows.count - start)
        load(panel, stride, rows, start, count, affine.centre)
        if affine.scale:
            for i in range(count):
                for j in range(width):
                    panel[i * stride + j] /= affine.scale[j]
        for k in range(affine.outputs):
            for i in range(count):
                out[(start + i) * affine.outputs + k] = <real> (
                    affine.offsets[k]
                    + dot(panel + i * stride, affine.directions + k * width, width)
                )
        start += count
    free(memory)
    return 0


cdef int by_tiles(const Rows* rows, const Affine* affine, real* out) noexcept nogil:
    cdef Py_ssize_t width = rows.width, outputs = affine.outputs, start, count, left, top, i, j, k
    cdef Py_ssize_t strip = TILE_VECTORS * VECTOR_BYTES // sizeof(real)
    cdef Py_ssize_t padded = round_up(outputs, strip), stride = round_up(width, 16)
    cdef void* memory = calloc(padded * width + PANEL_ROWS * (strip + stride) + 16, sizeof(real))
    if memory == NULL:
        return -1
    cdef real* strips = <real*> aligned(memory)
    cdef real* scores = strips + padded * width
    cdef real* panel = scores + PANEL_ROWS * strip
    cdef double factor
    left = 0
    while left < outputs:
        for j in range(width):
            factor = 1 / affine.scale[j] if affine.scale else 1
            for k in range(min(strip, outputs - left)):
                strips[left * width + j * strip + k] = <real> (
                    affine.directions[(left + k) * width + j] * factor
                )
        left += strip
    start = 0
    while start < rows.count:
        count = min(<Py_ssize_t> PANEL_ROWS, rows.count - start)
        load(panel, stride, rows, start, count, affine.centre)
        left = 0
        while left < outputs:
            top = 0
            while top < width:
                multiply(
                    scores, strip, panel + top, stride, 1, strips + left * width + top * strip,
                    strip, min(<Py_ssize_t> DEPTH, width - top), count,
                    min(strip, outputs - left), top > 0,
                )
                top += DEPTH
            for i in range(count):
                for k in range(min(strip, outputs - left)):
                    out[(start + i) * outputs + left + k] = (
                        scores[i * strip + k] + <real> affine.offsets[left + k]
                    )
            left += strip
        start += count
    free(memory)
    return 0


cdef int fill(const Rows* rows, const Affine* affine, real* out) noexcept nogil:
    """Return 1 if every score is finite, 0 if not, and -1 if memory ran out."""
    cdef Py_ssize_t i
    cdef int finite = 1
    if rows.count <= FEW_ROWS or affine.outputs <= FEW_DIRECTIONS:
        if by_dots(rows, affine, out):
            return -1
    elif by_tiles(rows, affine, out):
        return -1
    for i in range(rows.count * affine.outputs):
        finite &= out[i] - out[i] == 0
    return finite


def project(
    X, const double[::1] centre, const double[::1] scale, const double[:, ::1] directions,
    const double[::1] offsets, out,
):
    cdef Rows rows = rows_of(X), scores = rows_of(out)
    cdef Affine affine = Affine(&centre[0], NULL, &directions[0, 0], &offsets[0], len(directions))
    cdef int finite
    if scale is not None:
        affine.scale = &scale[0]
    if not (
        rows.width == centre.shape[0] == directions.shape[1]
        and (scale is None or scale.shape[0] == rows.width)
        and scores.width == affine.outputs == offsets.shape[0]
        and scores.count == rows.count
    ):
        raise ValueError("The model's arrays do not match each other in shape.")
    with nogil:
        if scores.kind == FLOAT32:
            finite = fill(&rows, &affine, <float*> scores.data)
        else:
            finite = fill(&rows, &affine, <double*> scores.data)
    if finite < 0:
        raise MemoryError
    return finite == 1
