# The forward pass alone, straight from a model's own arrays, so that nothing cached can go stale.

from libc.math cimport exp, fabs, log1p
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from plainfit._kernels.native.rows cimport FLOAT32, FLOAT64, Rows, rows_of
from plainfit._kernels.native.tiles cimport aligned, real, round_up, splat_float, vfloat

from plainfit._runtime.pool import even_slices, map_tasks, thread_count

cdef enum:
    BATCH_ROWS = 48
    FEW_CLASSES = 4
    # Up to so many rows' worth of values, tiles do not pay, and nor does packing their weights.
    UNTILED_ROWS = 4
    UNPACKED_ROWS = 128
    WORK_IN_A_TASK = 100_000_000  # multiplications, at most
    SMALLEST_TASK = 8_000_000


cdef void to_probabilities(double* scores, Py_ssize_t count, Units kind) noexcept nogil:
    """`scores` is padded to ALIGN. Whatever the powers' precision, they sum to 1 in float64."""
    cdef Py_ssize_t j, v
    cdef vfloat gaps
    cdef float* lanes = <float*> &gaps
    cdef double total = 0
    if kind == ONE_AGAINST_REST:
        for j in range(count):
            scores[j] = min(scores[j], 0.0) - log1p(exp(-fabs(scores[j])))
    cdef double top = scores[0]
    for j in range(count):
        top = max(top, scores[j])
    if count <= FEW_CLASSES:
        for j in range(count):
            scores[j] = exp(scores[j] - top)
    else:
        for v in range((count + LANES - 1) // LANES):
            for j in range(LANES):
                lanes[j] = <float> (scores[v * LANES + j] - top)
            gaps = where_less(gaps, splat_float(-87), splat_float(0), exp_negative(gaps))
            for j in range(LANES):
                scores[v * LANES + j] = lanes[j]
    for j in range(count):
        total += scores[j]
    total = 1 / total
    for j in range(count):
        scores[j] *= total


cdef inline void add_multiple(
    real* sums, real factor, const float* row, Py_ssize_t length
) noexcept nogil:
    cdef Py_ssize_t j
    if factor != 0:
        for j in range(length):
            sums[j] += factor * row[j]


cdef class Prediction:
    cdef list owned  # after Ctrl-C, another thread may outlive the caller's references
    cdef void* memory
    cdef Source source
    cdef Rows out
    cdef Py_ssize_t depth, length, widest
    cdef Units last
    cdef Layer* layers
    cdef const float** coefs
    cdef double** biases  # the first layer's allow for the offset
    cdef float* packed

    def __cinit__(self, X, offset, list coefs, list intercepts, Units hidden, Units last, out):
        cdef Py_ssize_t depth = len(coefs), units = 0, index, j
        cdef Rows matrix, vector
        self.owned = [X, offset, coefs, out]
        for index in range(depth):
            units += len(intercepts[index])
        # Each layer has its description, two pointers and a size.
        self.memory = calloc(depth * (sizeof(Layer) + 24) + 8 * (units + 1), 1)
        if self.memory == NULL:
            raise MemoryError
        self.layers = <Layer*> self.memory
        self.coefs = <const float**> (self.layers + depth)
        self.biases = <double**> (self.coefs + depth)
        cdef Py_ssize_t* sizes = <Py_ssize_t*> (self.biases + depth)
        cdef double* biases = <double*> (sizes + depth + 1)
        self.source = source_of(X, offset, len(intercepts[0]))
        self.out, self.depth, self.last = rows_of(out), depth, last
        sizes[0] = self.source.width
        cdef bint matching = len(offset) == sizes[0] and self.out.count == self.source.count
        for index in range(depth):
            matrix, vector = rows_of(coefs[index]), rows_of(intercepts[index])
            if not (
                matching and matrix.kind == FLOAT32 and vector.kind == FLOAT64
                and matrix.count == sizes[index] and matrix.width == vector.width
                and vector.count == 1 and vector.width == len(intercepts[index]) > 0
            ):
                raise ValueError("The network's arrays do not match each other in shape.")
            sizes[index + 1], self.widest = matrix.width, max(self.widest, matrix.width)
            self.coefs[index], self.biases[index] = <const float*> matrix.data, biases
            memcpy(biases, vector.data, 8 * vector.width)
            biases += vector.width
        if self.out.width != (max(sizes[depth], 2) if last == SOFTMAX else sizes[depth]):
            raise ValueError("The network's last layer does not match its classes or targets.")
        self.length = describe_layers(self.layers, sizes, depth, hidden, min(last, IDENTITY))
        cdef const double* shift = <double*> address(offset)
        for j in range(sizes[0]):
            add_multiple(self.biases[0], shift[j], self.coefs[0] + j * sizes[1], sizes[1])

    def __dealloc__(self):
        free(self.memory)

    cdef void copy_biases(
        self, float* out, Py_ssize_t index, Py_ssize_t left, Py_ssize_t count
    ) noexcept nogil:
        """Those of an output layer are left at zero, for `finish` to add in float64."""
        cdef Py_ssize_t j
        for j in range(count if index < self.depth - 1 or self.last < IDENTITY else 0):
            out[j] = <float> self.biases[index][left + j]

    cdef void pack(self) noexcept nogil:
        cdef Py_ssize_t index, left, width, used, i
        cdef const Layer* layer
        cdef float* panel
        for index in range(self.depth):
            layer, left = self.layers + index, 0
            while left < layer.units:
                panel = self.packed + panel_start(layer, left)
                used = min(<Py_ssize_t> PANEL, layer.units - left)
                width = round_up(used, ALIGN)
                memset(panel + layer.inputs * width, 0, 4 * width)
                for i in range(layer.inputs if layer.unpacked == NULL else 0):
                    memset(panel + (i + 1) * width - ALIGN, 0, 4 * ALIGN)
                    memcpy(panel + i * width, self.coefs[index] + i * layer.units + left, 4 * used)
                self.copy_biases(panel + layer.inputs * width, index, left, used)
                left += PANEL

    cdef bint finish(self, Py_ssize_t row, const float* sums, double* scores) noexcept nogil:
        """Write one row of the result from the last layer's, and say whether that was finite."""
        cdef Py_ssize_t units = self.layers[self.depth - 1].units, j
        cdef Py_ssize_t first = self.out.width - units  # a lone unit's rival scores 0
        cdef const double* biases = self.biases[self.depth - 1]
        cdef char* out = <char*> self.out.data + row * self.out.row_stride
        cdef int finite = 1
        scores[0] = 0
        for j in range(units):
            scores[first + j] = sums[j] + biases[j] if self.last >= IDENTITY else sums[j]
            finite &= scores[first + j] - scores[first + j] == 0
        if self.last > IDENTITY:
            to_probabilities(scores, self.out.width, self.last)
        if self.out.kind == FLOAT32:
            for j in range(self.out.width):
                (<float*> out)[j] = <float> scores[j]
        else:
            memcpy(out, scores, 8 * self.out.width)
        return finite

    cdef bint row_by_row(self) except -1:
        """The same sums as the tiles make, in the same order, from the weights as they lie."""
        cdef Py_ssize_t room = round_up(self.widest + 1, ALIGN), row, index, j
        cdef Py_ssize_t width = 0 if self.source.is_sparse else self.source.width
        cdef void* memory = calloc(5 * room + width + ALIGN, 4)
        if memory == NULL:
            raise MemoryError
        cdef double* scores = <double*> aligned(memory)
        cdef float* biases = <float*> (scores + room)
        cdef float* below = biases + room
        cdef float* sums = below + room
        cdef float* x = sums + room
        cdef const Lists* lists = &self.source.sparse
        cdef const float* inputs
        cdef const float* coefs
        cdef const Layer* layer
        cdef int finite = 1
        for row in range(self.source.count):
            if width:
                load(x, 0, &self.source.dense, row, 1, self.source.offset)
                finite &= all_finite(x, width)
            for index in range(self.depth):
                layer, inputs, coefs = self.layers + index, below if index else x, self.coefs[index]
                memset(sums, 0, 4 * room)
                if index or width:
                    for j in range(layer.inputs):
                        add_multiple(sums, inputs[j], coefs + j * layer.units, layer.units)
                else:
                    for j in range(lists.starts[row], lists.starts[row + 1]):
                        coefs = self.coefs[0] + lists.places[j] * layer.units
                        add_multiple(sums, lists.values[j], coefs, layer.units)
                memset(biases, 0, 4 * room)
                self.copy_biases(biases, index, 0, layer.units)
                activate(sums, 0, biases, 1, layer.padded, layer.kind)
                below, sums = sums, below
            finite &= self.finish(row, below, scores)
        free(memory)
        return finite

    def by_tiles(self, rows):
        cdef Py_ssize_t start = rows.start, stop = rows.stop, count, index, i
        cdef list owned = []
        cdef Batch batch = reserve_batch(owned, &self.source, BATCH_ROWS, 0, False)
        cdef Py_ssize_t room = BATCH_ROWS * row_stride(self.widest)
        cdef float* buffers = <float*> reserve(owned, 8 * room)
        cdef double* scores = <double*> reserve(owned, 8 * (self.widest + ALIGN), True)
        cdef Batch inputs
        cdef Layer layer
        cdef int finite = 1
        with nogil:
            while start < stop:
                count = min(<Py_ssize_t> BATCH_ROWS, stop - start)
                gather(&batch, &self.source, NULL, start, count)
                finite &= batch.is_finite
                inputs = batch
                for index in range(self.depth):
                    layer = self.layers[index]
                    layer.outputs.dense = buffers + index % 2 * room
                    forward_rows(&layer, self.packed, &inputs, 0, count)
                    inputs = layer.outputs
                for i in range(count):
                    finite &= self.finish(start + i, inputs.dense + i * inputs.stride, scores)
                start += count
        return finite

    cdef bint run(self) except -1:
        cdef Py_ssize_t count = self.source.count, width = self.source.width
        cdef Py_ssize_t values = self.source.sparse.starts[count] if self.source.is_sparse else (
            count * width
        )
        cdef Py_ssize_t later = self.length - (width + 1) * self.layers[0].padded
        cdef Py_ssize_t work = values * self.layers[0].padded + count * later, index
        if work <= UNTILED_ROWS * self.length:
            return self.row_by_row()
        for index in range(self.depth if work <= UNPACKED_ROWS * self.length else 0):
            if self.layers[index].units == self.layers[index].padded:
                self.layers[index].unpacked = self.coefs[index]
        self.packed = <float*> reserve(self.owned, 4 * self.length)
        if not self.source.is_sparse:
            set_scale(&self.source, self.owned, None)
        with nogil:
            self.pack()
        # Each batch reads all the weights, so a task should fill one unless a thread would idle.
        tasks = min(max(work // WORK_IN_A_TASK, 4 * thread_count()), count // BATCH_ROWS)
        tasks = min(max(tasks, thread_count()), work // SMALLEST_TASK) or 1
        return all(map_tasks(self.by_tiles, even_slices(count, -(-count // tasks))))
