"""The largest eigenpairs, which NumPy's LAPACK only gives with all the others.

Reflections make the matrix tridiagonal. Bisection finds its eigenvalues, a twisted factorisation
gives each its vector, and the reflections take those back. The NumPy twin documents the arguments.
"""

from libc.math cimport INFINITY, copysign, fabs, sqrt

from plainfit._kernels.native.common.tiles cimport (
    TILE_VECTORS,
    VECTOR_BYTES,
    dot,
    lane_sum,
    round_up,
    splat_double,
    vdouble,
)

include "common/memory.pxi"

cdef extern from "simd.h" nogil:
    vdouble exceeds(vdouble a, vdouble b)

cdef enum:
    LANES = VECTOR_BYTES // 8
    BATCH = 4 * LANES
    ROWS = TILE_VECTORS  # whose sums and factors fit the registers together
    BLOCK = 8  # squares of this size on the diagonal are kept whole, so that loops need no ends

cdef double TIED = 1e-9  # of the largest value: closer ones would get nearly the same vector
cdef double TINY = 1e-140  # beside a trace of 1; its square is still a normal number

cdef struct Reduced:
    Py_ssize_t size, stride
    double* matrix  # row i ends up as the u of the reflection I - u u' on the first i places
    double* diagonal
    double* beside  # beside[i] joins i - 1 and i


