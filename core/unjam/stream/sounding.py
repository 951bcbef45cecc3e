"""Measuring the pilot around a track: its paths, its delay, its clock and its carrier."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np

from unjam.arrays import TINY, Array, compute_row_powers, square_magnitudes
from unjam.compiled import kernel
from unjam.link import Link
from unjam.stream.baseband import Baseband
from unjam.stream.carrier import Tone, peak_offset, strongest_tone
from unjam.stream.pilot import Pilot
from unjam.stream.track import MAX_AVERAGED_BITS, MAX_CLOCK_ERROR, Track

REACH = 12
"""How many chips before and after the track the pilot is looked for."""

_FINE = 8  # delays a chip at which the profile is interpolated
_PARTS = 16  # of a frame, whose profiles are slid against each other to find the clock
_LONGEST_GROUP = 16  # bits added coherently, so that fading does not cancel them
_MOST_PATHS, _WEAKEST_PATH = 6, 0.05  # the second is a share of the strongest path's power
_UNSCRAMBLED_BITS = 16  # a bare Walsh code has sidelobes as high as a path, which only hops average
_PATH_DEVIATIONS = 4.0
_TAP_EVIDENCE = 7.0  # noise powers: chance gives that once in 1000 delays
_WEAKEST_TAP = 1e-3  # of the strongest
_SURE_RATIO = 100.0  # of pilot to noise: 20 dB leaves room for a fade before it is missed


@dataclass(frozen=True, eq=False)
class Sounding:
    """The matched filter's output over n bits, and its correlation with the pilot.

    Attributes:
        chips: The n M chips, with `reach` more on each side.
        correlations: (n, delays), from -`reach` chips on, in steps of half a chip.
        energies: (n,) the energy of each bit, which is the variance of a chance correlation.
        group: How many bits are added coherently.
        least_bits: The fewest bits whose sum shows the channel.
    """

    chips: Array
    correlations: Array
    energies: Array
    group: int
    least_bits: int

    @classmethod
    def of(
        cls,
        baseband: Baseband,
        track: Track,
        bit_count: int,
        link: Link,
        pilot: Pilot,
        *,
        timed: bool,
    ) -> Self:
        """Sound the bits from `track.start` on. Unless `timed`, the half chips are left at zero."""
        length, reach = link.chips_per_bit, min(REACH, max(len(pilot.waveform) // 2 - 1, 1))
        count = bit_count * length
        chips = baseband.chips(track, -reach, count + 2 * reach, link, 2 if timed else 1)
        known = pilot.chips(track.bit * length, count)
        correlations = np.zeros((bit_count, 4 * reach + 2), np.complex64)
        _correlate(
            np.array([chips.real, chips.imag]), np.array([known.real, known.imag]), correlations
        )
        energies = (
            compute_row_powers(chips[0, reach:-reach].reshape(bit_count, length)) * length + TINY
        )
        least_bits = _UNSCRAMBLED_BITS if link.scrambling is None else 1
        group = max(min(track.averaged_bits, _LONGEST_GROUP, bit_count // 4), 1)
        return cls(chips[0], correlations, energies, group, least_bits)

    @property
    def reach(self) -> int:
        """The delay, in chips, of the last whole-chip column."""
        return int(self.correlations.shape[1] // 4)

    @cached_property
    def profile(self) -> Array:
        """The ratio of pilot to noise in one bit, at each whole chip of delay."""
        return np.asarray((square_magnitudes(self._groups[:, ::2]).mean(axis=0) - 1) / self.group)

    @cached_property
    def paths(self) -> Array:
        """The whole-chip delays that hold the pilot, as indices into `profile`; strongest first."""
        order = np.argsort(-self.profile)[:_MOST_PATHS]
        chance = _PATH_DEVIATIONS / self.group / math.sqrt(len(self._groups))
        strong = self.profile[order] > max(chance, _WEAKEST_PATH * self.profile.max())
        return order[: max(np.count_nonzero(strong), 1)]

    @cached_property
    def averaged_bits(self) -> int:
        """How many bits it takes to be sure of the pilot, where it is at its stronger."""
        powers = square_magnitudes(self._groups[:, 2 * self.paths]).sum(axis=1)
        ratio = (np.sort(powers)[len(powers) * 3 // 4] - len(self.paths)) / self.group
        bits = math.ceil(_SURE_RATIO / max(ratio, _SURE_RATIO / MAX_AVERAGED_BITS))
        return max(bits, self.least_bits)

    def taps(self, run: range) -> Array:
        """The mean channel of some bits, from -`reach` chips on. Mere noise is set to zero."""
        taps = self.correlations[run.start : run.stop, ::2].sum(axis=0)
        powers = square_magnitudes(taps)
        chance = _TAP_EVIDENCE * self.energies[run.start : run.stop].sum()
        taps[powers < min(max(chance, _WEAKEST_TAP * powers.max()), powers.max())] = 0
        return np.asarray(taps)

    def tone(self, drift_steps: int) -> Tone:
        """What is left of the carrier, with time in bits."""
        series = self.correlations / np.sqrt(self.energies)[:, None]
        steps = np.abs((series[1:] * series[:-1].conj()).sum(axis=0))
        return strongest_tone(series.T[np.argsort(-steps)[:3]], drift_steps)

    def without(self, tone: Tone) -> Self:
        """The sounding with a carrier taken off its correlations."""
        removal = tone.removal(len(self.energies))[:, None]
        return replace(self, correlations=self.correlations * removal)

    def timing(self, least_gain: float) -> tuple[float, float]:
        """The strongest path's delay at mid-frame, and how far it slides over the frame, in chips.

        A slide counts only if undoing it sharpens the profile by the factor `least_gain`.
        """
        fine = square_magnitudes(self._groups @ _interpolation(self.correlations.shape[1])) - 1
        parts = min(_PARTS, len(fine))
        starts = np.arange(parts + 1) * len(fine) // parts
        profiles = np.add.reduceat(fine, starts[:-1])
        times = (starts[:-1] + starts[1:]) / 2 * self.group / len(self.energies) - 0.5
        most = math.ceil(min(MAX_CLOCK_ERROR * len(self.chips), 2 * self.reach) * _FINE)
        slides = np.arange(-most, most + 1)
        shifts = np.rint(np.outer(slides, times)).astype(int) + most
        padded = np.zeros((parts, fine.shape[1] + 2 * most), np.float32)
        padded[:, most:-most] = profiles
        windows = np.lib.stride_tricks.sliding_window_view(padded, fine.shape[1], axis=1)
        aligned = windows[np.arange(parts), shifts].sum(axis=1)
        sharpness = square_magnitudes(np.maximum(aligned, 0)).sum(axis=1)
        best = int(sharpness.argmax()) if sharpness.max() > least_gain * sharpness[most] else most
        peak = int(aligned[best, 1:-1].argmax()) + 1
        delay = (peak + peak_offset(aligned[best, peak - 1 : peak + 2])) / _FINE - self.reach
        return delay, (best - most) / _FINE

    @cached_property
    def _groups(self) -> Array:
        """Sums over `group` bits, scaled so that chance gives them unit power."""
        count = len(self.energies) // self.group * self.group
        sums = self.correlations[:count].reshape(-1, self.group, self.correlations.shape[1])
        energies = self.energies[:count].reshape(-1, self.group).sum(axis=1, keepdims=True)
        return np.asarray(sums.sum(axis=1) / np.sqrt(energies))


@cache
def _interpolation(delays: int) -> Array:
    """The matrix that takes a profile from half-chip steps to fine ones."""
    lags = np.arange((delays - 1) * _FINE // 2 + 1) * 2 / _FINE - np.arange(delays)[:, None]
    return np.asarray(np.sinc(lags) * np.sinc(lags / 4) * (np.abs(lags) < 4), np.complex64)


@kernel("void(f4[:, :, ::1], f4[:, ::1], c8[:, ::1])")
def _correlate(chips: Array, known: Array, correlations: Array) -> None:
    """`chips` is (2 parts, half-chip phases, chips) and `known` is (2 parts, chips)."""
    length = known.shape[1] // len(correlations)
    for bit in range(len(correlations)):
        start = np.uint64(bit * length)
        for delay in range(0, correlations.shape[1], 2 // chips.shape[1]):
            phase, first = delay % 2, start + np.uint64(delay // 2)
            x = y = np.float32(0)
            for chip in range(np.uint64(length)):
                here, there = first + np.uint64(chip), start + np.uint64(chip)
                real, imag = chips[0, phase, here], chips[1, phase, here]
                x += real * known[0, there] + imag * known[1, there]
                y += imag * known[0, there] - real * known[1, there]
            correlations[bit, delay] = complex(x, y)
