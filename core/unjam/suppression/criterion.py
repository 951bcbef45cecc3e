"""The one criterion that compares suppressors: minimum output energy on the users' codes."""

import math
from collections.abc import Mapping

import numpy as np

from unjam.arrays import TINY, Array
from unjam.statistics import DETECTION_THRESHOLD
from unjam.suppression.interface import NoSuppression, Prediction, Suppressor
from unjam.suppression.residual import Excerpt, SuppressionContext


def compute_output_energy(
    prediction: Prediction, excerpt: Excerpt, context: SuppressionContext
) -> float:
    """Return the noise power on the users' codes over the squared signal gain.

    The mean over the codes is an exponential effective SINR mapping, which penalizes erased ones.
    """
    gain, codes = prediction.gain, context.spreading.used_codes
    if context.spreading.scrambling is not None or gain.by_bin.size == gain.by_code.size == 1:
        codes = codes[:1]
    code_gains = gain.compute_code_gains(context.spreading, codes[:, None], gain.by_bin)
    mean_gains = code_gains.mean(axis=0)
    # Chernoff's bound on the error rate, at the Eb/N0 that makes it `FALSE_ALARM_RATE`.
    error_rates = np.exp(code_gains * (-DETECTION_THRESHOLD / mean_gains)).mean(axis=0)
    error_rate = (error_rates * excerpt.weights).sum() + context.compute_run_probabilities(
        gain.leverages
    ).mean()
    # Half of that loss in decibels, and at most 2 dB: a jammer that is left in erases codes too.
    penalty = min(DETECTION_THRESHOLD / max(-math.log(error_rate), 1), 10**0.4) ** 0.5
    return _average_segments(prediction, mean_gains / penalty, excerpt, context)


def compare_predictions(
    predictions: Mapping[Suppressor, Prediction], excerpt: Excerpt, context: SuppressionContext
) -> dict[Suppressor, float]:
    """Return the criterion of each candidate, or a lower bound if that already rules it out."""
    energies = {
        suppressor: _average_segments(prediction, prediction.gain.symbol_means, excerpt, context)
        for suppressor, prediction in predictions.items()
    }
    first, margin = next(iter(energies)), compute_margin(excerpt, context)
    if first == NoSuppression() and energies[first] <= min(energies.values()) * margin:
        return energies
    limit = math.inf
    for suppressor in sorted(energies, key=energies.__getitem__):
        if energies[suppressor] < limit:
            energies[suppressor] = compute_output_energy(predictions[suppressor], excerpt, context)
            limit = min(limit, energies[suppressor] * margin)
    return energies


def find_best(energies: Mapping[Suppressor, float], margin: float) -> Suppressor:
    """Return the first candidate whose criterion is within a factor of `margin` of the lowest."""
    limit = min(energies.values()) * margin
    return next(suppressor for suppressor, energy in energies.items() if energy <= limit)


def compute_margin(excerpt: Excerpt, context: SuppressionContext) -> float:
    """Return the factor by which two measurements of the same noise power may differ."""
    sample_count = excerpt.rows.size * context.spreading.family.length
    return 1 + math.sqrt(2 * DETECTION_THRESHOLD / sample_count)


def _average_segments(
    prediction: Prediction, code_gains: Array, excerpt: Excerpt, context: SuppressionContext
) -> float:
    """Average over the symbols as a standard deviation, with a loss of gain of at most 20 dB.

    Erased symbols then count, yet cannot hide what is gained on all the others.
    """
    powers = prediction.powers / prediction.gain.symbol_means
    powers = np.maximum(powers, context.min_noise_power + TINY)
    profiles = prediction.symbol_gains + np.float32(TINY)
    gains = profiles * (code_gains / profiles.mean(axis=1))[:, None]
    return (
        float(
            np.sqrt(powers)
            * (np.maximum(gains, gains.mean() / 100) ** -0.5).mean(axis=1)
            @ excerpt.weights
        )
        ** 2
    )
