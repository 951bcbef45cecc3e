"""Single fields: enums as the library's lower-case names, and bytes as arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unjam import FrameError
from unjam.arrays import Array

CF32 = "<c8"
F32 = "<f4"


class Names[Name: str]:
    """The pairing of an enum's numbers with names: "ovsf" is CODE_ORDER_OVSF."""

    def __init__(
        self, field: str, enum: Any, names: Sequence[Name], unspecified: Name | None = None
    ) -> None:
        prefix = enum.Name(0).removesuffix("UNSPECIFIED")
        self._field = field
        self._numbers: dict[str, int] = {name: enum.Value(prefix + name.upper()) for name in names}
        self._names = {self._numbers[name]: name for name in names}
        self._choices = ", ".join(enum.Name(number) for number in self._names)
        if unspecified:
            self._names[0] = unspecified

    def number(self, name: str) -> Any:
        """The value to put in a message."""
        if name not in self._numbers:
            choices = ", ".join(self._numbers)
            raise FrameError(f"{self._field}: {name!r} is unknown; use one of {choices}")
        return self._numbers[name]

    def name(self, number: int) -> Name:
        """The name for a value found in a message."""
        if number not in self._names:
            fault = f"{number} is unknown" if number else "is not set"
            raise FrameError(f"{self._field}: {fault}; use one of {self._choices}")
        return self._names[number]


def to_bytes(array: Array, dtype: str) -> bytes:
    """The entries, row by row."""
    return np.asarray(array, dtype).tobytes()


def from_bytes(field: str, data: bytes, dtype: str) -> Array:
    """A read-only vector over `data`."""
    size = np.dtype(dtype).itemsize
    if len(data) % size:
        raise FrameError(f"{field}: has {len(data)} bytes; give whole values of {size} bytes each")
    return np.frombuffer(data, dtype)


def matrix_of(data: bytes, dtype: str, rows: int) -> Array:
    """A matrix that is a copy, so that the caller may write to it as to a local result."""
    return np.frombuffer(data, dtype).reshape(rows, -1).copy()
