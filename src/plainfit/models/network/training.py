"""From checked rows to a network's weights: all at once, or a batch at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from plainfit._base.blocks import Block, RowSource
from plainfit._base.checks import Array
from plainfit._base.splits import split_rows
from plainfit._kernels.networks import Architecture, pack, unpack
from plainfit.models.network import lbfgs
from plainfit.models.network.data import Data, Encoding, Rows, Survey
from plainfit.models.network.minibatch import STEADY_RATES, Descent, Moments, Schedule
from plainfit.models.network.monitor import Monitor, diverged, late_gain
from plainfit.models.network.scaling import (
    Scaling,
    ignoring_outliers,
    input_scaling,
    outgrown,
    standard_scaling,
    to_raw,
    to_scaled,
)
from plainfit.models.network.settings import Settings, count_weights

_ROWS_TO_SPARE = 2  # for each weight: too many to learn by heart
_FEWEST_TRIAL_ROWS, _TRIAL_SHARE = 200, 0.2


class Task(NamedTuple):
    """Checked rows, and what is to be learnt from them."""

    source: RowSource
    architecture: Architecture
    n_classes: int | None  # None for regression
    class_factors: Callable[[Array], Array | None]  # from the total weight of each class


class Weights(NamedTuple):
    """A network for raw columns, with the scalings under which it is trained."""

    coefs: list[Array]
    intercepts: list[Array]
    inputs: Scaling
    targets: Scaling | None


class Memory(NamedTuple):
    """What `partial_fit` keeps between calls, besides the weights."""

    solver: str
    moments: Moments
    survey: Survey
    settled: tuple[Array, ...]  # the inputs and targets whose scaling an earlier `fit` chose
    seed: int


def survey_of(source: RowSource, n_classes: int | None) -> Survey:
    """Make the one pass that finds bad values, and what scaling needs."""
    survey = source.reduce(partial(Survey.of, n_classes=n_classes), Survey.merge)
    if not survey.inputs.rows:
        raise ValueError("Every sample weight is zero; at least one must be above zero.")
    return survey


def encoded(source: Any, encoding: Encoding, survey: Survey) -> Data:
    """Return all of a source's rows as the solvers take them."""
    if isinstance(source, Block):
        return encoding.encode(source)
    from plainfit.models.network.lazy import LazyRows, Selection

    return LazyRows(source, encoding, survey, Selection())


def mean_weight(survey: Survey, class_factors: Array | None = None) -> float:
    """Weights are divided by this, so that their size does not change that of a step."""
    totals = survey.weights if class_factors is None else survey.weights * class_factors
    return float(totals.sum()) / survey.inputs.rows


def train(
    task: Task, settings: Settings, validation: RowSource | None, rng: np.random.Generator
) -> tuple[Weights, Monitor, bool]:
    """Return the weights, the record of their training, and whether it converged."""
    survey = survey_of(task.source, task.n_classes)
    settings = settings.for_data(survey.inputs.rows, task.source.n_features)
    scalings = _scalings(task, survey, settings)
    # Only Adam's steps stay small beside huge inputs, and a squared error there outweighs all else.
    if settings.standardize and settings.solver == "adam" and task.n_classes:
        scalings[0] = ignoring_outliers(scalings[0], task.source, survey.inputs)
    encoding = _encoding(task, survey, *scalings)
    architecture = task.architecture
    held_out = None
    if validation is None and settings.early_stopping:
        data, held_out = _hold_out(task, encoding, survey, settings.validation_fraction, rng)
    else:
        data = encoded(task.source, encoding, survey)
    if validation is not None:
        held_out = encoded(validation, encoding, survey_of(validation, task.n_classes))
    if isinstance(data, Rows):
        data = data.in_row_order()

    weights = pack(_random_layers(architecture.sizes, rng))
    monitor = Monitor(architecture, settings, held_out)
    penalty = settings.alpha / (data.size[1] * encoding.mean_weight)

    def are_gains_real() -> bool:
        """Tell whether longer training would help on new rows, or only learn these by heart."""
        rows = data.size[0]
        if settings.early_stopping:
            return late_gain(monitor.validation_losses) > 0
        if rows >= _ROWS_TO_SPARE * count_weights(architecture.sizes):
            return True
        if rows < _FEWEST_TRIAL_ROWS:
            return False
        kept, unseen = _hold_out(task, encoding, survey, _TRIAL_SHARE, rng)
        trial = Monitor(architecture, settings, unseen)
        fresh = pack(_random_layers(architecture.sizes, rng))
        Descent(architecture, fresh, settings, penalty, rng).take_cycle(kept, trial)
        return late_gain(trial.validation_losses) > 0

    with np.errstate(all="ignore"):
        if settings.solver == "lbfgs":
            converged = lbfgs.minimise(architecture, weights, settings, penalty, data, monitor)
        else:
            descent = Descent(architecture, weights, settings, penalty, rng)
            converged = descent.fit(data, monitor, are_gains_real)
    if monitor.best_weights is not None:
        weights = monitor.best_weights
    return _raw(weights, architecture, encoding, monitor), monitor, converged


