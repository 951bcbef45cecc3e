"""NumPy's .npz and .npy. Nothing is ever unpickled."""

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from unjam.arrays import Array
from unjam.files.spool import Arrays, Spool
from unjam.files.variables import Variable, Variables


@contextmanager
def open_npz(path: Path) -> Iterator[Variables]:
    """The arrays that `numpy.savez` or `numpy.savez_compressed` wrote."""
    with zipfile.ZipFile(path) as archive:
        members = {name[:-4]: name for name in archive.namelist() if name.endswith(".npy")}
        yield {name: _variable(name, partial(archive.open, members[name])) for name in members}


@contextmanager
def open_npy(path: Path) -> Iterator[Variables]:
    """The one array that `numpy.save` wrote, named after the file."""
    yield {path.stem: _variable(path.stem, lambda: path.open("rb"))}


def write_npz(path: Path, arrays: Arrays) -> None:
    """Write what `numpy.load` reads."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                if isinstance(values, Spool):
                    _write_spool(member, values)
                else:
                    npy.write_array(member, values, allow_pickle=False)


def _variable(name: str, open_file: Callable[[], IO[bytes]]) -> Variable:
    def load() -> Array:
        with open_file() as file:
            return np.asarray(npy.read_array(file, allow_pickle=False))

    with open_file() as file:
        first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    if dtype.hasobject:
        return Variable.unreadable(
            name, "a pickled Python object, such as None or a dict; save an array, or leave it out"
        )
    return Variable(name, shape, math.prod(shape) * dtype.itemsize, load)


def _write_spool(file: IO[bytes], spool: Spool) -> None:
    header = {"descr": npy.dtype_to_descr(spool.dtype), "fortran_order": True, "shape": spool.shape}
    npy.write_array_header_1_0(file, header)
    for piece in spool.pieces():
        file.write(piece.tobytes(order="F"))
