"""`unjam.Link` and `unjam.Block` as messages, with no loss."""

import numpy as np

from unjam import Block, FrameError, Link
from unjam_api.codec.fields import CF32, F32, matrix_of, to_bytes
from unjam_api.codec.frames import decode_codes, decode_scrambling, encode_codes
from unjam_api.codec.results import decode_jamming, encode_jamming
from unjam_api.v1 import receiver_pb2 as pb


def encode_link(link: Link) -> pb.Link:
    """The message for a link."""
    if not isinstance(link, Link):
        raise FrameError(f"link: is a {type(link).__name__}; give a unjam.Link")
    scrambling = b"" if link.scrambling is None else to_bytes(link.scrambling, CF32)
    return pb.Link(
        sample_rate_hz=link.sample_rate_hz,
        chip_rate_hz=link.chip_rate_hz,
        rolloff=link.rolloff,
        chips_per_bit=link.chips_per_bit,
        codes=encode_codes(link.codes, link.code_order),
        scrambling=pb.Scrambling(chips=scrambling),
        pilot_user=link.pilot_user,
        max_carrier_offset_hz=link.max_carrier_offset_hz,
        inverted_spectrum=link.inverted_spectrum,
        bits_per_block=link.bits_per_block,
    )


def decode_link(message: pb.Link) -> Link:
    """The validated link."""
    codes, code_order = decode_codes(message.codes)
    if not message.HasField("max_carrier_offset_hz"):
        raise FrameError("max_carrier_offset_hz: is not set; say how far to search for the carrier")
    return Link(
        sample_rate_hz=message.sample_rate_hz,
        chip_rate_hz=message.chip_rate_hz,
        rolloff=message.rolloff,
        chips_per_bit=message.chips_per_bit,
        codes=codes,
        max_carrier_offset_hz=message.max_carrier_offset_hz,
        scrambling=decode_scrambling(message.scrambling),
        pilot_user=message.pilot_user if message.HasField("pilot_user") else None,
        code_order=code_order,
        inverted_spectrum=message.inverted_spectrum,
        bits_per_block=message.bits_per_block or None,
    )


def encode_block(block: Block, *, keep_llrs: bool = True) -> pb.Block:
    """The message for a block."""
    return pb.Block(
        user_count=block.bits.shape[0],
        bit_count=block.bits.shape[1],
        bits=np.packbits(block.bits, axis=1).tobytes(),
        llrs=to_bytes(block.llrs, F32) if keep_llrs else b"",
        locked=block.locked,
        user_locked=block.user_locked.tolist(),
        first_sample=block.first_sample,
        first_bit=block.first_bit,
        discontinuity=bool(block.discontinuity),
        carrier_offset_hz=block.carrier_offset_hz,
        clock_offset_ppm=block.clock_offset_ppm,
        snr_db=block.snr_db,
        sinr_db=block.sinr_db.tolist(),
        jamming=encode_jamming(block.jamming),
    )


def decode_block(message: pb.Block) -> Block:
    """The block in a message. LLRs that were not asked for have shape (K, 0)."""
    users = message.user_count
    return Block(
        bits=np.unpackbits(matrix_of(message.bits, "u1", users), axis=1, count=message.bit_count),
        llrs=matrix_of(message.llrs, F32, users),
        user_locked=np.array(message.user_locked[:], bool),
        first_sample=message.first_sample,
        first_bit=message.first_bit,
        discontinuity=message.discontinuity,
        carrier_offset_hz=message.carrier_offset_hz,
        clock_offset_ppm=message.clock_offset_ppm,
        snr_db=message.snr_db,
        sinr_db=np.array(message.sinr_db[:], np.float32),
        jamming=decode_jamming(message.jamming),
    )
