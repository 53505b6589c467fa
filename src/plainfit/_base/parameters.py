"""Checks of a model's settings. Each returns the value as a plain Python one."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any, TypeVar

import numpy as np

_Choice = TypeVar("_Choice")


def check_int(name: str, value: object, minimum: int = 1, maximum: int | None = None) -> int:
    """Accept a whole number from `minimum` to `maximum`."""
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if value < minimum:
        raise ValueError(f"{name} must be at least {minimum:,}, not {value}.")
    # Kernels count in 64 bits.
    maximum = 2**63 - 1 if maximum is None else maximum
    if value > maximum:
        raise ValueError(f"{name} must be at most {maximum:,}, not {value}.")
    return int(value)


def check_real(
    name: str,
    value: object,
    minimum: float = 0.0,
    maximum: float = math.inf,
    *,
    open_minimum: bool = False,
    open_maximum: bool = False,
) -> float:
    """Accept a finite number from `minimum` to `maximum`; an open end is left out."""
    if isinstance(value, bool) or not isinstance(value, (float, int, np.floating, np.integer)):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise ValueError(f"{name} must be a finite number, not {number}.")
    if number < minimum or (open_minimum and number == minimum):
        bound = "above" if open_minimum else "at least"
        raise ValueError(f"{name} must be {bound} {minimum:g}, not {value}.")
    if number > maximum or (open_maximum and number == maximum):
        bound = "below" if open_maximum else "at most"
        raise ValueError(f"{name} must be {bound} {maximum:g}, not {value}.")
    return number


def check_choice(name: str, value: object, choices: Collection[_Choice]) -> _Choice:
    """Accept one of `choices`."""
    for choice in choices:
        if isinstance(value, type(choice)) and value == choice:
            return choice
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_bool(name: str, value: object) -> bool:
    """Accept True or False, but not a value such as "no" that merely counts as one."""
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def make_rng(random_state: Any) -> np.random.Generator:
    """Turn a seed, None or one of NumPy's generators into a `Generator`."""
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    elif random_state is not None and not isinstance(random_state, np.random.Generator):
        random_state = check_int("random_state", random_state, 0, 2**128)
    return np.random.default_rng(random_state)
