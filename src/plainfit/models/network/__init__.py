"""Small fully connected neural networks."""

from plainfit.models.network.classifier import MLPClassifier
from plainfit.models.network.regressor import MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
