"""Linear equalizers: the whitened matched filter, of which MMSE is a case, and zero forcing."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import fft

from unjam.arrays import TINY, Array, Rows, get_rows, split_rows, square_magnitudes, to_indices
from unjam.channel.filtering import compute_response, filter_rows
from unjam.channel.model import Channel

MAX_EQUALIZER_GAIN = 1e4
"""The most that an equalizer amplifies a spectral null, in power."""


@dataclass(frozen=True, eq=False)
class Equalizer:
    """The filter conj(H(f)) / S(f), for a noise spectrum S.

    With S = sigma^2 + P |H|^2 it is the MMSE equalizer.

    Attributes:
        channel: H.
        whitening: The impulse response of 1 / S, centred on lag 0.
    """

    channel: Channel
    whitening: Array

    @classmethod
    def from_noise_spectrum(cls, channel: Channel, noise_spectrum: Array) -> Self:
        """Design the equalizer for S on the M FFT bins, with a mean passband gain of 1."""
        weights = 1 / (noise_spectrum * np.mean(channel.power_response / noise_spectrum))
        response, half = fft.ifft(weights), len(weights) // 2
        if len(weights) % 2 == 0:
            response[half] /= 2  # lags +M/2 and -M/2 share it
        # The omitted taps change no weight by more than a few percent.
        tails = np.cumsum(square_magnitudes(response[half:0:-1]))
        order = np.count_nonzero(tails > (weights.min() / 20) ** 2)
        return cls(channel, response[np.arange(-order, order + 1)].astype(np.complex64))

    @cached_property
    def weights(self) -> Array:
        """1 / S(f) as the filter realizes it, on the M FFT bins."""
        length, order = self.channel.chips_per_symbol, len(self.whitening) // 2
        return np.asarray(np.abs(compute_response(self.whitening[None], length, -order)[0]))

    @cached_property
    def mean_passband(self) -> Array:
        """The response of channel and equalizer together, averaged over the frame."""
        return np.asarray(np.maximum(self.channel.power_response * self.weights, self._leakage))

    def get_passband(self, rows: Rows) -> Array:
        """Return the response of channel and equalizer together, with one row if it is constant."""
        if len(self.channel.taps) == 1:
            return self.mean_passband[None]
        passband = square_magnitudes(self.channel.get_response(rows)) * self.weights
        return np.asarray(np.maximum(passband, self._leakage))

    def equalize(self, chips: Array, rows: Rows, *, is_real: bool = False) -> Array:
        """Return `rows` of the filtered (N, M) `chips`, or only their real part."""
        taps = get_rows(self.channel.taps, rows)
        combined = self._constant_taps if len(self.channel.taps) == 1 else self._combine(taps)
        first_lag = 1 - taps.shape[1] - len(self.whitening) // 2
        indices = to_indices(rows, len(chips))
        return filter_rows(
            chips, indices, combined, first_lag, self.channel.is_linear, is_real=is_real
        )

    @cached_property
    def _constant_taps(self) -> Array:
        return self._combine(self.channel.taps)

    @cached_property
    def _leakage(self) -> np.float32:
        """In a linear channel, a symbol's edges pass even at the frequency of a null.

        Half of the bound on that gain keeps the iteration stable.
        """
        if not self.channel.is_linear:
            return np.float32(TINY)
        response = np.abs(fft.ifft(self.channel.power_response * self.weights))
        return np.float32(response @ np.abs(fft.fftfreq(len(response))) / 2 + TINY)

    def _combine(self, taps: Array) -> Array:
        count = taps.shape[1] + len(self.whitening) - 1
        size = fft.next_fast_len(count)
        spectra = fft.fft(taps[:, ::-1].conj(), size) * fft.fft(self.whitening, size)
        return np.asarray(fft.ifft(spectra, overwrite_x=True)[:, :count])


def fit_noise_spectrum(bin_powers: Array, channel: Channel) -> Array:
    """Fit sigma^2 + P |H(f)|^2 to `bin_powers`, and return it with mean 1.

    Receiver noise is white. Users that are not cancelled, and uplink noise, pass through H.
    """
    if channel.taps.shape[1] == 1:
        return np.ones(len(bin_powers), np.float32)
    response = channel.power_response.astype(np.float64)
    shape, max_fraction = np.ones(len(response)), 1 - 1 / MAX_EQUALIZER_GAIN
    for _ in range(3):  # iteratively reweighted, since a power's error is proportional to it
        weights = shape**-2 / (shape**-2).sum()
        mean_response, mean_power = float(weights @ response), float(weights @ bin_powers)
        deviations = response - mean_response
        covariance, variance = (float(weights @ (deviations * x)) for x in (bin_powers, deviations))
        slope = max(covariance / (variance + 1e-6), 0)
        intercept = max(mean_power - slope * mean_response, 0)
        fraction = max_fraction * slope / (slope + intercept + TINY)
        shape = 1 - fraction + fraction * response
    return shape.astype(np.float32)


def zero_force(chips: Array, channel: Channel, min_power: float = 1 / MAX_EQUALIZER_GAIN) -> Array:
    """Return the paper's D = H^-1 Y, for a circulant H. Bins below `min_power` are attenuated."""
    output = np.empty(chips.shape, np.complex64)
    for rows in split_rows(*chips.shape):
        response = channel.get_response(rows)
        spectra = fft.fft(chips[rows]) * (
            response.conj() / (square_magnitudes(response) + min_power)
        )
        output[rows] = fft.ifft(spectra, overwrite_x=True)
    return output
