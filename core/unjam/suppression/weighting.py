"""Soft excision: the weighting of cells by their power, shared by every transform."""

from dataclasses import dataclass

import numpy as np

from unjam.arrays import TINY, Array
from unjam.compiled import kernel

EXCISION_THRESHOLD = 10.0
"""In units of the noise floor. Noise exceeds it in exp(-10) of the cells, one in 22,000."""

_CLIPPING_LEVEL = 3.0  # the floor is estimated from the cells below this many floors: 95% of noise


@dataclass(frozen=True, eq=False)
class ExcisionWeights:
    """The result of `apply_excision_weights`.

    Attributes:
        weights: The factor that each cell was multiplied by.
        mean_weights: Their mean in each row.
        powers: The mean output power of each row.
        gains: The gain of a weak signal in each row. The signal also changes the weights, so by
            Stein's lemma it is the mean derivative of the output, and less than the mean weight.
    """

    weights: Array
    mean_weights: Array
    powers: Array
    gains: Array


def estimate_noise_floor(cells: Array) -> float:
    """Return the power of the cells that hold only noise, which may be as few as a third.

    This is sigma clipping from the lower quartile, on 2,048 cells, which gives the floor to 4%.
    """
    flat = cells.reshape(-1)
    return float(_estimate_lowest_mode(flat, len(flat) // 2048 | 1)) + TINY


def apply_excision_weights(cells: Array, floor: float, neighbor_weight: float) -> ExcisionWeights:
    """Scale complex64 `cells` in place by floor / power, where their power exceeds the threshold.

    That is their weight in maximal-ratio combining. A cell's power is averaged with that of its two
    neighbours, each weighted by `neighbor_weight`.
    """
    weights = np.empty(cells.shape, np.float32)
    statistics = np.empty((3, len(cells)), np.float32)
    _weight_cells(cells.view(np.float32), floor, neighbor_weight, weights, statistics)
    return ExcisionWeights(weights, *statistics)


@kernel("f4(c8[::1], i8)")
def _estimate_lowest_mode(cells: Array, stride: int) -> float:
    powers = np.empty((len(cells) + stride - 1) // stride, np.float32)
    count = 0
    for i in range(len(powers)):
        powers[count] = cells[i * stride].real ** 2 + cells[i * stride].imag ** 2
        count += powers[count] > 0  # lost samples are not noise
    powers = powers[:count]
    # Positive floats are ordered like their bit patterns, so bisect on those for the quartile.
    patterns, quartile = powers.view(np.int32), np.zeros(1, np.int32)
    for bit in range(30, 20 if count else 30, -1):
        trial, below = np.int32(quartile[0] | 1 << bit), 0
        for i in range(len(patterns)):
            below += patterns[i] < trial
        if 4 * below <= len(patterns):
            quartile[0] = trial
    floor = float(quartile.view(np.float32)[0] / -np.log(0.75))
    clipped_mean = 1 - _CLIPPING_LEVEL / np.expm1(_CLIPPING_LEVEL)
    for _ in range(4):
        limit, total, kept = np.float32(_CLIPPING_LEVEL * floor), np.float32(0), np.float32(0)
        for i in range(len(powers)):
            is_kept = np.float32(powers[i] <= limit)
            total += is_kept * powers[i]
            kept += is_kept
        floor = float(total / max(kept, np.float32(1)) / clipped_mean)
    return floor


@kernel("void(f4[:, ::1], f4, f4, f4[:, ::1], f4[:, ::1])")
def _weight_cells(
    parts: Array, floor: float, neighbor_weight: float, weights: Array, statistics: Array
) -> None:
    zero, one, four = np.float32(0), np.float32(1), np.float32(4)
    threshold, length = np.float32(EXCISION_THRESHOLD), weights.shape[1]
    powers = np.empty(length + 2, np.float32)
    for index in range(len(parts)):
        row, row_weights = parts[index], weights[index]
        for i in range(length):
            powers[i + 1] = (row[2 * i] ** 2 + row[2 * i + 1] ** 2) / floor
        powers[0], powers[length + 1] = powers[length], powers[1]
        total = input_energy = output_energy = gain = zero
        for i in range(length):
            own = (one - neighbor_weight - neighbor_weight) * powers[i + 1]
            neighbors = neighbor_weight * (powers[i] + powers[i + 2])
            level = own + neighbors
            ratio = min(level / threshold, np.float32(100)) ** 2
            passed = one / (one + ratio * ratio)  # falls from 1 to 0 around the threshold
            weight = one / (one + level * (one - passed))
            slope = (one - passed) * (one + four * passed)
            row_weights[i] = weight
            total += weight
            input_energy += powers[i + 1]
            output_energy += powers[i + 1] * weight * weight
            # Under a tapered window a cell shares a fifth of its power with each neighbour.
            gain += weight - (own + np.float32(0.2) * neighbors) * weight * weight * slope
        is_worse = output_energy * length * length > input_energy * max(gain, zero) ** 2
        if is_worse and input_energy > threshold * length:
            # All cells are about equally jammed, so unequal weights would only add noise.
            row_weights[:] = length / input_energy
            total = gain = output_energy = np.float32(length * length) / input_energy
        for i in range(length):
            row[2 * i] *= row_weights[i]
            row[2 * i + 1] *= row_weights[i]
        statistics[0, index] = total / length
        statistics[1, index] = output_energy * floor / length
        statistics[2, index] = max(gain, total / 2) / length
