"""Subtraction of the mean symbol: for a DC offset, and tones at multiples of the symbol rate."""

from dataclasses import dataclass

import numpy as np

from unjam.arrays import Array, compute_row_powers, split_rows
from unjam.channel.gain import Gain
from unjam.suppression.interface import NoSuppression, Prediction, Suppression
from unjam.suppression.residual import Excerpt, Residual


@dataclass(frozen=True)
class MeanCanceller:
    """Removes what is the same in every symbol, even if it lies wholly on a user's fixed code."""

    def suppress(self, residual: Residual) -> Suppression:
        actions = ("subtracted the mean symbol",)
        chips = residual.chips
        return Suppression(
            self, chips - _compute_mean(chips), _compute_gain(len(chips)), actions=actions
        )

    def predict_output(self, residual: Residual, excerpt: Excerpt) -> Prediction:
        chips = residual.chips[excerpt.rows.ravel()]
        gain = _compute_gain(len(residual.chips))
        # An uncancelled user with constant data on a repeating signature is a mean too.
        context = residual.context
        if len(chips) < 4 or (context.has_uncancelled_users and context.spreading.code_period == 1):
            return NoSuppression().predict_output(residual, excerpt)
        powers = compute_row_powers((chips - _compute_mean(chips)).reshape(len(excerpt.rows), -1))
        return Prediction(powers * (gain.mean * len(chips) / (len(chips) - 1)), gain)


def _compute_mean(chips: Array) -> Array:
    """Add the blocks in double precision, since the offset may be far above the noise."""
    sums = sum(
        (np.ones(rows.stop - rows.start, np.complex64) @ chips[rows]).astype(complex)
        for rows in split_rows(*chips.shape)
    )
    return np.asarray(sums / len(chips), np.complex64)


def _compute_gain(symbol_count: int) -> Gain:
    leverages = np.full(1, 1 / symbol_count, np.float32)
    return Gain(1 - leverages[None], leverages=leverages)
