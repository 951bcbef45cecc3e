"""A frame in the form that the stages use, and the cancellation of its users."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from unjam.arrays import Array, compute_energy, split_rows
from unjam.channel.model import Channel, compute_carrier, normalize_taps
from unjam.frame import Frame
from unjam.waveform.modulation import MODULATIONS, Modulation
from unjam.waveform.spreading import Spreading


@dataclass(frozen=True, eq=False)
class Observation:
    """A frame, in the form that the stages use.

    Attributes:
        frame: The caller's.
        spreading: The listed users' signatures.
        modulation: Their constellation.
        prior_taps: The caller's taps as (1, L) with unit energy, if there are any.
        scale: A power of two by which the samples are divided, for a peak near 1.
        is_lost: (N,) whether all of a symbol's samples are zero.
    """

    frame: Frame
    spreading: Spreading
    modulation: Modulation
    prior_taps: Array | None
    scale: float
    is_lost: Array

    @classmethod
    def from_frame(cls, frame: Frame) -> Self:
        taps = None if frame.taps is None else normalize_taps(np.trim_zeros(frame.taps, "b"))
        parts = frame.chips.view(np.float32)
        scale = math.ldexp(1, math.frexp(max(parts.max(), -parts.min()))[1])
        is_lost = parts[:, 0] == 0
        is_lost[is_lost] = ~parts[is_lost].any(axis=1)
        modulation = MODULATIONS[frame.modulation]
        return cls(frame, Spreading.from_frame(frame), modulation, taps, scale, is_lost)

    @cached_property
    def energy(self) -> float:
        """The energy of the scaled samples."""
        with np.errstate(over="ignore", under="ignore"):
            energy = compute_energy(self.frame.chips) / self.scale**2
        return energy if energy > 1 / 4 else math.inf  # the peak alone has that much

    def cancel_users(self, channel: Channel, symbols: Array | None) -> Array:
        """Return Y - H S for the (K, N) `symbols`, with the carrier offset removed from Y."""
        chips, offset = self.frame.chips, -channel.carrier_offset
        output, factor = np.empty_like(chips), np.float32(1 / self.scale)
        if offset:
            by_symbol = compute_carrier(offset, len(chips), chips.shape[1])[:, None]
            by_chip = compute_carrier(offset, chips.shape[1]) * factor
        for rows in split_rows(*chips.shape):
            if offset:
                np.multiply(chips[rows], by_symbol[rows] * by_chip, out=output[rows])
            else:
                np.multiply(chips[rows].view(np.float32), factor, out=output[rows].view(np.float32))
            if symbols is not None:
                output[rows] -= channel.reconstruct(self.spreading, symbols, rows)
        return output
