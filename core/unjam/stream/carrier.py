"""Finding a carrier and its drift in a series of correlations with the pilot."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from unjam.arrays import TINY, Array, square_magnitudes


@dataclass(frozen=True)
class Tone:
    """A carrier, with time counted in entries of the series.

    Attributes:
        frequency: At the middle of the series.
        drift: The change in frequency from one entry to the next.
        power: The squared magnitude of the series' sum once the carrier is taken off.
    """

    frequency: float
    drift: float
    power: float

    def removal(self, count: int) -> Array:
        """What a series must be multiplied by to take this carrier off."""
        times = np.arange(count) - (count - 1) / 2
        turns = times * (self.frequency + self.drift / 2 * times)
        return np.asarray(np.exp(-2j * np.pi * turns), np.complex64)


def strongest_tone(series: Array, drift_steps: int) -> Tone:
    """The peak of the periodogram, summed over the rows of a (paths, n) series.

    It tries `drift_steps` drifts on each side of zero. They lie 1 / n^2 apart, so the nearest is
    never more than a sixteenth of a turn out.

    >>> tone = strongest_tone(Tone(0.1, 0.002, 0).removal(50).conj()[None], 8)
    >>> round(tone.frequency, 3), round(tone.drift, 4)
    (0.1, 0.002)
    """
    count = series.shape[1]
    times = (np.arange(count) - (count - 1) / 2) / count
    angles = np.outer(np.arange(-drift_steps, drift_steps + 1), np.pi * times**2).astype(np.float32)
    chirps = np.cos(angles) - 1j * np.sin(angles)
    size = fft.next_fast_len(4 * count)
    powers = square_magnitudes(fft.fft(chirps[:, None] * series, size)).sum(axis=1)
    row, column = map(int, np.unravel_index(np.argmax(powers), powers.shape))
    heights = np.sqrt(powers)
    frequency = (
        column + peak_offset(heights[row].take(column + np.arange(-1, 2), mode="wrap"))
    ) / size
    drift = float(row - drift_steps)
    if 0 < row < 2 * drift_steps:
        drift += peak_offset(heights[row - 1 : row + 2].max(axis=1))
    return Tone(math.remainder(frequency, 1), drift / count**2, float(heights[row, column]) ** 2)


def peak_offset(three: Array) -> float:
    """Where a parabola through three values peaks, counted from the middle one."""
    before, at, after = map(float, three)
    return min(max((after - before) / (2 * max(2 * at - before - after, TINY)), -0.5), 0.5)
