"""Recordings of raw IQ, read a chunk at a time."""

import sys
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

from unjam.files.paths import PathLike, by_suffix
from unjam.files.raw_recording import Recording, Warn, open_raw, read_chunks
from unjam.files.sigmf_recording import DATA, open_sigmf
from unjam.sample_formats import SAMPLE_FORMATS, component_type
from unjam.validation import FrameError

STANDARD_INPUT = "-"

RECORDING_FORMATS: dict[str, Callable[[Path, Warn], AbstractContextManager[Recording]]] = {
    **dict.fromkeys((".sigmf-meta", ".sigmf-data"), open_sigmf),
    **dict.fromkeys((".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"), open_sigmf),
    **dict.fromkeys((".cf32", ".fc32", ".cfile"), partial(open_raw, "cf32")),
    **dict.fromkeys((".ci16", ".cs16", ".sc16"), partial(open_raw, "ci16")),
    **dict.fromkeys((".ci8", ".cs8", ".sc8"), partial(open_raw, "ci8")),
    ".cu8": partial(open_raw, "cu8"),
}

_FORMAT_CURE = f"--format {'|'.join(SAMPLE_FORMATS)} (sample_format= in Python)"


def open_recording(
    path: PathLike, sample_format: str | None = None, warn: Warn = warnings.warn
) -> AbstractContextManager[Recording]:
    """Open a recording, to use in a `with` statement.

    Args:
        path: A SigMF recording, a file of bare samples, or "-" for standard input.
        sample_format: "cf32", "ci16", "ci8" or "cu8", for bare samples whose name does not say.
        warn: Told of damage that does not stop the reading.
    """
    path = Path(path)
    if str(path) == STANDARD_INPUT:
        if sample_format is None:
            raise FrameError(f"standard input: give the samples' type with {_FORMAT_CURE}")
        return nullcontext(
            Recording(read_chunks(sys.stdin.buffer, component_type(sample_format), None, warn))
        )
    if sample_format is None:
        return by_suffix(RECORDING_FORMATS, path, f", or give {_FORMAT_CURE}")(path, warn)
    name = path.name.lower()
    described = [end for end, entry in RECORDING_FORMATS.items() if entry is open_sigmf]
    if name.endswith(tuple(described)) and not name.endswith(DATA):
        raise FrameError(f"{path}: SigMF states its own sample format; leave out --format")
    return open_raw(sample_format, path, warn)
