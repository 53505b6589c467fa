"""Write a verdict into a raw message, in SpamAssassin's form, and change no other byte."""

import re

# In these two, %b stands for the last byte of a line.
# Ours go first: after a BOM and an mbox's From line, and after any line that would fold into them.
_TOP = rb"(?:\xef\xbb\xbf)?(?:From (?![ \t]*:)[^%b]*+%b)?(?:[ \t][^%b]*+%b)*+"
_OLD_VERDICT = rb"(?i)(?<![^%b])X-Spam-(?:Flag|Status)[ \t]*+:[^%b]*+(?:%b[ \t][^%b]*+)*+%b?"
_LINE_END = re.compile(rb"\r?\n")
_BLANK_LINE = {b"\n": re.compile(rb"(?:\A|\n)\r?\n"), b"\r": re.compile(rb"(?:\A|\r)\r")}


def with_verdict(raw: bytes, score: float, threshold: float) -> bytes:
    """Return the message with X-Spam-Flag and X-Spam-Status, in place of any that it had."""
    last = b"\r" if b"\n" not in raw and b"\r" in raw else b"\n"  # the last byte of each line
    top = re.match(_TOP.replace(b"%b", last), raw)
    start = top.end() if top else 0
    rest = raw[start:]
    blank = _BLANK_LINE[last].search(rest)
    end = blank.end() if blank else len(rest)
    header = re.sub(_OLD_VERDICT.replace(b"%b", last), b"", rest[:end])

    line_end = _LINE_END.search(rest) or _LINE_END.search(raw)
    answer = "Yes" if score > threshold else "No"
    lines = [
        f"X-Spam-Flag: {answer.upper()}",
        f"X-Spam-Status: {answer}, score={score:z.1f} required={threshold:z.1f} tests=PLAINFIT",
    ]
    verdict = b"".join(line.encode() + (line_end[0] if line_end else last) for line in lines)
    return b"".join([raw[:start], verdict, header, rest[end:]])
