"""The formats that hold named arrays."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from unjam.files import mat, npz
from unjam.files.spool import Arrays
from unjam.files.variables import Variables


@dataclass(frozen=True)
class ArrayFormat:
    """How to read and write one kind of file.

    Attributes:
        kind: What errors call it.
        open: Lists a file's variables.
        write: Writes a file.
        has_vectors: False if every vector is stored as a matrix of one row or one column.
    """

    kind: str
    open: Callable[[Path], AbstractContextManager[Variables]]
    write: Callable[[Path, Arrays], None]
    has_vectors: bool


ARRAY_FORMATS = {
    ".npz": ArrayFormat("a NumPy .npz file", npz.open_npz, npz.write_npz, has_vectors=True),
    ".mat": ArrayFormat("a MATLAB .mat file", mat.open_mat, mat.write_mat, has_vectors=False),
}
