"""The fraction of the users' signal that survives jammer suppression."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial

import numpy as np

from unjam.arrays import TINY, Array, Rows, get_rows
from unjam.waveform.spreading import Spreading

_make_unit_table = partial(np.ones, (1, 1), np.float32)


@dataclass(frozen=True, eq=False)
class Gain:
    """The amplitude gain of a weak signal, as a product of three tables. Any axis may have size 1.

    Attributes:
        by_symbol: (N, 1), a loss that is the same at every frequency.
        by_bin: (N, F), with one column per bin of an FFT of length F <= M. A single entry is 1.
        by_code: (1, C), with one column per code of the family.
        leverages: (N,) the part of each symbol's loss that is mixed into other symbols.
    """

    by_symbol: Array = field(default_factory=_make_unit_table)
    by_bin: Array = field(default_factory=_make_unit_table)
    by_code: Array = field(default_factory=_make_unit_table)
    leverages: Array = field(default_factory=partial(np.zeros, 1, np.float32))

    def __mul__(self, other: Gain) -> Gain:
        first, second = sorted((self.by_bin, other.by_bin), key=np.size)
        if first.size > 1:
            band_count = max(first.shape[1], second.shape[1])
            second = expand_bands(first, band_count) * expand_bands(second, band_count)
        return Gain(
            self.by_symbol * other.by_symbol,
            second,
            self.by_code * other.by_code,
            self.leverages + other.leverages,
        )

    @cached_property
    def symbol_means(self) -> Array:
        """The mean gain of each symbol, shape (N,) or (1,)."""
        means = self.by_symbol[:, 0] * self.by_bin.sum(axis=1)
        means *= self.by_code.sum() / (self.by_code.size * self.by_bin.shape[1])
        return np.asarray(means + np.float32(TINY))

    @cached_property
    def mean(self) -> float:
        """The mean gain of the frame."""
        return float(self.symbol_means.mean())

    def select_symbols(self, rows: Rows) -> Gain:
        """Return the gain of `rows`. If `rows` is a matrix, average over its second axis."""
        by_symbol, by_bin = (get_rows(table, rows) for table in (self.by_symbol, self.by_bin))
        by_symbol, by_bin = (t.mean(axis=1) if t.ndim > 2 else t for t in (by_symbol, by_bin))
        return Gain(by_symbol, by_bin, self.by_code, get_rows(self.leverages, rows))

    def compute_code_gains(self, spreading: Spreading, codes: Array, spectra: Array) -> Array:
        """Return the gain of each entry of (K, n) or (K, 1) `codes`.

        `spectra` is `by_bin`, times any filter's passband. Scrambling spreads every code evenly
        over the band. An unscrambled code has its own spectrum, and a Walsh code's is a few bins.
        """
        if spreading.scrambling is None and spectra.shape[1] > 1:
            gains = spreading.family.compute_gains(
                expand_bands(spectra, spreading.family.length), codes
            )
        else:
            gains = np.ones(codes.shape, np.float32) * spectra.mean(axis=1)
        code_gains = self.by_code[0, codes] if self.by_code.size > 1 else self.by_code
        return np.asarray(np.maximum(gains * code_gains * self.by_symbol.T, np.float32(1e-6)))


def expand_bands(gains: Array, bin_count: int) -> Array:
    """Return a table with `bin_count` columns, each from the band that contains its frequency."""
    if gains.shape[1] == bin_count:
        return gains
    return gains.take(find_nearest_bins(bin_count, gains.shape[1]), axis=1)


@lru_cache(64)
def find_nearest_bins(length: int, other_length: int) -> Array:
    """Return, for each bin of an FFT of `length`, the nearest bin of one of `other_length`."""
    return np.asarray((np.arange(length) * other_length + length // 2) // length % other_length)
