"""Excision in a short-time Fourier transform, with weighted overlap-add synthesis."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft

from unjam.arrays import Array, split_rows
from unjam.channel.gain import Gain, find_nearest_bins
from unjam.compiled import kernel
from unjam.suppression.excision import combine_noise_floors, excise_cells
from unjam.suppression.interface import Prediction, Suppression
from unjam.suppression.residual import Excerpt, Residual
from unjam.suppression.weighting import estimate_noise_floor


@dataclass(frozen=True)
class StftExcisor:
    """Weights the cells of windows of `length` chips that overlap by half.

    Short windows suit sweeps, longer ones hopping tones, and the longest constant tones and bands.
    """

    length: int

    def suppress(self, residual: Residual) -> Suppression:
        symbol_count, symbol_length = residual.chips.shape
        output, gains, floor = self.filter_signal(
            residual.chips.reshape(-1),
            symbol_length,
            symbol_length,
            residual.context.min_excision_power,
        )
        return Suppression(
            self,
            output.reshape(symbol_count, symbol_length),
            Gain(by_bin=gains),
            floor,
            max(symbol_length / self.length / 2, 1),
            actions=(f"weighted a {self.length}-chip short-time Fourier transform by its power",),
        )

    def predict_output(self, residual: Residual, excerpt: Excerpt) -> Prediction:
        length = residual.chips.shape[1]
        span = excerpt.rows.shape[1] * length
        # A long window covers several segments' worth of chips, so segments share one.
        step = min(max(self.length // (2 * span), 1), len(excerpt.rows))
        centres = excerpt.rows[step // 2 :: step, 0] * length + span // 2
        count = max(span // self.length, 1)
        first = np.clip(
            centres - count * self.length // 2, 0, residual.chips.size - count * self.length
        )
        starts = (first[:, None] + self.length * np.arange(count)).ravel()
        cells = self.analyze_signal(residual.chips.reshape(-1), starts).reshape(len(centres), -1)
        floor = estimate_noise_floor(cells)
        gains, powers = excise_cells(cells, floor, residual.context.min_excision_power, 0.25)
        gains = gains.reshape(len(centres), count, -1)
        symbol_gains = np.einsum("swf->sw", gains)
        # A symbol is covered by one window, or by the mean of several.
        run = excerpt.rows.shape[1]
        first_windows = np.arange(run) * count // run
        symbol_gains = np.add.reduceat(symbol_gains, first_windows, axis=1) / np.maximum(
            np.diff(first_windows, append=count), 1
        )
        gains = np.einsum("swf->sf", gains) / np.float32(count)
        shared = np.minimum(np.arange(len(excerpt.rows)) // step, len(centres) - 1)
        gains = _average_bands(gains, min(length, self.length))
        # Fewer windows are more likely to have missed a hop, which spoils the whole of one.
        powers *= 1 + 2 / len(centres) - 2 / len(excerpt.rows)
        return Prediction(powers[shared], Gain(by_bin=gains[shared]), symbol_gains[shared])

    def analyze_signal(self, signal: Array, starts: Array) -> Array:
        """Return the spectra of the windows at `starts`. The signal is zero beyond its ends."""
        windows = np.empty((len(starts), 2 * self.length), np.float32)
        _apply_windows(signal.view(np.float32), 2 * starts, _make_window(self.length), windows)
        return np.asarray(fft.fft(windows.view(np.complex64), norm="ortho", overwrite_x=True))

    def filter_signal(
        self, signal: Array, row_length: int, max_band_count: int, min_floor: float
    ) -> tuple[Array, Array, float]:
        """Return the weighted 1-D `signal`, its gain table and its noise floor.

        The table has one row per `row_length` samples, and up to `max_band_count` columns.
        """
        hop, window = self.length // 2, _make_window(self.length)
        window_count = -(-len(signal) // hop) + 1
        output = np.zeros((window_count + 1) * hop, np.complex64)
        shape = (-(-len(signal) // row_length), min(max_band_count, self.length))
        gains, floors = np.zeros(shape, np.float32), list[float]()
        cumulative = np.r_[0, np.cumsum(window[::2].astype(float) ** 2)] / 2 / row_length
        for block in split_rows(window_count, self.length):
            starts = (np.arange(block.start, block.stop) - 1) * hop
            cells = self.analyze_signal(signal, starts)
            # Windows that extend beyond the signal would lower the floor.
            first, last = np.searchsorted(starts, [0, len(signal) - self.length + 1])
            if first < last or not floors:
                floors.append(self.estimate_floor(cells[first:last] if first < last else cells))
            # Short windows are weighted in runs, which keeps the kernel's loops long.
            runs = cells.reshape(-1, math.gcd(cells.size, max(self.length, 256)))
            cell_gains = excise_cells(runs, floors[-1], min_floor, 0.25)[0].reshape(cells.shape)
            _accumulate_gains(
                _average_bands(cell_gains, shape[1]), starts, cumulative, row_length, gains
            )
            windows = fft.ifft(cells, norm="ortho", overwrite_x=True).view(np.float32)
            _add_overlapping(windows, window, output[block.start * hop :].view(np.float32))
        return output[hop : hop + len(signal)], gains, combine_noise_floors(floors)

    def estimate_floor(self, cells: Array) -> float:
        """Return the noise floor of some windows' spectra."""
        return estimate_noise_floor(cells)


