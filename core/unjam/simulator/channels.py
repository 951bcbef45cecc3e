"""Downlink channels: multipath profiles, their fading, and what they do to a frame."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import fft

from unjam.arrays import Array, square_magnitudes
from unjam.simulator.checks import check_choice
from unjam.simulator.signals import complex_noise, phasors, tone_sum

_SCATTERERS = 32  # tones in each path's Doppler spectrum, enough to come close to Jakes's
_SINC_REACH = 4  # chips on each side of a path that falls between chips


@dataclass(frozen=True)
class Profile:
    """A power delay profile. Every path is Rayleigh, except a line of sight.

    Attributes:
        delays: Each path's delay in chips or, if `scaled`, in delay spreads.
        powers_db: Each path's mean power.
        line_of_sight: Whether the first path is steady.
        scaled: Whether the delays scale with a delay spread, and so fall between chips.
    """

    delays: tuple[float, ...]
    powers_db: tuple[float, ...]
    line_of_sight: bool = False
    scaled: bool = False

    def tap_count(self, spread_chips: float) -> int:
        """L, at a delay spread in chips."""
        if self.scaled:
            return int(max(self.delays) * spread_chips) + 2 * _SINC_REACH
        return int(max(self.delays)) + 1

    def draw(
        self, rng: Generator, spread_chips: float, doppler: float = 0, steps: int = 1
    ) -> Array:
        """(`steps`, L) complex64 taps of unit mean energy; `doppler` is in cycles a step."""
        gains = np.stack([_rayleigh_gain(rng, doppler, steps) for _ in self.delays], axis=1)
        if self.line_of_sight:
            gains[:, 0] = phasors(rng.random(1))
        taps = (gains * 10 ** (np.array(self.powers_db) / 20)) @ self._path_taps(spread_chips)
        return np.asarray(taps / np.sqrt(square_magnitudes(taps).sum(axis=1).mean()), np.complex64)

    def _path_taps(self, spread_chips: float) -> Array:
        """One row a path: a single tap, or a windowed sinc, late enough to be causal."""
        delays = np.array(self.delays)
        if self.scaled:
            delays = delays * spread_chips + _SINC_REACH - 1
        lags = np.arange(self.tap_count(spread_chips)) - delays[:, None]
        if not self.scaled:
            return np.asarray(lags == 0, float)
        return np.asarray(np.sinc(lags) * np.sinc(lags / _SINC_REACH) * (abs(lags) < _SINC_REACH))


# The paper prints no taps, so the rural and urban numbers are this project's own.
# The NTN-TDL ones are those of 3GPP TR 38.811.
CHANNELS = {
    "flat": Profile((0,), (0,), line_of_sight=True),
    "rural_los": Profile((0, 1, 3), (0, -16, -22), line_of_sight=True),
    "rural_nlos": Profile((0, 1, 3), (0, -7, -14)),
    "urban_los": Profile((0, 1, 2, 3, 4), (0, -12, -15, -19, -23), line_of_sight=True),
    "urban_nlos": Profile((0, 1, 2, 3, 4), (0, -2, -5, -8, -11)),
    "ntn_tdl_a": Profile((0, 1.0811, 2.8416), (0, -4.675, -6.482), scaled=True),
    "ntn_tdl_b": Profile((0, 0.7249, 0.7410, 5.7392), (0, -1.973, -4.332, -11.914), scaled=True),
    "ntn_tdl_c": Profile(
        (0, 0, 14.8124), (-0.394, -10.618, -23.373), line_of_sight=True, scaled=True
    ),
    "ntn_tdl_d": Profile(
        (0, 0, 0.5596, 7.3340), (-0.284, -11.991, -9.887, -16.771), line_of_sight=True, scaled=True
    ),
}


def check_channel(name: str, spread_chips: float, chips_per_bit: int) -> None:
    """Refuse a channel that is unknown, or whose echoes outlast a bit."""
    check_choice("channel", name, CHANNELS)
    if (taps := CHANNELS[name].tap_count(spread_chips)) > chips_per_bit:
        raise ValueError(
            f"channel: {name} has {taps} taps, more than the {chips_per_bit} "
            "chips of a bit; use longer codes or the flat channel"
        )


def through_channel(chips: Array, taps: Array, *, circulant: bool) -> Array:
    """(N, M) chips after (1, L) taps, or after (N, L) taps that change with each bit.

    A circulant channel wraps each bit's echoes round to its own start, as in the paper.
    A linear one lets them run on into the next bit.
    """
    chips_per_bit = chips.shape[1]
    spectra = fft.fft(chips)
    spectra *= fft.fft(taps, chips_per_bit)
    received = fft.ifft(spectra, overwrite_x=True)
    reach = taps.shape[1] - 1
    if reach and not circulant:
        # Only a bit's first chips differ: swap the echo of its own tail for the last bit's.
        tails = -chips[:, -reach:]
        tails[1:] += chips[:-1, -reach:]
        echoes = fft.ifft(fft.fft(tails, 2 * reach) * fft.fft(taps, 2 * reach))
        received[:, :reach] += echoes[:, reach:]
    return received


def _rayleigh_gain(rng: Generator, doppler: float, steps: int) -> Array:
    """A complex Gaussian gain from scatterers all around a moving receiver (Clarke's model)."""
    shifts = doppler * np.cos(rng.uniform(0, np.pi, _SCATTERERS))
    return tone_sum(shifts, complex_noise(rng, _SCATTERERS) / np.sqrt(_SCATTERERS), steps)
