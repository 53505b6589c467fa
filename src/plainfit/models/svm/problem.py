"""One class against the rest: what is to be minimised, and how far the search has got."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plainfit import _kernels
from plainfit._base.checks import Array
from plainfit.models.svm.design import Design


class Standing(NamedTuple):
    """The objective, and two parts of the duality gap that bounds its distance from the best."""

    objective: float
    row_gap: float  # from pulls that do not match their rows' slack
    intercept_gap: float  # from pulls that do not cancel out


@dataclass
class Problem:
    """Minimise |coef|² / 2 + sum(costs * max(0, 1 - signs * scores) ** (2 if squared else 1)).

    The solvers improve `weights` (coef, then the intercept) and `pulls` (each row's dual variable
    times its sign) in place. At the optimum coef is the sum of the rows times their pulls, and
    the pulls sum to zero.
    """

    design: Design
    signs: Array
    C: float
    costs: Array
    squared: bool
    tol: float
    weights: Array
    pulls: Array

    @property
    def hardness(self) -> float:
        """How strongly a typical row's loss outweighs the penalty. Sweeps slow as it grows."""
        return self.C * self.design.mean_weight * self.design.mean_norm

    def assess(self, scores: Array) -> Standing:
        kernel, coef = _kernels.svm, self.weights[:-1]
        loss, gap, imbalance = kernel.assess(
            scores, self.signs, self.costs, self.pulls, self.squared
        )
        # The imbalance counts times the intercept's error, for which this is a generous guess.
        reach = 1 + abs(self.weights.item(-1)) if self.design.fit_intercept else 0.0
        return Standing(loss + kernel.inner(coef, coef) / 2, gap, abs(imbalance) * reach)

    def weights_from_pulls(self) -> Array:
        """Return the sum of the rows times their pulls, and last the sum of the pulls."""
        design = self.design
        return design.total(
            design.table.add_rows, np.not_equal(self.pulls, 0).nonzero()[0], self.pulls
        )
