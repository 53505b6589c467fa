"""From the bytes of a message to text: transfer encodings, charsets and encoded headers."""

import binascii
import re
from functools import lru_cache

import webencodings

# Charsets that mail uses, but that the web's table of labels leaves out or blanks.
_MAIL_ONLY = re.compile(r"utf-7|utf-32|iso-2022-kr|hz-gb-2312|cp(437|850|852|874|932|936|949|950)")
# In these, bytes below 128 are not always ASCII.
_UNLIKE_ASCII = ("utf-7", "utf-16", "utf-32", "iso-2022", "hz")

_NOT_BASE64 = bytes(byte for byte in range(256) if not re.match(rb"[A-Za-z0-9+/=]", bytes([byte])))
# A line of ordinary words is a footer that a mailing list added after the encoded text.
_BASE64_LINES = re.compile(
    rb"(?:[ \t]*+(?:(?:(?:\S{4})++|\S{20,}+)[ \t]++)*+\S*+[ \t]*+(?:\n|\Z))*+"
)
_UUENCODED = re.compile(rb"^begin \d++ .*+\n((?:[ -`]++\n)++)", re.MULTILINE)
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++\n")
# The text may wrongly hold spaces and question marks, but never the start of another word.
_ENCODED_WORD = re.compile(rb"=\?([^?\s]{0,40}+)\?([bBqQ])\?((?:[^?=]++|=(?!\?[^=])|\?(?!=))*+)\?=")


def decode_text(data: bytes, label: str = "") -> str:
    """Decode text by its charset label, unless it is valid UTF-8: that is hardly ever by chance."""
    codec = _codec(label)
    if not (codec.startswith(_UNLIKE_ASCII) and data.isascii()):
        try:
            return data.decode().removeprefix("\ufeff")
        except UnicodeDecodeError:
            pass
    if _MAIL_ONLY.fullmatch(codec):
        return data.decode(codec, "replace").encode(errors="replace").decode()  # no surrogates
    return str(webencodings.decode(data, codec)[0])


@lru_cache(maxsize=256)
def _codec(label: str) -> str:
    label = label.strip().lower()
    if _MAIL_ONLY.fullmatch(label):
        return label
    encoding = webencodings.lookup(label)
    if encoding is None or encoding.name in ("replacement", "x-user-defined"):
        return "windows-1252"
    return str(encoding.name)


def decode_transfer(body: bytes, encoding: str) -> bytes:
    """Undo the Content-Transfer-Encoding called `encoding` (in lower case)."""
    if "base64" in encoding:
        lines = _BASE64_LINES.match(body)
        end = lines.end() if lines else 0
        footer = body[end:]
        return _from_base64(body[:end]) + (b"\n" + footer if footer and end else footer)
    if "quoted" in encoding:
        return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"", body))
    if "uu" in encoding and (lines := _UUENCODED.search(body)):
        return b"".join(map(_from_uu, lines[1].splitlines()))
    return body


def _from_uu(line: bytes) -> bytes:
    n_bytes = (line[0] - 32) % 64  # some writers add characters after those that hold the bytes
    return binascii.a2b_uu(line[: 1 + (4 * n_bytes + 2) // 3])


def _from_base64(data: bytes) -> bytes:
    # Some senders pad every line, and others not even the last.
    runs = data.translate(None, _NOT_BASE64).split(b"=")
    return b"".join(
        binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs if run
    )


def decode_header(value: bytes, label: str = "") -> str:
    """Decode header text with its RFC 2047 encoded words; `label` is the charset of the rest."""
    if _codec(label).startswith(("utf", "hz")):  # whatever the body is in, the header is ASCII
        label = ""
    pieces = _ENCODED_WORD.split(value)
    if len(pieces) == 1:
        return decode_text(value, label)
    # Neighbouring words in one charset are decoded together: a character may span two of them.
    runs = [(label, [pieces[0]])]
    for index in range(1, len(pieces), 4):
        charset, encoding, text, gap = pieces[index : index + 4]
        name = charset.decode("latin-1").partition("*")[0].lower()
        data = _from_base64(text) if encoding in b"bB" else binascii.a2b_qp(text, header=True)
        if name == runs[-1][0] and not name.startswith("utf-16"):
            runs[-1][1].append(data)
        else:
            runs.append((name, [data]))
        if gap.strip():
            runs.append((label, [gap]))
    return "".join(decode_text(b"".join(parts), name) for name, parts in runs)
