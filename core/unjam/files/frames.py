"""Frames in files: finding the variables, whatever they are called, and writing them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from unjam.arrays import Array
from unjam.files.conventions import frame_from
from unjam.files.formats import ARRAY_FORMATS
from unjam.files.paths import PathLike, by_suffix, reading, staged
from unjam.files.variables import Variable, Variables, listing, named
from unjam.frame import Frame
from unjam.validation import FrameError

USUAL_NAMES = {
    "samples": ("samples", "Y", "y", "rx"),
    "codes": ("codes", "code_indices", "code_idx"),
    "codebook": ("codebook",),
    "modulation": ("modulation",),
    "taps": ("taps", "h"),
    "scrambling": ("scrambling",),
    "scrambling_offset": ("scrambling_offset",),
    "code_order": ("code_order",),
    "pilot_user": ("pilot_user",),
    "chips_per_bit": ("chips_per_bit",),
    "user_count": ("user_count",),
    "bits": ("bits",),
}
"""The variables in which each field is looked for."""

_REQUIRED = ("samples", "codes")


@dataclass(frozen=True, eq=False)
class FrameFile:
    """A frame, and what else its file told.

    Attributes:
        frame: What the receiver is given.
        bits: The bits that were sent, if the file has them: (K, N), or (K, 2N) for QPSK.
        sources: The variable that each field came from.
    """

    frame: Frame
    bits: Array | None
    sources: Mapping[str, str]


def read_frame(path: PathLike, **options: Any) -> Frame:
    """The frame in a .npz or .mat file. `read_frame_file` describes the options."""
    return read_frame_file(path, **options).frame


def read_frame_file(
    path: PathLike,
    *,
    names: Mapping[str, str] | None = None,
    one_based: bool = False,
    transposed: Collection[str] = (),
    **given: Any,
) -> FrameFile:
    """The frame in a .npz or .mat file, with its true bits if it has them.

    Args:
        path: The file.
        names: The variable that holds a field, such as {"samples": "capture.iq"}, where it is not
            one of `USUAL_NAMES`. An empty name leaves an optional field out.
        one_based: The file's `codes` and `pilot_user` count from 1.
        transposed: Which of "samples", "codes" and "bits" the file holds with one row per symbol,
            and "codebook" if it has one code per column.
        given: Values to use instead of the file's, such as `pilot_user=0`. These count from 0.
            `chips_per_bit` cuts a vector of samples into bits, and `user_count` says how many
            users a vector of codes describes.
    """
    path, names = Path(path), names or {}
    given = {field: value for field, value in given.items() if value is not None}
    for field in (*names, *given):
        if field not in USUAL_NAMES:
            raise FrameError(f"{field!r} is not a field; use one of {', '.join(USUAL_NAMES)}")
    file_format = by_suffix(ARRAY_FORMATS, path)
    with reading(path, file_format.kind), file_format.open(path) as variables:
        wanted = [field for field in USUAL_NAMES if field not in given]
        found = _find(_scope(variables, names), variables, names, wanted)
        stored = {field: variable.values() for field, variable in found.items()}
        frame, bits = frame_from(stored, given, one_based, transposed, file_format.has_vectors)
        if bits is None and names.get("bits"):
            shape = "(K, N)" if frame.bits_per_symbol == 1 else f"(K, {frame.bits_per_symbol}N)"
            raise FrameError(f"bits: {names['bits']!r} is not a {shape} array of zeros and ones")
    used = [field for field in found if field != "bits" or bits is not None]
    return FrameFile(frame, bits, {field: found[field].name for field in used})


def write_frame(path: PathLike, frame: Frame, bits: Array | None = None) -> None:
    """Write a frame, and the bits that were sent, to a .npz or .mat file."""
    path = Path(path)
    fields = {**vars(frame), "user_count": frame.user_count, "bits": bits}
    if frame.modulation == "bpsk":
        del fields["modulation"]
    arrays = {name: np.asarray(value) for name, value in fields.items() if value is not None}
    write = by_suffix(ARRAY_FORMATS, path).write
    with staged(path) as scratch:
        write(scratch, arrays)


def _scope(variables: Variables, names: Mapping[str, str]) -> Variables:
    """Where the usual names are looked for: beside the samples, which may be in a struct."""
    if "samples" in names:
        struct = names["samples"].rpartition(".")[0]
        inside = names["samples"] not in variables and struct
        return {**variables, **named(variables, struct).fields()} if inside else variables
    structs = [variable for variable in variables.values() if variable.load_fields]
    if len(structs) == 1 and variables.keys().isdisjoint(USUAL_NAMES["samples"]):
        return {**variables, **structs[0].fields()}
    return variables


def _find(
    scope: Variables, variables: Variables, names: Mapping[str, str], fields: list[str]
) -> dict[str, Variable]:
    found = {}
    for field in fields:
        usual = [name for name in USUAL_NAMES[field] if name in scope]
        cure = f"name it with --var {field}=NAME (names= in Python)"
        if names.get(field) == "" and field not in _REQUIRED:
            continue
        if field in names:
            found[field] = named({**scope, **variables}, names[field])
        elif len(usual) > 1:
            raise FrameError(f"{field}: could be {' or '.join(map(repr, usual))}; {cure}")
        elif usual and field == "bits" and len(scope[usual[0]].shape) == 0:
            continue  # a count, a cell or a struct that happens to have the name
        elif usual:
            found[field] = scope[usual[0]]
        elif field in _REQUIRED:
            raise FrameError(
                f"{field}: no variable is called {' or '.join(USUAL_NAMES[field])}, and "
                f"{listing(scope)}; {cure}"
            )
    return found
