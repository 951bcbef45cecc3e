"""Least-squares estimation of the taps, their fading and the carrier offset from known symbols.

In symbol n the suppressed residual is (H_true - H) S + noise. Its correlations c with S at each
delay are R dh, for the autocorrelation R = L L^H of S. So L^-1 c + L^H h measures the true taps h
in white noise. Each coordinate is expanded in cosines across the frame (a basis expansion model),
and Akaike's criterion chooses the order: 0 for no path, 1 for a constant one, more if it fades.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import fft, linalg

from unjam.arrays import (
    TINY,
    Array,
    compute_column_powers,
    compute_energy,
    compute_row_powers,
    get_rows,
    sample_excerpt,
    split_rows,
    square_magnitudes,
)
from unjam.channel.gain import Gain, expand_bands
from unjam.channel.model import Channel, compute_carrier, normalize_taps
from unjam.statistics import DETECTION_THRESHOLD, compute_chi_square_limit
from unjam.waveform.spreading import Spreading

MAX_DELAY_CHIPS = 128
"""The longest delay at which a path is found from the pilot alone."""

MAX_ESTIMATED_TAPS = 512
"""The cost grows with the cube of this. Later taps are used as given."""

_AIC_PENALTY = 2.0  # per complex parameter, in units of the noise variance


@dataclass(frozen=True, eq=False)
class TrainingData:
    """A residual, and the symbols to correlate it with.

    Attributes:
        residual: (N, M) chips after jammer suppression.
        gain: The suppressor's.
        spreading: The users' signatures.
        symbols: (K, N) known or decided symbols, and 0 where they are unknown.
    """

    residual: Array
    gain: Gain
    spreading: Spreading
    symbols: Array


@dataclass(frozen=True, eq=False)
class _TapMeasurements:
    """Measurements of the tap error in white noise.

    Attributes:
        factor: L, lower triangular.
        inverse: L^-1.
        errors: L^-1 c, one row per symbol.
        noise: The variance of each entry of `errors`.
        weights: (n, 1) the fraction of each symbol's tap error that `errors` contains.
    """

    factor: Array
    inverse: Array
    errors: Array
    noise: float
    weights: Array

    @classmethod
    def from_correlations(cls, data: TrainingData, rows: Array, delay_count: int) -> Self:
        length, gain = data.residual.shape[1], data.gain
        errors, spectrum = np.empty((len(rows), delay_count), np.complex64), np.zeros(length)
        powers = np.empty((len(rows), 1), np.float32)
        bin_gains = gain.by_bin if len(rows) == len(gain.by_bin) else get_rows(gain.by_bin, rows)
        bin_gains = bin_gains.mean(axis=0, keepdims=True) + np.float32(TINY)
        for block in split_rows(len(rows), length):
            indices = rows[block]
            known = fft.fft(data.spreading.spread(data.symbols[:, indices], indices), norm="ortho")
            spectrum += compute_column_powers(known) * len(known)
            products = fft.fft(data.residual[indices], norm="ortho", overwrite_x=True)
            powers[block, 0] = compute_row_powers(products)
            products *= np.conjugate(known, out=known)
            if len(gain.by_bin) > 1:  # R holds the mean gain; a higher one would overcorrect
                products *= expand_bands(
                    bin_gains / np.maximum(gain.by_bin[indices], bin_gains), length
                )
            errors[block] = fft.ifft(products, norm="forward", overwrite_x=True)[:, :delay_count]
        spectrum *= expand_bands(bin_gains, length)[0] * (gain.mean / bin_gains.mean() / len(rows))
        covariance = linalg.toeplitz(fft.ifft(spectrum, norm="forward")[:delay_count])
        # Diagonal loading holds the taps at frequencies that the codes do not excite.
        loading = (1e-3 * spectrum.sum() + TINY) * np.eye(delay_count)
        factor = np.linalg.cholesky(covariance + loading).astype(np.complex64)
        inverse = np.tril(np.linalg.inv(factor))
        # The lower quartile is the noise even if a jammer covers most of the symbols.
        index = (3 * np.count_nonzero(powers == 0) + len(rows) - 1) // 4  # lost samples are zero
        noise = np.partition(powers[:, 0], index)[index] + np.float32(TINY)
        weights = (
            2 * noise / np.maximum(powers, 2 * noise) * np.maximum(powers > 0, np.float32(1e-6))
        )
        for block in split_rows(*errors.shape):
            errors[block] = errors[block] * weights[block] @ inverse.T
        weights *= get_rows(gain.symbol_means, rows)[:, None] / np.float32(gain.mean)
        return cls(factor, inverse, errors, float(noise) / gain.mean, weights)

    def predict_measurements(self, taps: Array) -> Array:
        """Return L^H h for each row of `taps`."""
        delay_count = min(taps.shape[1], len(self.factor))
        return np.asarray(taps[:, :delay_count] @ self.factor[:delay_count].conj())


def measure_mismatch(data: TrainingData, channel: Channel) -> float:
    """Return the power that `channel` does not explain over the power that it does, or 0.

    Two chi-square tests on an excerpt: for a constant tap error, and for a time-varying gain.
    """
    rows = sample_excerpt(*data.residual.shape)
    measured = _TapMeasurements.from_correlations(data, rows, _count_delays(channel))
    model = measured.predict_measurements(get_rows(channel.taps, rows))
    model_power = compute_energy(model) / len(model) + TINY
    gain_errors = np.vecdot(model, measured.errors) / np.sqrt(model_power)
    # A real error along the taps is only the users' amplitude, which the detector estimates.
    constant = compute_energy(measured.errors.mean(axis=0)) - gain_errors.real.mean() ** 2
    limits = compute_chi_square_limit(2 * np.array([len(measured.factor), len(rows)]))
    excess = np.array([constant, gain_errors.var()]) - limits * measured.noise / 2 / len(rows)
    return float(np.maximum(excess, 0).sum() / model_power)


def acquire_channel(data: TrainingData, channel: Channel, prior: Array | None) -> Channel:
    """Estimate the channel from the pilot in `data.symbols`. Return `channel` if it is not found.

    `data.residual` still contains the pilot. The estimate departs from the (1, L) taps `prior` only
    where the difference is significant.
    """
    symbol_count, length = data.residual.shape
    delay_count = max(
        min(MAX_DELAY_CHIPS, length // 2), _count_delays(channel) * (prior is not None)
    )
    measured = _TapMeasurements.from_correlations(data, np.arange(symbol_count), delay_count)
    fitted = _fit_channel(measured, channel, prior, is_search=True)
    return fitted if fitted is channel else replace(fitted, is_acquired=True)


def refine_channel(data: TrainingData, channel: Channel, prior: Array | None) -> Channel:
    """Update `channel` from decided symbols, which are already cancelled in `data.residual`."""
    rows = np.arange(len(data.residual))
    measured = _TapMeasurements.from_correlations(data, rows, _count_delays(channel))
    for block in split_rows(*measured.errors.shape):
        measured.errors[block] += measured.predict_measurements(get_rows(channel.taps, block))
    return _fit_channel(measured, channel, prior, is_search=False)


def is_linear_channel(data: TrainingData, channel: Channel) -> bool:
    """Return whether a linear `channel` explains the residual better than the circulant one."""
    rows = sample_excerpt(*data.residual.shape)
    rows = rows[rows > 0]  # the symbol before the frame is unknown
    if not channel.isi_fraction or not len(rows):
        return False
    other = replace(channel, is_linear=True)
    current, alternative = (
        model.reconstruct(data.spreading, data.symbols, rows)[:, : channel.taps.shape[1] - 1]
        for model in (channel, other)
    )
    difference, residual = alternative - current, data.residual[rows, : current.shape[1]]
    correlation = np.vdot(difference, residual).real
    gains = get_rows(data.gain.symbol_means, rows)[:, None]
    variance = (
        np.vdot(square_magnitudes(difference).mean(axis=1), square_magnitudes(residual).sum(axis=1))
        / 2
    )
    expected = np.vdot(difference, difference * gains).real
    return bool(correlation > max(expected / 2, np.sqrt(DETECTION_THRESHOLD * variance)))


def _count_delays(channel: Channel) -> int:
    """The known taps, and 8 more in which a new path can appear."""
    return min(channel.taps.shape[1] + 8, channel.chips_per_symbol, MAX_ESTIMATED_TAPS)


def _fit_channel(
    measured: _TapMeasurements, channel: Channel, prior: Array | None, *, is_search: bool
) -> Channel:
    """Fit a carrier, a multiple of `prior` and smooth changes, overwriting `measured.errors`.

    Return `channel` if the fit is not significant.
    """
    values = measured.errors
    symbol_count, delay_count = values.shape
    noise = _estimate_noise_by_delay(values, measured.noise)
    offset = _estimate_carrier_offset(values, noise)
    values *= compute_carrier(-offset, symbol_count)[:, None]
    if is_search:  # with no earlier taps in the measurements, a low weight would look like a fade
        mean = values.sum(axis=0) / measured.weights.sum()
        for block in split_rows(*values.shape):
            values[block] += (1 - measured.weights[block]) * mean
        noise = noise / min(measured.weights.mean(), 1)

    constant, evidence = np.zeros((1, 1), np.complex64), 0.0
    if prior is not None:
        model = measured.predict_measurements(prior)[0]
        scale = np.vdot(model, values.mean(axis=0)) / (compute_energy(model) + TINY)
        constant = scale * prior
        values -= scale * model
        variance = square_magnitudes(model) @ noise + TINY
        evidence = symbol_count * abs(scale * compute_energy(model)) ** 2 / variance
    terms = fft.dct(values, axis=0, norm="ortho", overwrite_x=True)
    orders = np.empty(delay_count, int)
    for block in split_rows(delay_count, symbol_count):
        orders[block], block_evidence = _truncate_expansion(terms[:, block], noise[block])
        evidence += block_evidence
    # A search takes the best of all delays and carrier offsets, which raises the threshold.
    if evidence < DETECTION_THRESHOLD + is_search * np.log(4 * values.size):
        return channel

    if orders.max() > 1:
        changes = fft.idct(terms, axis=0, norm="ortho", overwrite_x=True)
    else:
        changes = terms[:1] / np.float32(np.sqrt(symbol_count))
    path_count = len(np.trim_zeros(orders, "b"))
    taps = np.zeros((len(changes), max(path_count, constant.shape[1])), np.complex64)
    inverse = measured.inverse[:path_count, :path_count].conj()
    np.matmul(changes[:, :path_count], inverse, out=taps[:, :path_count])
    taps[:, : constant.shape[1]] += constant
    carrier_offset = channel.carrier_offset + offset / channel.chips_per_symbol
    return replace(channel, taps=normalize_taps(taps), carrier_offset=carrier_offset)


def _estimate_noise_by_delay(values: Array, min_noise: float) -> Array:
    """Use the median of each delay's periodogram: the codes' sidelobes add to the noise there."""
    count = len(values)
    noise = np.full(values.shape[1], min_noise, np.float32)
    for block in split_rows(values.shape[1], count) if count >= 8 else ():
        powers = square_magnitudes(fft.fft(values[:, block], axis=0))
        medians = np.partition(powers, count // 2, axis=0)[count // 2]
        noise[block] = np.maximum(medians / np.log(2) / count * (1 + 2 / count**0.5), min_noise)
    return noise


def _truncate_expansion(terms: Array, noise: Array) -> tuple[Array, float]:
    """Zero each column's terms beyond its best order. Return the orders and the total evidence."""
    scores = square_magnitudes(terms[: max(len(terms) // 2, 1)]) / noise - np.float32(_AIC_PENALTY)
    # Fading fills a band from zero up. A code schedule's period gives isolated lines instead.
    np.minimum(scores[1:], 2 * DETECTION_THRESHOLD, out=scores[1:])
    fading = np.cumsum(scores, axis=0) - scores[0]
    is_fading = fading.max(axis=0) > DETECTION_THRESHOLD
    orders = np.where(
        is_fading, fading.argmax(axis=0) + 1, scores[0] + _AIC_PENALTY > DETECTION_THRESHOLD
    )
    terms *= np.arange(len(terms))[:, None] < orders
    return orders, float(scores[0] @ (orders > 0) + fading.max(axis=0) @ is_fading)


def _estimate_carrier_offset(values: Array, noise: Array) -> float:
    """Return the periodogram's peak in cycles per symbol, or 0 if it is not significant."""
    count = len(values)
    if count < 3:
        return 0.0
    scores = np.zeros(fft.next_fast_len(2 * count), np.float32)
    for block in split_rows(values.shape[1], len(scores)):
        powers = square_magnitudes(fft.fft(values[:, block], len(scores), axis=0))
        powers /= noise[block] * count
        scores += np.maximum(powers, DETECTION_THRESHOLD / 2, out=powers).sum(axis=1)
    offset = (int(scores.argmax()) / len(scores) + 0.5) % 1 - 0.5
    scales = 1 / np.sqrt(noise * count)
    powers = square_magnitudes(compute_carrier(-offset, count) @ values * scales)
    scales *= powers >= min(DETECTION_THRESHOLD, powers.max())

    def compute_power(frequency: float) -> float:
        return compute_energy(compute_carrier(-frequency, count) @ values * scales)

    for step in np.array([1, 1 / 4, 1 / 16]) / len(scores):  # successive parabolic interpolation
        below, centre, above = (compute_power(offset + i * step) ** 0.5 for i in (-1, 0, 1))
        curvature = max(2 * centre - below - above, TINY)
        offset += step * float(np.clip((above - below) / (2 * curvature), -1, 1))
    return offset if compute_power(offset) - compute_power(0) > DETECTION_THRESHOLD / 2 else 0.0
