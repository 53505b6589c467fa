"""Which rows each repeat of a curve trains on, in what order, and which it is validated on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from plainfit._base.splits import Rows, count_paired_rows, count_rows, shuffled_rows, take_rows

#: A fifth of the rows is held out, so five repeats validate on every row.
FOLDS = 5


class Part(NamedTuple):
    """Some rows, with their targets."""

    X: Any
    y: Any

    @property
    def n_rows(self) -> int:
        return count_rows(self.y)

    def take(self, rows: Rows) -> Part:
        return Part(take_rows(self.X, rows), take_rows(self.y, rows))

    def head(self, size: int) -> Part:
        return Part(*(getattr(data, "iloc", data)[:size] for data in self))


@dataclass(frozen=True)
class Fold:
    """Positions of the training rows, any prefix of which is a fair sample, and the hold-out."""

    training_rows: Rows
    validation: Part


def check_part(X: Any, y: Any) -> Part:
    """Pair up rows and targets, turning a sparse X into CSR once, so that rows can be taken."""
    if count_paired_rows(X, y) == 0:
        raise ValueError("X and y have no rows.")
    return Part(X.tocsr() if hasattr(X, "tocsr") else X, y)


def check_validation(validation: Any) -> Part | None:
    if validation is None:
        return None
    if not isinstance(validation, (tuple, list)) or len(validation) != 2:
        raise TypeError("validation must be a pair (X, y).")
    return check_part(*validation)


def draw_folds(
    data: Part, labels: Rows | None, validation: Part | None, rng: np.random.Generator
) -> Iterator[Fold]:
    """Yield folds without end. With no `validation`, the hold-out moves on by a fifth each time."""
    while True:
        order = shuffled_rows(data.n_rows, rng, labels)
        if validation is not None:
            yield Fold(order, validation)
            continue
        n_held = max(1, round(data.n_rows / FOLDS))
        # A stratified order opens with one row of each class. Those always stay in training.
        n_kept = 0 if labels is None else labels.max() + 1
        if data.n_rows - n_held < max(n_kept, 1):
            raise ValueError(
                f"Holding out a fifth of {data.n_rows:,} rows leaves too few to train on"
                + (f" all {n_kept:,} classes." if n_kept else ".")
            )
        for start in np.linspace(data.n_rows - n_held, n_kept, FOLDS).round().astype(int):
            held = slice(start, start + n_held)
            rest = np.delete(order, held)
            rest = rest[shuffled_rows(len(rest), rng, None if labels is None else labels[rest])]
            yield Fold(rest, data.take(order[held]))
