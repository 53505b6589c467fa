"""Messages' scores, and the mistakes that a threshold makes of them."""

from typing import NamedTuple, Self

import numpy as np

from plainfit._base.checks import Array
from plainfit.models.presence.counts import Rows

PARTS = ("training", "validation", "test")


class Scorer(NamedTuple):
    """score = intercept + sum(weights) / sqrt(sum(scales²)), summed over the terms present."""

    weights: Array
    scales: Array
    intercept: float

    def scores(self, rows: Rows) -> Array:
        evidence: Array = row_sums(rows, self.weights) * inverse_lengths(rows, self.scales)
        return self.intercept + evidence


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


def row_sums(rows: Rows, values: Array) -> Array:
    """Add up the values of each row's columns."""
    sums = np.zeros(len(rows.indptr) - 1)
    filled = np.diff(rows.indptr) > 0
    if filled.any():
        sums[filled] = np.add.reduceat(values.take(rows.indices), rows.indptr[:-1][filled])
    return sums


def inverse_lengths(rows: Rows, scales: Array) -> Array:
    """Return the factor that gives each scaled row unit length; 1 for an empty row."""
    squares = row_sums(rows, scales**2)
    return np.where(squares > 0, squares, 1) ** -0.5
