"""One class against the rest: what is to be minimised, and how far the search has got."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from plainfit import _kernels
from plainfit._base.checks import Array
from plainfit.models.svm.design import Design


class Standing(NamedTuple):
    """The objective, and two parts of the duality gap that bounds its distance from the best."""

    objective: float
    yardstick: float  # what gaps are measured against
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
    #: The least objective that the intercept can reach alone.
    baseline: float = field(init=False)

    def __post_init__(self) -> None:
        total = self.C * self.design.mean_weight * len(self.design.rows)
        lead = abs(_kernels.svm.inner(self.costs, self.signs)) if self.design.fit_intercept else 0
        self.baseline = (total - lead) * (1 + lead / total if self.squared else 1)

    @property
    def hardness(self) -> float:
        """How strongly a typical row's loss outweighs the penalty. Sweeps slow as it grows."""
        return self.C * self.design.mean_weight * self.design.mean_norm

    def assess(self, scores: Array, stretch: float = 1.0) -> Standing:
        """Judge the weights times `stretch`, given their scores."""
        kernel, coef = _kernels.svm, self.weights[:-1]
        loss, gap, imbalance = kernel.assess(
            scores, self.signs, self.costs, self.pulls, self.squared
        )
        objective = loss + stretch**2 * kernel.inner(coef, coef) / 2
        # With a small C or faint columns, weights of zero are already near the least objective.
        # The gap must then be small beside what the weights gain, too.
        gain = abs(self.baseline - objective)
        yardstick = min(objective, max(100 * gain, 1e-6 * objective))
        return Standing(objective, yardstick, gap, self.intercept_gap(imbalance))

    def intercept_gap(self, imbalance: float) -> float:
        """Return the sum of the pulls times a generous guess at the intercept's error."""
        error = 0.1 * (1 + abs(self.weights.item(-1)))
        return abs(imbalance) * error if self.design.fit_intercept else 0.0

    def settle_intercept(self) -> None:
        """Take the middle one when many intercepts tie.

        They do with the hinge, if the classes weigh the same and every row is inside the margin.
        """
        design = self.design
        if self.squared or not design.fit_intercept:
            return
        if self.baseline < (1 - 1e-9) * self.costs.sum():
            return
        signs = self.signs[design.rows]
        room = signs - design.scores(self.weights)[design.rows]
        low, high = room[signs < 0].max(), room[signs > 0].min()
        if low < high:
            self.weights[-1] += (low + high) / 2

    def weights_from_pulls(self) -> Array:
        """Return the sum of the rows times their pulls, and last the sum of the pulls."""
        design = self.design
        return design.total(
            design.table.add_rows, np.not_equal(self.pulls, 0).nonzero()[0], self.pulls
        )
