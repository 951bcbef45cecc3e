"""Excision in domains that follow the symbols: single chips, or each symbol's FFT bins."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from unjam.arrays import Array, split_rows
from unjam.channel.gain import Gain
from unjam.suppression.interface import Prediction, Suppression
from unjam.suppression.residual import SEGMENT_CHIPS, Excerpt, Residual
from unjam.suppression.weighting import apply_excision_weights, estimate_noise_floor


@dataclass(frozen=True)
class PulseBlanker:
    """Weights each chip by its power: for pulses."""

    def suppress(self, residual: Residual) -> Suppression:
        output, floors = residual.chips.copy(), []
        gains = np.empty((len(output), 1), np.float32)
        for rows in split_rows(*output.shape):
            floors.append(estimate_chip_noise_floor(output[rows]))
            cell_gains = excise_cells(
                output[rows], floors[-1], residual.context.min_excision_power, 0.25
            )[0]
            gains[rows, 0] = np.einsum("nm->n", cell_gains) / output.shape[1]
        actions = ("weighted each chip by its power",)
        floor = combine_noise_floors(floors)
        return Suppression(self, output, Gain(gains), floor, output.shape[1], actions=actions)

    def predict_output(self, residual: Residual, excerpt: Excerpt) -> Prediction:
        cells = residual.chips[excerpt.rows].reshape(len(excerpt.rows), -1)
        gains, powers = excise_cells(
            cells, estimate_chip_noise_floor(cells), residual.context.min_excision_power, 0.25
        )
        symbol_gains = gains.reshape(*excerpt.rows.shape, -1).mean(axis=2)
        return Prediction(powers, Gain(symbol_gains.mean(axis=1, keepdims=True)), symbol_gains)


@dataclass(frozen=True)
class FftExcisor:
    """Weights each bin of each symbol's FFT: for tones on that grid, however fast they hop."""

    def suppress(self, residual: Residual) -> Suppression:
        output, floors = np.empty_like(residual.chips), []
        gains = np.empty(output.shape, np.float32)
        for rows in split_rows(*output.shape):
            cells = fft.fft(residual.chips[rows], norm="ortho")
            floors.append(estimate_noise_floor(cells))
            gains[rows] = excise_cells(cells, floors[-1], residual.context.min_excision_power, 0)[0]
            output[rows] = fft.ifft(cells, norm="ortho", overwrite_x=True)
        actions = ("weighted each symbol's FFT bins by their power",)
        floor = combine_noise_floors(floors)
        return Suppression(self, output, Gain(by_bin=gains), floor, 1, actions=actions)

    def predict_output(self, residual: Residual, excerpt: Excerpt) -> Prediction:
        spectra = fft.fft(residual.chips[excerpt.rows], norm="ortho", overwrite_x=True)
        cells = spectra.reshape(len(spectra), -1)
        gains, powers = excise_cells(
            cells, estimate_noise_floor(cells), residual.context.min_excision_power, 0
        )
        gains = gains.reshape(spectra.shape)
        return Prediction(powers, Gain(by_bin=gains.mean(axis=1)), gains.mean(axis=2))


def excise_cells(
    cells: Array, floor: float, min_floor: float, neighbor_weight: float
) -> tuple[Array, Array]:
    """Weight `cells` in place. Return the signal gain of each, and the output power of each row."""
    floor = max(floor, min_floor)
    result = apply_excision_weights(cells, floor, neighbor_weight)
    gains = result.weights
    gains *= (result.gains / result.mean_weights)[:, None]
    return gains, result.powers


def estimate_chip_noise_floor(chips: Array) -> float:
    """Return the noise floor of time-domain samples, which may be real.

    One sample plus j times the next is circularly symmetric even then.
    """
    flat = chips.reshape(-1)
    pairs = flat[: len(flat) // 2 * 2].reshape(-1, 2)[:: len(flat) // (4 * SEGMENT_CHIPS) | 1]
    return estimate_noise_floor(pairs[:, 0] + 1j * pairs[:, 1]) / 2


def combine_noise_floors(floors: list[float]) -> float:
    """Return a frame's noise floor from those of its blocks, some of which a jammer may fill."""
    quartile = sorted(floors)[len(floors) // 4]
    return float(np.mean([floor for floor in floors if quartile / 2 <= floor <= 2 * quartile]))
