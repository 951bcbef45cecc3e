"""Walsh codes: their three numberings, and the fast Walsh-Hadamard transform."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from unjam.arrays import Array
from unjam.compiled import kernel
from unjam.validation import CodeOrder
from unjam.waveform.codes import Transform


@dataclass(frozen=True)
class WalshCodes:
    """The rows of Sylvester's Hadamard matrix of order `length`, as a `CodeFamily`."""

    length: int
    is_real = True
    is_orthogonal = True

    @property
    def code_count(self) -> int:
        return self.length

    @property
    def occupied_bins(self) -> Array:
        return _count_occupied_bins(self.length)

    def combine(self, symbols: Array, codes: Array) -> Array:
        coefficients = np.zeros((symbols.shape[1], self.length), symbols.dtype)
        coefficients.reshape(-1)[_flatten_indices(codes, coefficients)] = symbols
        return transform_walsh(coefficients)

    def correlate(self, chips: Array, codes: Array) -> Array:
        coefficients = transform_walsh(chips)
        return coefficients.take(_flatten_indices(codes, coefficients))

    def compute_cross_correlations(self, codes: Array) -> Array:
        return np.asarray(codes.T[:, :, None] == codes.T[:, None, :], np.float32)

    def compute_gains(self, spectra: Array, codes: Array) -> Array:
        gains = _sum_over_code_spectra(spectra, _compute_spectral_factors(self.length))
        return gains.take(_flatten_indices(codes, gains))

    def build_basis(self, codes: Array) -> tuple[Transform, Transform]:
        return transform_walsh, transform_walsh


def to_natural_order(codes: Array, length: int, order: CodeOrder) -> Array:
    """Return the rows of Sylvester's Hadamard matrix that `codes` denote in `order`.

    OVSF indices are the natural ones with their bits reversed. Sequency indices count a code's
    sign changes, and their Gray code is the OVSF index.

    >>> to_natural_order(np.arange(8), 8, "sequency")
    array([0, 4, 6, 2, 3, 7, 5, 1])
    """
    if order == "natural":
        return codes
    ovsf = codes ^ (codes >> 1) if order == "sequency" else codes
    return np.asarray(_compute_bit_reversal(length)[ovsf], codes.dtype)


def transform_walsh(rows: Array) -> Array:
    """Multiply real or complex rows by the orthonormal Hadamard matrix, its own inverse.

    >>> transform_walsh(np.array([[1.0, -1.0, 1.0, -1.0]]))
    array([[0., 2., 0., 0.]], dtype=float32)
    """
    if np.iscomplexobj(rows):
        result = np.empty(rows.shape, np.complex64)
        result.real, result.imag = transform_walsh(rows.real), transform_walsh(rows.imag)
        return result
    length = rows.shape[-1]
    source = np.ascontiguousarray(rows, np.float32).reshape(-1, length)
    result = np.empty(rows.shape, np.float32)
    _transform_rows(source, result.reshape(-1, length), length.bit_length() - 1)
    return result


def _flatten_indices(codes: Array, table: Array) -> Array:
    """Return the flat index of each code in a `table` with one row per symbol, or a single row."""
    return np.asarray(codes + np.arange(0, table.size, table.shape[1]))


@cache
def _count_occupied_bins(length: int) -> Array:
    squared_factors = _compute_spectral_factors(length) ** 2
    return np.asarray(1 / _sum_over_code_spectra(np.ones((1, length)), squared_factors)[0])


def _sum_over_code_spectra(weights: Array, factors: Array) -> Array:
    result = np.array(weights, np.float32, order="C")
    _sum_products(result, factors, _compute_bit_reversal(weights.shape[-1]))
    return result


@cache
def _compute_spectral_factors(length: int) -> Array:
    """A code's power spectrum has one factor (1 +- cos(2 pi f 2^b / M)) / 2 per bit b of its index.

    The sums over all M codes' spectra therefore take M log M steps.
    """
    bits = np.arange(length.bit_length() - 1)[:, None]
    cosines = np.cos(2 * np.pi * (np.arange(length // 2) >> bits << bits) / length)
    return np.asarray(np.stack([1 + cosines, 1 - cosines], axis=1) / 2, np.float32)


@cache
def _compute_bit_reversal(length: int) -> Array:
    indices = np.zeros(1, np.uint32)
    while len(indices) < length:
        indices = np.concatenate([2 * indices, 2 * indices + 1])
    return indices


# Both transforms use Pease's ordering, in which every pass is the same long, vectorizable loop.
@kernel("void(Array(f4, 1, 'C', readonly=True), f4[::1], f4)")
def _apply_butterflies(source: Array, target: Array, scale: float) -> None:
    upper = source[len(source) // 2 :]
    for i in range(len(upper)):
        low, high = source[i] * scale, upper[i] * scale
        target[2 * i], target[2 * i + 1] = low + high, low - high


@kernel("void(Array(f4, 2, 'C', readonly=True), f4[:, ::1], i8)")
def _transform_rows(rows: Array, result: Array, pass_count: int) -> None:
    scratch = np.empty(rows.shape[1], np.float32)
    scale = rows.shape[1] ** -0.5
    for index in range(len(rows)):
        row = result[index]
        _apply_butterflies(rows[index], row if pass_count % 2 else scratch, scale)
        if not pass_count % 2:
            _apply_butterflies(scratch, row, 1.0)
        for _ in range((pass_count - 1) // 2):
            _apply_butterflies(row, scratch, 1.0)
            _apply_butterflies(scratch, row, 1.0)


@kernel("void(f4[::1], f4[::1], f4[::1], f4[::1])")
def _apply_weighted_butterflies(source: Array, target: Array, plus: Array, minus: Array) -> None:
    upper = source[len(source) // 2 :]
    for i in range(len(upper)):
        low, high, even, odd = source[i], upper[i], plus[i], minus[i]
        target[2 * i], target[2 * i + 1] = low * even + high * odd, low * odd + high * even


@kernel("void(f4[:, ::1], f4[:, :, ::1], u4[::1])")
def _sum_products(rows: Array, factors: Array, bit_reversal: Array) -> None:
    scratch = np.empty((2, rows.shape[1]), np.float32)
    for index in range(len(rows)):
        row = rows[index]
        _apply_weighted_butterflies(row, scratch[0], factors[0, 0], factors[0, 1])
        for bit in range(1, len(factors)):
            source, target = scratch[(bit - 1) % 2], scratch[bit % 2]
            _apply_weighted_butterflies(source, target, factors[bit, 0], factors[bit, 1])
        sums = scratch[(len(factors) - 1) % 2]
        for i in range(len(row)):
            row[i] = sums[bit_reversal[i]]
