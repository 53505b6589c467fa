"""Messages' scores, and the mistakes that a threshold makes of them."""

from typing import NamedTuple, Self

import numpy as np

from plainfit._base.checks import Array
from plainfit.models.presence.counts import Rows

PARTS = ("training", "validation", "test")

# Added to the squared length of a section, which is 1 in a usual message. Without it, a message of
# one word would be judged as firmly as a whole page of such words.
LEAST_SQUARED_LENGTH = 0.1


class Scorer(NamedTuple):
    """Scores a message's text and its header apart, so that either may be missing or very long."""

    weights: Array
    scales: Array
    in_header: Array
    intercept: float

    def pushes(self, rows: Rows) -> Array:
        """Return what each of the rows' entries adds to its message's score."""
        columns = rows.indices.astype(np.intp)  # or NumPy would convert them at each use
        firsts = np.arange(0, 2 * len(rows.indptr) - 2, 2)
        sections = firsts.repeat(rows.lengths) + self.in_header.take(columns)
        squares = np.bincount(sections, self.scales.take(columns) ** 2)
        pushes: Array = self.weights.take(columns) * shrinkage(squares).take(sections)
        return pushes

    def scores(self, rows: Rows) -> Array:
        return self.intercept + row_sums(rows, self.pushes(rows))


class Mistakes(NamedTuple):
    n_ham: int
    n_spam: int
    false_positives: int
    false_negatives: int

    @classmethod
    def at(cls, threshold: float, ham_scores: Array, spam_scores: Array) -> Self:
        flagged, missed = (ham_scores > threshold).sum(), (spam_scores <= threshold).sum()
        return cls(len(ham_scores), len(spam_scores), int(flagged), int(missed))

    @property
    def accuracy(self) -> float | None:
        total = self.n_ham + self.n_spam
        return 1 - (self.false_positives + self.false_negatives) / total if total else None


def row_sums(rows: Rows, entries: Array) -> Array:
    """Add up each row's share of `entries`, which has a value for each of `rows.indices`."""
    sums = np.zeros(len(rows.indptr) - 1)
    filled = rows.lengths > 0
    if filled.any():
        sums[filled] = np.add.reduceat(entries, rows.indptr[:-1][filled])
    return sums


def shrinkage(squared_lengths: Array) -> Array:
    """Return the factor that brings a section to nearly unit length, unless it is very short."""
    return (squared_lengths + LEAST_SQUARED_LENGTH) ** -0.5
