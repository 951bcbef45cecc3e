"""What is known of the signal in advance: the pilot's chips, and every user's codes."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from unjam.arrays import Array
from unjam.link import Link
from unjam.waveform.walsh import to_natural_order, transform_walsh


@dataclass(frozen=True, eq=False)
class Pilot:
    """The pilot's waveform.

    Attributes:
        waveform: Its shortest period, as unit-modulus complex64 chips.
        stride: A shift, in chips, that leaves it the same or nearly so.
        repeats: How many strides pass before all users' chips repeat.
    """

    waveform: Array
    stride: int
    repeats: int

    @classmethod
    def of(cls, link: Link) -> Self:
        """The pilot that a link declares."""
        length = link.chips_per_bit
        codes = to_natural_order(_one_period(link.codes[link.pilot_user]), length, link.code_order)
        rows = transform_walsh(codes[:, None] == np.arange(length))
        unscrambled = _one_period(np.sign(rows).ravel())
        scrambling = np.ones(1) if link.scrambling is None else _one_period(link.scrambling)
        period = math.lcm(len(unscrambled), len(scrambling))
        waveform = cyclic(scrambling.astype(np.complex64), 0, period)
        waveform *= cyclic(unscrambled, 0, period)
        whole = math.lcm(len(_one_period(link.codes.T)) * length, len(scrambling))
        # A Walsh code can look much like itself, or its negative, when shifted by part of a bit.
        stride = len(scrambling) if len(scrambling) > 1 and len(scrambling) % length else period
        return cls(waveform, stride, whole // stride)

    def chips(self, first: int, count: int) -> Array:
        """`count` chips, from a place in the link's period."""
        return cyclic(self.waveform, first, count)


def cyclic(sequence: Array, first: int, count: int) -> Array:
    """A copy of `count` entries of a sequence that repeats.

    >>> cyclic(np.arange(3), 5, 5)
    array([2, 0, 1, 2, 0])
    """
    head = sequence[first % len(sequence) :][:count]
    periods, rest = divmod(count - len(head), len(sequence))
    return np.concatenate([head, np.tile(sequence, periods), sequence[:rest]])


def codes_from(link: Link, bit: int, bit_count: int) -> Array:
    """The (K, `bit_count`) codes from a place in the link's period."""
    return link.codes[:, (bit + np.arange(bit_count)) % link.codes.shape[1]]


def _one_period(sequence: Array) -> Array:
    """The shortest start of a sequence that gives all of it when repeated."""
    count = len(sequence)
    small = [size for size in range(1, math.isqrt(count) + 1) if count % size == 0]
    for size in (*small, *(count // size for size in reversed(small))):
        # The first test is only a quick way to turn most sizes down.
        if all(np.array_equal(sequence[size:][:n], sequence[:-size][:n]) for n in (64, count)):
            break
    return sequence[:size]
