"""Arrays to messages and back, for the service and the client alike.

Decoding a request raises `unjam.FrameError` for anything that a caller got wrong.
"""

from unjam_api.codec.frames import (
    SETTINGS,
    decode_frame,
    decode_modulation,
    encode_frame,
    encode_settings,
)
from unjam_api.codec.leading import lead_header, split_lead
from unjam_api.codec.options import decode_options, decode_receiver, encode_options
from unjam_api.codec.passes import decode_block, decode_link, encode_block, encode_link
from unjam_api.codec.results import decode_result, encode_result
from unjam_api.codec.samples import decode_samples, encode_samples

__all__ = [
    "SETTINGS",
    "decode_block",
    "decode_frame",
    "decode_link",
    "decode_modulation",
    "decode_options",
    "decode_receiver",
    "decode_result",
    "decode_samples",
    "encode_block",
    "encode_frame",
    "encode_link",
    "encode_options",
    "encode_result",
    "encode_samples",
    "encode_settings",
    "lead_header",
    "split_lead",
]
