"""What each Unicode character does in a word, and the one spelling that its look-alikes share."""

import unicodedata
from functools import cache

import numpy as np
from numpy.typing import NDArray

from plainfit import _kernels

_UNSPACED_SCRIPTS = (
    "CJK",
    "IDEOGRAPHIC",
    "HIRAGANA",
    "KATAKANA",
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
)
# Characters that show nothing, though Unicode does not class them as formatting.
_INVISIBLE_NAMES = ("VARIATION SELECTOR", "GRAPHEME JOINER", "FILLER")


def normalise(word: str) -> str:
    """Spell a word without case, and with styled or decomposed letters in their plain form."""
    if word.isascii():
        return word.lower()
    folded = unicodedata.normalize("NFKC", word).casefold()
    # Folding can decompose a letter, and gives the Turkish İ a second dot.
    return unicodedata.normalize("NFC", folded.replace("i\u0307", "i"))


@cache
def is_unspaced(character: str) -> bool:
    """Tell whether a character is a letter of a script that has no spaces between its words."""
    return character.isalpha() and unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS)


def kinds_for(texts: list[str], *, symbols: bool) -> NDArray[np.uint8]:
    """Return the kernel's table of kinds, filled in for every character of `texts`.

    Filling all of it would take longer than most jobs. Threads may share it: they write the same.
    """
    kinds = _table(symbols)
    for code in _kernels.presence.unknown_characters(texts, kinds):
        kinds[code] = _kind(chr(code), symbols)
    return kinds


@cache
def _table(symbols: bool) -> NDArray[np.uint8]:
    kinds = np.zeros(0x110000, np.uint8)
    kinds[:128] = [_kind(chr(code), symbols) for code in range(128)]
    return kinds


def _kind(character: str, symbols: bool) -> int:
    kernel = _kernels.presence
    category = unicodedata.category(character)
    name = unicodedata.name(character, "")
    if category == "Cf" or (category[0] in "LM" and any(map(name.count, _INVISIBLE_NAMES))):
        return kernel.INVISIBLE
    plain = unicodedata.normalize("NFKC", character)
    plain_categories = {unicodedata.category(part)[0] for part in plain}
    if plain_categories == {"M"}:
        return kernel.MARK
    # Ⓐ is a letter, but ™ and ½ are not.
    is_letter = plain_categories <= set("LMN") and (category[0] in "LN" or len(plain) == 1)
    if is_letter or plain == "_":
        return kernel.UNSPACED if is_unspaced(plain[0]) else kernel.LETTER
    return kernel.SYMBOL if symbols and category[0] in "PS" else kernel.SEPARATOR
