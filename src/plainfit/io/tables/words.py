"""A column of cells as text, which become Python strings only when they are needed."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from plainfit._kernels.native.records import Records


class Spellings(Protocol):
    """A list of words, with no blanks round them."""

    def __getitem__(self, code: int, /) -> str: ...

    def to_list(self) -> list[str]:
        """Return all the words, with their accents composed."""


class Words:
    """A column as `codes` (m,) into its spellings, so that a repeated cell is judged only once."""

    def __init__(self, codes: NDArray[np.int32], spellings: Spellings) -> None:
        self.codes = codes
        self._spellings = spellings

    @classmethod
    def of(cls, records: Records, position: int) -> Words:
        """Return a column of delimited text."""
        codes, letters, starts = records.words(position)
        return cls(codes, _Letters(letters, starts))

    def __getitem__(self, at: int) -> str:
        return self._spellings[int(self.codes[at])]

    @cached_property
    def spellings(self) -> list[str]:
        """The word of each code. Some may be listed twice."""
        return self._spellings.to_list()

    def spread(self, values: ArrayLike) -> NDArray[Any]:
        """Turn a value for each spelling into one for each cell."""
        return np.asarray(values).take(self.codes)

    def pick(self, cells: NDArray[np.intp] | slice) -> list[str]:
        """Return some cells, without making a string of every other."""
        codes = self.codes[cells].tolist()
        words = {code: self._spellings[code] for code in set(codes)}
        return list(map(words.__getitem__, codes))

    def as_text(self, missing: Collection[str]) -> NDArray[np.object_]:
        """Return the cells, with None for those that are empty or, in lower case, `missing`."""
        words = np.fromiter(self.spellings, object, len(self.spellings))
        words[words == ""] = None
        if missing:
            words[[word.lower() in missing for word in self.spellings]] = None
        return self.spread(words)


class _Letters:
    def __init__(self, letters: bytes, starts: NDArray[np.int32]) -> None:
        if not letters.isascii():
            letters.decode()  # Reading must fail on a wrong encoding, and not some later use.
        self._letters = letters
        self._starts = starts

    def __getitem__(self, code: int) -> str:
        return self._letters[self._starts.item(code) : self._starts.item(code + 1) - 1].decode()

    def to_list(self) -> list[str]:
        return unicodedata.normalize("NFC", self._letters.decode()).split("\r")[:-1]
