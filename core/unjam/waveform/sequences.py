"""Generators of spreading sequences. Each returns one code per row, with chips of modulus 1.

Binary codes map bit 0 to +1. The lengths of the shift-register families are 2^degree - 1.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unjam.arrays import Array

M_SEQUENCE_DEGREES = tuple(range(2, 17))
GOLD_DEGREES = tuple(degree for degree in range(3, 17) if degree % 4)
"""No preferred pair of m-sequences exists for a degree that is a multiple of 4."""
KASAMI_DEGREES = tuple(range(4, 17, 2))


def generate_m_sequences(degree: int, code_count: int) -> Array:
    """Return the first cyclic shifts of one maximal-length sequence, of which there are M.

    >>> codes = generate_m_sequences(3, 2)
    >>> codes @ codes.T
    array([[ 7., -1.],
           [-1.,  7.]], dtype=float32)
    """
    return _get_shifts(_generate_m_sequence(degree, M_SEQUENCE_DEGREES))[:code_count].copy()


def generate_gold_codes(degree: int, code_count: int) -> Array:
    """Return the first of the M + 2 Gold codes: u, v, and u times each shift of v.

    v is u decimated by 3 for an odd degree and by 5 otherwise, which makes them a preferred pair.
    Cross-correlations are -1, -t or t - 2, where t = 2^floor((degree + 2) / 2) + 1.
    """
    u = _generate_m_sequence(degree, GOLD_DEGREES)
    v = _decimate(u, 3 if degree % 2 else 5)
    return np.vstack([u, v, u * _get_shifts(v)[:code_count]])[:code_count]


def generate_kasami_codes(degree: int, code_count: int) -> Array:
    """Return the first of the 2^(degree / 2) codes of the small Kasami set.

    They are u, and u times each distinct shift of u decimated by t = 2^(degree / 2) + 1.
    Cross-correlations are -1, -t or t - 2.
    """
    u = _generate_m_sequence(degree, KASAMI_DEGREES)
    set_size = 1 << degree // 2
    shifts = _get_shifts(_decimate(u, set_size + 1))
    return np.vstack([u, u * shifts[: min(code_count, set_size) - 1]])


def generate_random_codes(rng: np.random.Generator, length: int, code_count: int) -> Array:
    """Return codes of independent +-1 chips, redrawing any that is another or its negative."""
    if int(code_count - 1).bit_length() >= length:
        raise ValueError(f"code_count: is {code_count}; only 2^{length - 1} codes are distinct")
    bits = np.empty((0, length), np.uint8)
    while len(bits) < code_count:
        bits = np.vstack([bits, rng.integers(2, size=(code_count, length), dtype=np.uint8)])
        packed = np.packbits(bits ^ bits[:, :1], axis=1)
        first_indices = np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)[1]
        bits = bits[np.sort(first_indices)[:code_count]]
    return _to_chips(bits)


def generate_random_complex_codes(rng: np.random.Generator, length: int, code_count: int) -> Array:
    """Return codes whose chips have independent, uniformly distributed phases."""
    phases = np.float32(2 * np.pi) * rng.random((code_count, length), np.float32)
    return np.asarray(np.cos(phases) + 1j * np.sin(phases), np.complex64)


def _generate_m_sequence(degree: int, valid_degrees: tuple[int, ...]) -> Array:
    from scipy.signal import max_len_seq  # importing scipy.signal takes about half a second

    if degree not in valid_degrees:
        raise ValueError(f"degree: is {degree}; use one of {', '.join(map(str, valid_degrees))}")
    return _to_chips(max_len_seq(degree)[0])


def _to_chips(bits: Array) -> Array:
    return np.where(bits, np.float32(-1), np.float32(1))


def _decimate(sequence: Array, factor: int) -> Array:
    return sequence[np.arange(len(sequence)) * factor % len(sequence)]


def _get_shifts(sequence: Array) -> Array:
    """Return a view whose row i is `sequence` advanced cyclically by i chips."""
    return sliding_window_view(np.concatenate([sequence, sequence[:-1]]), len(sequence))
