"""Tests that the pilot is what the frame declares, so that it fixes the sign of the channel."""

import numpy as np

from unjam.arrays import Array, sample_evenly, square_magnitudes
from unjam.channel.equalizer import Equalizer
from unjam.detection.soft_symbols import SoftSymbols
from unjam.statistics import DETECTION_THRESHOLD, compute_cusum
from unjam.suppression.residual import SuppressionContext


def measure_pilot(estimates: SoftSymbols, pilot_user: int) -> Array:
    """Return the coherent mean of each of the pilot's components, or 0 if it is not significant."""
    weights = 1 / estimates.variances[pilot_user].astype(np.float64)
    means = estimates.values[:, pilot_user] @ weights / weights.sum()
    return np.asarray(means * (means**2 * weights.sum() > DETECTION_THRESHOLD * 2))


def has_pilot_errors(estimates: SoftSymbols, pilot_user: int) -> bool:
    """Return whether the pilot sends ones in some segment."""
    threshold = DETECTION_THRESHOLD + np.log(estimates.values.shape[2])
    llrs = estimates.select_user(pilot_user).compute_llrs()[:, 0]
    return bool(compute_cusum(-np.clip(llrs.T, -threshold / 3, threshold / 3)).max() > threshold)


def measure_pilot_phase(
    residual: Array, cancelled: Array, context: SuppressionContext, pilot_user: int
) -> float:
    """Return the pilot's phase relative to the data users in radians, or 0 if not significant.

    The data show the carrier phase up to the constellation's symmetry. A pilot that disagrees with
    them contains another signal, and cannot resolve that ambiguity.
    """
    rows = sample_evenly(len(residual), 256)
    equalizer = Equalizer(context.channel, np.ones(1, np.complex64))
    outputs = context.spreading.despread(equalizer.equalize(residual, rows), rows)
    symbols = cancelled[:, rows]
    terms = (outputs * symbols.conj()).imag
    weights = square_magnitudes(symbols)
    is_pilot = np.arange(len(symbols)) == pilot_user
    totals = np.array([weights[group].sum() for group in (is_pilot, ~is_pilot)])
    if not totals.all():
        return 0.0
    phases = np.array([terms[group].sum() for group in (is_pilot, ~is_pilot)]) / totals
    deviations = terms - weights * np.where(is_pilot, *phases)[:, None]
    variance = (
        np.array([(deviations[group] ** 2).sum() for group in (is_pilot, ~is_pilot)]) @ totals**-2.0
    )
    phase = float(phases[0] - phases[1])
    # Errors of the channel model cause up to about 3 degrees.
    return phase if phase**2 > 2 * DETECTION_THRESHOLD * variance + 0.05**2 else 0.0
