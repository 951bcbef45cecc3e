"""The link file: the fields of a `Link` in TOML, with long sequences in files beside it."""

import difflib
import inspect
import json
import math
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from unjam import validation
from unjam.arrays import Array
from unjam.files.conventions import whole
from unjam.files.formats import ARRAY_FORMATS
from unjam.files.paths import PathLike, reading, staged
from unjam.files.stored_arrays import read_array
from unjam.link import Link
from unjam.validation import FrameError

MAX_LINK_FILE_BYTES = 16 << 20  # a million chips typed out; longer sequences belong in a .npy
_MAX_INLINE_VALUES = 64  # more would bury the other keys
_RATE_TOLERANCE = 1e-6  # a rate rounded to the hertz, and far less than any clock's error
_SEQUENCES = ("codes", "scrambling")
_KEYS = inspect.signature(Link).parameters


def read_link(path: PathLike, sample_rate_hz: float | None = None) -> Link:
    """The link that a TOML file describes.

    `sample_rate_hz` is the rate that a recording states. The file may then leave its own out, and
    is refused if it gives another.
    """
    path = Path(path)
    with reading(path, "a link file"):
        fields = _parse(path)
        if sample_rate_hz is not None:
            fields.setdefault("sample_rate_hz", sample_rate_hz)
        _check_keys(fields)
        for key in fields.keys() & _SEQUENCES:
            fields[key] = _sequence(key, fields[key], path.parent)
        if "code_order" in fields:
            fields["code_order"] = str(fields["code_order"]).lower()
        link = Link(**{key: whole(value) for key, value in fields.items()})
        stated = link.sample_rate_hz if sample_rate_hz is None else sample_rate_hz
        if not math.isclose(link.sample_rate_hz, stated, rel_tol=_RATE_TOLERANCE):
            raise FrameError(
                f"sample_rate_hz: is {link.sample_rate_hz:.10g}, but the recording states "
                f"{stated:.10g}; correct it, or leave it out"
            )
    return link


def write_link(path: PathLike, link: Link) -> None:
    """Write link.toml, say, and link.codes.npy and link.scrambling.npy if those are long."""
    import tomli_w

    fields = {key: getattr(link, key) for key in _KEYS if getattr(link, key) is not None}
    if link.codes.shape[1] == 1:
        fields["codes"] = link.codes[:, 0]
    if link.scrambling is not None and not link.scrambling.imag.any():
        fields["scrambling"] = link.scrambling.real
    with staged(Path(path)) as scratch:
        for key in fields.keys() & _SEQUENCES:
            values = fields[key]
            if values.size <= _MAX_INLINE_VALUES and not np.iscomplexobj(values):
                fields[key] = values.tolist()
            else:
                fields[key] = f"{scratch.stem}.{key}.npy"
                np.save(scratch.with_name(fields[key]), values)
        scratch.write_text(tomli_w.dumps(fields), encoding="utf-8")


def _parse(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_LINK_FILE_BYTES + 1)
    if len(data) > MAX_LINK_FILE_BYTES:
        raise FrameError(
            f"is over the limit of {MAX_LINK_FILE_BYTES} bytes; put long sequences in .npy files"
        )
    # Keys and numbers are ASCII, so a comment in some other encoding may safely be mangled.
    text = data.decode(json.detect_encoding(data), errors="replace")
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page
    try:
        return tomllib.loads("\n".join(text.splitlines()))
    except tomllib.TOMLDecodeError as error:
        raise FrameError(f"is not valid TOML: {error}") from error


def _check_keys(fields: dict[str, Any]) -> None:
    for key in fields:
        if key not in _KEYS:
            close = difflib.get_close_matches(key.lower(), _KEYS, n=1)
            cure = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(_KEYS)}"
            raise FrameError(f"the key {key!r} is unknown; {cure}")
    missing = [
        key for key, entry in _KEYS.items() if entry.default is entry.empty and key not in fields
    ]
    if missing:
        raise FrameError(f"lacks {', '.join(missing)}; give each a value")


def _sequence(key: str, value: Any, folder: Path) -> Array:
    """Codes or scrambling, typed out or named as a file."""
    if isinstance(value, str):
        return _stored_sequence(key, folder / value)
    values = validation.to_numeric_array(key, value)
    if key == "scrambling" and values.ndim == 2 and values.shape[1] == 2:
        return np.asarray(values[:, 0] + 1j * values[:, 1])
    return values


def _stored_sequence(key: str, path: Path) -> Array:
    if not path.is_file():
        raise FrameError(f"{key}: there is no file {str(path)!r}; give a list, or a file's name")
    values = read_array(path, key)
    file_format = ARRAY_FORMATS.get(path.suffix.lower())
    # A single user would be the pilot alone, so a row of codes from MATLAB means fixed ones.
    is_row = file_format and not file_format.has_vectors and values.shape[:-1] == (1,)
    return values[0] if is_row else values