def train_further(
    task: Task,
    settings: Settings,
    start: Weights | None,
    memory: Memory | None,
    rng: np.random.Generator,
) -> tuple[Weights, Monitor, Memory]:
    """Take one epoch over a new batch. Nothing that is passed in is changed."""
    architecture, rate = task.architecture, settings.learning_rate or STEADY_RATES[settings.solver]
    settings = settings._replace(learning_rate=rate)
    survey = survey_of(task.source, task.n_classes)
    seen = survey if memory is None else memory.survey.merge(survey)
    scalings = _scalings(task, seen, settings)
    seed = int(rng.integers(2**63)) if memory is None else memory.seed
    rng = np.random.default_rng([seed, seen.inputs.rows])
    if start is None:
        layers = _random_layers(architecture.sizes, rng)
        settled = tuple(np.zeros(len(new.scale), bool) for new in scalings if new)
    else:
        layers, before = to_scaled(*start), [old for old in start[2:] if old]
        settled = memory.settled if memory else tuple(old.scale > 0 for old in before)
        scalings = list(map(_refreshed, before, scalings, settled))
        if not start.inputs.scale.any():  # every column was constant, so no weights were kept
            layers = _random_layers(architecture.sizes, rng)

    encoding = _encoding(task, survey, *scalings)
    data = encoded(task.source, encoding, survey)
    weights = pack(layers)
    monitor = Monitor(architecture, settings, None)
    penalty = settings.alpha / (data.size[1] * encoding.mean_weight)
    moments = memory.moments if memory and memory.solver == settings.solver else None
    descent = Descent(architecture, weights, settings, penalty, rng, moments)
    schedule = Schedule(rate, 0, 1, None)
    with np.errstate(all="ignore"):
        monitor.record(descent.take_epochs(data, schedule, 0, 1, lambda rows: None)[0], weights)
    memory = Memory(settings.solver, descent.moments, seen, settled, seed)
    return _raw(weights, architecture, encoding, monitor), monitor, memory


def _scalings(task: Task, survey: Survey, settings: Settings) -> list[Scaling]:
    """Return the scaling of the inputs, then that of the targets if they are quantities."""
    scalings = [input_scaling(survey.inputs, task.source.names)]
    if task.n_classes is None:
        scalings.append(standard_scaling(survey.targets))
    return [s if settings.standardize else Scaling.none(len(s.scale)) for s in scalings]


def _refreshed(old: Scaling, new: Scaling, settled: Array) -> Scaling:
    """Change a column's scaling only when it must, since that jolts the network."""
    changes = outgrown(old, new) & ~settled
    return Scaling(
        np.where(changes, new.offset, old.offset), np.where(changes, new.scale, old.scale)
    )


def _encoding(
    task: Task, survey: Survey, inputs: Scaling, targets: Scaling | None = None
) -> Encoding:
    factors = task.class_factors(survey.weights)
    outputs = task.architecture.sizes[-1]
    return Encoding(inputs, targets, outputs, factors, mean_weight(survey, factors))


def _hold_out(
    task: Task, encoding: Encoding, survey: Survey, share: float, rng: np.random.Generator
) -> tuple[Data, Data]:
    source: Any = task.source
    if not isinstance(source, Block):
        from plainfit.models.network.lazy import LazyRows, Selection

        everything = Selection(int(rng.integers(2**63)))
        return (
            LazyRows(source, encoding, survey, everything.part(share, 1)),
            LazyRows(source, encoding, survey, everything.part(0, share)),
        )
    examples, used = encoding.encode(source)
    if len(used) < 2:
        raise ValueError("early_stopping needs at least 2 rows, but there is 1 sample.")
    labels = examples.targets[used] if task.n_classes else None
    kept, held = split_rows(len(used), (1 - share, share), labels=labels, random_state=rng)
    return Rows(examples, used[np.sort(kept)]), Rows(examples, used[np.sort(held)])


def _random_layers(sizes: tuple[int, ...], rng: np.random.Generator) -> list[Array]:
    """Glorot's uniform weights, which keep the spread of signals alike from layer to layer."""
    layers: list[Array] = []
    for inputs, units in pairwise(sizes):
        layer = rng.random((inputs + 1, units), dtype=np.float32)
        layer -= 0.5
        # With very few columns they are too small to place bends across the data's range.
        layer *= 2 * max(math.sqrt(6 / (inputs + units)), 0 if layers else 2 / inputs)
        layers.append(layer)
    return layers


def _raw(
    packed: Array, architecture: Architecture, encoding: Encoding, monitor: Monitor
) -> Weights:
    if not np.isfinite(packed).all():
        raise diverged(len(monitor.losses), monitor.settings)
    with np.errstate(all="ignore"):
        coefs, intercepts = to_raw(unpack(packed, architecture.sizes), *encoding[:2])
    if not np.isfinite(coefs[0]).all() or not np.isfinite(coefs[-1]).all():
        raise ValueError("The weights for these columns do not fit in float32. Change their units.")
    return Weights(coefs, intercepts, encoding.inputs, encoding.targets)
