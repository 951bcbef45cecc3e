"""The symbols at which a jammer's spectrum changes."""

import numpy as np
from scipy import fft, ndimage

from unjam.arrays import TINY, Array, split_rows
from unjam.compiled import kernel
from unjam.suppression.weighting import EXCISION_THRESHOLD


def find_hops(chips: Array, symbol_powers: Array, noise_power: float) -> Array:
    """Return the int32 indices of the symbols whose jammer differs from the previous symbol's.

    The distance between two power spectra is 0 if they are equal, 1/2 between independent noises
    and 1 between different tones. A hop is more than half of the smaller change.
    """
    # A symbol that is collinear with the previous one has the same spectrum, and needs no FFT.
    length, energies = chips.shape[1], symbol_powers * chips.shape[1]
    correlations = np.abs(np.vecdot(chips[1:], chips[:-1]))
    is_changed = np.r_[False, correlations < (1 - 1 / 32) * np.maximum(energies[1:], energies[:-1])]
    indices = np.flatnonzero(ndimage.maximum_filter1d(is_changed, 3))
    symbol_count = len(indices)
    products, history = np.zeros((3, symbol_count), np.float32), np.zeros((3, length), np.float32)
    for rows in split_rows(symbol_count, length):
        spectra = fft.fft(chips[indices[rows]], norm="ortho").view(np.float32)
        _correlate_spectra(spectra, rows.start, 1 / (noise_power + TINY), history, products)
    products += length  # keeps two symbols without a jammer alike
    adjacent, across = np.zeros((2, symbol_count))
    for gap, distances in ((1, adjacent), (2, across)):
        distances[gap:] = 1 - 2 * products[gap, gap:] / (products[0, gap:] + products[0, :-gap])
    is_hop = adjacent > 1 / 4
    # A hop inside a symbol shows as two smaller steps, and as a whole one across that symbol.
    is_hop[1:-1] |= (across[2:] > 1 / 2) & ~is_hop[2:]
    return np.asarray(indices[is_hop & is_changed[indices]], np.int32)


@kernel("void(f4[:, ::1], i8, f4, f4[:, ::1], f4[:, ::1])")
def _correlate_spectra(
    spectra: Array, first_row: int, scale: float, history: Array, products: Array
) -> None:
    """Set products[gap, n] to the inner product of the jammer's powers in symbols n and n - gap."""
    threshold = np.float32(EXCISION_THRESHOLD)
    for index in range(len(spectra)):
        row = first_row + index
        current, previous, earlier = (
            history[row % 3],
            history[(row + 2) % 3],
            history[(row + 1) % 3],
        )
        for i in range(len(current)):
            power = (spectra[index, 2 * i] ** 2 + spectra[index, 2 * i + 1] ** 2) * scale
            current[i] = min(max(power - threshold, np.float32(0)), np.float32(1e15))
        same = near = far = np.float32(0)
        for i in range(len(current)):
            same += current[i] * current[i]
            near += current[i] * previous[i]
            far += current[i] * earlier[i]
        products[0, row], products[1, row], products[2, row] = same, near, far
