# A run of minibatches, shared by a team of threads that meet between the products of each.
#
# Moving data between cores is what costs most, so the work is cut to move little. Usually one
# thread gathers a whole batch, and all read it. But when rows are much wider than the first layer,
# that layer is cut into two halves by its inputs, each with its own crew of threads, and then only
# the layer's sums and deltas travel. The shapes alone decide this, so one thread does it too.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from plainfit._kernels.native.barrier cimport Barrier, Member, call_off, meet
from plainfit._kernels.native.tiles cimport prefetch

import time

from plainfit._kernels import networks
from plainfit._runtime.pool import run_team, thread_count

cdef extern from "simd.h" nogil:
    unsigned flush_denormals()
    void restore_denormals(unsigned mode)

cdef enum:
    WORK_FOR_A_THREAD = 400_000  # multiplications in a batch that repay one more thread's meetings
    WORK_FOR_A_TEAM = 20_000_000  # and in the whole run, that repay waking the team
    NARROWEST_HALVED = 256  # inputs, which must also be WIDE_RATIO times the first layer's units
    WIDE_RATIO = 4

# A team crawls when its threads must share their cores, as each keeps waiting for another that is
# not running. When one gets less than FAIR_SHARE of a core, runs go solo for SOLO_SECONDS.
cdef double FAIR_SHARE = 0.7, SOLO_SECONDS = 0.15, SHORTEST_EVIDENCE = 0.005
cdef double solo_until = 0
cdef float WILD_LOSS = networks.WILD_LOSS


cdef double now() noexcept nogil:
    cdef timespec moment
    clock_gettime(CLOCK_MONOTONIC, &moment)
    return moment.tv_sec + 1e-9 * moment.tv_nsec


