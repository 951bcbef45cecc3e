"""Spreading codes given as a table: Gold, Kasami, m-sequences or any others."""

from functools import cached_property

import numpy as np
from scipy import fft

from unjam.arrays import Array, split_rows
from unjam.waveform.codes import Transform


class Codebook:
    """The rows of a (C, M) table, scaled to unit energy, as a `CodeFamily`."""

    is_orthogonal = False

    def __init__(self, table: Array) -> None:
        self.code_count, self.length = table.shape
        self.is_real = not table.imag.any()
        rows = (table.real if self.is_real else table) / np.abs(table).max(axis=1, keepdims=True)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        self._rows = np.asarray(rows, np.float32 if self.is_real else np.complex64)

    @cached_property
    def occupied_bins(self) -> Array:
        return np.asarray(1 / np.vecdot(self._power_spectra, self._power_spectra))

    def combine(self, symbols: Array, codes: Array) -> Array:
        if codes.shape[1] == 1:
            return np.asarray(symbols.T @ self._rows[codes[:, 0]])
        chips = symbols[0, :, None] * self._rows[codes[0]]
        for user_symbols, user_codes in zip(symbols[1:], codes[1:], strict=True):
            chips += user_symbols[:, None] * self._rows[user_codes]
        return np.asarray(chips)

    def correlate(self, chips: Array, codes: Array) -> Array:
        return _correlate_rows(self._rows, codes, chips)

    def compute_cross_correlations(self, codes: Array) -> Array:
        rows = self._rows[codes.T]
        return np.asarray(rows.conj() @ rows.mT)

    def compute_gains(self, spectra: Array, codes: Array) -> Array:
        if len(spectra) == 1:
            return np.asarray((self._power_spectra @ spectra[0])[codes])
        return _correlate_rows(self._power_spectra, codes, spectra)

    def build_basis(self, codes: Array) -> tuple[Transform, Transform]:
        """Return a tight frame: K coordinates on the symbol's own codes, and M chips of the rest.

        The codes are orthonormalized symmetrically (Lowdin), which changes each the least.
        """
        whitening = np.empty((codes.shape[1], len(codes), len(codes)), self._rows.dtype)
        for columns in split_rows(codes.shape[1], len(codes) * self.length):
            powers, vectors = np.linalg.eigh(self.compute_cross_correlations(codes[:, columns]))
            scales = (powers > 1e-5) / np.sqrt(np.maximum(powers, 1e-5))
            whitening[columns] = (vectors * scales[:, None]) @ vectors.conj().mT

        def analyze_chips(chips: Array) -> Array:
            coordinates = np.matvec(whitening, self.correlate(chips, codes).T)
            rest = chips - self.combine(np.matvec(whitening, coordinates).T, codes)
            return np.hstack([coordinates, rest])

        def synthesize_chips(coefficients: Array) -> Array:
            coordinates, rest = coefficients[:, : len(codes)], coefficients[:, len(codes) :]
            coordinates = coordinates - np.matvec(whitening, self.correlate(rest, codes).T)
            return np.asarray(rest + self.combine(np.matvec(whitening, coordinates).T, codes))

        return analyze_chips, synthesize_chips

    @cached_property
    def _power_spectra(self) -> Array:
        return np.asarray(np.abs(fft.fft(self._rows, norm="ortho")) ** 2)


def _correlate_rows(table: Array, codes: Array, rows: Array) -> Array:
    if codes.shape[1] == 1:
        return np.asarray(table[codes[:, 0]].conj() @ rows.T)
    return np.stack([np.vecdot(table[user_codes], rows) for user_codes in codes])
