"""From presence rows and labels to a tuned, calibrated scorer."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from plainfit._base.checks import Array
from plainfit._base.splits import split_rows
from plainfit.models.presence.counts import Rows
from plainfit.models.svm import LinearSVC, PresenceRows
from plainfit.spam.scoring import Scorer, inverse_lengths

_CANDIDATES = (0.3, 1.0, 3.0, 10.0, 30.0)
_FOLDS = 4
_ENOUGH_HELD_OUT = 250  # of the rarer class
_TOLERANCE = 1e-2
# With few held-out scores, calibration stays near this slope and near an offset of zero.
_USUAL_SLOPE = 4.0
_PRIOR_PRECISION = np.array([0.25, 1.0])


class Trial(NamedTuple):
    rows: Array
    scores: Array


class Lesson(NamedTuple):
    scorer: Scorer  # its scores are log-odds of spam
    C: float
    trials: list[Trial]


def learn_and_test(
    rows: Rows,
    width: int,
    is_spam: Array,
    C: float | None,
    test_fraction: float,
    rng: np.random.Generator,
    hold_out_all: bool,
) -> Lesson:
    """Fit to all the rows. The lesson's trials are those of training, validation and test."""
    everything = np.ones(len(is_spam), bool)
    scorer, tuned_C, (validation,) = _learn(rows, width, is_spam, everything, C, rng, hold_out_all)
    test = Trial(np.empty(0, np.intp), np.empty(0))
    if test_fraction and len(is_spam) > 2:
        shares = (1 - test_fraction, test_fraction)
        kept, held = split_rows(len(is_spam), shares, labels=is_spam, random_state=rng)
        usable = np.isin(np.arange(len(is_spam)), kept)
        rehearsal = _learn(rows, width, is_spam, usable, C, rng, False).scorer
        test = Trial(held, rehearsal.scores(rows)[held])
    training = Trial(np.arange(len(is_spam)), scorer.scores(rows))
    return Lesson(scorer, tuned_C, [training, validation, test])


def _learn(
    rows: Rows,
    width: int,
    is_spam: Array,
    usable: Array,
    C: float | None,
    rng: np.random.Generator,
    hold_out_all: bool,
) -> Lesson:
    """Tune C if it is None and calibrate on held-out quarters, then fit to all `usable` rows."""
    whole = _Problem(rows, width, is_spam, usable)
    folds = list(_folds(is_spam, usable, rng, hold_out_all))
    held_out = np.concatenate([np.empty(0, np.intp), *folds])
    candidates = _CANDIDATES if C is None else (C,)

    # A message that gives no evidence is not spam, so only a negative intercept is allowed.
    # A quick fit usually shows its sign, and saves tuning twice.
    hopeful = next(whole.path(_CANDIDATES[:1], fit_intercept=True)).intercept < 0
    for fit_intercept in (True, False) if hopeful else (False,):
        by_fold = [whole.held_out_margins(fold, candidates, fit_intercept) for fold in folds]
        margins = np.hstack([np.empty((len(candidates), 0)), *by_fold])
        lines, losses = zip(*(_calibrate(row, is_spam[held_out]) for row in margins), strict=True)
        best = int(np.argmin(losses)) if folds else len(candidates) // 2
        scorer = next(whole.path([candidates[best]], fit_intercept))
        if scorer.intercept <= 0:
            break

    slope, offset = lines[best].tolist()
    offset = min(offset, -slope * scorer.intercept)  # no evidence is still not spam
    # This factor cancels in a score. It makes each weight the word's push in a usual message.
    unit = np.median(whole.row_scales)
    calibrated = Scorer(
        unit * slope * scorer.weights, unit * scorer.scales, slope * scorer.intercept + offset
    )
    return Lesson(calibrated, candidates[best], [Trial(held_out, slope * margins[best] + offset)])


