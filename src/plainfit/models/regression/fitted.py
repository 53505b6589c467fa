"""A solver's result as the attributes that users read, with R's definitions of the statistics."""

from __future__ import annotations

from typing import Any

import numpy as np

from plainfit._base.checks import column_names
from plainfit._base.targets import target_name
from plainfit.models.regression.problem import Line

SAVED = {
    "coef_": "float64[n]|float64[t,n]",
    "intercept_": "float|float64[t]",
    "coef_stderr_": "float64[n]|float64[t,n]?",
    "intercept_stderr_": "float|float64[t]?",
    "r2_": "float|float64[t]",
    "residual_error_": "float|float64[t]",
    "residual_df_": "int",
    "n_samples_seen_": "int",
    "constant_": "bool[n]",
    "collinear_": "bool[n]",
    "column_sd_": "float64[n]",
    "loss_curve_": "float64[*]",
    "n_iter_": "int",
    "converged_": "bool",
    "solver_": "str",
    "target_names_": "list[str]",
    "_seen": "list[float64[...]]?",
}


def fitted_attributes(line: Line, fit_intercept: bool, y: Any) -> dict[str, Any]:
    """Return the attributes, with no axis for the targets if y was a vector."""
    columns, theta, path = line.columns, line.theta, line.path
    constant = columns.variance == 0
    rank = len(constant) - np.count_nonzero(constant) if line.rank is None else line.rank
    freedom = max(columns.count - int(rank) - fit_intercept, 0)
    # Python's floats are quicker than arrays for the few targets there usually are.
    squares, totals = line.squares.tolist(), columns.y_squares(fit_intercept).tolist()
    r2 = [
        1 - s / total if total else float(s == 0) for s, total in zip(squares, totals, strict=True)
    ]
    noise = [(s / freedom) ** 0.5 if freedom else np.nan for s in squares]
    errors = None if line.uncertainty is None else np.outer(noise, np.sqrt(line.uncertainty))
    single = len(theta) == 1 and (y is None or _dimensions(y) == 1)
    pick = 0 if single else slice(None)
    by_target: Any = (lambda values: float(values[0])) if single else np.array
    return {
        "coef_": theta[pick, 1:].copy(),
        "intercept_": by_target(theta[:, 0]),
        "coef_stderr_": None if errors is None else errors[pick, 1:],
        "intercept_stderr_": None if errors is None else by_target(errors[:, 0]),
        "r2_": by_target(r2),
        "residual_error_": by_target(noise),
        "residual_df_": freedom,
        "n_samples_seen_": columns.count,
        "constant_": constant,
        "collinear_": np.zeros(len(constant), bool) if line.collinear is None else line.collinear,
        "column_sd_": np.sqrt(columns.variance),
        "loss_curve_": line.costs,
        "path_": None if path is None else path[:, pick],
        "n_iter_": len(line.costs) - 1,
        "converged_": line.converged,
        "target_names_": _target_names(y, len(theta)),
    }


def _target_names(y: Any, count: int) -> list[str]:
    if count == 1:
        return [target_name(y) or "y"]
    return list(column_names(y) or (f"y{target}" for target in range(count)))


def _dimensions(y: Any) -> int:
    return len(y.shape) if hasattr(y, "shape") else np.asarray(y).ndim
