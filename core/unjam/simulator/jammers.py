"""Jammer models. To add one, write a function like these and list it in `JAMMERS`."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import fft

from unjam.arrays import Array
from unjam.simulator.checks import check_choice, check_count, check_number
from unjam.simulator.signals import complex_noise, mean_power, phasors, tone_sum

MAX_RANK = 1 << 16
MAX_TONES = 1 << 10


@dataclass(frozen=True)
class Jammer:
    """A jammer, apart from its power. Each model reads only the settings that concern it.

    Attributes:
        kind: "none", a name in `JAMMERS`, or several at equal power, as in "tones+pulses".
        rank: How many dwells a hopping jammer has, or how many stretches of noise are replayed.
            "tones" and "replay" change at most once a block.
        occupancy: The share of the band that "tones" and "band" fill.
        tone_count: How many "off_grid" tones sound at once.
        period: Samples from one sweep or pulse to the next.
        duty_cycle: The share of the time that "pulses" are on.

    >>> jamming = Jammer("tones", rank=3).waveform(np.random.default_rng(0), 640, block=64)
    >>> int(np.linalg.matrix_rank(jamming.reshape(10, 64)))
    3
    """

    kind: str = "tones"
    rank: int = 1
    occupancy: float = 0.1
    tone_count: int = 8
    period: float = 333.3
    duty_cycle: float = 0.1

    def __post_init__(self) -> None:
        for name in self._names():
            check_choice("jammer", name, ["none", *JAMMERS])
        check_count("rank", self.rank, 1, MAX_RANK)
        check_number("occupancy", self.occupancy, 0, 1)
        check_count("tone_count", self.tone_count, 1, MAX_TONES)
        check_number("period", self.period, 2, 1e12)
        check_number("duty_cycle", self.duty_cycle, 0, 1)

    def waveform(self, rng: Generator, length: int, block: int) -> Array:
        """`length` complex64 samples of unit power, or zeros. `block` is the samples in a bit."""
        total = np.zeros(length, np.complex64)
        models = [JAMMERS[name] for name in self._names() if name != "none"]
        for model in models:
            total += _unit_power(model(self, rng, length, block))
        return _unit_power(total) if len(models) > 1 else total

    def _names(self) -> list[str]:
        return [name.strip() for name in str(self.kind).split("+")]


def hopping_tones(jammer: Jammer, rng: Generator, length: int, block: int) -> Array:
    """The paper's eq. (6): Gaussian amplitudes on random bins of a bit's FFT, in equal dwells."""
    blocks = math.ceil(length / block)
    dwells = min(jammer.rank, blocks)
    lots = rng.random((dwells, block), np.float32)
    # Every dwell keeps at least one tone, or a short code would leave it silent.
    jammed = lots <= np.maximum(lots.min(axis=1, keepdims=True), jammer.occupancy)
    spectra = np.zeros((dwells, block), np.complex64)
    spectra[jammed] = rng.standard_normal(np.count_nonzero(jammed), np.float32)
    waveforms = fft.ifft(spectra, overwrite_x=True)
    return waveforms[np.arange(blocks) * dwells // blocks].ravel()[:length]


def off_grid_tones(jammer: Jammer, rng: Generator, length: int, block: int) -> Array:
    """Tones at any frequency, which hop at any sample."""
    shares = rng.dirichlet(np.ones(jammer.rank))
    frequencies = rng.uniform(-0.5, 0.5, (jammer.rank, jammer.tone_count))
    amplitudes = complex_noise(rng, *frequencies.shape)
    dwells = zip(frequencies, amplitudes, rng.multinomial(length, shares), strict=True)
    return np.concatenate([tone_sum(*dwell) for dwell in dwells])


def swept_tone(jammer: Jammer, rng: Generator, length: int, block: int) -> Array:
    """One tone that climbs through the whole band once a period, with no jump in phase."""
    progress = np.arange(length) / jammer.period + rng.random()
    progress -= np.floor(progress)
    return phasors(progress * (progress - 1) * (jammer.period / 2))


def noise_pulses(jammer: Jammer, rng: Generator, length: int, block: int) -> Array:
    """Periodic bursts of white noise, the first of them inside the signal."""
    progress = (np.arange(length) - rng.integers(min(length, int(jammer.period)))) / jammer.period
    on = progress - np.floor(progress) <= jammer.duty_cycle
    pulses = np.zeros(length, np.complex64)
    pulses[on] = complex_noise(rng, int(np.count_nonzero(on)))
    return pulses


def noise_band(jammer: Jammer, rng: Generator, length: int, block: int) -> Array:
    """Steady noise in one band, at a random centre."""
    size = fft.next_fast_len(length)
    width = max(1, round(jammer.occupancy * size))
    spectrum = np.zeros(size, np.complex64)
    spectrum[:width] = complex_noise(rng, width)
    return fft.ifft(np.roll(spectrum, rng.integers(size)), overwrite_x=True)[:length]


def replayed_noise(jammer: Jammer, rng: Generator, length: int, block: int) -> Array:
    """A few bit-long stretches of white noise in random order and phase: low rank, yet dense."""
    blocks = math.ceil(length / block)
    stretches = complex_noise(rng, min(jammer.rank, blocks), block)
    played = stretches[rng.permutation(blocks) % len(stretches)]
    played *= phasors(rng.random((blocks, 1)))
    return played.ravel()[:length]


JAMMERS: dict[str, Callable[[Jammer, Generator, int, int], Array]] = {
    "tones": hopping_tones,
    "off_grid": off_grid_tones,
    "sweep": swept_tone,
    "pulses": noise_pulses,
    "band": noise_band,
    "replay": replayed_noise,
}


def _unit_power(signal: Array) -> Array:
    signal *= 1 / math.sqrt(mean_power(signal))
    return signal
