"""Two suppressors together, for a sum of two jammers."""

from dataclasses import dataclass, field, replace

import numpy as np

from unjam.arrays import Array, compute_energy, split_rows
from unjam.suppression.interface import Prediction, Suppression, Suppressor
from unjam.suppression.residual import Excerpt, Residual

MAX_PASSES = 8


@dataclass(frozen=True)
class SuppressorChain:
    """Backfitting: each suppressor is fitted in turn to the residual minus the other's estimate.

    Robust PCA alternates between its low-rank and sparse parts in the same way.

    Attributes:
        first: The suppressor for the jammer that lasts longer.
        second: The suppressor for what `first` leaves.
        second_jammer: An (N, M) estimate of the second jammer to start from.
    """

    first: Suppressor
    second: Suppressor
    second_jammer: Array | None = field(default=None, compare=False, repr=False)

    def suppress(self, residual: Residual) -> Suppression:
        jammer = (
            np.zeros_like(residual.chips)
            if self.second_jammer is None
            else self.second_jammer.copy()
        )
        # The first call stops within 0.5 dB, since cancelling the users will change its residual.
        tolerance = 1 / 8 if self.second_jammer is None else 1 / 64
        for _ in range(MAX_PASSES - 1):
            result, change = self._run_pass(residual, jammer)
            limit = max(
                tolerance * result.symbol_powers.mean(), residual.context.min_excision_power
            )
            if change < limit * jammer.size:
                return result
            del result  # lowers the peak memory by a frame
        return self._run_pass(residual, jammer)[0]

    def predict_output(self, residual: Residual, excerpt: Excerpt) -> Prediction:
        return self.suppress(residual).sample_output(excerpt)

    def _run_pass(self, residual: Residual, jammer: Array) -> tuple[Suppression, float]:
        """Update `jammer` in place. Return the result, and the energy of the update."""
        first = self.first.suppress(replace(residual, chips=residual.chips - jammer))
        jammer += first.chips
        second = self.second.suppress(replace(residual, chips=jammer))
        if second.chips is jammer:
            second = replace(second, chips=jammer.copy())
        jammer -= second.chips
        change = sum(
            compute_energy(first.chips[rows] - second.chips[rows])
            for rows in split_rows(*jammer.shape)
        )
        # The second floor lacks the fraction of the noise that the first suppressor removed.
        floor = second.noise_floor / first.gain.mean if second.noise_floor else first.noise_floor
        return Suppression(
            replace(self, second_jammer=jammer),
            second.chips,
            first.gain * second.gain,
            floor,
            min(first.degrees_of_freedom, second.degrees_of_freedom),
            first.unlisted_power + second.unlisted_power,
            first.actions + second.actions,
            jammer,
        ), change
