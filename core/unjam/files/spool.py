"""An array that grows on disk, so that a long recording's results take no memory."""

import math
import os
from collections.abc import Iterator, Mapping
from typing import IO

import numpy as np

from unjam.arrays import Array

_PIECE_BYTES = 1 << 20


class Spool:
    """Values appended along the last axis, and kept in Fortran order."""

    def __init__(self, file: IO[bytes], like: Array) -> None:
        self._file = file
        self.dtype = like.dtype
        self.shape = (*like.shape[:-1], 0)

    @property
    def nbytes(self) -> int:
        """The size of the whole array."""
        return math.prod(self.shape) * int(self.dtype.itemsize)

    def append(self, values: Array) -> None:
        """Add `values`, which differ from the earlier ones only in the length of the last axis."""
        self._file.seek(0, os.SEEK_END)
        self._file.write(values.astype(self.dtype, copy=False).tobytes(order="F"))
        self.shape = (*self.shape[:-1], self.shape[-1] + values.shape[-1])

    def pieces(self) -> Iterator[Array]:
        """The whole array, in consecutive slices along the last axis."""
        column_bytes = math.prod(self.shape[:-1]) * self.dtype.itemsize
        self._file.seek(0)
        while data := self._file.read(math.ceil(_PIECE_BYTES / column_bytes) * column_bytes):
            yield np.frombuffer(data, self.dtype).reshape((*self.shape[:-1], -1), order="F")


type Arrays = Mapping[str, Array | Spool]
"""What the writers of array files take."""
