"""The container of a model file: an uncompressed npz with one JSON member beside the arrays."""

from __future__ import annotations

import io
import json
import math
import sys
import zipfile
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from plainfit._base.checks import KERNEL_DTYPES, Array

HEADER = "plainfit.json"
_PIECE = 1 << 18


def is_storable(dtype: np.dtype[Any]) -> bool:
    """Tell whether arrays of this type may be members."""
    return dtype.newbyteorder("=") in KERNEL_DTYPES or (dtype.kind in "mMSU" and dtype.itemsize > 0)


def write_archive(file: BinaryIO, header: object, arrays: Mapping[str, Array]) -> None:
    """Write the members. A bare `ZipInfo` has a fixed date, so equal models give equal bytes."""
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


class Archive:
    """A file being read. It hands out no more bytes than it holds, whatever it claims."""

    def __init__(self, file: BinaryIO) -> None:
        self._unread = file.seek(0, io.SEEK_END)
        self._zip = zipfile.ZipFile(file)

    def has_header(self) -> bool:
        """Tell whether this archive is one of ours."""
        return HEADER in self._zip.namelist()

    def header(self) -> Any:
        """Return the JSON member's value."""
        return json.loads(self._zip.read(self._claim(HEADER)))

    def array(self, name: str) -> Array:
        """Return a member as a new C-ordered array in this machine's byte order."""
        member = self._claim(f"{name}.npy")
        with self._zip.open(member) as stream:
            npy.read_magic(stream)
            shape, fortran_order, dtype = npy.read_array_header_1_0(stream)
            if not is_storable(dtype):
                raise ValueError(f"{name} holds values of type {dtype}")
            size = member.file_size - stream.tell()
            if math.prod(shape) * dtype.itemsize != size:
                raise ValueError(f"{name} is not as long as its shape says")
            data = np.empty(size, np.uint8)
            # In pieces, so that the checksum and the copy both work in the processor's cache.
            for start in range(0, size, _PIECE):
                piece = data[start : start + _PIECE]
                piece.data[:] = stream.read(len(piece))
        stored = np.ndarray(shape, dtype, data, order="F" if fortran_order else "C")
        array = stored.astype(dtype.newbyteorder("="), order="C", copy=False)
        if dtype.kind == "U" and (array.ravel().view(np.uint32) > sys.maxunicode).any():
            raise ValueError(f"{name} is not valid text")
        return array

    def _claim(self, name: str) -> zipfile.ZipInfo:
        member = self._zip.getinfo(name)
        if member.compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"{name} is compressed")
        self._unread -= member.file_size
        if self._unread < 0 or member.compress_size != member.file_size:
            raise ValueError(f"{name} lies outside the file")
        return member