cdef class Run:
    cdef readonly Py_ssize_t steps, done
    cdef list owned
    cdef Source source
    cdef int cuts  # 2 if the first layer is halved, or else 1
    cdef Source[2] sources  # for each cut
    cdef Layer[2] first_layers
    cdef const void* targets
    cdef const float* row_weights
    cdef const int64_t* order
    cdef float* losses
    cdef Py_ssize_t epoch_rows, epoch_steps, batch_size
    cdef Layer* layers
    cdef Py_ssize_t depth
    cdef Units loss
    cdef Step step
    cdef const float* rates
    cdef const float* shrinks
    cdef float gain
    cdef Dropout dropout
    cdef int threads
    cdef Batch* batches  # for each turn, one for each cut
    cdef float** scratches  # one for each thread
    cdef Barrier barrier
    cdef double deadline
    cdef bint is_late

    def __cinit__(
        self, architecture, weights, examples, order, batch_size, losses, update, dropout
    ):
        self.owned = [weights, examples, order, losses, update, dropout]
        self.order, self.losses = <int64_t*> address(order), <float*> address(losses)
        self.epoch_rows, self.batch_size = order.shape[1], min(batch_size, order.shape[1])
        self.epoch_steps = (self.epoch_rows + self.batch_size - 1) // self.batch_size
        self.steps = len(order) * self.epoch_steps
        self.read_examples(examples, architecture.sizes[1])
        self.read_update(weights, update, dropout)
        self.reserve_layers(architecture)

        cdef Py_ssize_t length = networks.packed_length(architecture.sizes), rank
        if self.source.width != architecture.sizes[0] or len(weights) != length:
            raise ValueError("The network's arrays do not match each other in shape.")
        work = length * (self.batch_size + 8)
        self.threads = max(1, min(thread_count(), work // WORK_FOR_A_THREAD))
        if work * self.steps < WORK_FOR_A_TEAM:
            self.threads = 1
        self.cut_first_layer()
        self.reserve_batches()
        scratch = 4 * PANEL * (max(architecture.sizes[1:]) + ALIGN + FEW_ROWS)
        self.scratches = <float**> reserve(self.owned, self.threads * sizeof(float*))
        for rank in range(self.threads):
            self.scratches[rank] = <float*> reserve(self.owned, scratch)

    cdef read_examples(self, examples, Py_ssize_t first_units):
        self.source = source_of(examples.X, examples.offset, first_units)
        if not self.source.is_sparse:
            set_scale(&self.source, self.owned, examples.scale)
        self.targets = address(examples.targets)
        self.row_weights = <float*> address(examples.weights)

    cdef read_update(self, weights, update, dropout):
        self.step = Step(
            update.rule, <float*> address(weights),
            <float*> address(update.first), <float*> address(update.second), 0, 1, update.penalty,
            networks.ADAM_FIRST_DECAY if update.rule == ADAM else update.momentum,
            networks.ADAM_SECOND_DECAY, networks.ADAM_EPSILON,
        )
        self.rates, self.shrinks = <float*> address(update.rates), <float*> address(update.shrinks)
        self.gain = update.gain
        self.dropout = Dropout(NULL, NULL, 1) if dropout is None else Dropout(
            <float*> address(dropout.factors), <int64_t*> address(dropout.starts),
            dropout.kept_share,
        )

    cdef reserve_layers(self, architecture):
        cdef Py_ssize_t index, size
        self.depth, self.loss = len(architecture.sizes) - 1, architecture.output
        if self.loss == SOFTMAX and architecture.sizes[self.depth] == 1:
            self.loss = ONE_AGAINST_REST
        self.layers = <Layer*> reserve(self.owned, self.depth * sizeof(Layer))
        sizes = np.array(architecture.sizes, dtype=np.intp)
        describe_layers(
            self.layers, <Py_ssize_t*> address(sizes), self.depth, architecture.hidden, IDENTITY
        )
        for index in range(self.depth):
            size = 4 * self.batch_size * self.layers[index].outputs.stride
            self.layers[index].outputs.dense = <float*> reserve(self.owned, size)
            self.layers[index].deltas = <float*> reserve(self.owned, size, index == self.depth - 1)

    cdef cut_first_layer(self):
        cdef Layer* layer = self.layers
        cdef Layer* half
        cdef Py_ssize_t middle = round_up(layer.inputs // 2, ALIGN), cut
        self.cuts, self.sources[0], self.first_layers[0] = 1, self.source, layer[0]
        if self.source.is_sparse or layer.inputs < max(NARROWEST_HALVED, WIDE_RATIO * layer.padded):
            return
        self.cuts, layer.halves = 2, self.first_layers
        for cut in range(2):
            half = self.first_layers + cut
            half[0] = layer[0]
            half.first_input, half.last_input = cut * middle, layer.inputs if cut else middle
            half.outputs.dense = <float*> reserve(
                self.owned, 4 * self.batch_size * layer.outputs.stride
            )
            self.sources[cut] = some_columns(self.source, half.first_input, half.last_input)

    cdef reserve_batches(self):
        cdef Py_ssize_t count = max(self.threads, self.cuts), entries = self.fullest_batch(), index
        self.batches = <Batch*> reserve(self.owned, count * sizeof(Batch))
        for index in range(count):
            self.batches[index] = reserve_batch(
                self.owned, self.sources + index % self.cuts, self.batch_size, entries,
                self.step.rule != NONE,
            )
            self.batches[index].is_for_training = True

    cdef Py_ssize_t fullest_batch(self) noexcept:
        """The most values in any batch of sparse rows."""
        cdef Py_ssize_t most = 0, entries, step, at
        cdef const int64_t* starts = self.source.sparse.starts
        for step in range(self.steps if self.source.is_sparse else 0):
            entries = 0
            for at in range(self.position(step), self.position(step + 1)):
                entries += starts[self.order[at] + 1] - starts[self.order[at]]
            most = max(most, entries)
        return most

    cdef inline Py_ssize_t position(self, Py_ssize_t step) noexcept nogil:
        """Where a step's rows start in the order."""
        cdef Py_ssize_t epoch = step // self.epoch_steps
        return epoch * self.epoch_rows + step % self.epoch_steps * self.batch_size

    def advance(self, double seconds):
        memset(&self.barrier, 0, sizeof(Barrier))
        self.deadline, self.is_late = now() + seconds, False
        try:
            run_team(self.work, self.threads if now() >= solo_until else 1)
        finally:
            call_off(&self.barrier)

    def work(self, int rank, int size):
        global solo_until
        cdef Member member = Member(&self.barrier, rank, size, 0)
        cdef unsigned mode
        cdef double started = now(), lasted, computed = time.thread_time()
        with nogil:
            mode = flush_denormals()
            self.take_steps(&member)
            restore_denormals(mode)
            lasted = now() - started
        computed = time.thread_time() - computed
        if size > 1 and lasted > SHORTEST_EVIDENCE and computed < FAIR_SHARE * lasted:
            solo_until = now() + SOLO_SECONDS

    cdef void take_steps(self, Member* member) noexcept nogil:
        """Each thread gathers a batch, or a half of one, and the team works through them."""
        cdef Py_ssize_t first = self.done, turns = max(1, member.size // self.cuts), step, index
        while first < self.steps:
            for index in range(turns * self.cuts):
                step = first + index // self.cuts
                if index % member.size == member.rank and step < self.steps:
                    gather(
                        self.batches + index, self.sources + index % self.cuts, self.order,
                        self.position(step), self.position(step + 1) - self.position(step),
                    )
            if not meet(member):
                return
            for index in range(min(turns, self.steps - first)):
                self.take_step(first, self.batches + index * self.cuts, member)
                first += 1
                if self.is_late:
                    break
            if member.rank == 0:
                self.done = first
            if self.is_late:
                return

    cdef void take_step(self, Py_ssize_t number, const Batch* batch, Member* member) noexcept nogil:
        cdef Py_ssize_t position = self.position(number)
        cdef Dropout dropout = self.dropout
        cdef Step step = self.step
        if dropout.factors != NULL:
            dropout.starts += position
        if self.rates != NULL:
            step.rate, step.shrink = self.rates[number], self.shrinks[number]
        self.go_forward(batch, &dropout, member)
        self.take_losses(position, batch, member)
        meet(member)
        # Everyone has now read the last verdict, and will read this one after the next meeting.
        if member.rank == 0 and now() > self.deadline:
            self.is_late = True
        if step.rule != NONE:
            self.go_backward(batch, &dropout, &step, member)
        meet(member)

    cdef Share crew_share(self, int cut, Py_ssize_t rows, const Member* member) noexcept nogil:
        """A thread's share of a cut of the first layer: none, if it is in the other crew."""
        cdef Member in_crew = member[0]
        cdef int crews = min(self.cuts, member.size)
        in_crew.rank, in_crew.size = member.rank // crews, member.size // crews
        if member.rank % crews != cut % crews or in_crew.rank == in_crew.size:
            rows = 0
        return share_of(rows, self.layers.padded, &in_crew)

    cdef inline const Batch* inputs_of(self, Py_ssize_t index, const Batch* batch) noexcept nogil:
        if index > 0:
            return &self.layers[index - 1].outputs
        return batch if self.cuts == 1 else NULL

    cdef void go_forward(
        self, const Batch* batch, const Dropout* dropout, Member* member
    ) noexcept nogil:
        """As far as the last hidden layer."""
        cdef const Layer* layer
        cdef Share part
        cdef Py_ssize_t index
        if self.cuts == 2:
            for index in range(2):
                part = self.crew_share(index, batch.rows, member)
                while next_panel(&part):
                    sum_inputs(self.first_layers + index, self.step.weights, batch + index, &part)
            meet(member)
        for index in range(self.depth - 1):
            layer = self.layers + index
            part = share_of(batch.rows, layer.padded, member)
            while next_panel(&part):
                forward(layer, self.step.weights, self.inputs_of(index, batch), &part)
                if dropout.factors != NULL:
                    drop(layer.outputs.dense, layer, dropout, &part)
            meet(member)

    cdef void go_backward(
        self, const Batch* batch, const Dropout* dropout, const Step* step, Member* member
    ) noexcept nogil:
        """A layer's weights move only once everyone has passed its deltas down through them."""
        cdef float* scratch = self.scratches[member.rank]
        cdef const Layer* layer
        cdef Share part
        cdef Py_ssize_t index
        for index in range(self.depth - 1, 0, -1):
            layer = self.layers + index
            part = share_of(batch.rows, (layer - 1).padded, member)
            while next_panel(&part):
                backward(layer - 1, layer, step.weights, dropout.kept_share, &part, scratch)
                if dropout.factors != NULL:
                    drop((layer - 1).deltas, layer - 1, dropout, &part)
            meet(member)
            part = share_of(weight_rows(layer), layer.padded, member)
            while next_panel(&part):
                descend(layer, step, &(layer - 1).outputs, batch.rows, &part, scratch)
        for index in range(self.cuts):
            layer = self.first_layers + index
            part = self.crew_share(index, weight_rows(layer), member)
            while next_panel(&part):
                descend(layer, step, batch + index, batch.rows, &part, scratch)

    cdef void take_losses(
        self, Py_ssize_t position, const Batch* batch, const Member* member
    ) noexcept nogil:
        """The last layer is shared out by whole rows, since a loss needs all of a row's sums."""
        cdef const Layer* layer = self.layers + self.depth - 1
        cdef Py_ssize_t top = batch.rows * member.rank // member.size, units = layer.units
        cdef Py_ssize_t bottom = batch.rows * (member.rank + 1) // member.size, row, i, j
        cdef const int32_t* labels = <const int32_t*> self.targets
        cdef const float* values = <const float*> self.targets
        cdef const float* sums
        cdef float* delta
        cdef float weight = 1, loss
        for i in range(top, bottom):
            prefetch(values + self.order[position + i] * (units if self.loss == IDENTITY else 1))
        forward_rows(layer, self.step.weights, self.inputs_of(self.depth - 1, batch), top, bottom)
        for i in range(top, bottom):
            row = self.order[position + i]
            sums = layer.outputs.dense + i * layer.outputs.stride
            delta = layer.deltas + i * layer.outputs.stride
            if self.row_weights != NULL:
                weight = self.row_weights[row]
            if self.loss == SOFTMAX:
                loss = softmax_loss(delta, sums, units, labels[row], weight * self.gain)
            elif self.loss == ONE_AGAINST_REST:
                loss = logistic_loss(delta, sums, units, labels[row], weight * self.gain)
            else:
                loss = squared_loss(delta, sums, units, values + row * units, weight * self.gain)
            self.losses[position + i] = weight * loss
            if loss > WILD_LOSS and self.loss != IDENTITY and self.rates != NULL:
                for j in range(units):
                    delta[j] *= WILD_LOSS / loss
