"""Documents to counts or to rows, a batch at a time, so that memory never follows the text."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, repeat
from typing import Any

import numpy as np

from plainfit import _kernels
from plainfit._base.blocks import is_dask
from plainfit._runtime.pool import fold_tasks, thread_count
from plainfit._runtime.progress import Progress
from plainfit.models.presence import bags
from plainfit.models.presence.analysis import Analyser
from plainfit.models.presence.characters import kinds_for
from plainfit.models.presence.counts import Numbers, Rows, TermCounts, stack

_BATCH_CHARACTERS = 1 << 21
_CHARACTERS_PER_ROW = 32  # what an empty document is reckoned to cost
_BATCHES_PER_THREAD = 4
_MOST_REMEMBERED_WORDS = 1 << 20

_Found = tuple[Any, Any, Any]  # the kernel's table of words, indptr and indices


@dataclass(frozen=True)
class Encoder:
    """The way from documents to terms.

    `sections` turns a batch of documents into one list of texts for each analyser. A document's
    terms are those of all its sections.
    """

    sections: Callable[[list[Any]], Sequence[list[str]]]
    analysers: tuple[Analyser, ...]

    def count(self, documents: Any, keep_rows: bool = False) -> TermCounts:
        """Count the documents that hold each term. A Dask bag is counted where it lies."""
        if is_dask(documents):
            return bags.count(self, documents, keep_rows)
        table = _kernels.presence.WordTable()
        counts = np.zeros(0, np.int64)
        blocks = []

        def tally(parts: list[Any]) -> None:
            nonlocal counts
            block = Rows(*_kernels.presence.renumber(parts, len(table), False))
            if len(counts) < len(table):
                counts = np.concatenate([counts, np.zeros(len(table), np.int64)])
            seen = np.bincount(block.indices)
            counts[: len(seen)] += seen
            if keep_rows:
                blocks.append(block)

        n_documents = self._run(documents, table.add, tally)
        return TermCounts(table.words(), counts[: len(table)].copy(), n_documents, blocks)

    def encode(self, documents: Any, columns: Mapping[str, int], width: int) -> Rows:
        """Return a row for each document, leaving out the terms that have no column."""
        blocks = []

        def look_up(terms: list[str]) -> Numbers:
            return np.fromiter(map(columns.get, terms, repeat(-1)), np.int32, len(terms))

        def keep(parts: list[Any]) -> None:
            blocks.append(Rows(*_kernels.presence.renumber(parts, width, True)))

        self._run(documents, look_up, keep)
        return stack(blocks)

    def _run(
        self,
        documents: Any,
        number: Callable[[list[str]], Numbers],
        take: Callable[[list[Any]], None],
    ) -> int:
        """Hand each batch to `take`, in order, as parts to renumber; return the documents' number.

        Batches are scanned in parallel. Their words are numbered by one thread at a time.
        """
        memories = [_WordNumbers(analyser, number) for analyser in self.analysers]
        n_documents = 0

        def fold(sections: list[_Found]) -> None:
            pairs = zip(sections, memories, strict=True)
            take([(indptr, indices, memory(words)) for (words, indptr, indices), memory in pairs])

        batches = _batches(iterate_documents(documents))
        with Progress(None, "Reading", "documents") as progress:
            while window := list(islice(batches, _BATCHES_PER_THREAD * thread_count())):
                fold_tasks(self._scan, window, fold)
                n_documents += (done := sum(map(len, window)))
                progress.advance(done)
                del window
        return n_documents

    def _scan(self, batch: list[Any]) -> list[_Found]:
        return [
            _kernels.presence.find_words(texts, kinds_for(texts, symbols=analyser.symbols))
            for texts, analyser in zip(self.sections(batch), self.analysers, strict=True)
        ]


class _WordNumbers:
    """Gives each word its term's number, and remembers it, so that a word is stemmed only once."""

    _numbers: Numbers

    def __init__(self, analyser: Analyser, number: Callable[[list[str]], Numbers]) -> None:
        self._analyser, self._number = analyser, number
        self._forget()

    def __call__(self, found: Any) -> Numbers:
        if len(self._known) > _MOST_REMEMBERED_WORDS:
            self._forget()
        n_known = len(self._known)
        places: Numbers = self._known.absorb(found)
        new_numbers = self._number(self._analyser.terms(self._known.words(n_known)))
        self._numbers = np.concatenate([self._numbers, new_numbers])
        return self._numbers.take(places)

    def _forget(self) -> None:
        self._known = _kernels.presence.WordTable()
        self._numbers = np.empty(0, np.int32)


def iterate_documents(documents: Any) -> Iterator[Any]:
    """Iterate over documents, refusing what would iterate as something else."""
    if isinstance(documents, str | bytes | bytearray):
        raise ValueError("Expected an iterable of documents, but got one. Put it in a list.")
    shape: tuple[int, ...] = getattr(documents, "shape", (0,))
    if len(shape) == 2 and shape[1] == 1 and hasattr(documents, "__array__"):
        return iter(np.asarray(documents)[:, 0])
    if len(shape) != 1:
        raise ValueError(f"Expected one column of documents, but the input has shape {shape}.")
    if not isinstance(documents, Iterable) or isinstance(documents, Mapping):
        raise TypeError(f"Expected an iterable of documents, not {type(documents).__name__}.")
    return iter(documents)


def _batches(documents: Iterator[Any]) -> Iterator[list[Any]]:
    batch: list[Any] = []
    size = 0
    for position, document in enumerate(documents):
        if not isinstance(document, (str, bytes)):
            if not isinstance(document, bytearray | memoryview):
                raise TypeError(
                    f"Document {position} (counting from 0) is {document!r:.40}, "
                    f"a {type(document).__name__}, but must be str or bytes."
                )
            document = bytes(document)
        batch.append(document)
        size += len(document) + _CHARACTERS_PER_ROW
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
