"""Named arrays in a file, known by their headers until they are wanted."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from unjam.arrays import Array
from unjam.validation import MAX_SAMPLES, FrameError

MAX_VARIABLE_BYTES = 2 * 16 * MAX_SAMPLES
"""The largest frame in complex double precision, and as much again for the rest of a struct."""

_NAMES_SHOWN = 12


@dataclass(frozen=True)
class Variable:
    """One entry of a file.

    Attributes:
        name: What the file calls it.
        shape: Its shape, from its header.
        byte_count: The memory that it takes, from its header.
        load: Reads its values. Text comes as an array of one string.
        load_fields: For a struct, reads its fields.
    """

    name: str
    shape: tuple[int, ...]
    byte_count: int
    load: Callable[[], Array]
    load_fields: Callable[[], Variables] | None = None

    @classmethod
    def unreadable(cls, name: str, what: str) -> Variable:
        """An entry that is refused if it is wanted, and is no obstacle otherwise."""

        def refuse() -> Array:
            raise FrameError(f"{name!r} is {what}")

        return cls(name, (), 0, refuse)

    @classmethod
    def struct(cls, name: str, byte_count: int, fields: Callable[[], Variables]) -> Variable:
        """A MATLAB struct."""
        refuse = cls.unreadable(name, f"a struct; name one of its fields, as in {name}.Y").load
        return cls(name, (), byte_count, refuse, fields)

    def values(self) -> Array:
        """The values, if they are within the limits."""
        self._check_size()
        return self.load()

    def fields(self) -> Variables:
        """The fields of a struct, if it is within the limits."""
        if self.load_fields is None:
            raise FrameError(f"{self.name!r} is not a struct, so it has no fields")
        self._check_size()
        return self.load_fields()

    def _check_size(self) -> None:
        if math.prod(self.shape) > MAX_SAMPLES or self.byte_count > MAX_VARIABLE_BYTES:
            raise FrameError(
                f"{self.name!r}, of shape {self.shape} and {self.byte_count} bytes, is over the "
                f"limit of {MAX_SAMPLES} values and {MAX_VARIABLE_BYTES} bytes; split the frame"
            )


type Variables = Mapping[str, Variable]

NOT_AN_ARRAY = (
    "not a plain array (a cell, sparse matrix, string or other object); "
    "save numbers as a full matrix, and text in single quotes"
)


def listing(variables: Variables) -> str:
    """What a file holds, for an error message."""
    names = [repr(name) for name in variables]
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return f"the file holds {', '.join(names[:_NAMES_SHOWN]) or 'nothing'}{more}"


def named(variables: Variables, name: str) -> Variable:
    """The variable of that name, which may be `struct.field`."""
    if name in variables:
        return variables[name]
    struct, _, field = name.partition(".")
    if struct in variables and field:
        return named(variables[struct].fields(), field)
    raise FrameError(f"there is no variable {name!r}; {listing(variables)}")
