"""Classification of a jammer from excerpts of its waveform.

Each feature is a fraction that is near 1 for one ideal jammer and near 0 for another, and is
compared with one half.
"""

import numpy as np
from scipy import fft

from unjam.arrays import TINY, Array, square_magnitudes
from unjam.result import JammerKind
from unjam.statistics import compute_participation

MIN_COMPONENT_FRACTION = 0.1
"""Of the jammer's power, for a second jammer to make the kind "mixed"."""

_CELL_CHIPS = 8  # long enough to average the power of noise, and short beside a pulse or a sweep


def classify_jammer(excerpts: Array, fft_length: int, *, is_low_rank: bool) -> JammerKind:
    """Return the kind of jammer in rows of equalized chips.

    Args:
        excerpts: Rows of whole symbols.
        fft_length: The length of the FFT in which to look for tones. It divides the rows' length.
        is_low_rank: Whether the jammer's singular values end in a gap.
    """
    if excerpts.shape[1] < 4 * _CELL_CHIPS:
        return "low_rank" if is_low_rank else "pulsed"
    if _is_sweep(excerpts):
        return "sweep"
    levels = _sum_cells(square_magnitudes(excerpts), 2 * _CELL_CHIPS)
    weights = levels.mean(axis=1) + TINY
    duty_cycle = np.average(compute_participation(levels), weights=weights)
    if duty_cycle < 0.5:
        background = np.average(np.quantile(levels, 1 / 3, axis=1) / weights, weights=weights)
        return "mixed" if background > MIN_COMPONENT_FRACTION else "pulsed"

    windows = excerpts.reshape(-1, fft_length)
    powers = square_magnitudes(fft.fft(windows))
    weights = powers.mean(axis=1) + TINY
    # The participation ratio of white noise's periodogram is 1/2.
    occupancy = 2 * np.average(compute_participation(powers), weights=weights)
    if occupancy > 0.5:
        return "low_rank" if is_low_rank else "band"
    # Under a Hann window a tone covers 4 bins, even if it lies between two.
    powers = square_magnitudes(fft.fft(windows * np.hanning(fft_length).astype(np.float32)))
    is_jammed = powers > powers.mean(axis=1, keepdims=True)
    pair_counts = (is_jammed & np.roll(is_jammed, 4, axis=1)).sum(axis=1)
    contiguity = np.average(pair_counts / np.maximum(is_jammed.sum(axis=1), 1), weights=weights)
    return "band" if contiguity > 0.5 else "tones"


def _is_sweep(excerpts: Array) -> bool:
    """Return whether there is one carrier at a time, whose frequency moves in one direction."""
    steps = _sum_cells(excerpts[:, 1:] * excerpts[:, :-1].conj(), _CELL_CHIPS)
    coherence = np.abs(steps).mean() / (_CELL_CHIPS * square_magnitudes(excerpts).mean() + TINY)
    if coherence**2 < 0.5:
        return False
    # A slow sweep moves measurably only between longer cells.
    return _is_monotonic(steps) or _is_monotonic(_sum_cells(steps, max(steps.shape[1] // 8, 1)))


def _is_monotonic(steps: Array) -> bool:
    """Return whether most changes of frequency have the sign of the previous one."""
    changes = np.angle(steps[:, 1:] * steps[:, :-1].conj())
    directions = np.sign(changes) * (np.abs(changes) > 1e-3)
    weights = np.abs(steps[:, 1:-1])
    is_moving = np.abs(steps.sum(axis=1)).sum() ** 2 < np.abs(steps).sum() ** 2 / 2
    is_steady = (directions[:, 1:] * directions[:, :-1] * weights).sum() > weights.sum() / 2
    return bool(is_steady and (is_moving or steps.shape[1] < 2 * _CELL_CHIPS))


def _sum_cells(values: Array, size: int) -> Array:
    count = values.shape[1] // size
    return np.asarray(values[:, : count * size].reshape(len(values), count, size).sum(axis=2))