class _Problem:
    """The training rows as the SVM sees them: columns weighted, and rows of unit length."""

    def __init__(self, rows: Rows, width: int, is_spam: Array, training: Array) -> None:
        self.scales = _column_scales(rows, width, is_spam, training)
        self.row_scales = inverse_lengths(rows, self.scales)
        self.X = PresenceRows(rows.indptr, rows.indices, width, self.row_scales, self.scales)
        self.rows, self.is_spam, self.training = rows, is_spam, training

    def path(self, Cs: Sequence[float], fit_intercept: bool) -> Iterator[Scorer]:
        svm = LinearSVC(fit_intercept=fit_intercept, tol=_TOLERANCE)
        for fitted in svm.fit_path(self.X, self.is_spam, Cs, self.training.astype(np.float64)):
            yield Scorer(fitted.coef_[0] * self.scales, self.scales, float(fitted.intercept_[0]))

    def held_out_margins(self, fold: Array, Cs: Sequence[float], fit_intercept: bool) -> Array:
        """Score the rows of `fold` at each C, with models that have not seen them."""
        training = self.training.copy()
        training[fold] = False
        rest = _Problem(self.rows, len(self.scales), self.is_spam, training)
        held = self.X[fold]
        rows = Rows(held.indptr, held.indices)
        return np.array([scorer.scores(rows) for scorer in rest.path(Cs, fit_intercept)])


def _folds(
    is_spam: Array, usable: Array, rng: np.random.Generator, hold_out_all: bool
) -> Iterator[Array]:
    """Yield quarters that keep the classes' proportions, until enough rows are held out."""
    classes = [rng.permutation(np.flatnonzero(usable & mask)) for mask in (is_spam, ~is_spam)]
    if min(map(len, classes)) < 2:
        return
    dealt = np.concatenate(classes)
    for fold in range(_FOLDS):
        yield dealt[fold::_FOLDS]
        rarer_held_out = min(map(len, classes)) * (fold + 1) / _FOLDS
        if not hold_out_all and rarer_held_out >= _ENOUGH_HELD_OUT:
            return


def _column_scales(rows: Rows, width: int, is_spam: Array, training: Array) -> Array:
    """Weigh each term by its rarity, and by how unevenly the two classes use it.

    The second is the log-count ratio of Wang and Manning's NBSVM. With 1 added, it guides the SVM
    without silencing the terms that both classes use.
    """
    group = np.where(training, is_spam, 2) * width
    cells = np.repeat(group, np.diff(rows.indptr)) + rows.indices
    ham, spam, _ = np.bincount(cells, minlength=3 * width).reshape(3, width)
    ratio = np.log((spam + 1) / (spam + 1).sum() / ((ham + 1) / (ham + 1).sum()))
    rarity = 1 + np.log(training.sum() / np.maximum(ham + spam, 1))
    return np.where(ham + spam > 0, (1 + np.abs(ratio)) * np.sqrt(rarity), 0)


def _calibrate(margins: Array, is_spam: Array) -> tuple[Array, float]:
    """Fit log-odds = slope * margin + offset (Platt's method); return the two, and the loss."""
    design = np.column_stack([margins, np.ones(len(margins))])
    usual = np.array([_USUAL_SLOPE, 0])

    def loss(line: Array) -> float:
        log_odds = design @ line
        misfit = np.logaddexp(0, np.where(is_spam, -log_odds, log_odds)).sum()
        return float(misfit + _PRIOR_PRECISION @ (line - usual) ** 2 / 2)

    line, least = usual, loss(usual)
    for _ in range(100):
        chance = (1 + np.tanh(design @ line / 2)) / 2
        gradient = design.T @ (chance - is_spam) + _PRIOR_PRECISION * (line - usual)
        curvature = (design.T * (chance * (1 - chance))) @ design + np.diag(_PRIOR_PRECISION)
        step = np.linalg.solve(curvature, gradient)
        # The slope stays positive, so that calibration never turns the SVM's verdicts round.
        while abs(step).max() > 1e-4 and (step[0] >= line[0] or loss(line - step) > least):
            step /= 2
        if abs(step).max() <= 1e-4:
            break
        line = line - step
        least = loss(line)
    return line, least
