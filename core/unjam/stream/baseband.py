"""A stretch of the input, centred on the carrier; and its chips, through the matched filter."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from unjam.arrays import TINY, Array, compute_energy
from unjam.link import Link
from unjam.stream.buffer import Buffer
from unjam.stream.resampling import decimation_filter, mixed, pulse_filter, resample
from unjam.stream.track import Track

MARGIN = 4096
"""Samples, after decimation, taken beyond each end, so that no filter's edge touches a chip."""

GAIN_STEP = 16
"""Samples to each entry of `Baseband.gains`."""

_LEAST_SAMPLES_PER_CHIP = 2  # leaves the decimation filter a wide skirt, whatever the rolloff
_OFFSET_EVIDENCE = 12.0  # times the variance of a mean: chance gives that once in 100,000


def decimation(link: Link) -> int:
    """By how much the input is decimated before anything else is done to it."""
    return max(int(link.samples_per_chip / max(_LEAST_SAMPLES_PER_CHIP, 1.5 + link.rolloff)), 1)


@dataclass(frozen=True, eq=False)
class Baseband:
    """Samples with no DC offset and no carrier, at a few samples a chip and a peak near 1.

    Attributes:
        samples: complex64.
        first: The place in the run of the first one.
        step: The decimation.
        tuning: The track whose carrier was taken off.
        scale: What the samples must be multiplied by to be in the units of the input.
        input_power: The mean power before decimation, on the scale of `samples`.
        gains: How much of the signal has survived jammer suppression, over time.
    """

    samples: Array
    first: int
    step: int
    tuning: Track
    scale: float
    input_power: float
    gains: Array = field(default_factory=lambda: np.ones(1, np.float32))

    @classmethod
    def of(cls, buffer: Buffer, track: Track, chip_count: int, link: Link) -> Self:
        """What the buffer has of the chips from `track.start` on, and of the margins."""
        step = decimation(link)
        first = max(math.floor(track.start) - MARGIN * step, 0)
        raw = buffer.between(first, cls.reach(track, chip_count, link))
        parts = raw.view(np.float32)
        scale = max(float(parts.max()), -float(parts.min()), float(np.finfo(np.float32).tiny))
        raw = (parts / np.float32(scale)).view(np.complex64)
        if link.inverted_spectrum:
            np.conjugate(raw, out=raw)
        offset = raw.mean()
        if abs(offset) ** 2 * len(raw) ** 2 > _OFFSET_EVIDENCE * compute_energy(raw):
            raw -= offset
        samples = mixed(raw, track.carrier_at(first), track.drift)
        if step > 1:
            samples = resample(samples, decimation_filter(step), np.arange(0.0, len(raw), step))
        return cls(samples, first, step, track, scale, compute_energy(raw) / len(raw) + TINY)

    @staticmethod
    def reach(track: Track, chip_count: int, link: Link) -> int:
        """The end of the samples that `of` reads."""
        end = math.ceil(track.start + chip_count * track.samples_per_chip)
        return end + MARGIN * decimation(link)

    def chips(
        self, track: Track, first_chip: int, count: int, link: Link, phases: int = 2
    ) -> Array:
        """(`phases`, count) outputs of the matched filter: on each chip, and half a chip later."""
        samples = self.samples
        if track is not self.tuning:
            carrier = track.carrier_at(self.first) - self.tuning.carrier_at(self.first)
            drift = track.drift - self.tuning.drift
            samples = mixed(samples, carrier * self.step, drift * self.step**2)
        instants = np.empty((phases, count))
        instants[0] = self._instants(track, np.arange(first_chip, first_chip + count, dtype=float))
        instants[1:] = instants[0] + track.samples_per_chip / self.step / 2
        table = pulse_filter(link.rolloff, link.samples_per_chip / self.step)
        return resample(samples, table, instants)

    def bit_gains(self, track: Track, bit_count: int, link: Link) -> Array:
        """The mean of `gains` over each bit."""
        if len(self.gains) == 1:
            return np.ones(bit_count)
        edges = self._instants(track, np.arange(bit_count + 1) * link.chips_per_bit) / GAIN_STEP
        totals = np.r_[0, np.cumsum(self.gains, dtype=float)]
        return np.diff(np.interp(edges, np.arange(len(totals)), totals)) / np.diff(edges)

    def _instants(self, track: Track, chips: Array) -> Array:
        return (track.start - self.first) / self.step + chips * (track.samples_per_chip / self.step)
