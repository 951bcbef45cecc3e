"""Decoding a frame with the `auto` receiver: one iteration of it, or as many as it needs.

By now the jammer is mostly suppressed and the taps are known, so one iteration is usually as good
as many, at a fraction of the cost. More run when the first predicts errors that they may remove,
and often enough besides to find a jammer that was too weak to be suppressed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unjam.arrays import Array, to_decibels
from unjam.channel.model import Channel, normalize_taps
from unjam.detection.lock import compute_error_rates
from unjam.frame import Frame
from unjam.receiver.iteration import MAX_ITERATIONS, run_iteration
from unjam.receiver.observation import Observation
from unjam.result import Jamming
from unjam.stream.jamming import no_jamming

_FEW_ERRORS = 1e-4  # an expected error rate that is not worth ten times the work
_AMPLE_SINR_DB = 10.0  # leaves fewer errors than that, except in bits that suppression erased ...
_FEW_ERASURES = 2e-3  # ... which no loop brings back
_CURED = 3.0  # the loop earns its cost by dividing the errors by this
_WORSENED = 10.0  # and is given another try when they have grown by this
_RECHECK_CHIPS = 1 << 21  # or after this long
_NOISE_STEP_DB = 0.7  # or, in case a weak jammer has come, when the noise has moved this far
_MODEL_ERROR = 0.01  # of the users' power: a "jammer" under this is the tails of the pulse


@dataclass(frozen=True, eq=False)
class Cut:
    """Some bits, ready to decode.

    Attributes:
        frame: Starts where the first path arrives. Its samples are divided by `gains`, so that a
            symbol that was blanked counts as noisy.
        taps: The impulse response that the pilot showed, from the first path on.
        gains: (N,) the fraction of the signal that suppression left in each symbol.
    """

    frame: Frame
    taps: Array
    gains: Array


@dataclass(frozen=True, eq=False)
class Verdict:
    """The fields of `Result` that a block needs, and the users' power before suppression."""

    llrs: Array
    user_locked: Array
    snr_db: float
    sinr_db: Array
    jamming: Jamming
    signal_power: float

    @cached_property
    def error_rate(self) -> float:
        """What the LLRs expect, with an unlocked user's bits as good as guesses."""
        rates = compute_error_rates(self.llrs)
        return float(np.where(self.user_locked, rates, 0.5).mean())


class Decoder:
    """Decodes frames in turn, and remembers what the whole loop last added to the first pass."""

    def __init__(self) -> None:
        self._as_good: Verdict | None = None  # a first pass on which the loop could not improve
        self._chips_since = 0  # since all lock tests ran
        self._is_locked = False

    def decode(self, cut: Cut, suppressed: bool, checkpoint: Callable[[], None]) -> Verdict:
        """Decode a frame. `suppressed` says that a jammer has been found and described already."""
        is_aligned = self._is_locked and self._chips_since < _RECHECK_CHIPS
        first = _run_receiver(cut, 1, checkpoint, is_aligned=is_aligned)
        self._chips_since = self._chips_since * is_aligned + cut.frame.samples.size
        self._is_locked = bool(first.user_locked.all())
        # Notches make unscrambled Walsh codes unequal, which more iterations would fit with taps.
        is_notched = suppressed and cut.frame.scrambling is None
        if self._is_locked and (is_notched or self._will_do(first, suppressed, is_aligned)):
            return first
        whole = _run_receiver(cut, MAX_ITERATIONS, checkpoint, is_notched=is_notched)
        self._is_locked &= bool(whole.user_locked.all())
        is_better = first.error_rate > max(_CURED * whole.error_rate, _FEW_ERRORS)
        is_as_good = not is_better and (suppressed or not whole.jamming.detected)
        self._as_good, self._chips_since = first if is_as_good else None, 0
        if not suppressed:
            return whole
        # After suppression the noise floor is uneven, which a second suppressor underestimates.
        return replace(whole, snr_db=first.snr_db, signal_power=first.signal_power)

    def _will_do(self, first: Verdict, suppressed: bool, is_recent: bool) -> bool:
        if suppressed and first.error_rate < _FEW_ERASURES and first.sinr_db.min() > _AMPLE_SINR_DB:
            return True
        known = self._as_good
        return (
            known is not None
            and is_recent
            and first.error_rate < max(_WORSENED * known.error_rate, _FEW_ERRORS)
            and (suppressed or abs(first.snr_db - known.snr_db) < _NOISE_STEP_DB)
        )


def _run_receiver(
    cut: Cut,
    max_iterations: int,
    checkpoint: Callable[[], None],
    *,
    is_aligned: bool = False,
    is_notched: bool = False,
) -> Verdict:
    observation, length = Observation.from_frame(cut.frame), cut.frame.chips_per_bit
    taps = normalize_taps(cut.taps if cut.taps.any() else np.ones(1))
    # With more than one iteration, the taps and the carrier are estimated from the pilot again,
    # unless notches have distorted an unscrambled pilot.
    channel = Channel(length, taps, is_linear=True, is_acquired=max_iterations == 1 or is_notched)
    state = run_iteration(observation, channel, max_iterations, checkpoint=checkpoint)
    lock, estimates = state.detect_lock(is_aligned=is_aligned), state.final_estimates
    powers = (
        state.separation.suppression.symbol_powers / state.separation.suppression.gain.symbol_means
    )
    noise_power = float(powers @ cut.gains**2 / cut.gains.sum())
    jamming = no_jamming(length)
    if max_iterations > 1:
        found = state.describe_jammer()
        if (
            found.spectrum.mean() * state.separation.suppression.noise_power
            > _MODEL_ERROR * state.signal_power
        ):
            jamming = found
    return Verdict(
        llrs=lock.llrs,
        user_locked=lock.user_locked,
        snr_db=float(to_decibels(state.signal_power, noise_power)),
        sinr_db=estimates.sinr_db,
        jamming=jamming,
        signal_power=state.signal_power * observation.scale**2,
    )
