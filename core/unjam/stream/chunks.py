"""The chunks of samples that a caller gives, and the checks on them."""

from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from unjam.arrays import Array
from unjam.validation import FrameError, to_integer, to_numeric_array

type Chunk = ArrayLike | tuple[int, ArrayLike]
"""Samples, or the index of the first of them and the samples."""


def index_and_samples(chunk: Chunk) -> tuple[int | None, ArrayLike]:
    """The index of a chunk's first sample, or None if it just follows on, and its samples."""
    if isinstance(chunk, tuple) and len(chunk) == 2 and np.ndim(chunk[1]):
        return to_integer("sample_index", chunk[0]), chunk[1]
    return None, cast(ArrayLike, chunk)


def checked_chunk(samples: ArrayLike, first_index: int) -> Array:
    """A chunk as complex64. `first_index` is its place in the input, for the error message."""
    chunk = to_numeric_array("samples", samples)
    if chunk.ndim != 1:
        raise FrameError(
            f"samples: a chunk has shape {chunk.shape}; give one channel as 1-D arrays of I + jQ"
        )
    with np.errstate(over="ignore", invalid="ignore"):
        chunk = np.ascontiguousarray(chunk, np.complex64)
    finite = np.isfinite(chunk.view(np.float32))
    if not finite.all():
        raise FrameError(
            f"samples: sample {first_index + int(finite.argmin()) // 2} is NaN, infinite or beyond "
            "single precision; check the sample format, or leave it out as a gap"
        )
    return chunk
