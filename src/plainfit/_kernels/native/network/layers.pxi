# The three products of a layer, for a batch of b rows:
#
#   forward    outputs (b, units)   = f(inputs (b, n) @ weights (n, units) + biases)
#   backward   deltas below (b, n)  = deltas (b, units) @ weights.T, times f' of the layer below
#   descend    gradient (n, units)  = inputs.T @ deltas, used up a few rows at a time
#
# Each is cut into panels of columns, and each panel into rows. A thread takes the same stretch of
# that sequence in every product, so the weights of a wide layer stay in one core's cache. Every
# sum is made by one thread, in one order, so the size of the team does not change it.

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from plainfit._kernels.native.barrier cimport Member
from plainfit._kernels.native.tiles cimport TILE_ROWS, multiply, round_up, splat_float, vfloat

cdef enum:
    PANEL = 64  # as in networks.py
    FEW_ROWS = 4 * TILE_ROWS  # the results of a product are used while they are in the L1 cache

cdef struct Layer:
    Py_ssize_t inputs, units
    Py_ssize_t padded  # units, with the padding
    Py_ssize_t start  # of its panels in the flat arrays
    Py_ssize_t first_input, last_input  # those in its batches: a half of a layer has only some
    Py_ssize_t first_unit  # its place among the hidden units, for dropout
    Units kind
    Batch outputs
    float* deltas  # laid out as the outputs
    const float* unpacked  # NULL, or an (inputs, units) matrix to read in place of the panels
    Layer* halves  # NULL, or two that each sum over half of the inputs

cdef struct Dropout:
    const float* factors  # NULL for none
    const int64_t* starts  # one for each row of the batch
    float kept_share

# A walk through one thread's share of a product: rows `top` to `bottom` of one panel at a time.
cdef struct Share:
    Py_ssize_t left, width, top, bottom
    Py_ssize_t rows, padded, begin, end


cdef inline Share share_of(Py_ssize_t rows, Py_ssize_t padded, const Member* member) noexcept nogil:
    cdef Py_ssize_t cells = rows * padded
    return Share(
        0, 0, 0, 0, rows, padded,
        cells * member.rank // member.size, cells * (member.rank + 1) // member.size,
    )


