"""Subspace projection (the eigencanceler): for jammers that repeat a few waveforms."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from unjam.arrays import TINY, Array, compute_row_powers, split_rows, square_magnitudes
from unjam.channel.gain import Gain
from unjam.suppression.interface import Prediction, Suppression
from unjam.suppression.residual import Excerpt, Residual, SuppressionContext
from unjam.suppression.subspace import SKETCH_WIDTHS, Sketch


@dataclass(frozen=True)
class SubspaceProjector:
    """Subtracts the singular components above the noise edge.

    Attributes:
        max_width: The widest sketch to use, which bounds the rank and the cost.
        has_second_jammer: Leave the components after the last gap of 10 dB to another suppressor.
    """

    max_width: int = SKETCH_WIDTHS[-1]
    has_second_jammer: bool = False

    def suppress(self, residual: Residual) -> Suppression:
        chips, sketch = residual.chips, self._get_sketch(residual)
        if not sketch.rank:
            return Suppression(self, chips)
        subspace = (
            residual.get_subspace(sketch, 1)
            if self.has_second_jammer
            else residual.get_subspace(sketch)
        )
        rank = min(
            subspace.rank, sketch.rank if self.has_second_jammer else len(sketch.rows) * 7 // 8
        )
        # Removing a component that lies in one symbol would erase it, or hide a wrong decision.
        shared = np.flatnonzero(
            square_magnitudes(subspace.left[:, :rank]).max(axis=0, initial=0)
            < (1 + 1 / len(chips)) / 2
        )
        rank, left, right = len(shared), subspace.left.take(shared, axis=1), subspace.right[shared]
        if not rank:
            return Suppression(self, chips)
        output = np.empty_like(chips)
        for rows in split_rows(len(chips), chips.shape[1] // (1 + rank // 8) + 1):
            np.subtract(chips[rows], np.dot(left[rows], right, output[rows]), output[rows])
        # The fit follows a symbol along its row and along its signature, so both leverages count.
        by_symbol = np.maximum(1 - rank * compute_row_powers(left)[:, None], 0)
        gain = Gain(by_symbol, leverages=1 - by_symbol[:, 0]) * compute_projection_gain(
            right, residual.context
        )
        return Suppression(
            self, output, gain, actions=("subtracted a low-rank model of the jammer",)
        )

    def predict_output(self, residual: Residual, excerpt: Excerpt) -> Prediction:
        sketch = self._get_sketch(residual)
        if not sketch.rank:
            return Prediction(residual.symbol_powers[excerpt.rows].mean(axis=1))
        leverages: Array = np.full(1, sketch.rank / len(residual.chips), np.float32)
        gain = Gain(1 - leverages[None], leverages=leverages)
        powers = np.full(len(excerpt.rows), sketch.noise_powers[sketch.rank])
        if not sketch.is_resolved:  # the directions are then too inaccurate to be worth computing
            gain *= Gain(np.full((1, 1), 1 - sketch.rank / residual.chips.shape[1], np.float32))
            return Prediction(powers * gain.mean, gain)
        directions = sketch.get_directions(sketch.rank)
        gain *= compute_projection_gain(directions, residual.context)
        coordinates = square_magnitudes(residual.chips[excerpt.rows.ravel()] @ directions.conj().T)
        leverages = (coordinates @ (1 / sketch.powers[: sketch.rank])).reshape(excerpt.rows.shape)
        leverages *= gain.leverages / (leverages.mean(axis=1) @ excerpt.weights + TINY)
        return Prediction(powers * gain.mean, gain, np.maximum(1 - leverages, 0))

    def _get_sketch(self, residual: Residual) -> Sketch:
        if not self.has_second_jammer:
            return residual.get_sketch(self.max_width)
        sketch = residual.get_sketch(self.max_width, self.max_width)
        gaps = np.flatnonzero(
            sketch.powers[: sketch.rank] > 10 * sketch.powers[1 : sketch.rank + 1]
        )
        return (
            replace(sketch, rank=int(gaps[-1]) + 1)
            if len(gaps) and gaps[-1] >= sketch.rank // 3
            else sketch
        )


def compute_projection_gain(directions: Array, context: SuppressionContext) -> Gain:
    """Return 1 minus the leverage of each code, or bin, on the near-orthogonal `directions`."""
    spreading, is_blocked = context.spreading, len(context.blocked_subspace) > 0
    spectra = fft.fft(directions)
    spectra /= np.sqrt(compute_row_powers(spectra) * spectra.shape[1] + np.float32(TINY))[:, None]
    if spreading.scrambling is not None:
        leverages = square_magnitudes(spectra).sum(axis=0, keepdims=True)
        return Gain() if is_blocked else Gain(by_bin=np.maximum(1 - leverages, 0))
    family = spreading.family
    codes = (
        spreading.used_codes
        if family.code_count > 2 * family.length
        else np.arange(family.code_count)
    )
    response = context.channel.get_response(np.array([spreading.symbol_count // 2]))
    correlations = family.correlate(
        fft.ifft(spectra * response.conj(), norm="ortho"), codes[:, None]
    )
    energies = family.compute_gains(square_magnitudes(response), codes[:, None])[:, 0] + np.float32(
        TINY
    )
    by_code = np.ones((1, family.code_count), np.float32)
    by_code[0, codes] = np.maximum(1 - square_magnitudes(correlations).sum(axis=1) / energies, 0)
    if is_blocked:
        by_code[0, spreading.used_codes] = 1
    return Gain(by_code=by_code)
