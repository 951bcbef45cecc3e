"""What the downlink does to the users' chips: multipath, fading and a carrier offset."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from unjam.arrays import (
    TINY,
    Array,
    Rows,
    compute_row_powers,
    get_rows,
    sample_excerpt,
    square_magnitudes,
    to_indices,
)
from unjam.channel.filtering import compute_response, filter_rows
from unjam.waveform.spreading import Spreading


@dataclass(frozen=True, eq=False)
class Channel:
    """A chip-spaced tapped delay line whose taps may change from symbol to symbol.

    Attributes:
        chips_per_symbol: M.
        taps: (1, L) complex64, or (N, L) if they fade. Their mean energy is 1.
        carrier_offset: In cycles per chip, with zero phase at mid-frame. It is removed from the
            samples before anything else is applied.
        is_linear: Echoes extend into the next symbol. In the paper's circulant channel they wrap.
        is_acquired: The taps were estimated from the pilot, so their sign is not ambiguous.
    """

    chips_per_symbol: int
    taps: Array
    carrier_offset: float = 0.0
    is_linear: bool = False
    is_acquired: bool = False

    @cached_property
    def power_response(self) -> Array:
        """The mean of |H(f)|^2 over the frame, on the M FFT bins."""
        taps = self.taps[sample_excerpt(len(self.taps), self.chips_per_symbol)]
        response = compute_response(taps, self.chips_per_symbol)
        return np.asarray(square_magnitudes(response).mean(axis=0) + np.float32(TINY))

    @cached_property
    def isi_fraction(self) -> float:
        """The fraction of a symbol's energy that arrives after the symbol's end."""
        powers = square_magnitudes(self.taps[len(self.taps) // 2])
        return float(powers @ np.arange(len(powers))) / self.chips_per_symbol

    def get_response(self, rows: Rows) -> Array:
        """Return H(f) on the M FFT bins, with one row or one for each of `rows`."""
        return compute_response(get_rows(self.taps, rows), self.chips_per_symbol)

    def select_symbols(self, rows: Rows) -> Self:
        """Return the channel of some of the symbols."""
        return replace(self, taps=get_rows(self.taps, rows))

    def reconstruct(self, spreading: Spreading, symbols: Array, rows: Rows) -> Array:
        """Return `rows` of H S, for the (K, N) `symbols` of the whole frame."""
        indices = inputs = to_indices(rows, spreading.symbol_count)
        if self.is_linear:
            inputs = np.union1d(indices, np.maximum(indices - 1, 0))
        chips = spreading.spread(symbols[:, inputs], inputs)
        taps = get_rows(self.taps, rows)
        return filter_rows(chips, np.searchsorted(inputs, indices), taps, 0, self.is_linear)


def normalize_taps(taps: Array) -> Array:
    """Return (L,) or (N, L) taps as complex64 rows of unit mean energy."""
    rows = np.atleast_2d(taps / np.abs(taps).max()).astype(np.complex64, copy=False)
    rows /= np.float32(np.linalg.norm(rows) / np.sqrt(len(rows)))
    return np.asarray(rows)


def is_close_to_taps(channel: Channel, taps: Array | None) -> bool:
    """Return whether `channel` stays within 45 degrees of the (1, L) `taps` of unit energy."""
    if taps is None:
        return False
    count = min(taps.shape[1], channel.taps.shape[1])
    correlations = channel.taps[:, :count] @ taps[0, :count].conj()
    norms = np.sqrt(compute_row_powers(channel.taps) * channel.taps.shape[1])
    return bool((correlations.real > norms * 0.5**0.5).all())


def compute_carrier(offset: float, count: int, step: int = 1) -> Array:
    """Return `count` phasors that are `step` chips apart, with zero phase at their centre."""
    cycles = offset * step * (np.arange(count) - (count - 1) / 2)
    return np.asarray(np.exp(2j * np.pi * (cycles % 1).astype(np.float32)))


def rotate_carrier(chips: Array, offset: float) -> None:
    """Apply a carrier offset of `offset` cycles per chip to (N, M) `chips`, in place."""
    if offset:
        chips *= compute_carrier(offset, len(chips), chips.shape[1])[:, None]
        chips *= compute_carrier(offset, chips.shape[1])
