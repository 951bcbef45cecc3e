"""The immutable values that the stages of the iteration pass to each other."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from unjam.arrays import Array
from unjam.channel.model import Channel
from unjam.detection.faults import FittedFrame
from unjam.detection.lock import Lock, detect_lock
from unjam.detection.soft_symbols import NOISE_MODEL_TOLERANCE, SoftSymbols
from unjam.diagnostics.jammer import describe_jammer
from unjam.receiver.observation import Observation
from unjam.result import Jamming
from unjam.statistics import SIGNIFICANCE_LEVEL, compute_median
from unjam.suppression.interface import Suppression, Suppressor
from unjam.suppression.residual import Residual, SuppressionContext

CONVERGENCE_TOLERANCE = 0.02
"""A change of the residual, relative to the noise, that costs under 0.1 dB."""

STALL_TOLERANCE = 10**0.1 - 1
"""A change of 1 dB. Less than that does not alter which model fits best."""

STALL_ITERATIONS = 4
"""The number of iterations after which the model is reconsidered, even without convergence."""

MODEL_ERROR = 1e-3
"""The fraction of the users' power that cancellation may leave. Less than this is not a jammer."""


@dataclass(frozen=True, eq=False)
class Separation:
    """The samples split into cancelled users, a jammer and a remainder.

    Attributes:
        symbols: The (K, N) symbols that were cancelled, or None.
        residual: Y - H S.
        suppressor: The model of the jammer.
        output: Its output, if that is already known.
    """

    symbols: Array | None
    residual: Residual
    suppressor: Suppressor
    output: Suppression | None = None

    @classmethod
    def from_symbols(
        cls,
        observation: Observation,
        channel: Channel,
        suppressor: Suppressor,
        symbols: Array | None = None,
        estimates: SoftSymbols | None = None,
    ) -> Self:
        """Cancel `symbols`, whose uncertainty is that of `estimates`."""
        if symbols is not None and not symbols.any():
            symbols = None
        chips = observation.cancel_users(channel, symbols)
        symbol_count, length = chips.shape
        min_noise = min_excision = 1e-12  # the rounding error of samples whose peak is near 1
        if symbols is not None and estimates is not None:
            users, bit_count = symbols.any(axis=1), observation.modulation.bits_per_symbol
            powers = estimates.powers[users] * bit_count
            # The echoes of the symbol before the frame are unknown, and may well be above average.
            unknown_fraction = 10 * channel.isi_fraction / symbol_count
            min_noise += (MODEL_ERROR + unknown_fraction) * powers.sum() / length
            # Noise 25 dB below the weakest user's symbols causes no errors.
            uncertainty = compute_median(estimates.symbol_uncertainties) / length
            min_excision = min_noise + uncertainty + powers.min() / 300
        context = SuppressionContext(
            observation.spreading,
            observation.modulation,
            channel,
            float(min_noise),
            float(min_excision),
            symbols is None or not symbols.any(axis=1).all(),
        )
        return cls(symbols, Residual(chips, context), suppressor)

    @cached_property
    def suppression(self) -> Suppression:
        """The suppressor's output. It is computed on first use, when older arrays are freed."""
        return self.output or self.suppressor.suppress(self.residual)

    def replace_suppression(self, suppression: Suppression) -> Self:
        """Return the separation with another suppressor's output on the same residual."""
        return replace(self, suppressor=suppression.suppressor, output=suppression)

    @property
    def channel(self) -> Channel:
        """The channel through which the users were cancelled."""
        return self.residual.context.channel

    @property
    def noise_energy(self) -> float:
        """The noise energy of the whole frame."""
        power = max(self.suppression.noise_power, self.residual.context.min_noise_power)
        return power * self.residual.chips.size


@dataclass(frozen=True, eq=False)
class State:
    """What the iteration knows of a frame. A change is the energy by which the residual changed.

    Attributes:
        observation: The frame.
        initial_channel: The channel that the iteration started from.
        separation: The current residual and suppressor.
        estimates: The last detection, or None before the first.
        unmixed: `estimates` after ICA, if that improved them.
        symbol_change: Since the last detection, by cancelling its symbols.
        model_change: Since the last detection, by a new channel or suppressor.
        change_since_selection: Since the suppressor was chosen.
        is_search_complete: Whether pairs of suppressors were tried.
        iteration_count: The number of detections so far.
    """

    observation: Observation
    initial_channel: Channel
    separation: Separation
    estimates: SoftSymbols | None = None
    unmixed: SoftSymbols | None = None
    symbol_change: float = 0.0
    model_change: float = math.inf
    change_since_selection: float = math.inf
    is_search_complete: bool = False
    iteration_count: int = 0

    def get_estimates(self) -> SoftSymbols:
        """Return `estimates`, which exist after the first detection."""
        assert self.estimates is not None
        return self.estimates

    def replace_model(self, separation: Separation, change: float) -> Self:
        """Return the state with a new channel or suppressor, which causes `change`."""
        return replace(
            self,
            separation=separation,
            model_change=self.model_change + change,
            change_since_selection=self.change_since_selection + change,
        )

    @property
    def is_converged(self) -> bool:
        """Whether another detection would gain too little. Later ones must gain more."""
        is_selected = self.change_since_selection < math.inf
        return is_selected and self._relative_change <= CONVERGENCE_TOLERANCE * self.iteration_count

    @property
    def is_stalled(self) -> bool:
        """Whether the current model has under 1 dB left to gain, or has had enough iterations."""
        return (
            self._relative_change < STALL_TOLERANCE or self.iteration_count % STALL_ITERATIONS == 0
        )

    @property
    def final_estimates(self) -> SoftSymbols:
        """The estimates after ICA if it was kept, else those of the last detection."""
        return self.unmixed or self.get_estimates()

    @property
    def signal_power(self) -> float:
        """The power per sample of all users, listed or not."""
        frame = self.observation.frame
        listed_energy = float(self.final_estimates.powers.sum()) * frame.bits_per_symbol
        return listed_energy / frame.chips_per_bit + self.separation.suppression.unlisted_power

    def detect_lock(self, *, is_aligned: bool = False) -> Lock:
        """Run the lock tests; see `find_fault`."""
        separation, estimates = self.separation, self.final_estimates
        cancelled = separation.symbols
        if cancelled is None:
            cancelled = np.broadcast_to(np.float32(0), estimates.variances.shape)
        fit = FittedFrame(
            self.observation.frame,
            estimates,
            cancelled,
            separation.residual,
            separation.suppression,
        )
        return detect_lock(fit, is_aligned=is_aligned)

    def describe_jammer(self) -> Jamming:
        """Return the jammer report."""
        residual, suppression = self.separation.residual, self.separation.suppression
        return describe_jammer(residual, suppression, self.signal_power, self.observation.scale)

    @cached_property
    def _relative_change(self) -> float:
        if self.model_change == math.inf:
            return math.inf
        separation, estimates = self.separation, self.get_estimates()
        # Error-free symbols cannot improve, and their LLRs are within 2 dB of their limit.
        noise_power = separation.noise_energy / separation.residual.chips.size
        is_final = (
            estimates.error_rates.sum() * estimates.values[:, 0].size < SIGNIFICANCE_LEVEL
            and 2 * estimates.noise_powers.mean() * separation.suppression.gain.mean
            < 10**0.2 * noise_power
            and np.abs(np.log(estimates.excess)).max() < math.log(NOISE_MODEL_TOLERANCE)
        )
        return (self.model_change + self.symbol_change * (not is_final)) / separation.noise_energy
