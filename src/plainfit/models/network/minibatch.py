"""Adam, and SGD with momentum: their rates, shuffling and dropout. The kernel takes the steps."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plainfit import _kernels
from plainfit._base.checks import Array
from plainfit._kernels import networks
from plainfit._kernels.networks import Architecture, Dropout, Rule, Update
from plainfit._runtime.progress import Progress
from plainfit.models.network.data import Data, Rows
from plainfit.models.network.monitor import Monitor
from plainfit.models.network.objective import advance, squared_weights
from plainfit.models.network.settings import Settings, automatic_epochs

WARM_UP = 0.2  # the share of a cycle in which the rate rises
STEADY_RATES = {"adam": 1e-3, "sgd": 1e-2}  # for partial_fit, which cannot see the end coming
_WORK_IN_A_ROUND = 50_000_000  # multiplications that hide the cost of a return to Python
_LAZY_PASSES = 20
# Up to this many columns, a hard problem may need cycles that are so many times the first.
_NARROW, _LONGER_CYCLES = 200, (3, 9)
_DROPOUT_DRAWS = 1 << 16


class Schedule(NamedTuple):
    """A rate for each moment from `start` to `end`, which are counted in epochs."""

    peak: float
    start: int
    end: int
    warm_up: float | None  # None keeps the rate steady

    def rates(self, moments: Array) -> Array:
        if self.warm_up is None:
            return np.full(len(moments), self.peak)
        share = (moments - self.start) / (self.end - self.start)
        rise = share / self.warm_up if self.warm_up else 1
        return np.asarray(self.peak * np.minimum(rise, (1 - share) / (1 - self.warm_up)))

    def wind_down(self, epoch: int) -> Schedule:
        """End early, but at a low rate: weights caught at a high one are noisy."""
        end = min(self.end, epoch + (0 if self.warm_up is None else math.ceil(epoch / 4)))
        return Schedule(self.rates(np.array([epoch]))[0], epoch, end, 0.0)


class Moments(NamedTuple):
    """What an optimiser remembers between steps."""

    first: Array
    second: Array
    steps: int


class Descent:
    """Moves packed `weights` in place. `penalty` is alpha over the rows' total weight."""

    def __init__(
        self,
        architecture: Architecture,
        weights: Array,
        settings: Settings,
        penalty: float,
        rng: np.random.Generator,
        moments: Moments | None = None,
    ) -> None:
        self._architecture, self._weights, self._settings = architecture, weights, settings
        self._penalty, self._decay, self._rng = penalty, settings.weight_decay or 0.0, rng
        first, second = (networks.packed_zeros(architecture.sizes) for _ in range(2))
        if moments is not None:
            first[:], second[:] = moments.first, moments.second
        self.moments = Moments(first, second, moments.steps if moments else 0)

    def fit(self, data: Data, monitor: Monitor, are_gains_real: Callable[[], bool]) -> bool:
        """Train, and say whether that ended as it should, not merely at `max_iter`."""
        settings = self._settings
        has_stalled = self.take_cycle(data, monitor)
        if settings.max_iter is not None:
            return has_stalled or settings.learning_rate is None
        is_narrow = self._architecture.sizes[0] <= _NARROW
        if is_narrow and monitor.is_still_learning and are_gains_real():
            for stretch in _LONGER_CYCLES:
                self.take_cycle(data, monitor, stretch)
                if not monitor.is_still_learning:
                    break
        return True

    def take_cycle(self, data: Data, monitor: Monitor, stretch: int = 1) -> bool:
        """Take up to `stretch` times the usual epochs, and say whether the loss stalled."""
        settings, rows = self._settings, data.size[0]
        epochs = stretch * settings.epochs(rows)
        self._decay = settings.decay(self._architecture.sizes, rows, epochs)
        earliest_stall = 0
        if settings.learning_rate is None:
            usual = epochs if settings.max_iter is None else automatic_epochs(rows)
            # A generous max_iter must not make the start so slow that it looks like a stall.
            warm_up = WARM_UP * min(1, usual / epochs)
            schedule = Schedule(settings.peak_rate(self._architecture.sizes), 0, epochs, warm_up)
            # A loss lingers at the start, and jitters at a high rate. Neither is a stall.
            earliest_stall = usual // 2 if settings.early_stopping else usual
        else:
            schedule = Schedule(settings.learning_rate, 0, epochs, None)
        # A round is the epochs between two looks at the monitor.
        round_epochs = min(10, _WORK_IN_A_ROUND // (rows * len(self._weights)) + 1)
        if data.is_lazy:
            round_epochs = 1 if settings.max_iter else math.ceil(epochs / _LAZY_PASSES)
        if monitor.validation is not None:
            round_epochs = 1
        done, has_stalled = 0, False
        with Progress(epochs * rows, "Training") as progress:
            while done < schedule.end:
                count = min(round_epochs, schedule.end - done)
                for loss in self.take_epochs(data, schedule, done, count, progress.advance):
                    monitor.record(loss, self._weights)
                done += count
                if done > earliest_stall and monitor.has_stalled and not has_stalled:
                    schedule, has_stalled = schedule.wind_down(done), True
        return has_stalled

    def take_epochs(
        self, data: Data, schedule: Schedule, first: int, count: int, report: Callable[[int], None]
    ) -> list[float]:
        """Return the loss of each of `count` epochs: its mean as the rows were met, penalised."""
        rows, weight = data.size
        totals, moment = np.zeros(count), float(first)
        batch_size = self._settings.rows_in_a_batch(rows)
        for piece in data.pieces(self._rng if self._settings.shuffle else None):
            order = np.tile(piece.used, (count, 1))
            if self._settings.shuffle:
                self._rng.permuted(order, axis=1, out=order)
            steps, length = count * math.ceil(order.shape[1] / batch_size), order.size / rows
            rates = schedule.rates(moment + (np.arange(steps) + 0.5) * (length / steps))
            update = self._update(rates, batch_size)
            totals += self._run(piece, order, batch_size, update, report)
            moment += length
        penalty = self._penalty / 2 * squared_weights(self._weights, self._architecture.sizes)
        return list(map(float, totals / weight + penalty))

    def _run(
        self,
        piece: Rows,
        order: Array,
        batch_size: int,
        update: Update,
        report: Callable[[int], None],
    ) -> Array:
        losses = np.empty(order.shape, np.float32)
        dropout = self._dropout(order.shape) if self._settings.dropout else None
        run = _kernels.propagation.Run(
            self._architecture,
            self._weights,
            piece.examples,
            order,
            batch_size,
            losses,
            update,
            dropout,
        )
        reported = 0
        for done in advance(run, self._weights, min(batch_size, order.shape[1])):
            report(order.size * done // run.steps - reported)
            reported = order.size * done // run.steps
        self.moments = self.moments._replace(steps=self.moments.steps + run.steps)
        return np.asarray(losses.sum(axis=1, dtype=np.float64))

    def _update(self, rates: Array, batch_size: int) -> Update:
        settings = self._settings
        first, second, taken = self.moments
        is_adam = settings.solver == "adam"
        shrinks = np.maximum(0, 1 - self._decay * rates)
        if is_adam:  # allow for moments that started at zero
            steps = taken + 1.0 + np.arange(len(rates))
            rates = rates * np.sqrt(1 - networks.ADAM_SECOND_DECAY**steps)
            rates /= 1 - networks.ADAM_FIRST_DECAY**steps
        return Update(
            rule=Rule.ADAM if is_adam else Rule.MOMENTUM,
            gain=1 / batch_size,  # of a short last batch too, or its few rows would count for more
            first=first,
            second=second if is_adam else None,
            rates=rates.astype(np.float32),
            shrinks=shrinks.astype(np.float32),
            penalty=self._penalty,
            momentum=settings.momentum,
            taken=taken,
        )

    def _dropout(self, shape: tuple[int, ...]) -> Dropout:
        """Rows take their masks from random places in one long one, which is far cheaper."""
        kept_share, places = 1 - self._settings.dropout, min(_DROPOUT_DRAWS, 64 * math.prod(shape))
        length = places + sum(self._settings.hidden_sizes) + networks.ALIGN
        is_kept = self._rng.random(length, dtype=np.float32) < kept_share
        factors = is_kept * np.float32(1 / kept_share)
        return Dropout(factors, self._rng.integers(places, size=shape), kept_share)
