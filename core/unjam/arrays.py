"""The array type that signatures use, and the small array operations that every stage needs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Rows = slice | Array

DECIBEL_LIMIT = 200.0
"""Ratios are reported within plus or minus this, so that silence is still a finite number."""

TINY = 1e-20
"""Keeps a ratio of single-precision powers finite when the frame is silent."""

BLOCK_SAMPLES = 1 << 16
"""The number of samples that stay in the L2 cache between two operations."""

# glibc returns freed memory to the system, and faults it in again for the next frame, unless it
# has seen a block this large freed. That costs a third of an easy frame's time.
np.empty((32 << 20) - (64 << 10), np.uint8)


def to_decibels(power: Array | float, reference: Array | float = 1.0) -> Array:
    """Return 10 log10(power / reference), finite for any arguments.

    >>> float(to_decibels(100.0)), float(to_decibels(0.0, 0.0))
    (20.0, -200.0)
    """
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        level = 10 * np.log10(np.divide(power, reference, dtype=np.float64))
    return np.asarray(np.nan_to_num(level, nan=-DECIBEL_LIMIT).clip(-DECIBEL_LIMIT, DECIBEL_LIMIT))


def square_magnitudes(values: Array) -> Array:
    """Return the squared magnitude of each entry."""
    if np.iscomplexobj(values):
        return np.asarray(values.real**2 + values.imag**2)
    return values**2


def compute_energy(values: Array) -> float:
    """Return the sum of the squared magnitudes."""
    return float(np.vdot(values, values).real)


def compute_row_powers(values: Array) -> Array:
    """Return the mean squared magnitude of each row of a single-precision matrix."""
    parts = np.ascontiguousarray(values).view(np.float32)
    # BLAS is called once per row, which only pays for long rows.
    energies = (
        np.vecdot(parts, parts) if parts.shape[1] > 32 else np.einsum("ij,ij->i", parts, parts)
    )
    return np.asarray(energies / np.float32(values.shape[1]))


def compute_column_powers(values: Array) -> Array:
    """Return the mean squared magnitude of each column of a complex64 matrix."""
    parts = np.ascontiguousarray(values).view(np.float32)
    energies = np.einsum("ij,ij->j", parts, parts)
    return np.asarray((energies[::2] + energies[1::2]) / np.float32(len(values)))


def split_rows(row_count: int, row_length: int) -> Iterator[slice]:
    """Yield consecutive blocks of rows of about `BLOCK_SAMPLES` entries.

    >>> list(split_rows(20, 1 << 12))
    [slice(0, 16, None), slice(16, 20, None)]
    """
    step = max(BLOCK_SAMPLES // row_length, 1)
    for start in range(0, row_count, step):
        yield slice(start, min(start + step, row_count))


def get_rows(table: Array, rows: Rows) -> Array:
    """Return `rows` of a table that has either one row per symbol or a single shared row."""
    return table if len(table) == 1 else table[rows]


def to_indices(rows: Rows, row_count: int) -> Array:
    """Return `rows` as an array of indices."""
    return np.arange(*rows.indices(row_count)) if isinstance(rows, slice) else rows


def sample_evenly(row_count: int, max_count: int) -> Array:
    """Return at most `max_count` evenly spaced row indices.

    >>> sample_evenly(10, 3), sample_evenly(2, 3)
    (array([1, 5, 8]), array([0, 1]))
    """
    count = min(max_count, row_count)
    return np.asarray((2 * np.arange(count) + 1) * row_count // (2 * count))


def sample_excerpt(row_count: int, row_length: int) -> Array:
    """Return evenly spaced row indices that cover half a block, and at least 8 rows."""
    return sample_evenly(row_count, max(BLOCK_SAMPLES // 2 // row_length, 8))
