"""Recordings that are nothing but samples: files, pipes and standard input."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from unjam.arrays import Array
from unjam.sample_formats import component_type, samples_from_bytes
from unjam.validation import FrameError

CHUNK_SAMPLES = 1 << 17
"""Enough that the cost of a chunk is all in its samples, and few enough to stay in the cache."""

type Warn = Callable[[str], None]
type Chunks = Iterator[tuple[int, Array]]


@dataclass(frozen=True)
class Recording:
    """An open recording.

    Attributes:
        chunks: Pairs of an index and the complex64 samples that start there, to be read once, as
            by `receive_stream`. The index starts at 0, and jumps over samples known to be lost.
        sample_count: How many samples there are, unless they come through a pipe.
        sample_rate_hz: The rate, if the recording states it.
        simulation: The seed and the scenario, if the recording says that it was simulated.
    """

    chunks: Chunks
    sample_count: int | None = None
    sample_rate_hz: float | None = None
    simulation: Mapping[str, Any] | None = None


@contextmanager
def open_raw(sample_format: str, path: Path, warn: Warn) -> Iterator[Recording]:
    """A file or a named pipe of samples in that format."""
    component = component_type(sample_format)
    with path.open("rb") as file:
        count = None
        if path.is_file():
            try:
                count = count_samples(path.stat().st_size, component, sample_format)
            except FrameError as error:
                raise FrameError(f"{path}: {error}") from error
        yield Recording(read_chunks(file, component, count, warn), count)


def count_samples(byte_count: int, component: np.dtype[np.number], format_name: str) -> int:
    """The samples in so many bytes, which must be a whole number and not none."""
    count, left_over = divmod(byte_count, 2 * component.itemsize)
    if byte_count <= 0:
        raise FrameError("holds no samples")
    if left_over:
        raise FrameError(
            f"is truncated or not {format_name}: {byte_count} bytes are not a whole number of "
            f"{2 * component.itemsize}-byte samples; to decode what is there, "
            f"cut it to {byte_count - left_over} bytes"
        )
    return count


def read_chunks(
    file: IO[bytes], component: np.dtype[np.number], count: int | None, warn: Warn, first: int = 0
) -> Chunks:
    """`count` samples from a buffered file, or with None all that it will give."""
    sample_bytes = 2 * component.itemsize
    done = 0
    while count is None or done < count:
        data = file.read(
            sample_bytes * min(CHUNK_SAMPLES, count - done if count else CHUNK_SAMPLES)
        )
        whole, left_over = divmod(len(data), sample_bytes)
        if whole == 0 and count is not None:
            raise FrameError(f"the recording was truncated to {done} samples while it was read")
        if left_over and count is None:
            # A pipe cannot be read again, so what came before must not be lost to an error.
            warn(f"the input is truncated: the {left_over} bytes of its last sample were dropped")
        if whole == 0:
            return
        yield first + done, samples_from_bytes(memoryview(data)[: whole * sample_bytes], component)
        done += whole