cdef bint next_panel(Share* share) noexcept nogil:
    cdef Py_ssize_t before
    while share.left + share.width < share.padded:
        share.left += share.width
        share.width = min(<Py_ssize_t> PANEL, share.padded - share.left)
        before = share.left * share.rows
        share.top = max(0, (share.begin - before) // share.width)
        share.bottom = min(share.rows, (share.end - before) // share.width)
        if share.top < share.bottom:
            return True
    return False


cdef inline Py_ssize_t panel_start(const Layer* layer, Py_ssize_t left) noexcept nogil:
    return layer.start + left * (layer.inputs + 1)


cdef void dense_product(
    float* c, Py_ssize_t c_row, const float* a, Py_ssize_t a_row, Py_ssize_t a_step,
    const float* b, Py_ssize_t b_step, Py_ssize_t depth, Py_ssize_t rows, Py_ssize_t width,
) noexcept nogil:
    multiply(c, c_row, a, a_row, a_step, b, b_step, depth, rows, width, False)


cdef inline void add_entry(
    vfloat* sums, Lists a, Py_ssize_t entry, const float* b, Py_ssize_t b_step, int vectors
) noexcept nogil:
    cdef const vfloat* row = <const vfloat*> (b + a.places[entry] * b_step)
    cdef int v
    for v in range(vectors):
        sums[v] += splat_float(a.values[entry]) * row[v]


cdef inline Py_ssize_t listed_tile(
    float* c, Py_ssize_t c_row, Lists a, const float* b, Py_ssize_t b_step, Py_ssize_t rows,
    bint any_order, int vectors,
) noexcept nogil:
    """Fill `vectors` (a constant) of each row of C, and return how many columns that is."""
    cdef vfloat[8] sums, others
    cdef Py_ssize_t i, entry, stop
    cdef int v
    for i in range(rows):
        entry, stop = a.starts[i], a.starts[i + 1]
        for v in range(vectors):
            sums[v] = others[v] = splat_float(0)
        # With few sums, each addition would wait for the last: alternate between two sets.
        while any_order and vectors <= 4 and entry + 1 < stop:
            add_entry(sums, a, entry, b, b_step, vectors)
            add_entry(others, a, entry + 1, b, b_step, vectors)
            entry += 2
        while entry < stop:
            add_entry(sums, a, entry, b, b_step, vectors)
            entry += 1
        for v in range(vectors):
            (<vfloat*> (c + i * c_row))[v] = sums[v] + others[v]
    return vectors * LANES


cdef void listed_product(
    float* c, Py_ssize_t c_row, Lists a, Py_ssize_t top, const float* b, Py_ssize_t b_step,
    Py_ssize_t rows, Py_ssize_t width, bint any_order,
) noexcept nogil:
    """C = A B, where the rows of A are the lists from `top` on."""
    cdef Py_ssize_t done
    a.starts += top
    while width > 0:
        if LANES < 16 and width >= 8 * LANES:
            done = listed_tile(c, c_row, a, b, b_step, rows, any_order, 8)
        elif width >= 4 * LANES:
            done = listed_tile(c, c_row, a, b, b_step, rows, any_order, 4)
        elif LANES == 16 and width == 3 * LANES:
            done = listed_tile(c, c_row, a, b, b_step, rows, any_order, 3)
        elif width >= 2 * LANES:
            done = listed_tile(c, c_row, a, b, b_step, rows, any_order, 2)
        else:
            done = listed_tile(c, c_row, a, b, b_step, rows, any_order, 1)
        c += done
        b += done
        width -= done


cdef inline void activate_rows(
    float* sums, Py_ssize_t stride, const float* biases, Py_ssize_t rows, Py_ssize_t width,
    Units kind,
) noexcept nogil:
    cdef Py_ssize_t i, v
    cdef vfloat* row
    for i in range(rows):
        row = <vfloat*> (sums + i * stride)
        for v in range(width // LANES):
            row[v] = activation(row[v] + (<const vfloat*> biases)[v], kind)


cdef void activate(
    float* sums, Py_ssize_t stride, const float* biases, Py_ssize_t rows, Py_ssize_t width,
    Units kind,
) noexcept nogil:
    if kind == RELU:
        activate_rows(sums, stride, biases, rows, width, RELU)
    else:
        activate_rows(sums, stride, biases, rows, width, kind)


cdef void drop(
    float* values, const Layer* layer, const Dropout* dropout, const Share* part
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef const float* factors
    for i in range(part.top, part.bottom):
        factors = dropout.factors + dropout.starts[i] + layer.first_unit
        for j in range(part.left, part.left + part.width):
            values[i * layer.outputs.stride + j] *= factors[j]


cdef void sum_inputs(
    const Layer* layer, const float* weights, const Batch* inputs, const Share* part
) noexcept nogil:
    cdef Py_ssize_t stride = layer.outputs.stride, width = part.width, rows = part.bottom - part.top
    cdef const float* panel = weights + panel_start(layer, part.left) + layer.first_input * width
    cdef float* sums = layer.outputs.dense + part.top * stride + part.left
    cdef Py_ssize_t step = width
    if layer.unpacked != NULL:
        panel, step = layer.unpacked + part.left, layer.units
    if inputs.is_listed:
        listed_product(
            sums, stride, inputs.by_row, part.top, panel, step, rows, width, inputs.is_for_training
        )
    else:
        dense_product(
            sums, stride, inputs.dense + part.top * inputs.stride, inputs.stride, 1,
            panel, step, layer.last_input - layer.first_input, rows, width,
        )


cdef void forward(
    const Layer* layer, const float* weights, const Batch* inputs, const Share* part
) noexcept nogil:
    """With no `inputs`, finish the sums that the layer's two halves have made."""
    cdef const float* biases = weights + panel_start(layer, part.left) + layer.inputs * part.width
    cdef Py_ssize_t stride = layer.outputs.stride, i, j
    cdef float* sums = layer.outputs.dense + part.left
    cdef Share few = part[0]
    while few.top < part.bottom:
        few.bottom = min(few.top + 2 * FEW_ROWS, part.bottom)
        if inputs != NULL:
            sum_inputs(layer, weights, inputs, &few)
        else:
            for i in range(few.top, few.bottom):
                for j in range(i * stride + part.left, i * stride + part.left + part.width):
                    layer.outputs.dense[j] = (
                        layer.halves[0].outputs.dense[j] + layer.halves[1].outputs.dense[j]
                    )
        activate(
            sums + few.top * stride, stride, biases, few.bottom - few.top, few.width, layer.kind
        )
        few.top = few.bottom


cdef void forward_rows(
    const Layer* layer, const float* weights, const Batch* inputs, Py_ssize_t top, Py_ssize_t bottom
) noexcept nogil:
    """Every panel of some rows."""
    cdef Share part
    part.left, part.top, part.bottom = 0, top, bottom
    while part.left < layer.padded:
        part.width = min(<Py_ssize_t> PANEL, layer.padded - part.left)
        forward(layer, weights, inputs, &part)
        part.left += PANEL


cdef inline void interleave_halves(float* out, const float* block) noexcept nogil:
    """Four of these transpose a block of 16 by 16."""
    cdef int i
    for i in range(128):
        out[2 * i], out[2 * i + 1] = block[i], block[i + 128]


cdef void transpose_weights(
    float* out, const Layer* layer, const float* weights, Py_ssize_t top, Py_ssize_t rows
) noexcept nogil:
    """out (padded units, rows) = weights[top:top + rows].T, with zeros past the last input."""
    cdef float[256] block, spare
    cdef Py_ssize_t across, down, left, width, i
    cdef const float* corner
    for across in range(layer.padded // 16):
        left = across * 16 // PANEL * PANEL
        width = min(<Py_ssize_t> PANEL, layer.padded - left)
        for down in range(rows // 16):
            corner = weights + panel_start(layer, left) + (top + down * 16) * width
            for i in range(16):
                if top + down * 16 + i < layer.inputs:
                    memcpy(block + 16 * i, corner + i * width + across * 16 - left, 64)
                else:
                    memset(block + 16 * i, 0, 64)
            for i in range(2):
                interleave_halves(spare, block)
                interleave_halves(block, spare)
            for i in range(16):
                memcpy(out + (across * 16 + i) * rows + down * 16, block + 16 * i, 64)


cdef void backward(
    const Layer* below, const Layer* layer, const float* weights, float kept_share,
    const Share* part, float* scratch,
) noexcept nogil:
    """Fill a part of the deltas of the layer below. Dropout divided its outputs by kept_share."""
    cdef Py_ssize_t stride = below.outputs.stride, top = part.top, rows, at, i, v
    cdef Units kind = below.kind
    transpose_weights(scratch, layer, weights, part.left, part.width)
    while top < part.bottom:
        rows = min(<Py_ssize_t> 2 * FEW_ROWS, part.bottom - top)
        dense_product(
            below.deltas + top * stride + part.left, stride,
            layer.deltas + top * layer.outputs.stride, layer.outputs.stride, 1,
            scratch, part.width, layer.units, rows, part.width,
        )
        for i in range(top, top + rows):
            at = i * stride + part.left
            for v in range(part.width // LANES):
                (<vfloat*> (below.deltas + at))[v] *= slope(
                    (<vfloat*> (below.outputs.dense + at))[v] * splat_float(kept_share), kind
                )
        top += rows


cdef inline Py_ssize_t weight_rows(const Layer* layer) noexcept nogil:
    """One for each of its inputs, and the biases unless it is a first half."""
    return layer.last_input - layer.first_input + (layer.last_input == layer.inputs)


cdef void descend(
    const Layer* layer, const Step* step, const Batch* inputs, Py_ssize_t batch_rows,
    const Share* part, float* scratch,
) noexcept nogil:
    """Move a part of the weights, whose rows may end with the biases."""
    cdef const float* deltas = layer.deltas + part.left
    cdef Py_ssize_t stride = layer.outputs.stride, width = part.width, top = part.top, rows
    cdef Py_ssize_t start = panel_start(layer, part.left) + layer.first_input * width
    cdef Py_ssize_t bottom = min(part.bottom, layer.last_input - layer.first_input)
    cdef float one = 1
    while top < bottom:
        rows = min(<Py_ssize_t> FEW_ROWS, bottom - top)
        if inputs.is_listed:
            listed_product(scratch, width, inputs.by_column, top, deltas, stride, rows, width, True)
        else:
            dense_product(
                scratch, width, inputs.dense + top, 1, inputs.stride,
                deltas, stride, batch_rows, rows, width,
            )
        apply_gradient(step, scratch, start + top * width, rows * width, False)
        top += rows
    if part.bottom > bottom:
        dense_product(scratch, width, &one, 0, 0, deltas, stride, batch_rows, 1, width)
        apply_gradient(step, scratch, start + bottom * width, width, True)


cdef Py_ssize_t describe_layers(
    Layer* layers, const Py_ssize_t* sizes, Py_ssize_t count, Units hidden, Units last
) noexcept nogil:
    """Fill in all but the buffers, and return the length of the flat arrays."""
    cdef Py_ssize_t start = 0, first_unit = 0, index
    cdef Layer* layer
    memset(layers, 0, count * sizeof(Layer))
    for index in range(count):
        layer = layers + index
        layer.inputs, layer.units = sizes[index], sizes[index + 1]
        layer.padded, layer.outputs.stride = round_up(layer.units, ALIGN), row_stride(layer.units)
        layer.start, layer.first_unit, layer.last_input = start, first_unit, layer.inputs
        layer.kind = hidden if index < count - 1 else last
        start += (layer.inputs + 1) * layer.padded
        first_unit += layer.units
    return start
