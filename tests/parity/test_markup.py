"""The markup kernel against its twin, on HTML that is broken in every way."""

import numpy as np
import pytest

from plainfit import _kernels

KERNEL, TWIN = _kernels.markup, _kernels.twin("markup")
BLOCKS = " p br blockquote "
SCRAPS = [
    *"<<<<>>/=\"'!?- \t\n\v\x1c\xa0apé本😀\ud800",
    *("<p", "<BR", "</p", "<blockquote", "<bloc\u212aquote", "<averylongnameindeed", "<body"),
    *("<script", "</SCRIPT", "<Style", "</style", "<title", "</title"),
    *("<!--", "-->", "--!>", "='", '="'),
]


def soup(rng, scraps):
    return "".join(scraps[i] for i in rng.integers(len(scraps), size=rng.integers(25)))


@pytest.mark.parametrize("seed", range(4))
def test_tags(seed):
    rng = np.random.default_rng(seed)
    for _ in range(1000):
        source = soup(rng, SCRAPS)
        tags, attributes = KERNEL.find_tags(source)
        assert (tags, attributes) == TWIN.find_tags(source), source
        ends = np.sort(rng.permutation(len(tags))[: len(tags) // 2 * 2]).tolist()
        for hidden in [], list(zip(ends[::2], ends[1::2], strict=True)):
            arguments = source, BLOCKS, hidden
            assert KERNEL.strip_tags(*arguments) == TWIN.strip_tags(*arguments), source


def test_spaces():
    rng = np.random.default_rng(0)
    for _ in range(1000):
        text = soup(rng, "\0\0  \n\x1c\x85\xa0\u2028\u200baé😀\ud800")
        assert KERNEL.collapse_spaces(text) == TWIN.collapse_spaces(text), text
