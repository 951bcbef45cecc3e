"""Spreading and despreading: between the users' symbols and the chips of a frame."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unjam.arrays import Array, Rows, to_indices
from unjam.frame import Frame
from unjam.waveform.codebook import Codebook
from unjam.waveform.codes import CodeFamily
from unjam.waveform.walsh import WalshCodes, to_natural_order


@dataclass(frozen=True, eq=False)
class Spreading:
    """Each user's signature in each symbol: its code times the scrambling.

    Symbols are (K, n), one row per user. Chips are (n, M), one row per symbol. The parameter `rows`
    selects those n of the frame's N symbols.

    Attributes:
        family: The spreading codes.
        codes: (K, N) indices into `family`, or (K, 1) if they are fixed.
        symbol_count: N.
        scrambling: One period of unit-modulus chips, or None.
        scrambling_offset: The index in `scrambling` of the frame's first chip.

    >>> Spreading(WalshCodes(4), np.array([[1]]), 2).spread(np.array([[2.0, -2.0]]))
    array([[ 1., -1.,  1., -1.],
           [-1.,  1., -1.,  1.]], dtype=float32)
    """

    family: CodeFamily
    codes: Array
    symbol_count: int
    scrambling: Array | None = None
    scrambling_offset: int = 0

    @classmethod
    def from_frame(cls, frame: Frame) -> Self:
        """Return the spreading that `frame` declares."""
        length, symbol_count = frame.samples.shape
        family = WalshCodes(length) if frame.codebook is None else Codebook(frame.codebook)
        codes = to_natural_order(frame.codes, length, frame.code_order)
        return cls(family, codes, symbol_count, frame.scrambling, frame.scrambling_offset)

    def spread(self, symbols: Array, rows: Rows = slice(None)) -> Array:
        """Return the chips that carry `symbols`."""
        return self.scramble(self.family.combine(symbols, self.get_codes(rows)), rows)

    def despread(self, chips: Array, rows: Rows = slice(None)) -> Array:
        """Return the correlation of `chips` with each user's signature."""
        return self.family.correlate(self.descramble(chips, rows), self.get_codes(rows))

    def scramble(self, chips: Array, rows: Rows = slice(None)) -> Array:
        """Multiply `chips` by the scrambling."""
        return chips if self.scrambling is None else chips * self.get_scrambling(rows)

    def descramble(self, chips: Array, rows: Rows = slice(None)) -> Array:
        """Multiply `chips` by the conjugate of the scrambling."""
        return chips if self.scrambling is None else chips * self.get_scrambling(rows).conj()

    def get_codes(self, rows: Rows) -> Array:
        """Return the (K, n) or (K, 1) code indices."""
        return self.codes if self.codes.shape[1] == 1 else self.codes[:, rows]

    def get_scrambling(self, rows: Rows) -> Array:
        """Return the (n, M) scrambling chips, as float32 if the sequence is real."""
        windows = self._scrambling_windows
        starts = to_indices(rows, self.symbol_count) * self.family.length % len(windows)
        return np.asarray(windows[starts])

    def select_symbols(self, rows: slice) -> Self:
        """Return the spreading of a contiguous part of the frame."""
        return replace(
            self,
            codes=self.get_codes(rows),
            symbol_count=rows.stop - rows.start,
            scrambling_offset=self.scrambling_offset + rows.start * self.family.length,
        )

    def find_signatures(self, max_count: int) -> Array:
        """Return the distinct signatures as rows, or no rows if there are over `max_count`."""
        if len(self.used_codes) > max_count:
            return np.zeros((0, self.family.length), np.float32)
        phases = self._scrambling_phases
        pairs = np.unique(self.codes + phases * self.family.code_count)
        rows, codes = np.divmod(
            pairs[: len(pairs) * (len(pairs) <= max_count)], self.family.code_count
        )
        return self.scramble(self.family.combine(np.ones((1, len(rows)), "f4"), codes[None]), rows)

    @cached_property
    def is_real(self) -> bool:
        """Whether every signature is real."""
        return self.family.is_real and np.isrealobj(self._scrambling_windows)

    @cached_property
    def code_period(self) -> int:
        """The number of symbols after which the code schedule repeats."""
        codes = self.codes
        for period in 1 + np.flatnonzero((codes[:, 1:] == codes[:, :1]).all(axis=0))[:64]:
            if np.array_equal(codes[:, period:], codes[:, :-period]):
                return int(period)
        return int(codes.shape[1])

    @cached_property
    def used_codes(self) -> Array:
        """The distinct values in `codes`."""
        is_used = np.zeros(self.family.code_count, bool)
        is_used[self.codes] = True
        return np.flatnonzero(is_used)

    @cached_property
    def _scrambling_phases(self) -> Array:
        """For each symbol, the first symbol whose scrambling is the same up to a phase."""
        if self.scrambling is None:
            return np.zeros(1, np.int64)
        windows, length = self._scrambling_windows[:, :64], self.family.length
        prefixes = windows[np.arange(self.symbol_count) * length % len(windows)]
        key = np.random.default_rng(0).standard_normal(prefixes.shape[1])
        hashes = np.abs(np.einsum("nm,m->n", prefixes, key)).astype(np.float32)
        _, first_rows, inverse = np.unique(hashes, return_index=True, return_inverse=True)
        return np.asarray(first_rows[inverse])

    @cached_property
    def _scrambling_windows(self) -> Array:
        """A view of the M chips that start at each chip of the part of the period in use."""
        sequence = np.ones(1) if self.scrambling is None else self.scrambling
        length = self.family.length
        count = min(len(sequence), self.symbol_count * length) + length - 1
        start = self.scrambling_offset % len(sequence)
        period = np.concatenate([sequence[start : start + count], sequence[: min(start, count)]])
        chips = np.tile(period, -(-count // len(period)))[:count]
        chips = chips.astype(np.complex64) if chips.imag.any() else chips.real.astype(np.float32)
        return sliding_window_view(chips, length)
