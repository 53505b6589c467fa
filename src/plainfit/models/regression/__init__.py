"""Linear regression, solved exactly or by gradient descent."""

from plainfit.models.regression.linear import LinearRegression

__all__ = ["LinearRegression"]
