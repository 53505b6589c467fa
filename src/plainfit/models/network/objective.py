"""The loss of a network over many rows, and its gradient."""

from __future__ import annotations

from functools import partial

import numpy as np

from plainfit import _kernels
from plainfit._base.checks import Array
from plainfit._kernels.networks import (
    Architecture,
    Rule,
    Update,
    bias_places,
    kernel_array,
    packed_zeros,
)
from plainfit.models.network.data import Data, Rows

#: How long a kernel runs before Python looks for Ctrl-C and shows progress.
SLICE_SECONDS = 0.03
_BATCH_ROWS = 240


def add_penalty(
    loss: float, penalty: float, weights: Array, sizes: tuple[int, ...]
) -> tuple[float, Array]:
    """Return the loss plus penalty / 2 times the squared weights, and that term's gradient."""
    pull = penalty * weights
    pull[bias_places(sizes)] = 0
    return loss + dot(pull, weights) / 2, pull


def dot(a: Array, b: Array) -> float:
    # Not a BLAS product, whose result may depend on the number of threads.
    return float(np.einsum("i,i", a, b))


def mean_loss(architecture: Architecture, weights: Array, data: Data) -> float:
    """Return the weighted mean of the rows' losses, with no penalty."""
    return float(data.add_up(partial(_sums, architecture, weights, Rule.NONE))[0]) / data.size[1]


def loss_and_gradient(
    architecture: Architecture, weights: Array, data: Data
) -> tuple[float, Array]:
    """Return `mean_loss` and its packed gradient."""
    means = data.add_up(partial(_sums, architecture, weights, Rule.SUM)) / data.size[1]
    return float(means[0]), means[1:].astype(np.float32)


def _sums(architecture: Architecture, weights: Array, rule: Rule, rows: Rows) -> Array:
    """Return the summed loss, followed by its gradient if that is wanted."""
    order, weights = rows.used[None], kernel_array(weights, np.float32)
    losses = np.empty(order.shape, np.float32)
    gradient = packed_zeros(architecture.sizes) if rule == Rule.SUM else None
    update = Update(rule, first=gradient)
    run = _kernels.propagation.Run(
        architecture, weights, rows.examples, order, _BATCH_ROWS, losses, update, None
    )
    while run.done < run.steps:
        run.advance(SLICE_SECONDS)
    return np.append(losses.sum(dtype=np.float64), () if gradient is None else gradient)
