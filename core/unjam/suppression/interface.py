"""The `Suppressor` interface, and the values that it returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from unjam.arrays import TINY, Array, compute_row_powers, get_rows
from unjam.channel.gain import Gain
from unjam.suppression.residual import Excerpt, Residual


@dataclass(frozen=True, eq=False)
class Prediction:
    """A suppressor's output in the segments of an excerpt.

    Attributes:
        powers: The output power per sample in each segment.
        gain: The signal gain, with one row per segment or a single one.
        symbol_gains: The gain of each symbol of each segment, on any scale. Either axis may be 1.
    """

    powers: Array
    gain: Gain = field(default_factory=Gain)
    symbol_gains: Array = field(default_factory=lambda: np.ones((1, 1), np.float32))


@dataclass(frozen=True, eq=False)
class Suppression:
    """A residual without its jammer, the signal gain, and a model of the remaining noise.

    Attributes:
        suppressor: What produced it, and should be applied to the next residual.
        chips: The (N, M) output.
        gain: The fraction of the users' signal that the output retains.
        noise_floor: The noise power per sample at the input, if the suppressor measured it.
        degrees_of_freedom: The least number of independent cells on which a symbol's noise estimate
            rests. Jammer below the excision threshold makes the noise heavy-tailed if it is small.
        unlisted_power: The part of the removed power per sample that belongs to unlisted users.
        actions: What was done about a jammer, as phrases. Empty if none was removed.
        second_jammer: If two jammers were modelled, the (N, M) estimate of the second.
    """

    suppressor: Suppressor
    chips: Array
    gain: Gain = field(default_factory=Gain)
    noise_floor: float | None = None
    degrees_of_freedom: float = np.inf
    unlisted_power: float = 0.0
    actions: tuple[str, ...] = ()
    second_jammer: Array | None = None

    @cached_property
    def symbol_powers(self) -> Array:
        """The mean output power per sample of each symbol."""
        return compute_row_powers(self.chips)

    @cached_property
    def noise_power(self) -> float:
        """The noise power per sample at the input."""
        mean_power = self.symbol_powers.sum() / max(np.count_nonzero(self.symbol_powers), 1)
        return self.noise_floor or float(mean_power) / self.gain.mean + TINY

    def sample_output(self, excerpt: Excerpt) -> Prediction:
        """Return what was achieved in the segments of `excerpt`."""
        powers = self.symbol_powers[excerpt.rows].mean(axis=1)
        symbol_gains = np.atleast_2d(get_rows(self.gain.symbol_means, excerpt.rows))
        return Prediction(powers, self.gain.select_symbols(excerpt.rows), symbol_gains)


class Suppressor(Protocol):
    """One model of the jammer. Implementations are immutable, and equal if their settings are."""

    def suppress(self, residual: Residual) -> Suppression:
        """Remove the jammer from the whole of `residual`, which is not modified."""

    def predict_output(self, residual: Residual, excerpt: Excerpt) -> Prediction:
        """Estimate `suppress(residual).sample_output(excerpt)`, usually at far less cost."""


@dataclass(frozen=True)
class NoSuppression:
    """The identity."""

    def suppress(self, residual: Residual) -> Suppression:
        return Suppression(self, residual.chips)

    def predict_output(self, residual: Residual, excerpt: Excerpt) -> Prediction:
        return Prediction(residual.symbol_powers[excerpt.rows].mean(axis=1))
