"""Despreading with soft interference cancellation, and the variance of each symbol.

The residual is E = Y - H S(x'), for the soft symbols x' so far, and suppression has left Q(E).
Behind the equalizer F, a user's signature c gives

    z = c^H F Q(E) = g (x - x') + noise,    g = c^H F Q H c,

so x' + z / g is an unbiased estimate of x. Its variance is proportional to 1 / g, and the energy
outside the users' signatures gives the factor.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from unjam.arrays import (
    TINY,
    Array,
    compute_column_powers,
    compute_row_powers,
    sample_excerpt,
    split_rows,
    square_magnitudes,
)
from unjam.channel.equalizer import Equalizer, fit_noise_spectrum
from unjam.channel.gain import Gain, expand_bands
from unjam.detection.multiuser import compute_projected_energies, decorrelate_users
from unjam.detection.soft_symbols import CorrelatorOutputs, SoftSymbols
from unjam.statistics import FALSE_ALARM_RATE, compute_median, compute_variance_interval
from unjam.suppression.interface import Suppression
from unjam.suppression.residual import SuppressionContext


@dataclass(frozen=True, eq=False)
class _Correlations:
    """What one pass over the chips measures.

    Attributes:
        errors: (K, N) z / g, real for BPSK.
        gains: (K, N) g.
        noise_powers: (N,) the variance of each real component of z, over the symbol's mean gain.
        degrees_of_freedom: The number of real dimensions behind each of `noise_powers`.
    """

    errors: Array
    gains: Array
    noise_powers: Array
    degrees_of_freedom: int


def despread_residual(
    suppression: Suppression,
    context: SuppressionContext,
    cancelled: Array | None,
    previous: SoftSymbols | None,
) -> CorrelatorOutputs:
    """Estimate the symbols from a suppressed residual that lacks the (K, N) symbols `cancelled`."""
    spreading, modulation = context.spreading, context.modulation
    smooth_spectrum, spectrum = _estimate_noise_spectrum(
        suppression, context, cancelled is not None or suppression.noise_floor is not None
    )
    equalizer = Equalizer.from_noise_spectrum(context.channel, smooth_spectrum)
    correlations = _correlate(suppression, context, equalizer)
    max_llrs = (
        _compute_max_llrs(correlations.gains, suppression.gain, equalizer, context)
        if suppression.actions
        else None
    )
    symbols, variances = (
        correlations.errors,
        np.reciprocal(correlations.gains, out=correlations.gains),
    )
    variances *= _shrink_noise_powers(correlations, suppression.gain)
    if spreading.scrambling is None and spectrum is not smooth_spectrum:
        # A line in the noise spectrum falls on the few codes that occupy its bin.
        passband = equalizer.mean_passband
        coloured = passband * spectrum / smooth_spectrum
        spectra = np.array([coloured * (passband.mean() / coloured.mean()), passband], np.float32)
        noise, signal = (
            spreading.family.compute_gains(each[None], spreading.codes) for each in spectra
        )
        variances *= noise / signal
    if suppression.gain.leverages.any() and len(context.blocked_subspace):
        # A projection mixes the symbols, so on a fixed code their errors add to each other's noise.
        kept = np.broadcast_to(np.maximum(1 - suppression.gain.leverages, 0.1), symbols.shape[1])
        missed = square_magnitudes(symbols) @ kept**2 / (len(kept) * modulation.bits_per_symbol)
        variances += np.outer(missed, (1 - kept) / kept)
    if not spreading.family.is_orthogonal:
        decorrelate_users(symbols, variances, context, cancelled, previous)
    elif cancelled is not None:
        symbols += cancelled

    degrees_of_freedom: Array | float = suppression.chips.size
    if np.isfinite(suppression.degrees_of_freedom):
        # Jammer below the excision threshold can imitate a code in the few cells that it occupies.
        family = spreading.family
        bins = (
            family.occupied_bins
            if spreading.scrambling is None
            else np.full(family.code_count, family.length / 2, "f4")
        )
        degrees_of_freedom = np.maximum(2 * bins - 1, suppression.degrees_of_freedom)[
            spreading.codes
        ]
    return CorrelatorOutputs(
        modulation.to_components(symbols),
        variances,
        degrees_of_freedom,
        is_fed_back=cancelled is not None
        and (suppression.noise_floor is not None or not spreading.family.is_orthogonal),
        max_llrs=max_llrs,
    )


def _compute_max_llrs(
    gains: Array, gain: Gain, equalizer: Equalizer, context: SuppressionContext
) -> Array:
    """Return -ln of the probability that a wrong decision is hidden in what suppression removed.

    Variances do not show such errors. The three terms give the right order on simulated frames.
    """
    spreading = context.spreading
    # Several users' errors can cancel outside the removed part; four Walsh codes often do.
    load = len(gains) / spreading.family.length
    floors = np.clip(load * (1 / gain.symbol_means - 1), 0, 1) ** 3 / 4 + np.float32(TINY)
    floors = floors + context.compute_run_probabilities(gain.leverages)
    # With almost no gain, the output is the previous decision, right or wrong.
    passband = equalizer.mean_passband
    limits = gains / Gain().compute_code_gains(spreading, spreading.codes, passband[None])
    np.minimum(4 * limits, gain.symbol_means, out=limits)
    np.exp(np.maximum(limits * np.float32(-20), -60), out=limits)
    limits /= 4
    limits += floors
    return np.asarray(np.negative(np.log(limits, out=limits), out=limits))


def _estimate_noise_spectrum(
    suppression: Suppression, context: SuppressionContext, is_cancelled: bool
) -> tuple[Array, Array]:
    """Return the spectrum to whiten, and the same with any significant single bins.

    It is sigma^2 + P |H|^2, except where the periodogram is significantly higher. Until the users
    are cancelled, such a peak may be their own.
    """
    rows = sample_excerpt(*suppression.chips.shape)
    spectra, gain = fft.fft(suppression.chips[rows]), suppression.gain.select_symbols(rows)
    spectra /= np.sqrt(compute_row_powers(spectra) + np.float32(TINY))[:, None]
    powers = compute_column_powers(spectra)
    bin_gains = expand_bands(gain.by_bin.mean(axis=0, keepdims=True), len(powers))[0] + np.float32(
        TINY
    )
    # Where the gain is near zero, the ratio tends to that of the means.
    powers, bin_gains = (each + each.mean() / 100 for each in (powers, bin_gains))
    ratios = powers / bin_gains
    model = fit_noise_spectrum(ratios, context.channel)
    if not is_cancelled:
        return model, model
    width = max(len(powers) // 32, 1)
    smooth_powers, smooth_gains = ndimage.uniform_filter1d([powers, bin_gains], width, mode="wrap")
    smooth = smooth_powers / smooth_gains
    level = compute_median(smooth / model) + TINY
    low, high = compute_variance_interval(smooth / level, 2 * len(rows) * width, FALSE_ALARM_RATE)
    model = np.where((low > model) | (high < model), np.maximum(smooth / level, 0.01), model)
    low = compute_variance_interval(ratios / level, 2 * len(rows), FALSE_ALARM_RATE)[0]
    return model, np.where(low > model, ratios / level, model) if (low > model).any() else model


def _correlate(
    suppression: Suppression, context: SuppressionContext, equalizer: Equalizer
) -> _Correlations:
    spreading, modulation = context.spreading, context.modulation
    family, (symbol_count, length) = spreading.family, suppression.chips.shape
    shape = (len(spreading.codes), symbol_count)
    # With BPSK on real codes only the real part matters, unless it has too few free dimensions.
    is_real = (
        family.is_real
        and modulation.is_real
        and (8 * shape[0] <= 7 * length or not suppression.chips[:64].imag.any())
    )
    errors = np.empty(shape, np.float32 if modulation.is_real else np.complex64)
    gains = np.empty(shape, np.float32)
    dimension = length if is_real else 2 * length
    free_dimension = dimension - shape[0] * modulation.bits_per_symbol
    # At nearly full load, the whole residual is a better measure than the few free dimensions.
    is_full = 8 * free_dimension < dimension
    degrees_of_freedom = dimension if is_full else free_dimension
    energies, mean_gains = np.empty((2, symbol_count), np.float32)
    for rows in split_rows(symbol_count, length):
        chips = equalizer.equalize(suppression.chips, rows, is_real=is_real and spreading.is_real)
        chips, codes = spreading.descramble(chips, rows), spreading.get_codes(rows)
        chips = np.ascontiguousarray(chips.real if is_real else chips)
        outputs = family.correlate(chips, codes)
        errors[:, rows] = outputs.real if modulation.is_real else outputs
        energies[rows] = compute_row_powers(chips) * length
        gain = suppression.gain.select_symbols(rows)
        spectra = expand_bands(gain.by_bin, length) * equalizer.get_passband(rows)
        gains[:, rows] = gain.compute_code_gains(spreading, codes, spectra)
        mean_gains[rows] = spectra.mean(axis=1) * gain.by_symbol[:, 0] * gain.by_code.mean()
    if not is_full:
        free_energies = energies - compute_projected_energies(errors, spreading)
        energies = np.maximum(free_energies, 1e-6 * energies)  # the rounding error
    errors /= gains
    noise_powers = energies / degrees_of_freedom / np.maximum(mean_gains, 1e-6)
    return _Correlations(errors, gains, noise_powers, degrees_of_freedom)


def _shrink_noise_powers(correlations: _Correlations, gain: Gain) -> Array:
    """Return the typical noise power, except in symbols whose own differs significantly."""
    powers = correlations.noise_powers
    low, high = compute_variance_interval(powers, correlations.degrees_of_freedom)
    median = compute_median(powers[powers > 0]) if powers.any() else 0.0
    is_typical = (low <= 2 * median) & (median <= high)
    typical = powers[is_typical].mean() if is_typical.any() else np.float32(median)
    # Where suppression left less noise than its gain implies, it also left less signal.
    shrunk = np.maximum(np.clip(typical, low, high), typical * (1 - gain.symbol_means))
    return np.asarray(shrunk + np.float32(TINY))
