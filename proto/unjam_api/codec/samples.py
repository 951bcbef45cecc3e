"""Complex samples in each of the wire's formats."""

import numpy as np

from unjam import FrameError
from unjam.arrays import Array
from unjam.sample_formats import SAMPLE_FORMATS, samples_from_bytes
from unjam.validation import MAX_SAMPLES
from unjam_api.codec.fields import CF32, Names, to_bytes
from unjam_api.v1 import receiver_pb2 as pb

_FORMATS = Names("samples.format", pb.SampleFormat, ["cf32", "ci16", "ci8"])
_MIN_SCALE, _MAX_SCALE = 1e-37, 1e33  # every 16-bit integer times these is a normal float32


def encode_samples(samples: Array, sample_format: str, message: pb.Samples) -> bytes:
    """Fill all of `message` but `data`, and return that. Integers put the peak at full scale."""
    message.format = _FORMATS.number(sample_format)
    if sample_format == "cf32":
        return to_bytes(samples, CF32)
    component = SAMPLE_FORMATS[sample_format]
    parts = np.ascontiguousarray(samples, np.complex64).view(np.float32)
    peak = float(max(parts.max(initial=0), -parts.min(initial=0)))
    message.scale = peak / np.iinfo(component.str).max
    steps = parts / np.float32(message.scale or 1)
    return to_bytes(np.rint(steps, out=steps), component.str)


def decode_samples(
    message: pb.Samples, count: int | None = None, lead: memoryview | None = None
) -> Array:
    """A complex64 vector, of `count` samples if that is given. `lead` is from `split_lead`."""
    name = _FORMATS.name(message.format)
    size = 2 * SAMPLE_FORMATS[name].itemsize
    data = message.data or lead or b""  # each read of the field copies it
    if count is None:
        count = len(data) // size
    if count > MAX_SAMPLES:
        raise FrameError(
            f"samples: {count} samples are over the limit of {MAX_SAMPLES}; split them up"
        )
    if len(data) != count * size:
        raise FrameError(
            f"samples.data: has {len(data)} bytes; {count} samples of {name} need {count * size}"
        )
    scale = np.float32(message.scale)
    if scale and name == "cf32":
        raise FrameError("samples.scale: is for integer formats; leave it 0 with cf32")
    if scale and not _MIN_SCALE <= scale <= _MAX_SCALE:
        raise FrameError(f"samples.scale: is {scale:g}; give {_MIN_SCALE:g} to {_MAX_SCALE:g}")
    samples = samples_from_bytes(data, SAMPLE_FORMATS[name])
    if scale:
        samples *= scale
    return samples
