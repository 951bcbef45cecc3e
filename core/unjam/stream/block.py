"""What the stream receiver gives back."""

from dataclasses import dataclass

import numpy as np

from unjam.arrays import Array
from unjam.result import Jamming


@dataclass(frozen=True, eq=False)
class Block:
    """A run of n consecutive bits of every user. Every number in it is finite.

    Blocks come whether or not the receiver is locked, so that they account for the whole input.
    Where the pilot was not heard, the LLRs are zero and the other fields are only predictions.

    Attributes:
        bits: (K, n) uint8. 0 was sent as +1.
        llrs: (K, n) float32, ln P(0)/P(1): a bit is 1 exactly where its LLR is negative.
        user_locked: (K,) bool, false where a user's bits cannot be trusted.
        first_sample: Where the first bit starts, counted from the start of the input.
        first_bit: The first bit's place in the link's period, from 0 to `Link.period_bits` - 1.
        discontinuity: Bits may be missing before this block: it follows a gap or a lost lock.
        carrier_offset_hz: How far the carrier is above the centre of the input's band.
        clock_offset_ppm: How much faster than nominal the chips arrive.
        snr_db: Energy of the users over that of the noise and of what is left of the jammer, in the
            chip-rate bandwidth.
        sinr_db: (K,) float32, each user's Eb/N0 after despreading, with leftover jamming as noise.
        jamming: The jammer's diagnostics.
    """

    bits: Array
    llrs: Array
    user_locked: Array
    first_sample: int
    first_bit: int
    discontinuity: bool
    carrier_offset_hz: float
    clock_offset_ppm: float
    snr_db: float
    sinr_db: Array
    jamming: Jamming

    @property
    def locked(self) -> bool:
        """Whether every listed user is locked."""
        return bool(np.all(self.user_locked))
