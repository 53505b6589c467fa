"""A network's settings, checked, with each "auto" worked out from the size of the data."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plainfit._base.parameters import check_bool, check_choice, check_int, check_real
from plainfit._kernels.networks import Units

if TYPE_CHECKING:
    from plainfit.models.network.base import Network

ACTIVATIONS = {
    "relu": Units.RELU,
    "logistic": Units.LOGISTIC,
    "tanh": Units.TANH,
    "identity": Units.IDENTITY,
}
MOST_WEIGHTS = 500_000_000
MOST_LAYERS = 1_000
LBFGS_STEPS = 500
_LBFGS_CELLS = 5_000_000
_LBFGS_ROWS_A_COLUMN = 100  # with fewer, the exact minimum fits the noise too


class Settings(NamedTuple):
    hidden_sizes: tuple[int, ...]
    activation: Units
    solver: str  # "auto" until `for_data` has seen the size of a convex problem
    alpha: float
    weight_decay: float | None  # None stands for "auto", here and below
    batch_size: int | None
    learning_rate: float | None
    max_iter: int | None
    momentum: float
    tol: float | None
    patience: int
    early_stopping: bool
    validation_fraction: float
    dropout: float
    standardize: bool
    shuffle: bool

    def for_data(self, rows: int, columns: int) -> Settings:
        """L-BFGS finds the exact minimum, but takes hundreds of passes where Adam takes ten."""
        if self.solver != "auto":
            return self
        is_worth_it = rows * columns <= _LBFGS_CELLS or rows >= _LBFGS_ROWS_A_COLUMN * columns
        return self._replace(solver="lbfgs" if is_worth_it else "adam")

    def layer_sizes(self, inputs: int, outputs: int) -> tuple[int, ...]:
        sizes = (inputs, *self.hidden_sizes, outputs)
        if (weights := count_weights(sizes)) > MOST_WEIGHTS:
            raise ValueError(
                f"A network of sizes {sizes} has {weights:,} weights; the limit is "
                f"{MOST_WEIGHTS:,}. Use smaller hidden layers or fewer columns."
            )
        return sizes

    def rows_in_a_batch(self, rows: int) -> int:
        """About half the square root of the number of rows, as a power of two."""
        return min(rows, self.batch_size or 2 ** min(9, max(5, round(math.log2(rows) / 2) - 1)))

    def steps_in_an_epoch(self, rows: int) -> int:
        return math.ceil(rows / self.rows_in_a_batch(rows))

    def epochs(self, rows: int) -> int:
        return self.max_iter or automatic_epochs(rows)

    def peak_rate(self, sizes: tuple[int, ...]) -> float:
        """Adam moves every weight about equally, so a unit with more inputs needs a lower rate."""
        if self.solver == "sgd":
            return 0.03
        # Wide input is nearly always sparse, so only some of it counts.
        rate = min(0.01, 0.15 / math.sqrt(max((min(sizes[0], 1_000), *sizes[1:-1]))))
        return 3 * rate if self.activation == Units.LOGISTIC else rate  # its slope is gentle

    def decay(self, sizes: tuple[int, ...], rows: int, epochs: int) -> float:
        """The fewer the rows for each column, the more a network must be held back."""
        if self.weight_decay is not None:
            return self.weight_decay
        if self.solver != "adam" or self.learning_rate is not None:
            return 0.0
        # Over a whole cycle, an idle weight may shrink by e**most. Logistic units need large ones.
        most = 1 if self.activation == Units.LOGISTIC else 4
        summed_rates = self.peak_rate(sizes) / 2 * epochs * self.steps_in_an_epoch(rows)
        return min(0.5, 10 * sizes[0] / rows, most / summed_rates)


def count_weights(sizes: tuple[int, ...]) -> int:
    return sum((below + 1) * units for below, units in pairwise(sizes))


def automatic_epochs(rows: int) -> int:
    """With the automatic batches, this makes about 6,000 steps, or 1,000 on a small table."""
    usual = min(200, max(5, round(3_000 / math.sqrt(rows))))
    return max(usual, 1_000 // math.ceil(rows / 32))


def check_settings(model: Network, *, in_batches: bool = False) -> Settings:
    """Check a model's settings; `in_batches` is for `partial_fit`."""
    hidden_sizes = _check_hidden_sizes(model.hidden_layer_sizes)
    solver = check_choice("solver", model.solver, ("auto", "adam", "sgd", "lbfgs"))
    dropout = check_real("dropout", model.dropout, maximum=1, open_maximum=True)
    rate = _unless_auto(check_real, "learning_rate", model.learning_rate, open_minimum=True)
    batch_size = _unless_auto(check_int, "batch_size", model.batch_size)
    if solver == "auto" and (hidden_sizes or in_batches or rate or batch_size):
        solver = "adam"
    if solver == "lbfgs" and dropout and hidden_sizes:
        raise ValueError("dropout needs solver 'adam' or 'sgd': L-BFGS must see a steady loss.")
    if solver == "lbfgs" and in_batches:
        raise ValueError("partial_fit needs solver 'adam' or 'sgd': L-BFGS must see all the rows.")
    return Settings(
        hidden_sizes=hidden_sizes,
        activation=ACTIVATIONS[check_choice("activation", model.activation, ACTIVATIONS)],
        solver=solver,
        alpha=check_real("alpha", model.alpha),
        weight_decay=_unless_auto(check_real, "weight_decay", model.weight_decay),
        batch_size=batch_size,
        learning_rate=rate,
        max_iter=_unless_auto(check_int, "max_iter", model.max_iter),
        momentum=check_real("momentum", model.momentum, maximum=1, open_maximum=True),
        tol=None if model.tol is None else check_real("tol", model.tol),
        patience=check_int("n_iter_no_change", model.n_iter_no_change),
        early_stopping=check_bool("early_stopping", model.early_stopping),
        validation_fraction=check_real(
            "validation_fraction",
            model.validation_fraction,
            maximum=1,
            open_minimum=True,
            open_maximum=True,
        ),
        dropout=dropout if hidden_sizes else 0.0,
        standardize=check_bool("standardize", model.standardize),
        shuffle=check_bool("shuffle", model.shuffle),
    )


def _unless_auto(check: Any, name: str, value: object, **limits: bool) -> Any:
    if not isinstance(value, str):
        return check(name, value, **limits)
    if value != "auto":
        raise ValueError(f"{name} must be a number or 'auto', not {value!r}.")
    return None


def _check_hidden_sizes(given: Any) -> tuple[int, ...]:
    sizes = given if isinstance(given, (tuple, list, range)) or np.ndim(given) else [given]
    if len(sizes) > MOST_LAYERS:
        raise ValueError(f"A network has at most {MOST_LAYERS:,} hidden layers.")
    return tuple(check_int("Each of hidden_layer_sizes", size) for size in sizes)
