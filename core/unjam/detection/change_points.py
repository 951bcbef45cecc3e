"""Segmentation of each user's symbols into intervals of constant amplitude.

Power control, variable data rates and discontinuous transmission all change a user's amplitude.
"""

import math

import numpy as np

from unjam.arrays import Array
from unjam.compiled import kernel
from unjam.statistics import DETECTION_THRESHOLD

MIN_SEGMENT_SYMBOLS = 16
"""The fewest symbols that show whether values form clusters."""


def find_segment_starts(values: Array, variances: Array) -> Array:
    """Return the index of each segment's first symbol in the flattened (K, N) `variances`.

    This is narrowest-over-threshold detection (Baranowski, Chen and Fryzlewicz, 2019) on the power
    of the (B, K, N) `values`, with a likelihood-ratio test for a change of mean.

    >>> values = np.r_[np.ones(70), np.full(90, 3)] + np.random.default_rng(0).normal(0, 0.1, 160)
    >>> find_segment_starts(values.astype("f4")[None, None], np.full((1, 160), 0.01, "f4"))
    array([ 0, 70])
    """
    is_start = np.zeros(variances.shape, bool)
    is_start[:, 0] = True
    threshold = DETECTION_THRESHOLD + math.log(max(variances.shape[1] / MIN_SEGMENT_SYMBOLS, 1))
    _mark_changes(values, variances, threshold, is_start)
    return np.flatnonzero(is_start)


@kernel("UniTuple(f8, 2)(f4[:, :, ::1], f4[:, ::1], i8, i8, f8)")
def _measure_power(
    values: Array, variances: Array, user: int, symbol: int, typical_variance: float
) -> tuple[float, float]:
    """Return an unbiased estimate of a symbol's power, and its weight."""
    power = 0.0
    for component in range(len(values)):
        power += float(values[component, user, symbol]) ** 2 - variances[user, symbol]
    return power, (typical_variance / (typical_variance + variances[user, symbol])) ** 2


@kernel("i8(f4[:, :, ::1], f4[:, ::1], i8, i8, i8, f8)")
def _locate_change(
    values: Array, variances: Array, user: int, start: int, stop: int, typical_variance: float
) -> int:
    """Return the split of `start` to `stop` that explains the most variance."""
    total_weight = total = left_weight = left = best_score = 0.0
    for symbol in range(start, stop):
        power, weight = _measure_power(values, variances, user, symbol, typical_variance)
        total_weight, total = total_weight + weight, total + weight * power
    best, margin = (start + stop) // 2, MIN_SEGMENT_SYMBOLS // 2
    for symbol in range(start, stop - margin):
        power, weight = _measure_power(values, variances, user, symbol, typical_variance)
        left_weight, left = left_weight + weight, left + weight * power
        score = (left - left_weight * total / total_weight) ** 2
        score /= left_weight * (total_weight - left_weight) + 1e-30
        if score > best_score and symbol + 1 >= start + margin:
            best, best_score = symbol + 1, score
    return best


@kernel("void(f4[:, :, ::1], f4[:, ::1], f8, b1[:, ::1])")
def _mark_changes(values: Array, variances: Array, threshold: float, is_start: Array) -> None:
    user_count, symbol_count = variances.shape
    step = MIN_SEGMENT_SYMBOLS // 2
    count = -(-symbol_count // step)
    sums = np.zeros((count + 1, 4))  # cumulative w, w p, w p^2 and w^2, every `step` symbols
    for user in range(user_count):
        typical = symbol_count / (1 / variances[user]).sum()
        for block in range(count):
            for column in range(4):
                sums[block + 1, column] = sums[block, column]
            for symbol in range(block * step, min((block + 1) * step, symbol_count)):
                power, weight = _measure_power(values, variances, user, symbol, typical)
                sums[block + 1, 0] += weight
                sums[block + 1, 1] += weight * power
                sums[block + 1, 2] += weight * power * power
                sums[block + 1, 3] += weight * weight
        half_width = 2
        while half_width < 2 * count:
            first = 0  # windows do not cross a change that was already found
            for centre in range(half_width // 2, count - 1, half_width // 2):
                first = max(first, centre - half_width)
                last = min(centre + half_width, count)
                start, stop = first * step, min(last * step, symbol_count)
                for symbol in range(start + 1, stop):
                    if is_start[user, symbol]:
                        if symbol > centre * step:
                            last = symbol // step
                            break
                        first = -(-symbol // step)
                if centre - first < 2 or last - centre < 2:
                    continue
                weight, total = sums[last, 0] - sums[first, 0], sums[last, 1] - sums[first, 1]
                left_weight, left = (
                    sums[centre, 0] - sums[first, 0],
                    sums[centre, 1] - sums[first, 1],
                )
                spread = sums[last, 2] - sums[first, 2] - total**2 / weight + 1e-9 * sums[count, 2]
                explained = (left - left_weight * total / weight) ** 2 * weight
                explained /= left_weight * (weight - left_weight) + 1e-30
                sample_count = weight**2 / (sums[last, 3] - sums[first, 3] + 1e-30)
                if explained > spread * (1 - math.exp(-2 * threshold / sample_count)):
                    start, stop = first * step, min(last * step, symbol_count)
                    change = _locate_change(values, variances, user, start, stop, typical)
                    is_start[user, change] = True
            half_width *= 2
