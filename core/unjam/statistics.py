"""The false-alarm rates of the statistical tests, and statistics that several stages share."""

import math

import numpy as np
from scipy import special

from unjam.arrays import TINY, Array

FALSE_ALARM_RATE = 1e-6
"""Of each test that decides on lock, on a user's presence or on a change of model."""

DETECTION_THRESHOLD = -math.log(FALSE_ALARM_RATE)
"""The log-likelihood ratio that a false hypothesis reaches at most that often (Ville's bound)."""

SIGNIFICANCE_LEVEL = 0.01
"""Of each side of a confidence interval, where a wrong decision only costs a little accuracy."""


def compute_variance_interval(
    estimate: Array, degrees_of_freedom: Array | float, significance: float = SIGNIFICANCE_LEVEL
) -> tuple[Array, Array]:
    """Return the confidence interval of a variance estimated from Gaussian samples.

    >>> np.round(compute_variance_interval(np.array(1.0), 1000), 2)
    array([0.9 , 1.11])
    """
    # Wilson and Hilferty: the cube root of a chi-square variable is close to Gaussian.
    bias = 2 / (9 * np.maximum(degrees_of_freedom, 0.5))
    margin = special.ndtri(1 - significance) * np.sqrt(bias)
    low = estimate * ((1 - bias + margin) ** -3).astype(estimate.dtype)
    high = estimate * (np.maximum(1 - bias - margin, 1e-3) ** -3).astype(estimate.dtype)
    return low, high


def compute_chi_square_limit(
    degrees_of_freedom: Array | float, false_alarm_rate: float = FALSE_ALARM_RATE
) -> Array:
    """Return the value that a chi-square variable exceeds with probability `false_alarm_rate`."""
    return np.asarray(special.chdtri(degrees_of_freedom, false_alarm_rate))


def compute_cusum(log_likelihood_ratios: Array) -> Array:
    """Return Page's CUSUM statistic: the largest sum over a contiguous segment of the first axis.

    >>> float(compute_cusum(np.array([1.0, -5.0, 2.0, -1.0, 3.0, -9.0])))
    4.0
    """
    sums = np.cumsum(log_likelihood_ratios, axis=0, dtype=np.float64)
    return np.asarray((sums - np.minimum(np.minimum.accumulate(sums), 0)).max(axis=0))


def compute_participation(powers: Array, axis: int = -1) -> Array:
    """Return the participation ratio: 1 if all n powers are equal, 1/n if only one is not zero.

    >>> float(compute_participation(np.array([3.0, 3.0, 0.0, 0.0])))
    0.5
    """
    powers = powers.astype(np.float64)
    return np.asarray(powers.mean(axis) ** 2 / np.maximum((powers**2).mean(axis), 1e-300))


def compute_median(values: Array) -> float:
    """Return the upper median, at a tenth of the overhead of `numpy.median`."""
    flat = values.ravel()
    return float(np.partition(flat, len(flat) // 2)[len(flat) // 2])


def sample_by_importance(importance: Array, max_count: int) -> tuple[Array, Array]:
    """Return up to `max_count` indices, and weights that make a mean over them unbiased.

    Half of the indices are evenly spaced, and half are drawn in proportion to `importance`.
    """
    if len(importance) <= max_count:
        return np.arange(len(importance)), np.ones(len(importance))
    importance = importance.astype(np.float64) + TINY
    probabilities = (1 / len(importance) + importance / importance.sum()) / 2
    drawn = np.searchsorted(np.cumsum(probabilities), (np.arange(max_count) + 0.5) / max_count)
    indices, counts = np.unique(np.minimum(drawn, len(importance) - 1), return_counts=True)
    return indices, counts / probabilities[indices]
