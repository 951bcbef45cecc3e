"""IQ samples as bytes, as radios, files and the wire hold them: I then Q, little-endian."""

import numpy as np

from unjam.arrays import Array
from unjam.validation import FrameError

SAMPLE_FORMATS: dict[str, np.dtype[np.number]] = {
    "cf32": np.dtype("<f4"),
    "ci16": np.dtype("<i2"),
    "ci8": np.dtype("i1"),
    "cu8": np.dtype("u1"),
}
"""The type of I, and of Q, in each format."""


def component_type(sample_format: str) -> np.dtype[np.number]:
    """The type of I, and of Q, in the format of that name."""
    if sample_format not in SAMPLE_FORMATS:
        raise FrameError(
            f"sample_format: {sample_format!r} is unknown; use one of {', '.join(SAMPLE_FORMATS)}"
        )
    return SAMPLE_FORMATS[sample_format]


def samples_from_bytes(data: bytes | memoryview, component: np.dtype[np.number]) -> Array:
    """A complex64 vector. Integers keep their values, less half their range if unsigned.

    >>> samples_from_bytes(bytes([129, 126]), component_type("cu8"))
    array([1.-2.j], dtype=complex64)
    """
    parts = np.frombuffer(data, component).astype(np.float32, copy=False)
    if component.kind == "u":
        parts -= 2 ** (8 * component.itemsize - 1)
    return parts.view(np.complex64)
