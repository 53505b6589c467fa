"""Errors and warnings that scikit-learn's tools recognise, without importing it."""

from __future__ import annotations

import functools
import os
import sys
import warnings
from typing import Any, TypeVar

_Problem = TypeVar("_Problem", bound=Exception)
_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


class NotFittedError(ValueError, AttributeError):
    """A model was used before it was fitted."""


class ConvergenceWarning(UserWarning):
    """A solver stopped before it reached its tolerance."""


class DataConversionWarning(UserWarning):
    """An input was read in another shape than it came in."""


def recognisable(kind: type[_Problem], *args: object) -> _Problem:
    """Make a `kind` that is also scikit-learn's class of that name, if that is loaded."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), kind.__name__, None)
    ours: type = kind
    problem: _Problem = (ours if theirs is None else _joint_class(ours, theirs))(*args)
    return problem


@functools.cache
def _joint_class(ours: type, theirs: type) -> type:
    def reduce(problem: Exception) -> tuple[Any, ...]:
        # Pickle cannot find this class by name, and the reader may lack scikit-learn.
        return recognisable, (ours, *problem.args)

    return type(ours.__name__, (ours, theirs), {"__reduce__": reduce, "__module__": __name__})


def warn(warning: Warning) -> None:
    """Issue a warning that points at the user's line, not at ours."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


def warn_not_converged(message: str) -> None:
    """Issue a `ConvergenceWarning`."""
    warn(recognisable(ConvergenceWarning, message))