def _average_bands(gains: Array, band_count: int) -> Array:
    """Average each row into bands that are centred on the bins of a shorter FFT."""
    length = gains.shape[1]
    if band_count == length:
        return gains
    bands = np.zeros((len(gains), band_count), np.float32)
    indices = find_nearest_bins(length, band_count)
    _accumulate_columns(gains, indices, bands)
    return np.asarray(bands / np.bincount(indices).astype(np.float32))


@cache
def _make_window(length: int) -> Array:
    """Return the Vorbis window at unit mean power, with each value twice: for I and for Q.

    Its squares overlap to a constant, so unit weights reconstruct the signal, and its sidelobes
    fall by 18 dB per octave, so a strong tone stays in a few bins.
    """
    sine = np.sin(np.pi * (np.arange(length) + 0.5) / length)
    return np.repeat(np.sqrt(2) * np.sin(np.pi / 2 * sine**2), 2).astype(np.float32)


@kernel("void(Array(f4, 1, 'C', readonly=True), i8[::1], f4[::1], f4[:, ::1])")
def _apply_windows(signal: Array, starts: Array, window: Array, output: Array) -> None:
    length = len(window)
    for index in range(len(starts)):
        first = min(max(-starts[index], 0), length)
        last = max(min(len(signal) - starts[index], length), first)
        if last - first < length:
            output[index] = 0
        # Unsigned indices omit the check for negative ones, which would prevent vectorization.
        offset = np.uint64(starts[index] + first)
        for i in range(np.uint64(last - first)):
            column = np.uint64(first) + np.uint64(i)
            output[index, column] = signal[offset + np.uint64(i)] * window[column]


@kernel("void(f4[:, ::1], f4[::1], f4[::1])")
def _add_overlapping(windows: Array, window: Array, signal: Array) -> None:
    for index in range(len(windows)):
        offset = np.uint64(index * len(window) // 2)
        for i in range(len(window)):
            signal[offset + np.uint64(i)] += np.float32(0.5) * windows[index, i] * window[i]


@kernel("void(f4[:, ::1], i8[::1], f4[:, ::1])")
def _accumulate_columns(values: Array, indices: Array, sums: Array) -> None:
    for row in range(len(values)):
        for i in range(len(indices)):
            sums[row, np.uint64(indices[i])] += values[row, i]


@kernel("void(f4[:, ::1], i8[::1], f8[::1], i8, f4[:, ::1])")
def _accumulate_gains(
    gains: Array, starts: Array, cumulative: Array, row_length: int, table: Array
) -> None:
    """Add each window's gains to the rows that it overlaps, weighted by its energy in them."""
    length = len(cumulative) - 1
    for index in range(len(starts)):
        start = starts[index]
        end_row = min((start + length - 1) // row_length + 1, len(table))
        for row in range(max(start, 0) // row_length, end_row):
            first = row * row_length - start
            weight = np.float32(
                cumulative[min(first + row_length, length)] - cumulative[max(first, 0)]
            )
            for band in range(table.shape[1]):
                table[row, band] += weight * gains[index, band]
