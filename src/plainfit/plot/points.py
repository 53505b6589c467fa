"""Clouds of points: dots when they are few, and a map of their density when they are many."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from numpy.typing import NDArray

from plainfit.plot.style import AMOUNTS, BLUE, plain_numbers

MOST_DOTS = 5000

_CELLS = (180, 120)
# Even a cell with a single point must show, as it may be the outlier that matters.
_DENSITY = ListedColormap(AMOUNTS(np.linspace(0.25, 1, 64)))


def draw_points(ax: Axes, x: NDArray[Any], y: NDArray[Any]) -> None:
    """Show every point."""
    plain_numbers(ax.xaxis, ax.yaxis)
    if len(x) <= MOST_DOTS:
        ax.scatter(x, y, color=BLUE, **dot_style(len(x)))
        return
    (column, x_span), (row, y_span) = map(_cells, (x, y), _CELLS)
    counts = np.bincount(row * _CELLS[0] + column, minlength=np.prod(_CELLS))
    image = ax.imshow(
        np.ma.masked_equal(counts.reshape(_CELLS[::-1]), 0),
        extent=(*x_span, *y_span),
        origin="lower",
        aspect="auto",
        interpolation="none",
        cmap=_DENSITY,
        norm=LogNorm(1, max(counts.max(), 10)),
        zorder=1,
    )
    scale = ax.figure.colorbar(image, ax=ax, label="Rows in each cell", shrink=0.7, format="{x:,g}")
    scale.minorticks_off()
    scale.ax.tick_params(labelsize=9)


def dot_style(n_points: int) -> dict[str, Any]:
    """Return options for `scatter` that make dots smaller and paler as they get more."""
    return {
        "s": np.clip(300 / n_points**0.5, 7, 30),
        "alpha": np.clip(14 / n_points**0.5, 0.35, 0.85),
        "linewidths": 0,
        "rasterized": n_points > 500,
    }


def _cells(values: NDArray[Any], n_cells: int) -> tuple[NDArray[np.intp], tuple[float, float]]:
    """Return the cell of each value, and the span of all the cells."""
    low, high = float(values.min()), float(values.max())
    margin = 0.03 * (high - low) or max(abs(low), 1.0) / 2
    low, high = low - margin, high + margin
    return ((values - low) * (n_cells / (high - low))).astype(np.intp), (low, high)
