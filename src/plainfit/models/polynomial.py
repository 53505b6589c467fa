"""Powers and products of columns, so that a linear model can fit a curve."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import combinations_with_replacement
from typing import Any, ClassVar, Self

import numpy as np

from plainfit._base.blocks import is_lazy, map_rows, row_source
from plainfit._base.checks import Array, check_finite, check_matrix_or_csr, is_sparse
from plainfit._base.parameters import check_int
from plainfit._base.roles import Transformer
from plainfit._base.summary import Summary, count, listing
from plainfit._runtime.pool import even_slices, map_tasks

MOST_DEGREE = 100
MOST_COLUMNS = 10_000_000
MOST_VALUES = 1 << 33
_TASK_ROWS, _TASK_VALUES = 8192, 1 << 22


class PolynomialFeatures(Transformer):
    """Every product of up to `degree` columns. There is no constant: the model has an intercept.

    Columns a and b give a, b, a^2, a b and b^2 at degree 2.

    Parameters
    ----------
    degree : int, default 2

    Attributes
    ----------
    n_output_features_ : int
    powers_ : ndarray of shape (n_output_features_, n_features_in_)
        The power of each input column in each output column.
    """

    _saved: ClassVar[Mapping[str, str]] = {"degree_": "int"}
    _tags: ClassVar[Mapping[str, object]] = {
        "input_tags.sparse": True,
        "transformer_tags.preserves_dtype": ["float64", "float32"],
    }

    degree_: int

    def __init__(self, degree: int = 2) -> None:
        self.degree = degree

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the number and names of the columns of X, of shape (m, n)."""
        if is_lazy(X):
            source = row_source(X)
            width, names = source.n_features, source.names
        else:
            rows, names = check_matrix_or_csr(X)
            check_finite(rows, names)
            width = rows.shape[1]
        self._set_fitted(width, names, degree_=_checked_degree(self.degree, width))
        return self

    def transform(self, X: Any) -> Any:
        """Return the terms, (m, n_output_features_): float32 if X is, and sparse if X is."""
        if is_lazy(X):
            self._check_fitted()
            return map_rows(self.transform, X, self.n_output_features_, _dtype(row_source(X)))
        return self._wrap_output(self._expand(self._check_rows(X, sparse=True)), X)

    def transform_one(self, x: Any) -> Array:
        """Return the terms of one row of shape (n,)."""
        return np.asarray(self._expand(self._check_row(x)[None])[0])

    def summary(self) -> Summary:
        """Say which terms are made."""
        names = self.get_feature_names_out().tolist()
        shown = names if len(names) <= 12 else [*names[:10], f"{len(names) - 10:,} more"]
        return Summary(
            f"Polynomial features of degree {self.degree_} turn "
            f"{count(self.n_features_in_, 'column')} into {len(names):,}: {listing(shown)}."
        )

    @property
    def n_output_features_(self) -> int:
        self._check_fitted()
        return _count_terms(self.degree_, self.n_features_in_)

    @property
    def powers_(self) -> Array:
        self._check_fitted()
        width = self.n_features_in_
        return np.array([np.bincount(term, minlength=width) for term in self._terms(range(width))])

    def _terms(self, columns: Any) -> Iterator[tuple[Any, ...]]:
        for degree in range(1, self.degree_ + 1):
            yield from combinations_with_replacement(columns, degree)

    def _output_names(self, input_names: list[str]) -> list[str]:
        def name_of(term: tuple[str, ...]) -> str:
            if len(set(term)) == len(term):
                return " ".join(term)
            powers = Counter(term).items()
            return " ".join(name if power == 1 else f"{name}^{power}" for name, power in powers)

        return [name_of(term) for term in self._terms(input_names)]

    def _expand(self, rows: Any) -> Any:
        expand = _sparse_terms if is_sparse(rows) else _dense_terms
        with np.errstate(all="ignore"):
            terms, finite = expand(rows, self.degree_)
        if not finite:
            check_finite(rows, getattr(self, "feature_names_in_", None))
            raise ValueError(
                f"The values of X are too large to raise to the power {self.degree_}. "
                "Scale them down, or lower the degree."
            )
        return terms

    def _after_load(self) -> None:
        _checked_degree(self.degree_, self.n_features_in_)


def _count_terms(degree: int, width: int) -> int:
    return math.comb(width + degree, degree) - 1


def _checked_degree(degree: object, width: int) -> int:
    degree = check_int("degree", degree, 1, MOST_DEGREE)
    if _count_terms(degree, width) > max(MOST_COLUMNS, width):
        raise ValueError(
            f"Degree {degree} on {width:,} columns gives more than {MOST_COLUMNS:,} terms. "
            "Lower the degree, or use fewer columns."
        )
    return degree


def _check_size(values: float) -> None:
    if values > MOST_VALUES:
        raise ValueError(
            f"The terms would have {values:,.0f} values, but the most is {MOST_VALUES:,}. Lower "
            "the degree, or transform the rows in batches."
        )


def _dtype(rows: Any) -> Any:
    return np.float32 if rows.dtype == np.float32 else np.float64


def _dense_terms(rows: Array, degree: int) -> tuple[Array, bool]:
    """Make each degree from the last: column j times the terms that have no earlier column."""
    height, width = rows.shape
    _check_size(height * _count_terms(degree, width))
    # Stored by column, so that every multiplication runs along a long, unbroken stretch.
    columns = np.empty((_count_terms(degree, width), height), _dtype(rows))

    def fill(part: slice) -> bool:
        terms = columns[:, part]
        terms[:width] = rows[part].T
        starts, end = list(range(width)), width
        for _ in range(1, degree):
            place = end
            for j, start in enumerate(starts):
                starts[j], place = place, place + end - start
                np.multiply(terms[start:end], terms[j], out=terms[starts[j] : place])
            end = place
        # No term is larger than the highest power of the largest column.
        return bool(np.isfinite(terms[starts]).all())

    task = max(min(_TASK_ROWS, _TASK_VALUES // len(columns)), 256)
    return columns.T, all(map_tasks(fill, even_slices(height, task)))


def _sparse_terms(rows: Any, degree: int) -> tuple[Any, bool]:
    """Do as `_dense_terms` does, for the stored values alone."""
    from scipy.sparse import csr_array, hstack

    height, width = rows.shape
    factors, stored = rows.data.astype(_dtype(rows)), np.diff(rows.indptr)
    values, terms, row_starts = factors, rows.indices, rows.indptr
    levels = [csr_array((values, terms, row_starts), shape=rows.shape)]
    # Of the latest degree: each column's first term, and each stored value's first product.
    column_starts, value_starts = np.arange(width + 1), np.arange(len(factors))
    for _ in range(1, degree):
        runs = np.repeat(row_starts[1:], stored) - value_starts
        _check_size(runs.sum(dtype=np.float64))
        ends = np.append(0, np.cumsum(runs))
        earlier = np.arange(ends[-1]) + np.repeat(value_starts - ends[:-1], runs)
        new_starts = np.append(0, np.cumsum(column_starts[-1] - column_starts[:-1]))
        values = values[earlier] * np.repeat(factors, runs)
        terms = terms[earlier] + np.repeat((new_starts - column_starts)[rows.indices], runs)
        column_starts, value_starts, row_starts = new_starts, ends[:-1], ends[rows.indptr]
        levels.append(csr_array((values, terms, row_starts), shape=(height, new_starts[-1])))
    return hstack(levels, format="csr"), bool(np.isfinite(values).all())
