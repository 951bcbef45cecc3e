"""FIR filtering of chips that are stored one symbol per row."""

import numpy as np
from scipy import fft

from unjam.arrays import Array
from unjam.compiled import kernel

_MAX_DIRECT_TAPS = 48  # beyond this, fast convolution takes less time than the direct form


def filter_rows(
    chips: Array,
    rows: Array,
    taps: Array,
    first_lag: int,
    is_linear: bool,
    *,
    is_real: bool = False,
) -> Array:
    """Return `rows` of y[m] = sum_l taps[l] x[m - first_lag - l], in single precision.

    Args:
        chips: x, shape (N, M), real or complex.
        rows: The indices of the rows to compute.
        taps: One row of taps, or one for each of `rows`.
        first_lag: The delay of the first tap; negative for a non-causal filter.
        is_linear: Rows continue into their neighbours, and x is zero outside `chips`. Otherwise
            each row is convolved circularly.
        is_real: Return only the real part.
    """
    chips = np.ascontiguousarray(chips, np.complex64 if np.iscomplexobj(chips) else np.float32)
    taps = np.ascontiguousarray(taps, np.complex64)
    length, tap_count = chips.shape[1], taps.shape[1]
    history = first_lag + tap_count - 1
    if tap_count <= _MAX_DIRECT_TAPS:
        output: Array = np.empty((len(rows), length), np.float32 if is_real else np.complex64)
        _convolve_rows(chips.view("f4"), length, rows, taps, history, is_linear, output.view("f4"))
        return output
    if is_linear:
        size = fft.next_fast_len(length + tap_count - 1)
        indices = rows[:, None] * length + np.arange(-history, size - history)
        padded = chips.take(indices, mode="clip") * ((indices >= 0) & (indices < chips.size))
        output = fft.ifft(fft.fft(padded) * fft.fft(taps, size))[:, tap_count - 1 :][:, :length]
    else:
        output = fft.ifft(fft.fft(chips[rows]) * compute_response(taps, length, first_lag))
    return np.ascontiguousarray(output.real if is_real else output)


def compute_response(taps: Array, bin_count: int, first_lag: int = 0) -> Array:
    """Return the frequency response of each row of `taps`, which may be longer than the FFT."""
    folded = np.zeros((len(taps), bin_count), np.complex64)
    for start in range(0, taps.shape[1], bin_count):
        part = taps[:, start : start + bin_count]
        folded[:, (first_lag + np.arange(part.shape[1])) % bin_count] += part
    return np.asarray(fft.fft(folded, overwrite_x=True))


# The kernels take complex numbers as pairs of floats. Their unsigned indices omit the check for
# negative ones, which would prevent vectorization.
@kernel("void(Array(f4, 2, 'C', readonly=True), i8, i8, i8, b1, f4[:, ::1])")
def _load_row(
    chips: Array, length: int, row: int, start: int, is_linear: bool, parts: Array
) -> None:
    """Copy the chips from index `start` of `row` on, with one row of `parts` per component."""
    loaded = 0
    while loaded < parts.shape[1]:
        shift, first = divmod(start + loaded, length)
        source, count = row + shift * is_linear, min(length - first, parts.shape[1] - loaded)
        scale = np.float32(0 <= source < len(chips))
        source = min(max(source, 0), len(chips) - 1)
        if len(parts) == 1:
            for i in range(count):
                parts[0, np.uint64(loaded + i)] = scale * chips[source, np.uint64(first + i)]
        else:
            for i in range(count):
                index, target = np.uint64(2 * (first + i)), np.uint64(loaded + i)
                parts[0, target] = scale * chips[source, index]
                parts[1, target] = scale * chips[source, index + np.uint64(1)]
        loaded += count


@kernel(
    "void(Array(f4, 2, 'C', readonly=True), i8, i8[::1], Array(c8, 2, 'C', readonly=True), i8, b1, "
    "f4[:, ::1])"
)
def _convolve_rows(
    chips: Array,
    length: int,
    rows: Array,
    taps: Array,
    history: int,
    is_linear: bool,
    output: Array,
) -> None:
    """Run one real filter from each component of the input to each component of the output."""
    tap_count = taps.shape[1]
    weights = np.zeros((2, 2, -(-tap_count // 6) * 6), np.float32)  # six taps in each pass
    parts = np.empty((chips.shape[1] // length, length + weights.shape[2] - 1), np.float32)
    sums = np.empty((output.shape[1] // length, length), np.float32)
    for index in range(len(rows)):
        for lag in range(tap_count if index < len(taps) else 0):
            tap = taps[index, tap_count - 1 - lag]
            weights[0, 0, lag] = weights[1, 1, lag] = tap.real
            weights[0, 1, lag], weights[1, 0, lag] = -tap.imag, tap.imag
        _load_row(chips, length, rows[index], -history, is_linear, parts)
        for target in range(len(sums)):
            for i in range(length):
                sums[target, i] = 0
            for part in range(len(parts)):
                for lag in range(0, weights.shape[2], 6):
                    a, b = weights[target, part, lag], weights[target, part, lag + 1]
                    c, d = weights[target, part, lag + 2], weights[target, part, lag + 3]
                    e, f = weights[target, part, lag + 4], weights[target, part, lag + 5]
                    for i in range(length):
                        sums[target, i] += (
                            a * parts[part, np.uint64(i + lag)]
                            + b * parts[part, np.uint64(i + lag + 1)]
                            + c * parts[part, np.uint64(i + lag + 2)]
                            + d * parts[part, np.uint64(i + lag + 3)]
                            + e * parts[part, np.uint64(i + lag + 4)]
                            + f * parts[part, np.uint64(i + lag + 5)]
                        )
        if len(sums) == 1:
            for i in range(length):
                output[index, i] = sums[0, i]
        else:
            for i in range(length):
                output[index, 2 * i], output[index, 2 * i + 1] = sums[0, i], sums[1, i]
