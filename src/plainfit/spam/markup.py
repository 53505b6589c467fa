"""The text that a reader sees in an HTML part.

This reads tags and builds no tree. HTML's tree-building rules take quadratic time and memory on
markup that any sender can write, and nothing here needs them.
"""

import html
import re
from itertools import compress, count

# Every alternative either matches or fails at once, so one pass is linear even on broken markup.
_ATTRIBUTES = r"""[^>=]*+(?:=\s*+(?:"[^"]*+"|'[^']*+')?+[^>=]*+)*+"""
_MARKUP = re.compile(
    rf"""<(?:
        (?=[sStT])(?i:
            script(?![^\s/>]) .*? (?:</script[^>]*+>?|\Z)
          | style(?![^\s/>]) .*? (?:</style[^>]*+>?|(?=<body)|\Z)
          | title(?![^\s/>]) [^<]*+
        )
      | (/?[a-zA-Z][^\t-\r\ />]*+) ({_ATTRIBUTES}) >?
      | !--(?:-?>|.*?(?:--!?>|\Z))
      | [!?/][^>]*+>?
    )""",
    re.DOTALL | re.VERBOSE | re.ASCII,
)
_BLOCKS = """address article aside blockquote body br button caption center dd details div dl dt
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main marquee nav ol
    option p pre section select summary table tbody td textarea tfoot th thead tr ul"""
_BREAK = "\0"  # stands for a line break while white space is collapsed
_GAPS = {slash + name: _BREAK for name in _BLOCKS.split() for slash in ("", "/")}
_BREAKS = re.compile(r"\0[ \0]*+")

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
    pieces = _MARKUP.split(source.replace(_BREAK, ""))
    texts, names = pieces[0::3], pieces[1::3]
    attributes = " ".join(filter(None, pieces[2::3])).lower()
    gap_of = {name: _GAPS.get(name.lower(), "") if name else "" for name in set(names)}
    gaps = list(map(gap_of.__getitem__, names))
    if _may_hide(attributes):
        for start, stop in _hidden_spans(names, pieces[2::3]):
            texts[start + 1 : stop + 1] = [""] * (stop - start)
            gaps[start : stop + 1] = [""] * (stop + 1 - start)

    shown = [""] * (len(texts) + len(gaps))
    shown[0::2], shown[1::2] = texts, gaps
    text = " ".join(_unescape("".join(shown)).split())
    return _BREAKS.sub("\n", text).replace(" \n", "\n").strip(), attributes


def _unescape(text: str) -> str:
    # int() refuses thousands of digits, so such references are shortened first.
    text = _LONG_REFERENCE.sub(r"&#\1", text.replace("&nbsp;", " "))
    return html.unescape(text)


def _style(attributes: str | None) -> dict[str, str]:
    """Return an element's own style, or nothing if there is no sign that it hides anything."""
    written = (attributes or "").lower()
    if not _may_hide(written):
        return {}
    values = dict(_ATTRIBUTE.findall(written)[::-1])
    style = {"display": "none"} if "hidden" in values else {}
    return style | dict(_DECLARATION.findall(values.get("style", "")))


def _may_hide(attributes: str) -> bool:
    return any(sign.search(attributes) for sign in _SIGNS_OF_HIDING)


def _hides(style: dict[str, str], *, has_children: bool, may_reappear: bool) -> bool:
    if style.get("display") == "none" or _ZERO.fullmatch(style.get("opacity", "")):
        return True
    # Children can undo these two, and newsletters' layouts rely on that.
    if style.get("visibility") == "hidden" and not (has_children and may_reappear):
        return True
    return not has_children and bool(_ZERO.fullmatch(style.get("font-size", "")))


def _hidden_spans(names: list[str], attributes: list[str]) -> list[tuple[int, int]]:
    """Find the first and last tag of each outermost hidden element. An unclosed one is shown."""
    hiding = {written: style for written in set(attributes) if (style := _style(written))}
    watched = {
        name.lower() for name, written in zip(names, attributes, strict=True) if written in hiding
    }
    tags = {
        name: name.lower() for name in set(names) if name and name.lower().lstrip("/") in watched
    }
    may_reappear = "visible" in "".join(filter(None, attributes)).lower()
    spans: list[tuple[int, int]] = []
    unclosed: dict[str, list[int]] = {}
    for index in compress(count(), map(tags.__contains__, names)):
        name = tags[names[index]]
        if not name.startswith("/"):
            unclosed.setdefault(name, []).append(index)
        elif starts := unclosed.get(name[1:]):
            start = starts.pop()
            style = hiding.get(attributes[start], {})
            if _hides(style, has_children=index > start + 1, may_reappear=may_reappear):
                while spans and spans[-1][1] > start:
                    start = min(start, spans.pop()[0])
                spans.append((start, index))
    return spans
