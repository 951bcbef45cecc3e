"""Blocks with chosen contents, for tests of what consumes them."""

from dataclasses import replace

import numpy as np

from unjam import Block, Jamming

EMPTY = np.zeros(0)
QUIET = Jamming("none", None, 0, False, EMPTY, 0.0, EMPTY, EMPTY, ())
JAMMED = replace(QUIET, kind="low_rank", sjr_db=-30.0, rank=2)


def block(first_sample, bits, locked=True, jamming=QUIET, discontinuity=False):
    bits = np.uint8(bits)
    return Block(
        bits=bits,
        llrs=np.float32(1 - 2.0 * bits),
        user_locked=np.broadcast_to(locked, len(bits)),
        first_sample=first_sample,
        first_bit=0,
        discontinuity=discontinuity,
        carrier_offset_hz=first_sample / 2,
        clock_offset_ppm=0,
        snr_db=5.0,
        sinr_db=np.arange(len(bits), dtype=np.float32),
        jamming=jamming,
    )
