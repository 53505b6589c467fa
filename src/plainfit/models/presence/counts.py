"""How many documents hold each term. Counts merge, so batches and Dask workers share one path."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from plainfit import _kernels
from plainfit._runtime.pool import map_tasks

Numbers = NDArray[np.int32]


class Rows(NamedTuple):
    """Row i has its ones in the columns indices[indptr[i]:indptr[i + 1]]."""

    indptr: NDArray[np.int64]
    indices: Numbers

    @property
    def lengths(self) -> NDArray[np.int64]:
        return self.indptr[1:] - self.indptr[:-1]


def stack(blocks: list[Rows]) -> Rows:
    """Put blocks of rows one below another."""
    if len(blocks) == 1:
        return blocks[0]
    lengths = np.concatenate([[0], *(block.lengths for block in blocks)])
    indices = np.concatenate([np.empty(0, np.int32), *(block.indices for block in blocks)])
    return Rows(np.cumsum(lengths), indices)


@dataclass(frozen=True)
class TermCounts:
    """Terms, the number of documents that hold each and, if kept, the documents' rows."""

    terms: _kernels.presence.WordTable
    counts: NDArray[np.int64]
    n_documents: int
    blocks: list[Rows]

    @classmethod
    def merge(cls, parts: list[Self]) -> Self:
        """Return the counts of all the parts' documents, in order."""
        terms = _kernels.presence.WordTable()
        columns = [terms.absorb(part.terms) for part in parts]
        counts = np.zeros(len(terms), np.int64)
        blocks = []
        for part, part_columns in zip(parts, columns, strict=True):
            counts[part_columns] += part.counts
            blocks += _renumber(part.blocks, part_columns, len(counts), ordered=False)
        return cls(terms, counts, sum(part.n_documents for part in parts), blocks)

    def choose(self, most: int | None, least_count: float = 1) -> NDArray[np.intp]:
        """Return the numbers of the `most` commonest terms, in order of spelling.

        Ties go to the earlier spelling, so the order of the documents never matters.
        """
        if most is not None and most < len(self.terms):
            least_count = max(least_count, np.partition(self.counts, -most)[-most])
        chosen = self.terms.in_spelling_order(np.flatnonzero(self.counts >= least_count))
        if most is not None and most < len(chosen):
            tied = np.flatnonzero(self.counts[chosen] == least_count)
            chosen = np.delete(chosen, tied[most - len(chosen) :])
        return chosen

    def rows(self, chosen: NDArray[np.intp]) -> Rows:
        """Return the kept rows, with a column for each chosen term."""
        columns = np.full(len(self.terms), -1, np.int32)
        columns[chosen] = np.arange(len(chosen))
        return self.rows_in(columns, len(chosen))

    def rows_in(self, columns: Numbers, width: int) -> Rows:
        """Return the kept rows, with term i in column columns[i], or left out if that is -1."""
        return stack(_renumber(self.blocks, columns, width, ordered=True))


def _renumber(blocks: list[Rows], columns: Numbers, width: int, *, ordered: bool) -> list[Rows]:
    renumber = _kernels.presence.renumber
    return map_tasks(lambda block: Rows(*renumber([(*block, columns)], width, ordered)), blocks)
