"""HTML as text and tags.

This reads tags and builds no tree. HTML's tree-building rules take quadratic time and memory on
markup that any sender can write, and nothing here needs them.

A comment, a script, a style sheet or a title counts as one tag with no name. The source must not
hold a NUL, which stands for a line break until `collapse_spaces` has run.
"""

import re

# Every alternative either matches or fails at once, so one pass is linear even on broken markup.
_ATTRIBUTES = r"""[^>=]*+(?:=\s*+(?:"[^"]*+"|'[^']*+')?+[^>=]*+)*+"""
_TAG = re.compile(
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
_BREAKS = re.compile(r"\0[ \0]*+")


def find_tags(source: str) -> tuple[list[str], list[str]]:
    """Return each tag's name, with the slash of an end tag, and its attributes, as written."""
    tags = _TAG.findall(source)
    return [name for name, _ in tags], [attributes for _, attributes in tags]


def strip_tags(source: str, blocks: str, hidden: list[tuple[int, int]]) -> tuple[str, str]:
    """Return the text between the tags, and all the tags' attributes with spaces between.

    A tag leaves a NUL if its name is one of `blocks`, which has a space on each side of every name.
    `hidden` has, in order, the numbers of the first and last tag of each stretch to leave out.
    """
    pieces = _TAG.split(source)
    names = pieces[1::3]
    gaps = {
        name: "\0" * bool(name and name.isascii() and f" {name.lstrip('/').lower()} " in blocks)
        for name in set(names)
    }
    shown = [""] * (2 * len(names) + 1)
    shown[0::2], shown[1::2] = pieces[0::3], map(gaps.__getitem__, names)
    for first, last in hidden:
        shown[2 * first + 1 : 2 * last + 2] = [""] * (2 * (last - first) + 1)
    return "".join(shown), " ".join(filter(None, pieces[2::3]))


def collapse_spaces(text: str) -> str:
    """Make each run of white space one space, or a line break if it has a NUL. Trim both ends."""
    return _BREAKS.sub("\n", " ".join(text.split())).replace(" \n", "\n").strip()
