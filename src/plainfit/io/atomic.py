"""Writing a file so that a failure leaves the old one whole."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` only once it is complete and on disk.

    An existing file keeps its permissions, and a symbolic link keeps pointing to it.
    """
    path = os.fspath(path)
    mode = os.stat(path).st_mode if os.path.exists(path) else None
    if mode is not None and not stat.S_ISREG(mode):
        # A pipe or a device has no old contents to protect, and must not be replaced.
        with open(path, "wb") as stream:
            yield stream
        return
    if mode is not None:
        # Renaming would overwrite a read-only file, which `open` refuses to do.
        os.close(os.open(path, os.O_WRONLY))

    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".plainfit-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if mode is not None:
                os.chmod(draft, stat.S_IMODE(mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.errno and error.filename in (draft, None):
            raise OSError(error.errno, error.strerror, path) from None
        raise
