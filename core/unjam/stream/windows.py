"""The frame receiver's excisors, applied to samples that have not passed the matched filter.

The signal fills only part of the band here, so the floor is measured in that part: against the
floor outside it, a strong signal would pass for a jammer.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, ndimage

from unjam.arrays import TINY, Array, compute_row_powers, sample_evenly
from unjam.statistics import sample_by_importance
from unjam.stream.baseband import GAIN_STEP
from unjam.suppression.excision import PulseBlanker, estimate_chip_noise_floor
from unjam.suppression.residual import SEGMENT_CHIPS
from unjam.suppression.stft import StftExcisor
from unjam.suppression.weighting import apply_excision_weights, estimate_noise_floor

_FLOOR_SEGMENTS, _SELECTION_SEGMENTS = 16, 48
_BANDS = 16  # in which a transform's gains are kept, to tell those inside the signal's band
_LEAST_PATCHED, _PATCH_DIVISOR = 1024, 8  # a shorter frame than this ruins under a bit at a hop
_DIP = 0.8  # of the usual gain
_SEGMENT = 256  # samples at a time for which the better of two transforms is taken


@dataclass(frozen=True)
class InBand(StftExcisor):
    """An STFT whose floor is that of the bins within `band` cycles per sample of zero."""

    band: float
    known_floor: float = 0.0

    def analyze_segments(self, samples: Array, centres: Array) -> Array:
        """Return one row of whole spectra for the segment around each of `centres`."""
        count = max(SEGMENT_CHIPS // self.length, 1)
        starts = centres[:, None] + self.length * np.arange(count) - count * self.length // 2
        return self.analyze_signal(samples, starts.ravel()).reshape(len(centres), -1)

    def select_band(self, cells: Array) -> Array:
        """Return the cells in the signal's band, from rows of whole spectra."""
        edge = min(max(int(self.band * self.length), 1), self.length // 2 - 1)
        inside = np.take(cells.reshape(-1, self.length), np.arange(-edge, edge + 1), axis=1)
        return inside.reshape(len(cells), -1)

    def estimate_floor(self, cells: Array) -> float:
        return self.known_floor or super().estimate_floor(cells)


type Window = InBand | PulseBlanker


def describe_window(window: Window) -> str:
    """Return what `window` does, as a phrase."""
    if isinstance(window, InBand):
        return f"weighted a {window.length}-sample short-time Fourier transform by its power"
    return "weighted each chip by its power"


def select_transform(samples: Array, transforms: list[InBand]) -> tuple[InBand, float]:
    """Return the best of `transforms`, and the factor by which it should lower the noise."""
    segments = samples[: len(samples) // SEGMENT_CHIPS * SEGMENT_CHIPS].reshape(-1, SEGMENT_CHIPS)
    deviations = np.sqrt(compute_row_powers(segments))
    indices, weights = sample_by_importance(deviations, _SELECTION_SEGMENTS)
    centres = indices * SEGMENT_CHIPS + SEGMENT_CHIPS // 2

    def predict_deviation(transform: InBand) -> float:
        step = max(transform.length // (4 * SEGMENT_CHIPS), 1)
        subset = slice(min(step, len(centres)) // 2, None, step)
        cells = transform.select_band(transform.analyze_segments(samples, centres[subset]))
        result = apply_excision_weights(cells, estimate_noise_floor(cells), 0.25)
        return float(np.average(np.sqrt(result.powers) / result.gains, weights=weights[subset]))

    predictions = {transform: predict_deviation(transform) for transform in transforms}
    best = min(predictions, key=lambda transform: predictions[transform])
    return best, float(deviations.mean() / (predictions[best] + TINY)) ** 2


def filter_samples(window: Window, samples: Array, min_floor: float) -> tuple[Array, Array]:
    """Return the weighted samples, and the signal's gain at every `GAIN_STEP` of them."""
    half = SEGMENT_CHIPS // 2
    centres = sample_evenly(len(samples), _FLOOR_SEGMENTS).clip(half, len(samples) - half)
    if not isinstance(window, InBand):  # its floor is measured on samples a chip or more apart
        cells = samples[centres[:, None] + np.arange(-half, half, 4)]
        return _blank_pulses(samples, max(estimate_chip_noise_floor(cells), min_floor))
    cells = window.analyze_segments(samples, centres[:: 1 + window.length // SEGMENT_CHIPS // 2])
    inside = window.select_band(cells)
    window = replace(window, known_floor=max(window.estimate_floor(inside), min_floor))
    output, gains = _excise_transform(window, samples)
    if window.length >= _LEAST_PATCHED:
        _patch_hops(window, samples, output, gains)
    # The excisor corrects its gain for the signal's effect on the weights over the whole band.
    ratios = [_compute_gain_ratio(part, window.known_floor) for part in (inside, cells)]
    return output, gains * (ratios[0] / ratios[1])


def _compute_gain_ratio(cells: Array, floor: float) -> float:
    result = apply_excision_weights(cells, floor, 0.25)
    return float(result.gains.sum() / result.mean_weights.sum())


def _blank_pulses(samples: Array, floor: float) -> tuple[Array, Array]:
    cells = np.zeros((1, -(-len(samples) // GAIN_STEP) * GAIN_STEP), np.complex64)
    cells[0, : len(samples)] = samples
    result = apply_excision_weights(cells, floor, 0.25)
    gains = result.weights.reshape(-1, GAIN_STEP) @ np.ones(GAIN_STEP, np.float32)
    return cells[0, : len(samples)], gains * (float(result.gains[0]) / gains.mean())


def _excise_transform(window: InBand, samples: Array) -> tuple[Array, Array]:
    output, band_gains, _ = window.filter_signal(samples, GAIN_STEP, _BANDS, 0.0)
    is_inside = np.abs(fft.fftfreq(band_gains.shape[1])) <= window.band
    return output, band_gains @ (is_inside / is_inside.sum()).astype(np.float32)


def _patch_hops(window: InBand, samples: Array, output: Array, gains: Array) -> None:
    """A hop spoils the whole of a long frame. Use a short one there, where that does better."""
    short = replace(window, length=window.length // _PATCH_DIVISOR)
    count, steps = len(samples) // _SEGMENT, _SEGMENT // GAIN_STEP
    segments = output[: count * _SEGMENT].reshape(count, -1)
    by_segment = gains[: count * steps].reshape(count, -1)
    levels = by_segment.mean(axis=1)
    dips = levels < _DIP * np.median(levels)
    ends = window.length // 2 // _SEGMENT  # which dip too, but lie in the margins
    dips[:ends] = dips[count - ends :] = False
    near = ndimage.maximum_filter1d(dips, 4 * short.length // _SEGMENT + 3)
    for start, stop in np.flatnonzero(np.diff(np.r_[False, near, False])).reshape(-1, 2).tolist():
        other, other_gains = _excise_transform(short, samples[start * _SEGMENT : stop * _SEGMENT])
        other, other_gains = other.reshape(-1, _SEGMENT), other_gains.reshape(-1, steps)
        noises = compute_row_powers(segments[start:stop]) * other_gains.mean(axis=1) ** 2
        better = compute_row_powers(other) * levels[start:stop] ** 2 < noises
        segments[start:stop][better] = other[better]
        by_segment[start:stop][better] = other_gains[better]
