"""MATLAB's v7.3 .mat files, which are HDF5 with every array's axes reversed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from unjam.arrays import Array
from unjam.files.spool import Arrays, Spool
from unjam.files.variables import NOT_AN_ARRAY, Variable, Variables

_USER_BLOCK_BYTES = 512
_HEADER = (
    b"MATLAB 7.3 MAT-file, written by unjam. HDF5 schema 1.00 .".ljust(116) + bytes(8) + b"\0\2IM"
)
_CLASS_NAMES = {
    "float64": "double",
    "float32": "single",
    "bool": "logical",
}  # integers share theirs


@contextmanager
def open_mat73(path: Path) -> Iterator[Variables]:
    """The variables that `save -v7.3` wrote."""
    import h5py

    with h5py.File(path, "r", locking=False) as file:
        yield _members(file)


def write_mat73(path: Path, arrays: Arrays) -> None:
    """Write real numbers, logicals and text, a piece at a time."""
    import h5py

    with h5py.File(path, "w", userblock_size=_USER_BLOCK_BYTES) as file:
        for name, values in arrays.items():
            _write_variable(file, name, values)
    with path.open("rb+") as raw:
        raw.write(_HEADER)


def _members(group: Any) -> Variables:
    import h5py

    # Links to other files are not followed, and names such as "#refs#" are MATLAB's own.
    names = [name for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)]
    return {name: _variable(name, group[name]) for name in names if not name.startswith("#")}


def _variable(name: str, node: Any) -> Variable:
    import h5py

    if isinstance(node, h5py.Group) and _class_of(node) == "struct":
        return Variable.struct(name, 0, partial(_members, node))
    if not isinstance(node, h5py.Dataset) or node.external or node.is_virtual:
        return Variable.unreadable(name, NOT_AN_ARRAY)
    if node.dtype.hasobject or "MATLAB_object_decode" in node.attrs:
        return Variable.unreadable(name, NOT_AN_ARRAY)
    if node.attrs.get("MATLAB_empty"):
        return Variable(name, (0, 0), 0, lambda: np.zeros((0, 0)))
    return Variable(name, node.shape[::-1], node.nbytes, partial(_load, node))


def _class_of(node: Any) -> str:
    return str(np.asarray(node.attrs.get("MATLAB_class", "")).astype(str))


def _load(dataset: Any) -> Array:
    values = np.asarray(dataset[()]).T
    if _class_of(dataset) == "char":
        return np.array([values.astype("<u2").tobytes().decode("utf-16-le")])
    if values.dtype.names == ("real", "imag"):
        joined = values["real"].astype(np.result_type(values["real"], np.complex64))
        joined.imag = values["imag"]
        return joined
    return values


def _write_variable(file: Any, name: str, values: Array | Spool) -> None:
    text = values.dtype.kind == "U"
    shape = values.shape + (1,) * (2 - len(values.shape))
    if text:
        shape = (shape[0], values.dtype.itemsize // 4)
    stored = "uint16" if text else "uint8" if values.dtype == bool else values.dtype.name
    dataset = file.create_dataset(name, shape[::-1], stored)
    matlab_class = "char" if text else _CLASS_NAMES.get(values.dtype.name, values.dtype.name)
    dataset.attrs["MATLAB_class"] = np.bytes_(matlab_class)
    if matlab_class in ("char", "logical"):
        dataset.attrs["MATLAB_int_decode"] = np.int32(dataset.dtype.itemsize)
    start = 0
    for piece in values.pieces() if isinstance(values, Spool) else [np.atleast_1d(values)]:
        span = slice(start, start + piece.shape[-1])
        start = span.stop
        if text:
            dataset[:, span] = np.strings.ljust(piece, shape[1]).view("u4").reshape(-1, shape[1]).T
        elif piece.ndim == 1:
            dataset[0, span] = piece.astype(stored)
        else:
            dataset[span] = piece.T.astype(stored)
