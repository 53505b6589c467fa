"""The source of blocks for each kind of file. Each imports its own libraries, on use."""

from __future__ import annotations

import codecs
import gzip
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol, TextIO

from plainfit.io.tables.options import Options, TableError, flag
from plainfit.io.tables.table import Table

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ENCODING_BYTES = 8 << 20
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Source(Protocol):
    """A table in some format."""

    columns: tuple[str, ...]
    has_header: bool
    notes: list[str]

    def blocks(self, wanted: Sequence[int], text: Sequence[int]) -> Iterator[Table]:
        """Yield the `wanted` columns block by block, with those at `text` left as text."""


def open_source(path: Path, options: Options) -> Source:
    """Choose by the file's first bytes, which are right even when its name is not."""
    if path.exists() and not path.is_file():
        raise TableError("A table must be a file, not a folder or a pipe.")
    with path.open("rb") as stream:
        start = stream.read(8)
    if start.startswith(b"PAR1"):
        from plainfit.io.tables.parquet import ParquetFile

        return ParquetFile(path, options)
    if start.startswith((b"\x93NUMPY", b"MATLAB 5", b"MATLAB 7")) or path.suffix.lower() == ".npz":
        from plainfit.io.tables.matrices import MatrixFile

        return MatrixFile(path, options, is_matlab=start.startswith(b"MATLAB"))
    if start.startswith(_WORKBOOK_SIGNATURES):
        from plainfit.io.tables.workbook import open_workbook

        return open_workbook(path, options)
    return _open_text(path, options, gzipped=start.startswith(b"\x1f\x8b"))


def _open_text(path: Path, options: Options, *, gzipped: bool) -> Source:
    from plainfit.io.tables.delimited import DelimitedText

    encoding = options.encoding
    if encoding is None:
        with gzip.open(path) if gzipped else path.open("rb") as stream:
            encoding = _find_encoding(stream.read(_ENCODING_BYTES))
    try:
        codec = codecs.lookup(encoding).name
    except LookupError:
        raise TableError(f"There is no encoding called {encoding!r}.") from None
    codec = "utf-8-sig" if codec == "utf-8" else codec

    def open_text() -> TextIO:
        return gzip.open(path, "rt", encoding=codec) if gzipped else path.open(encoding=codec)

    return DelimitedText(open_text, options)


def _find_encoding(head: bytes) -> str:
    from charset_normalizer import from_bytes

    if len(head) == _ENCODING_BYTES:  # End on a whole character, in any of the encodings.
        end = head.rfind(b"\n") + 1
        head = head[: end - end % 2 if b"\0" in head[:8] else end]
    # Any UTF-8 is also valid Windows-1252, so the order decides, and not how messy the text looks.
    matches = from_bytes(head, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or (match.encoding != "utf_16" and head.count(0, 0, 200) > 4):
        raise TableError(
            "This is not a workbook, a Parquet, npy or .mat file, or text in a usual encoding. "
            f"If it is text, name its encoding with {flag('encoding')}."
        )
    return match.encoding
