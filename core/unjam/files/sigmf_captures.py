"""Where a SigMF recording's samples lie: in its file, and in the stream that the radio gave."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from unjam.files.raw_recording import Warn, count_samples
from unjam.validation import FrameError

_MAX_GLOBAL_INDEX = 2**63 - 1  # SigMF's own limit


class Stretch(NamedTuple):
    """Samples with no header and no loss among them. `first_sample` counts earlier losses."""

    first_byte: int
    first_sample: int
    sample_count: int


class _Break(NamedTuple):
    sample: int
    header_bytes: int
    lost_samples: int


def stretches_of(
    metadata: Any, byte_count: int, component: np.dtype[np.number], warn: Warn
) -> list[Stretch]:
    """The stretches of a dataset between its captures' headers and gaps."""
    breaks = list(_breaks(metadata, warn))
    skipped = sum(each.header_bytes for each in breaks)
    skipped += metadata.get_global_field("core:trailing_bytes", 0)
    datatype = metadata.get_global_field("core:datatype")
    count = count_samples(byte_count - skipped, component, datatype)
    stretches, start, position, lost = [], 0, 0, 0
    for stop, header_bytes, lost_samples in (*breaks, _Break(count, 0, 0)):
        if not start <= stop <= count:
            raise FrameError(f"is truncated: a capture starts past its {count} samples")
        stretches.append(Stretch(position, start + lost, stop - start))
        position += (stop - start) * 2 * component.itemsize + header_bytes
        start, lost = stop, lost + lost_samples
    return stretches


def _breaks(metadata: Any, warn: Warn) -> Iterator[_Break]:
    """Samples are lost where the radio's count pulls further ahead of the file's."""
    origin, lead = metadata.get_global_field("core:offset"), 0
    for capture in metadata.get_captures():
        start = capture.get("core:sample_start", 0)
        index = capture.get("core:global_index", start + lead)
        if "core:global_index" in capture and (index % 1 or not 0 <= index <= _MAX_GLOBAL_INDEX):
            raise FrameError(f"core:global_index is {index!r}; give a whole number from 0")
        sample = max(start - origin, 0)
        lost, lead = (int(index) - start - lead if sample else 0), int(index) - start
        if lost < 0:
            warn(f"core:global_index goes back at sample {start}, so any loss there is unannounced")
        header_bytes = capture.get("core:header_bytes", 0)
        if header_bytes or lost > 0:
            yield _Break(sample, header_bytes, max(lost, 0))