cdef void update_and_multiply(
    const Reduced* reduced, Py_ssize_t size, const double* v, const double* w, const double* u,
    double* image,
) noexcept nogil:
    """A -= v w' + w v', and image += A u, in one pass over the lower triangle of A."""
    cdef Py_ssize_t stride = reduced.stride // LANES, top = 0, square, i, j
    cdef vdouble sums[4]
    cdef vdouble vs[4]
    cdef vdouble ws[4]
    cdef vdouble us[4]
    cdef vdouble cell, mirrored, vj, wj, uj
    cdef vdouble* rows
    while top < size:
        rows, square = <vdouble*> reduced.matrix + top * stride, top // BLOCK * (BLOCK // LANES)
        for i in range(ROWS):
            vs[i], ws[i] = splat_double(v[top + i]), splat_double(w[top + i])
            us[i], sums[i] = splat_double(u[top + i]), splat_double(0)
        for j in range(square + BLOCK // LANES):
            vj, wj, uj = (<vdouble*> v)[j], (<vdouble*> w)[j], (<vdouble*> u)[j]
            mirrored = (<vdouble*> image)[j]
            for i in range(ROWS):
                cell = rows[i * stride + j] - vs[i] * wj - ws[i] * vj
                rows[i * stride + j] = cell
                sums[i] += cell * uj
                mirrored += cell * us[i]
            if j < square:
                (<vdouble*> image)[j] = mirrored
        for i in range(ROWS):
            image[top + i] += lane_sum(sums[i])
        top += ROWS


cdef void tridiagonalise(Reduced* reduced, double* room) noexcept nogil:
    """Clear the rows from the last up. Each reflection is applied during the pass of the next."""
    cdef Py_ssize_t stride = reduced.stride, i, j
    cdef double* v = room
    cdef double* w = room + stride
    cdef double* image = room + 2 * stride
    cdef double* u
    cdef double length, factor
    for i in range(reduced.size - 1, -1, -1):
        u = reduced.matrix + i * stride
        for j in range(i + 1):
            u[j] -= v[i] * w[j] + w[i] * v[j]
        reduced.diagonal[i], v[i], w[i] = u[i], 0, 0
        length, factor = sqrt(dot(u, u, i)), 0
        if length > TINY:
            length = copysign(length, u[i - 1])
            u[i - 1] += length
            reduced.beside[i], factor = -length, 1 / sqrt(length * u[i - 1])
        for j in range(round_up(i + 1, BLOCK)):
            u[j], image[j] = u[j] * factor if j < i else 0, 0
        update_and_multiply(reduced, i, v, w, u, image)
        factor = dot(u, image, i) / 2
        for j in range(i):
            v[j], w[j] = u[j], image[j] - factor * u[j]


cdef void bisect(const Reduced* reduced, Py_ssize_t first, double* values) noexcept nogil:
    """Find a batch of eigenvalues. As many lie above x as x - T has negative pivots."""
    cdef const double* beside = reduced.beside
    cdef vdouble* lower = <vdouble*> values
    cdef vdouble pivots[4]
    cdef vdouble above[4]
    cdef vdouble trials[4]
    cdef double ranks[BATCH]
    cdef double step = 0, square
    cdef Py_ssize_t i, v
    for i in range(reduced.size):
        step = max(step, reduced.diagonal[i] + fabs(beside[i]) + fabs(beside[i + 1]))
    for i in range(BATCH):
        values[i], ranks[i] = 0, first + i
    for _ in range(54):
        step /= 2
        for v in range(4):
            trials[v], pivots[v], above[v] = lower[v] + step, splat_double(1), splat_double(0)
        for i in range(reduced.size):
            square = beside[i] * beside[i] + TINY * TINY  # a zero pivot gives infinity, never NaN
            for v in range(4):
                pivots[v] = trials[v] - reduced.diagonal[i] - splat_double(square) / pivots[v]
                above[v] += exceeds(splat_double(0), pivots[v])
        for v in range(4):
            lower[v] += splat_double(step) * exceeds(above[v], (<vdouble*> ranks)[v])


cdef inline double next_pivot(double shifted, double beside, double pivot) noexcept nogil:
    pivot = shifted - beside * beside / pivot
    return pivot if fabs(pivot) > TINY else TINY


cdef void find_vector(const Reduced* reduced, double value, double* z, double* room) noexcept nogil:
    """Factor T - value from both ends, and solve outwards from where it is most nearly singular."""
    cdef Py_ssize_t size = reduced.size, twist = 0, i, j
    cdef const double* diagonal = reduced.diagonal
    cdef const double* beside = reduced.beside
    cdef double* down = room
    cdef double* up = room + reduced.stride
    cdef double least = INFINITY, falling = 1, rising = 1, gap
    for i in range(size):
        j = size - 1 - i
        falling = next_pivot(diagonal[i] - value, beside[i], falling)
        rising = next_pivot(diagonal[j] - value, beside[j + 1], rising)
        down[i], up[j] = falling, rising
    for i in range(size):
        gap = fabs(down[i] + up[i] - (diagonal[i] - value))
        if gap < least:
            least, twist = gap, i
    z[twist] = 1
    for i in range(twist - 1, -1, -1):
        z[i] = -beside[i + 1] / down[i] * z[i + 1]
    for i in range(twist + 1, size):
        z[i] = -beside[i] / up[i] * z[i - 1]


cdef void reflect_back(const Reduced* reduced, vdouble* batch) noexcept nogil:
    """Apply every reflection to the columns of `batch`, each during the pass of the next."""
    cdef const double* u = reduced.matrix
    cdef const double* earlier
    cdef vdouble sums[4]
    cdef vdouble last[4]
    cdef vdouble cell
    cdef Py_ssize_t i, j, v
    for v in range(4):
        sums[v] = splat_double(0)
    for i in range(1, reduced.size + 1):  # the row past the last is zeros
        earlier, u = u, u + reduced.stride
        for v in range(4):
            last[v], sums[v] = sums[v], splat_double(0)
        for j in range(i):
            for v in range(4):
                cell = batch[4 * j + v] - splat_double(earlier[j]) * last[v]
                batch[4 * j + v] = cell
                sums[v] += splat_double(u[j]) * cell


cdef Py_ssize_t find_values(
    const Reduced* reduced, double share, double* values, Py_ssize_t most
) noexcept nogil:
    cdef Py_ssize_t count = 0
    while count < most and share > 0:
        if count % BATCH == 0:
            bisect(reduced, count, values + count)
        if count and not values[count - 1] - values[count] > TIED * values[0]:
            return 0
        share -= values[count]
        count += 1
    return count


cdef void find_vectors(
    const Reduced* reduced, const double* values, Py_ssize_t count, double* out, double* batch
) noexcept nogil:
    """Write up to a batch of unit eigenvectors as rows."""
    cdef Py_ssize_t size = reduced.size, j, k
    cdef double factor
    for k in range(count):
        find_vector(reduced, values[k], out + k * size, batch)
    for k in range(BATCH):
        factor = 1 / sqrt(dot(out + k * size, out + k * size, size)) if k < count else 0
        for j in range(size):
            batch[j * BATCH + k] = out[k * size + j] * factor if k < count else 0
    reflect_back(reduced, <vdouble*> batch)
    for k in range(count):
        for j in range(size):
            out[k * size + j] = batch[j * BATCH + k]


def largest(const double[:, ::1] matrix, double share, double[::1] values, double[:, ::1] vectors):
    cdef Py_ssize_t size = matrix.shape[0], stride = round_up(size + 1, BLOCK) | BLOCK, count, i, j
    cdef Memory memory = Memory()
    cdef double* lower = <double*> memory.zeros(stride * (stride + 2) * sizeof(double))
    cdef double* diagonal = lower + stride * stride
    cdef double* room = <double*> memory.zeros(BATCH * stride * sizeof(double))
    cdef double* shares = <double*> memory.zeros((size + BATCH) * sizeof(double))
    cdef Reduced reduced = Reduced(size, stride, lower, diagonal, diagonal + stride)
    cdef double trace = 0
    with nogil:
        for i in range(size):
            trace += matrix[i, i]
        for i in range(size):
            for j in range(i + 1):
                lower[i * stride + j] = matrix[i, j] / trace
            for j in range(i - i % BLOCK, i):
                lower[j * stride + i] = lower[i * stride + j]
        tridiagonalise(&reduced, room)
        count = find_values(&reduced, share, shares, values.shape[0])
        for i in range(count):
            values[i] = shares[i] * trace
            if i % BATCH == 0:
                j = min(<Py_ssize_t> BATCH, count - i)
                find_vectors(&reduced, shares + i, j, &vectors[i, 0], room)
    return count
