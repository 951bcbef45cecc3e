"""The text that Octave's `save` writes unless told otherwise, even to a name that ends in .mat."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from unjam.arrays import Array
from unjam.files.variables import NOT_AN_ARRAY, Variable, Variables
from unjam.validation import FrameError

_NAME = b"# name: "
_BRACKETS_TO_SPACES = bytes.maketrans(b"(,)", b"   ")


@dataclass
class _Entry:
    """A "# name:" line, the "# key: value" lines after it, and where its values lie."""

    name: str
    start: int
    end: int
    header: dict[str, str] = field(default_factory=dict)
    dimensions: tuple[int, ...] | None = None

    @property
    def kind(self) -> str:
        return self.header.get("type", "").removeprefix("global ")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.dimensions or tuple(int(self.header.get(key, 1)) for key in ("rows", "columns"))


def variables(path: Path) -> Variables:
    """The file's variables. Only their headers are parsed here."""
    entries = iter(_entries(path))
    return {entry.name: _variable(path, entry, entries) for entry in entries}


def _entries(path: Path) -> list[_Entry]:
    entries: list[_Entry] = []
    position, line = 0, b""
    with path.open("rb") as file:
        for line in file:
            before, position = position, position + len(line)
            if line.startswith(_NAME):
                entries.append(_Entry(line[len(_NAME) :].decode().strip(), position, position))
            elif entries:
                entry = entries[-1]
                entry.end = position
                if entry.start < before:
                    continue
                if "ndims" in entry.header and entry.dimensions is None:
                    entry.dimensions, entry.start = tuple(map(int, line.split())), position
                elif line.startswith(b"# "):
                    key, _, value = line[2:].decode(errors="replace").partition(":")
                    entry.header[key], entry.start = value.strip(), position
    if line.strip():
        raise FrameError("is truncated: Octave ends every variable with an empty line")
    return entries


def _variable(path: Path, entry: _Entry, rest: Iterator[_Entry]) -> Variable:
    """The variable at `entry`. What it contains follows it, and is taken from `rest`."""
    kind, name = entry.kind, entry.name
    if kind in ("scalar struct", "struct", "class", "cell", "function handle"):
        count = math.prod(entry.shape) if kind == "cell" else int(entry.header.get("length", 0))
        inner = [_variable(path, next(rest), rest) for _ in range(count)]
        if kind == "scalar struct":
            return Variable.struct(name, 0, lambda: {variable.name: variable for variable in inner})
    elif kind.endswith("range"):
        base, limit, step = map(float, _text(path, entry).split())
        count = max(math.floor((limit - base) / step) + 1, 0)
        return Variable(name, (1, count), 0, lambda: base + step * np.arange(count)[None])
    elif kind.endswith("string"):
        return Variable(name, (1,), 0, lambda: np.array(_text(path, entry).decode().split()))
    elif kind.endswith(("matrix", "scalar", "bool")) and not kind.startswith(("sparse", "perm")):
        return Variable(name, entry.shape, entry.end - entry.start, partial(_numbers, path, entry))
    return Variable.unreadable(name, NOT_AN_ARRAY)


def _text(path: Path, entry: _Entry) -> bytes:
    with path.open("rb") as file:
        file.seek(entry.start)
        return file.read(entry.end - entry.start)


def _numbers(path: Path, entry: _Entry) -> Array:
    values = np.fromstring(_text(path, entry).translate(_BRACKETS_TO_SPACES).strip(), sep=" ")
    if "complex" in entry.kind:
        values = values.view(np.complex128)
    return values.reshape(entry.shape, order="F" if entry.dimensions else "C")
