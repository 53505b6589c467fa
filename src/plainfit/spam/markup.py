"""The text that a reader sees in an HTML part."""

import html
import re
from itertools import compress, count

from plainfit import _kernels

_BLOCKS = (
    " address article aside blockquote body br button caption center dd details div dl dt fieldset"
    " figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main marquee nav ol"
    " option p pre section select summary table tbody td textarea tfoot th thead tr ul "
)

_SIGNS_OF_HIDING = (
    re.compile(r"display\s*+:\s*+none"),
    re.compile(r"hidden(?<=[\s:]hidden)"),
    re.compile(r"font-size\s*+:\s*+0"),
    re.compile(r"opacity\s*+:\s*+0"),
)
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|\S*+))?+""")
_DECLARATION = re.compile(r"""(?:^|;)["'\s]*+([\w-]++)\s*+:\s*+([\w.%]++)""")
_ZERO = re.compile(r"0(?:\.0*+)?[a-z%]*+")
_LONG_REFERENCE = re.compile(r"&#(?=[0-9]{9})0*([0-9]{1,8})[0-9]*+")


def visible_text(source: str) -> tuple[str, str]:
    """Return the text that `source` shows, a line for each block, and its tags' attributes."""
    kernel, source = _kernels.markup, source.replace("\0", "")
    text, attributes = kernel.strip_tags(source, _BLOCKS, [])
    attributes = attributes.lower()
    signs = [sign for sign in _SIGNS_OF_HIDING if sign.search(attributes)]
    if signs and (hidden := _hidden_spans(*kernel.find_tags(source), signs)):
        text, _ = kernel.strip_tags(source, _BLOCKS, hidden)
    return kernel.collapse_spaces(_unescape(text)), attributes


def _unescape(text: str) -> str:
    # int() refuses thousands of digits, so such references are shortened first.
    text = _LONG_REFERENCE.sub(r"&#\1", text.replace("&nbsp;", " "))
    return html.unescape(text)


def _style(attributes: str) -> dict[str, str]:
    """Return an element's own style."""
    values = dict(_ATTRIBUTE.findall(attributes)[::-1])
    style = {"display": "none"} if "hidden" in values else {}
    return style | dict(_DECLARATION.findall(values.get("style", "")))


def _hides(style: dict[str, str], *, has_children: bool, may_reappear: bool) -> bool:
    if style.get("display") == "none" or _ZERO.fullmatch(style.get("opacity", "")):
        return True
    # Children can undo these two, and newsletters' layouts rely on that.
    if style.get("visibility") == "hidden" and not (has_children and may_reappear):
        return True
    return not has_children and bool(_ZERO.fullmatch(style.get("font-size", "")))


def _hidden_spans(
    names: list[str], attributes: list[str], signs: list[re.Pattern[str]]
) -> list[tuple[int, int]]:
    """Find the first and last tag of each outermost hidden element. An unclosed one is shown."""
    attributes = list(map(str.lower, attributes))
    distinct = set(attributes)
    styles = {found: _style(found) for sign in signs for found in filter(sign.search, distinct)}
    watched = set(map(str.lower, compress(names, map(styles.get, attributes))))
    tags = {name: name.lower() for name in set(names) if name.lower().lstrip("/") in watched}
    may_reappear = "visible" in " ".join(distinct)
    spans: list[tuple[int, int]] = []
    unclosed: dict[str, list[int]] = {}
    for index in compress(count(), map(tags.__contains__, names)):
        name = tags[names[index]]
        if not name.startswith("/"):
            unclosed.setdefault(name, []).append(index)
        elif starts := unclosed.get(name[1:]):
            start = starts.pop()
            style = styles.get(attributes[start], {})
            if _hides(style, has_children=index > start + 1, may_reappear=may_reappear):
                while spans and spans[-1][1] > start:
                    start = min(start, spans.pop()[0])
                spans.append((start, index))
    return spans
