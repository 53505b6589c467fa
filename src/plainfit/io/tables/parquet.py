"""Parquet files."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from plainfit.io.tables.cells import Block, CellReader, Rows
from plainfit.io.tables.names import tidy_names
from plainfit.io.tables.options import Options, TableError
from plainfit.io.tables.table import Column, Table
from plainfit.io.tables.words import Words

BLOCK_CELLS = 4 << 20
_SMALL_BLOCKS, _BATCHES = 8, 6
_FIRST_CELLS = 2000
_PANDAS_INDEX = "__index_level_"


class ParquetFile:
    """Reads a slice of rows at a time."""

    has_header = True

    def __init__(self, path: Path, options: Options) -> None:
        self._options = options
        self._scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
        schema = self._scan.collect_schema()
        self._fields = [
            (position, name, kind)
            for position, (name, kind) in enumerate(schema.items())
            if not name.startswith(_PANDAS_INDEX)
        ]
        self.columns = tidy_names(name for _, name, _ in self._fields)
        self.expected_rows: int = self._scan.select(pl.len()).collect().item()
        self.notes: list[str] = []

    def blocks(self, wanted: Sequence[int], text: Sequence[int]) -> Iterator[Table]:
        """Yield the `wanted` columns block by block, with those at `text` left as text."""
        names = [self.columns[at] for at in wanted]
        cells = CellReader(self._options, [self.columns[at] for at in text])
        chosen = [self._column(at, at in text).alias(str(n)) for n, at in enumerate(wanted)]
        n_rows = self.expected_rows
        step = max(BLOCK_CELLS // len(wanted), 1)
        # Polars unpacks a whole row group for any slice of it, so take a few columns at a time.
        size = len(chosen) if n_rows <= _SMALL_BLOCKS * step else math.ceil(len(chosen) / _BATCHES)
        batches = [chosen[first : first + size] for first in range(0, len(chosen), size)]
        for start in range(0, n_rows, step):
            part = self._scan.slice(start, step)
            series = [column for batch in batches for column in part.select(batch).collect()]
            rows = np.arange(start, start + len(series[0])) + 1
            yield Table(names, cells.convert(names, _as_block(series, rows)), rows)
        self.notes += cells.notes

    def _column(self, at: int, as_text: bool) -> pl.Expr:
        position, name, kind = self._fields[at]
        column = pl.nth(position)  # By name, Polars would read "*" and "^a$" as patterns.
        if kind.is_nested() or kind in (pl.Binary, pl.Object):
            raise TableError(f"{name!r} holds {kind}, which is neither numbers nor text.")
        if kind == pl.Duration:
            return column.dt.to_string()
        if as_text or not (kind.is_numeric() or kind == pl.Boolean):
            return column.cast(pl.String)
        return column if kind in (pl.UInt8, pl.Boolean) else column.cast(pl.Float64)


def _as_block(series: Sequence[pl.Series], rows: Rows) -> Block:
    numbers = [None if cells.dtype == pl.String else _as_numbers(cells) for cells in series]
    return Block(rows, numbers, (), lambda at: _as_words(series[at]))


def _as_numbers(cells: pl.Series) -> Column:
    return (cells.cast(pl.Float64) if cells.has_nulls() else cells).to_numpy()


def _as_words(cells: pl.Series) -> Words:
    cells = cells.str.strip_chars()
    is_filled = (cells.str.len_bytes() > 0).fill_null(False)
    marked = is_filled.to_numpy()
    codes = marked.cumsum(dtype=np.int32) * marked
    return Words(codes, _Strings(pl.Series([""]).append(cells.filter(is_filled))))


class _Strings:
    def __init__(self, words: pl.Series) -> None:
        self._words = words

    def __getitem__(self, code: int) -> str:
        return str(self._words[code])

    def to_list(self) -> list[str]:
        words = self._words
        if 2 * words.head(_FIRST_CELLS).n_unique() > min(len(words), _FIRST_CELLS):
            return _composed(words).to_list()
        # Categories share one Python string each, which saves time and memory.
        distinct = words.unique()
        codes = words.cast(pl.Enum(distinct)).to_physical().to_numpy()
        return list(_composed(distinct).to_numpy().take(codes).tolist())


def _composed(text: pl.Series) -> pl.Series:
    is_ascii = text.str.len_bytes().sum() == text.str.len_chars().sum()
    return text if is_ascii else text.str.normalize("NFC")
