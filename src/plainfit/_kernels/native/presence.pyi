from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Kinds: TypeAlias = NDArray[np.uint8]
_Indptr: TypeAlias = NDArray[np.int64]
_Indices: TypeAlias = NDArray[np.int32]

UNKNOWN: int
SEPARATOR: int
LETTER: int
MARK: int
UNSPACED: int
SYMBOL: int
INVISIBLE: int

def unknown_characters(texts: list[str], kinds: _Kinds) -> set[int]: ...
def split_words(text: str, kinds: _Kinds) -> list[str]: ...
def find_words(texts: list[str], kinds: _Kinds) -> tuple[list[str], _Indptr, _Indices]: ...
def renumber(
    parts: list[tuple[_Indptr, _Indices, _Indices]], n_columns: int, ordered: bool
) -> tuple[_Indptr, _Indices]: ...
def spelling_order(words: list[str]) -> NDArray[np.intp]: ...
