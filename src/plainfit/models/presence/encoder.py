"""Documents to counts or to rows, a batch at a time, so that memory never follows the text."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from plainfit import _kernels
from plainfit._base.checks import is_dask
from plainfit._runtime.pool import fold_tasks, thread_count
from plainfit._runtime.progress import Progress
from plainfit.models.presence import bags
from plainfit.models.presence.analysis import Analyser
from plainfit.models.presence.characters import kinds_for
from plainfit.models.presence.counts import Numbers, Rows, TermCounts, stack

_BATCH_CHARACTERS = 1 << 20
_CHARACTERS_PER_ROW = 32  # what an empty document is reckoned to cost
_BATCHES_PER_THREAD = 8
_MOST_REMEMBERED_WORDS = 1 << 20
_MOST_WORDS_BETWEEN_CALLS = 1 << 15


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
        terms = _kernels.presence.WordTable()
        counts = np.zeros(0, np.int64)
        blocks = []

        def tally(block: Rows) -> None:
            nonlocal counts
            seen = np.bincount(block.indices, minlength=len(counts))
            seen[: len(counts)] += counts
            counts = seen
            if keep_rows:
                blocks.append(block)

        memories = self._memories(terms.add)
        n_documents = self._run(documents, memories, terms.__len__, tally, ordered=False)
        return TermCounts(terms, counts, n_documents, blocks)

    def for_columns(self, terms: list[str], columns: Any, width: int) -> Callable[[Any], Rows]:
        """Return a function from documents to rows, which puts only `terms` in their `columns`.

        It remembers words from one call to the next, as most of a new message's words are common.
        """
        idle: list[list[_WordNumbers]] = []
        table, column_of = _kernels.presence.WordTable(), np.full(len(terms) + 1, -1, np.int32)
        column_of[table.add(terms)] = columns
        column_of[-1] = -1  # for the terms that the table lacks

        def look_up(found: list[str]) -> Numbers:
            return column_of.take(table.find(found))

        def encode(documents: Any) -> Rows:
            # A call has its memories to itself, and one that fails does not hand them on.
            try:
                memories = idle.pop()
            except IndexError:
                memories = self._memories(look_up)
            blocks: list[Rows] = []
            self._run(documents, memories, lambda: width, blocks.append, ordered=True)
            if sum(map(len, memories)) <= _MOST_WORDS_BETWEEN_CALLS:
                idle[:] = [memories]
            return stack(blocks)

        return encode

    def _memories(self, number: Callable[[list[str]], Numbers]) -> list["_WordNumbers"]:
        return [_WordNumbers(analyser, number) for analyser in self.analysers]

    def _run(
        self,
        documents: Any,
        memories: list["_WordNumbers"],
        width: Callable[[], int],
        take: Callable[[Rows], None],
        *,
        ordered: bool,
    ) -> int:
        """Hand each batch's rows to `take`, in order, and return the number of documents.

        While one thread numbers its batch's terms, the others scan. So the numbers depend on
        timing, and no result may depend on them.
        """
        kernel = _kernels.presence
        numbering = threading.Lock()

        def rows_of(batch: list[Any]) -> Rows:
            found = [
                kernel.find_words(texts, kinds_for(texts, symbols=analyser.symbols))
                for texts, analyser in zip(self.sections(batch), self.analysers, strict=True)
            ]
            with numbering:
                parts = [
                    (indptr, indices, memory(words))
                    for (words, indptr, indices), memory in zip(found, memories, strict=True)
                ]
            return Rows(*kernel.renumber(parts, width(), ordered))

        n_documents = 0
        batches = _batches(iterate_documents(documents))
        with Progress(None, "Reading", "documents") as progress:
            while window := list(islice(batches, _BATCHES_PER_THREAD * thread_count())):
                fold_tasks(rows_of, window, take)
                n_documents += (done := sum(map(len, window)))
                progress.advance(done)
                del window
        return n_documents


class _WordNumbers:
    """Gives each word its term's number, and remembers it, so that a word is stemmed only once."""

    def __init__(self, analyser: Analyser, number: Callable[[list[str]], Numbers]) -> None:
        self._analyser, self._number = analyser, number
        self._known: Any = ()
        self._numbers = np.empty(0, np.int32)

    def __len__(self) -> int:
        return len(self._known)

    def __call__(self, found: Any) -> Numbers:
        """Return the number of each word in the kernel's table `found`, which it may keep."""
        n_known = len(self._known)
        if not 0 < n_known <= _MOST_REMEMBERED_WORDS:
            self._known, self._numbers = found, self._number(self._analyser.terms(found.words()))
            return self._numbers
        places = self._known.absorb(found)
        if new_words := self._known.words(n_known):
            new_numbers = self._number(self._analyser.terms(new_words))
            self._numbers = np.concatenate([self._numbers, new_numbers])
        return self._numbers.take(places)  # type: ignore[no-any-return]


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
