"""Files called .mat: MATLAB's v4 to v7 through SciPy, and the way to v7.3 and Octave's text."""

import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from unjam.arrays import Array
from unjam.files import mat73, octave_text
from unjam.files.spool import Arrays, Spool
from unjam.files.variables import NOT_AN_ARRAY, Variable, Variables
from unjam.validation import MAX_SAMPLES, FrameError

MAX_SPOOLED_V5_BYTES = 32 << 20
"""SciPy writes from memory, so a recording's results go to v7.3 when they are larger than this."""

_HEADER_BYTES = 128
_COMPRESSED = 15
_STRUCT, _OPAQUE = 2, 17
_PLAIN_CLASSES = {4, *range(6, 16)}  # characters, and the numbers from double to uint64
_HEAD_BYTES = 4096  # holds a variable's class, shape and name, compressed or not
_OTHER_OCTAVE_FORMATS = (b"Octave-1-", b"\x89HDF", b"\x1f\x8b")  # -binary, -hdf5, -zip


@contextmanager
def open_mat(path: Path) -> Iterator[Variables]:
    """The variables that MATLAB's or Octave's `save` wrote."""
    from scipy.io import matlab

    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if header.startswith(_OTHER_OCTAVE_FORMATS):
        raise FrameError("was saved by Octave with -binary, -hdf5 or -zip; save it with -v7")
    if header.startswith(b"#"):
        yield octave_text.variables(path)
    elif (version := matlab.matfile_version(path)[0]) == 2:
        with mat73.open_mat73(path) as variables:
            yield variables
    elif version == 1:
        order = "<" if header.endswith(b"IM") else ">"
        found = [_variable(path, head, order) for head in _heads(path, order)]
        yield {variable.name: variable for variable in found if variable.name}
    else:
        yield _v4_variables(path)


def write_mat(path: Path, arrays: Arrays) -> None:
    """Write what MATLAB and Octave load. A vector becomes a column."""
    from scipy.io import savemat

    spools = {name: values for name, values in arrays.items() if isinstance(values, Spool)}
    if sum(spool.nbytes for spool in spools.values()) > MAX_SPOOLED_V5_BYTES:
        mat73.write_mat73(path, arrays)
        return
    whole = {name: np.concatenate(list(spool.pieces()), axis=-1) for name, spool in spools.items()}
    savemat(str(path), {**arrays, **whole}, appendmat=False, oned_as="column")


def _v4_variables(path: Path) -> Variables:
    from scipy.io import whosmat

    found = [
        Variable(name, shape, 16 * math.prod(shape), partial(_load_array, path, name))
        for name, shape, _ in whosmat(str(path), appendmat=False)
    ]
    if math.prod(found[-1].shape) <= MAX_SAMPLES:
        _load(path, found[-1].name)  # only its values can show that the file was cut short
    return {variable.name: variable for variable in found}


def _heads(path: Path, order: str) -> Iterator[bytes]:
    """The first bytes of each variable.

    SciPy's `whosmat` fails on a workspace with a string or a table in it, and cannot tell how
    large a compressed struct is.
    """
    size = path.stat().st_size
    with path.open("rb") as file:
        position = _HEADER_BYTES
        while position < size:
            file.seek(position)
            head = file.read(_HEAD_BYTES)
            kind, byte_count = struct.unpack_from(f"{order}II", head)
            position += 8 + byte_count
            yield (
                zlib.decompressobj().decompress(head[8:], _HEAD_BYTES)
                if kind == _COMPRESSED
                else head
            )
    if position > size:
        raise FrameError(f"is truncated: its last variable lacks {position - size} bytes")


def _variable(path: Path, head: bytes, order: str) -> Variable:
    _, byte_count, _, _, flags = struct.unpack_from(f"{order}5I", head)
    matlab_class, rest = flags & 0xFF, head[24:]
    shape: tuple[int, ...] = ()
    if matlab_class != _OPAQUE:
        dimensions, rest = _element(rest, order)
        shape = struct.unpack(f"{order}{len(dimensions) // 4}I", dimensions)
    name = _element(rest, order)[0].decode("latin-1")
    if matlab_class in _PLAIN_CLASSES:
        return Variable(name, shape, byte_count, partial(_load_array, path, name))
    if matlab_class == _STRUCT and shape == (1, 1):
        return Variable.struct(name, byte_count, cache(lambda: _fields(_load(path, name))))
    return Variable.unreadable(name, NOT_AN_ARRAY)


def _element(data: bytes, order: str) -> tuple[bytes, bytes]:
    """The first data element and what follows it. Up to four bytes may be packed in the tag."""
    kind, byte_count = struct.unpack_from(f"{order}II", data)
    if short_count := kind >> 16:
        return data[4 : 4 + short_count], data[8:]
    return data[8 : 8 + byte_count], data[8 + 8 * math.ceil(byte_count / 8) :]


def _load(path: Path, name: str) -> Any:
    from scipy.io import loadmat

    return loadmat(str(path), appendmat=False, variable_names=[name])[name]


def _load_array(path: Path, name: str) -> Array:
    return _loaded(name, _load(path, name)).values()


def _fields(record: Array) -> Variables:
    return {name: _loaded(name, record[name].item()) for name in record.dtype.names or ()}


def _loaded(name: str, values: Any) -> Variable:
    if type(values) is np.ndarray and not values.dtype.hasobject:
        return Variable(name, values.shape, values.nbytes, lambda: values)
    if type(values) is np.ndarray and values.dtype.names and values.size == 1:
        return Variable.struct(name, 0, partial(_fields, values))
    return Variable.unreadable(name, NOT_AN_ARRAY)
