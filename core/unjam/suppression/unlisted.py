"""Cancellation of synchronous users that the caller did not list. They are not a jammer."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from unjam.arrays import (
    TINY,
    Array,
    Rows,
    compute_energy,
    compute_row_powers,
    get_rows,
    split_rows,
    to_indices,
)
from unjam.channel.equalizer import Equalizer
from unjam.channel.filtering import filter_rows
from unjam.statistics import DETECTION_THRESHOLD
from unjam.suppression.interface import Prediction, Suppression
from unjam.suppression.residual import Excerpt, Residual


@dataclass(frozen=True)
class UnlistedUserCanceller:
    """Hard thresholding in the code domain: subtracts significant symbols on unlisted codes."""

    def suppress(self, residual: Residual) -> Suppression:
        output = np.empty_like(residual.chips)
        for rows in split_rows(*output.shape):
            output[rows] = _cancel_unlisted_users(residual, rows)
        power = (compute_energy(residual.chips) - compute_energy(output)) / output.size
        return Suppression(self, output, unlisted_power=max(power, 0))

    def predict_output(self, residual: Residual, excerpt: Excerpt) -> Prediction:
        output = _cancel_unlisted_users(residual, excerpt.rows.ravel())
        return Prediction(compute_row_powers(output.reshape(len(excerpt.rows), -1)))


def _cancel_unlisted_users(residual: Residual, rows: Rows) -> Array:
    context = residual.context
    spreading, channel, family = context.spreading, context.channel, context.spreading.family
    indices = to_indices(rows, len(residual.chips))
    output = residual.chips[indices]
    if family.code_count > 2 * family.length:
        return output
    codes, columns = np.arange(family.code_count)[:, None], np.arange(len(indices))
    # Near zero forcing, which restores the orthogonality of the codes.
    equalizer = Equalizer.from_noise_spectrum(channel, channel.power_response + 0.03)
    equalized = spreading.descramble(equalizer.equalize(residual.chips, indices), indices)
    is_real = family.is_real and context.modulation.is_real
    components = context.modulation.to_components(
        family.correlate(equalized.real if is_real else equalized, codes)
    )
    # The lower quartile is noise while a third of the codes are unused.
    magnitudes = np.abs(components)
    quartiles = np.partition(magnitudes[0].T, len(codes) // 4)[:, len(codes) // 4]
    deviations = quartiles / np.float32(special.ndtri(0.625))
    is_active = (
        magnitudes.min(axis=0) > deviations * np.float32(np.sqrt(2 * DETECTION_THRESHOLD)) + TINY
    )
    is_active[spreading.get_codes(indices), columns] = False
    if not is_active.any():
        return output
    symbols = context.modulation.to_symbols(components * is_active)
    chips = spreading.scramble(family.combine(symbols, codes), indices)
    taps = get_rows(channel.taps, indices)
    return np.asarray(output - filter_rows(chips, columns, taps, 0, channel.is_linear))
