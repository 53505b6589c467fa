"""Messages from files, mboxes, Maildirs and folder trees. Nothing here writes."""

import codecs
import gzip
import os
import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial

from plainfit.spam.message import FIELD, KNOWN_FIELD, MAX_MESSAGE_BYTES

_FIRST_BYTES = 1 << 16
_CHUNK_BYTES = 1 << 20
_LONGEST_SEPARATOR = 1024
_GZIP_MAGIC = b"\x1f\x8b"
_NOT_MAIL = {
    b"!BDN": "an Outlook data file; export its mail as mbox or .eml",
    b"\xd0\xcf\x11\xe0": "an Outlook or Office document; save it as .eml",
    b"PK\x03\x04": "a zip archive; unpack it",
    b"\xfd7zX": "an xz archive; unpack it",
}
_INDEX_FILES = re.compile(
    r"cmds|dovecot.*|table_of_contents|Info\.plist|Thumbs\.db|desktop\.ini|.*\.(?:msf|lock)"
)

# Writers do not all escape "From " in bodies, so a separator must look like one: a header comes
# next, and either the date is in the usual form or the field is a well-known one.
_ENVELOPE = (
    rb"From (?:.{0,300}? [A-Z][a-z]{2} +\d\d? +\d\d?:\d\d.{0,40}\n(?=>?From |" + FIELD + rb")"
    rb"|(?:\S{0,300}|.{0,300}?\d:\d\d.{0,40})[ \r]{0,9}\n(?=" + KNOWN_FIELD + rb"))"
)
_FIRST_ENVELOPE = re.compile(rb"\s*+From (?! *:).*+\n(?=>?From |" + FIELD + rb")")
_SEPARATOR = re.compile(rb"\n" + _ENVELOPE)
_FROM_LINE = re.compile(rb"From (?<=[\n>]From )")
_ESCAPED_FROM = re.compile(rb"\n>(?=>*+From )")


class _NotMailError(ValueError):
    """A file in a format that holds no readable messages."""


def read_mail(path: str | os.PathLike[str]) -> Iterator[bytes]:
    """Yield the raw messages in a file, an mbox, a Maildir or a tree of folders.

    Files are read in order of their names, one message at a time, and may be gzipped. Within a
    folder, hidden files and folders, empty files, archives and mail programs' indexes are passed
    over, as is a Maildir's ``tmp``. So a Maildir's ``.Junk`` is read only if you name it.

    Parameters
    ----------
    path : str or path-like
        Where the mail is. Nothing there is created or changed.

    Returns
    -------
    iterator of bytes
        Each message, without an mbox's separator line, and cut off at 64 MB.

    Raises
    ------
    FileNotFoundError
        At once, if there is nothing at `path`.
    """
    return (raw for _, raw in read_named_mail(path))


def read_named_mail(path: str | os.PathLike[str]) -> Iterator[tuple[str, bytes]]:
    """Like `read_mail`, with each message's file name, and its number if the file holds several."""
    name = os.path.expanduser(path)
    os.stat(name)
    return _read_folder(name, set()) if os.path.isdir(name) else _read_file(name)


def _read_folder(folder: str, visited: set[str]) -> Iterator[tuple[str, bytes]]:
    real_path = os.path.realpath(folder)
    if real_path in visited:  # a loop of symbolic links
        return
    visited.add(real_path)
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    is_maildir = _is_maildir(folder)
    parent, name = os.path.split(real_path)
    one_per_file = name in ("cur", "new") and _is_maildir(parent)
    for entry in entries:
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            if not (is_maildir and entry.name == "tmp"):
                yield from _read_folder(entry.path, visited)
        elif entry.is_file() and not is_maildir and not _INDEX_FILES.fullmatch(entry.name):
            try:
                yield from _read_file(entry.path, may_be_mbox=not one_per_file)
            except (FileNotFoundError, _NotMailError):
                continue  # the first, if a mail program moved it after the folder was listed


def _is_maildir(folder: str) -> bool:
    return sum(os.path.isdir(os.path.join(folder, name)) for name in ("cur", "new", "tmp")) >= 2


def _read_file(path: str, *, may_be_mbox: bool = True) -> Iterator[tuple[str, bytes]]:
    with open(path, "rb", buffering=1024) as file:  # reads are large, and bypass the buffer
        start = file.read(_FIRST_BYTES)
        if not start.startswith(_GZIP_MAGIC):
            yield from _read_stream(path, start, file.read, may_be_mbox)
            return
        file.seek(0)
        unzipped = gzip.GzipFile(fileobj=file)
        try:
            yield from _read_stream(path, unzipped.read(_FIRST_BYTES), unzipped.read, may_be_mbox)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}") from error


def _read_stream(
    path: str, start: bytes, read: Callable[[int], bytes], may_be_mbox: bool
) -> Iterator[tuple[str, bytes]]:
    if start[257:263] in (b"ustar\0", b"ustar "):
        raise _NotMailError(f"{path} is a tar archive; unpack it.")
    if kind := _NOT_MAIL.get(start[:4]):
        raise _NotMailError(f"{path} is {kind}.")
    if may_be_mbox and start.startswith(b"From ") and start.find(b"\n", 0, -1) < 0:
        start, read = start.replace(b"\r", b"\n"), partial(_with_line_feeds, read)
    envelope = _FIRST_ENVELOPE.match(start, 3 if start.startswith(codecs.BOM_UTF8) else 0)
    if not (may_be_mbox and envelope):
        if len(start) == _FIRST_BYTES:
            start += read(MAX_MESSAGE_BYTES - len(start))
        if start and not start.isspace():
            yield path, start
        return
    rest = start[envelope.end() :]
    if len(start) < _FIRST_BYTES and not _FROM_LINE.search(
        rest
    ):  # the usual file of one saved message
        yield path, _without_last_gap(rest)
        return
    for number, (message, is_last) in enumerate(_split_mbox(rest, read), 1):
        message = _without_last_gap(_ESCAPED_FROM.sub(b"\n", message))
        yield path if is_last and number == 1 else f"{path}:{number}", message


def _with_line_feeds(read: Callable[[int], bytes], size: int) -> bytes:
    """Read from an mbox whose lines end in CR alone, as on the classic Mac."""
    return read(size).replace(b"\r", b"\n")


def _split_mbox(pending: bytes, read: Callable[[int], bytes]) -> Iterator[tuple[bytes, bool]]:
    """Yield each message, and whether it is the last, holding one message and one chunk at most."""
    message = bytearray()
    while True:
        chunk = read(_CHUNK_BYTES)
        pending += chunk
        # A separator near the end may be incomplete, so that part waits for the next chunk.
        settled = max(len(pending) - _LONGEST_SEPARATOR, 0) if chunk else len(pending)
        start = 0
        for separator in _SEPARATOR.finditer(pending):
            if separator.start() >= settled:
                break
            message += pending[start : separator.start() + 1]
            yield bytes(message[:MAX_MESSAGE_BYTES]), False
            message.clear()
            start = separator.end()
        if len(message) < MAX_MESSAGE_BYTES:
            message += pending[start:settled]
        if not chunk:
            yield bytes(message[:MAX_MESSAGE_BYTES]), True
            return
        pending = pending[max(start, settled) :]


def _without_last_gap(message: bytes) -> bytes:
    """Remove the empty line that an mbox puts after each message."""
    if message.endswith(b"\r\n\r\n"):
        return message[:-2]
    return message[:-1] if message.endswith(b"\n\n") else message
