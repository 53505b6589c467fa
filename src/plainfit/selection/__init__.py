"""Choosing a model: learning curves, validation curves and tuning, for any estimator."""

from plainfit.selection.learning import LearningCurve, learning_curve
from plainfit.selection.tuning import Tuning, tune
from plainfit.selection.validation import ValidationCurve, validation_curve

__all__ = [
    "LearningCurve",
    "Tuning",
    "ValidationCurve",
    "learning_curve",
    "tune",
    "validation_curve",
]
