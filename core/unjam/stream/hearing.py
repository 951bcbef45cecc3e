"""Telling, bit by bit, whether the pilot is where the track says.

The frame receiver judges a frame as a whole, and would pass one whose last few bits follow lost
samples. So it is given only the runs of bits in which the pilot is heard without a break.
"""

import numpy as np
from scipy import ndimage

from unjam.arrays import TINY, Array, square_magnitudes
from unjam.statistics import compute_chi_square_limit, compute_median
from unjam.stream.sounding import Sounding

LEAST_RUN_BITS = 8
"""Fewer bits than this say too little about lock."""

_FALSE_HEARING_RATE = 1e-3  # in one average; a run needs several in a row, and then the users too
_SUDDEN = 8.0  # times the usual change from one average to the next, which fading raises
# Noise powers more, so that noise alone does not break a pass of millions of bits. Beside a path it
# is the other users, all in one phase, so its tail is nearly that of a single real Gaussian.
_LEAST_CHANGE = 30.0
_SAME_CHANNEL = 0.3  # the cosine between neighbouring averages under which the channel has jumped


def heard_runs(sounding: Sounding, *, after_loss: bool) -> list[range]:
    """The runs of bits that hold the pilot. `after_loss` says that the bits before did not."""
    bit_count = len(sounding.energies)
    width = min(sounding.averaged_bits, bit_count)
    sums = _moving_sums(sounding.correlations[:, 2 * sounding.paths], width)
    powers = square_magnitudes(sums).sum(axis=1)
    limit = compute_chi_square_limit(2 * len(sounding.paths), _FALSE_HEARING_RATE) / 2
    missed = powers <= limit * _moving_sums(sounding.energies, width)

    lost = np.zeros(bit_count, bool)
    lost[width // 2 :][: len(missed)] = missed
    jumped = _jumps(sounding, width)
    lost[width:][: len(jumped)] |= jumped
    lost[: width // 2 + 1] |= after_loss
    # An average still hears the pilot when most of its bits do not, so keep well clear.
    lost = ndimage.maximum_filter1d(lost, width // 2 * 2 + 5)
    edges = np.flatnonzero(np.diff(np.r_[True, lost, True])).reshape(-1, 2).tolist()
    return [range(start, stop) for start, stop in edges if stop - start >= LEAST_RUN_BITS]


def _jumps(sounding: Sounding, width: int) -> Array:
    """Whether the channel changes at once, from the `width` bits before each bit to those after.

    Nothing else shows a loss that is close to a whole number of the pilot's periods.
    """
    delays = np.union1d(sounding.paths, sounding.paths[0] + np.arange(-1, 2))
    sums = _moving_sums(sounding.correlations[:, 2 * delays.clip(0, 2 * sounding.reach)], width)
    if len(sums) <= width:
        return np.zeros(0, bool)
    sizes, energies = (
        np.sqrt(square_magnitudes(sums).sum(axis=1)),
        _moving_sums(sounding.energies, width),
    )
    at_most = sizes[width:] * sizes[:-width]
    agreement = (sums[width:] * sums[:-width].conj()).real.sum(axis=1)
    change = 2 * (at_most - agreement) / (energies[width:] + energies[:-width] + TINY)
    sudden = change > _SUDDEN * compute_median(change) + _LEAST_CHANGE
    if sounding.least_bits > 1:  # without scrambling, a single hop of the codes can be as sudden
        sudden[:] = False
    return np.asarray(sudden | (agreement < _SAME_CHANNEL * at_most))


def _moving_sums(values: Array, width: int) -> Array:
    totals = np.cumsum(values, axis=0, dtype=np.result_type(values, float))
    totals[width:] -= totals[:-width].copy()
    return totals[width - 1 :]
