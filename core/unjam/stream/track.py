"""Where the signal is believed to be, in time and in frequency."""

import math
from dataclasses import dataclass, replace
from typing import Self

from unjam.link import Link

MAX_CLOCK_ERROR = 100e-6
"""Low orbit brings 25 ppm, and a cheap radio's crystal up to 50 more."""

MAX_AVERAGED_BITS = 64
"""The most bits over which the pilot is averaged to tell whether it is there."""

_FASTEST_PASS_S = 15.0  # largest Doppler shift over largest drift: 40 s for the lowest orbits
_LEAST_DRIFT_HZ_PER_S = 1000.0  # searched even if the carrier is said to be nearly right


def max_drift(link: Link) -> float:
    """How fast the carrier may move, in cycles a chip, each chip."""
    hz_per_s = max(link.max_carrier_offset_hz / _FASTEST_PASS_S, _LEAST_DRIFT_HZ_PER_S)
    return hz_per_s / link.chip_rate_hz**2


@dataclass(frozen=True)
class Track:
    """The state of the signal at the start of one bit.

    Attributes:
        bit: That bit's place in the link's period.
        start: When its strongest path arrives, in samples from the start of the run.
        samples_per_chip: The chip clock.
        carrier: In cycles a sample.
        drift: The change in `carrier` from one sample to the next.
        age: How many frames have measured this track.
        measured_at: The sample at the centre of the last of them.
        timed_at: The same, of the last that measured the delay too.
        averaged_bits: How many bits of the pilot it takes to be sure of it.
    """

    bit: int
    start: float
    samples_per_chip: float
    carrier: float = 0.0
    drift: float = 0.0
    age: int = 0
    measured_at: float = 0.0
    timed_at: float = 0.0
    averaged_bits: int = MAX_AVERAGED_BITS

    def after(self, bits: int, link: Link) -> Self:
        """The track some bits later, or earlier."""
        samples = bits * link.chips_per_bit * self.samples_per_chip
        return replace(self.moved(samples), bit=(self.bit + bits) % link.period_bits)

    def moved(self, samples: float) -> Self:
        """The track if the same bit arrived later, on the same carrier."""
        return replace(
            self, start=self.start + samples, carrier=self.carrier_at(self.start + samples)
        )

    def counted_from(self, sample: int) -> Self:
        """The same track, in a run that starts at that sample of this one."""
        times = {
            name: getattr(self, name) - sample for name in ("start", "measured_at", "timed_at")
        }
        return replace(self, **times)

    def from_sample(self, sample: float, link: Link) -> Self:
        """The track at the first bit that starts at or after a sample."""
        return self.after(math.ceil(self.bits_until(sample, link)), link)

    def bits_until(self, sample: float, link: Link) -> float:
        """The time until a sample, in bits."""
        return (sample - self.start) / (link.chips_per_bit * self.samples_per_chip)

    def carrier_at(self, sample: float) -> float:
        """The carrier at another time."""
        return self.carrier + self.drift * (sample - self.start)
