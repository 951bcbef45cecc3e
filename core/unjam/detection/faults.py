"""Goodness-of-fit tests of what a frame declares. Each failure names its likely cause."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unjam.arrays import TINY, Array, compute_row_powers, split_rows
from unjam.channel.equalizer import Equalizer
from unjam.channel.model import Channel, is_close_to_taps, normalize_taps
from unjam.detection.alignment import AlignmentEvidence, AlignmentTest
from unjam.detection.numbering import find_other_numbering
from unjam.detection.pilot import has_pilot_errors, measure_pilot, measure_pilot_phase
from unjam.detection.soft_symbols import NOISE_MODEL_TOLERANCE, SoftSymbols, get_columns
from unjam.frame import Frame
from unjam.statistics import DETECTION_THRESHOLD, compute_chi_square_limit, compute_cusum
from unjam.suppression.interface import Suppression
from unjam.suppression.residual import Residual, SuppressionContext


@dataclass(frozen=True, eq=False)
class FittedFrame:
    """A frame, and the model that the receiver fitted to it.

    Attributes:
        frame: The samples and their description.
        estimates: The users' symbols.
        cancelled: The (K, N) symbols that were cancelled.
        residual: What that left.
        suppression: The residual without its jammer.
    """

    frame: Frame
    estimates: SoftSymbols
    cancelled: Array
    residual: Residual
    suppression: Suppression

    @cached_property
    def views(self) -> list[Array]:
        """The residual as suppressed, and with whatever is no stronger than the users left in.

        A suppressor may remove the evidence of a fault, and without one a jammer may hide it.
        """
        estimates, residual, suppression = self.estimates, self.residual, self.suppression
        energy = float(estimates.total_powers.max()) * len(estimates.values)
        if suppression.chips is residual.chips:
            return [residual.chips]
        if residual.symbol_powers.min() < energy:
            return [suppression.chips, residual.chips]
        is_steady = estimates.amplitudes.shape[1] == 1 and estimates.is_present.all()
        if is_steady and estimates.excess.max() ** 2 < NOISE_MODEL_TOLERANCE:
            return [suppression.chips]
        context = replace(
            residual.context, min_noise_power=energy / 4, min_excision_power=energy / 4
        )
        return [
            suppression.chips,
            suppression.suppressor.suppress(Residual(residual.chips, context)).chips,
        ]

    @cached_property
    def alignments(self) -> list[AlignmentEvidence]:
        """The evidence for another delay, phase or modulation in each of `views`."""
        powers, residual = self.estimates.total_powers, self.residual
        test = self.build_alignment_test(residual.context)
        # A jammer on a fixed code looks like data in quadrature, unless it is suppressed or weak.
        signal_power = powers.sum() / self.frame.chips_per_bit
        is_weak = residual.symbol_powers.mean() < 2 * (self.suppression.noise_power + signal_power)
        results = []
        for index, view in enumerate(self.views):
            evidence = test.evaluate(view[test.rows], residual.context.min_noise_power)
            is_testable = residual.context.modulation.is_real and (index == 0 or is_weak)
            results.append(evidence if is_testable else replace(evidence, quadrature=0.0))
        return results

    def build_alignment_test(self, context: SuppressionContext) -> AlignmentTest:
        """Return the test of the strongest data users, with the signatures of `context`."""
        powers = self.estimates.total_powers
        users = np.argsort(-powers, kind="stable")
        if len(users) > 1:
            users = users[users != self.frame.pilot_user]
        return AlignmentTest.from_symbols(
            self.cancelled, powers, users, self.residual.symbol_powers, context
        )

    @cached_property
    def is_confirmed(self) -> bool:
        """Whether the channel estimate agrees with the caller's taps."""
        taps = self.frame.taps
        return taps is not None and is_close_to_taps(
            self.residual.context.channel, normalize_taps(taps)
        )


def find_fault(fit: FittedFrame, *, is_aligned: bool = False) -> str | None:
    """Return a hint from the most specific test that rejects the model, or None.

    `is_aligned` skips the tests of timing, phase and modulation, which cost the most. It is for a
    caller that has just seen them pass on the same signal.
    """
    alignment_tests = (_check_modulation, _check_pilot_phase, _check_alignment, _check_scrambling)
    tests = (
        _check_numbering,
        *(() if is_aligned else alignment_tests),
        _check_sign,
        _check_presence,
    )
    hint = next((hint for test in tests for hint in test(fit)), None)
    if hint and fit.frame.taps is not None and fit.residual.context.channel.is_acquired:
        hint += " The pilot is inconsistent with the given taps, and was used instead."
    return hint


def _check_numbering(fit: FittedFrame) -> Iterator[str]:
    if fit.estimates.is_misfit.any() or not fit.estimates.is_present.all():
        for view in fit.views:
            if hint := find_other_numbering(fit.frame, view, fit.cancelled, fit.residual.context):
                yield hint


def _check_pilot_phase(fit: FittedFrame) -> Iterator[str]:
    if fit.frame.pilot_user is None:
        return
    # If the caller's taps confirm the sign, a suppressed jammer on the pilot's code is tolerated.
    for view in fit.views[: 1 if fit.is_confirmed else None]:
        phase = measure_pilot_phase(view, fit.cancelled, fit.residual.context, fit.frame.pilot_user)
        if phase:
            yield (
                "The pilot is not in phase with the other users, so another signal may be on its "
                "code. Give taps, and omit pilot_user."
            )


def _check_modulation(fit: FittedFrame) -> Iterator[str]:
    estimates = fit.estimates
    if fit.residual.context.modulation.is_real:
        if any(each.quadrature > max(2 * each.phase, each.timing, 1) for each in fit.alignments):
            hint = "The users have data in quadrature too. They look like modulation='qpsk'."
            if fit.frame.pilot_user is not None:
                hint += " The pilot is the phase reference, so a jammer on its code looks the same."
            yield _explain_absence(fit, hint)
    elif not estimates.is_reliable.any():
        in_phase, quadrature = np.vecdot(
            estimates.values, estimates.values / estimates.variances
        ).sum(axis=1)
        count = estimates.variances.size
        if in_phase > 2 * quadrature * compute_chi_square_limit(count) / count:
            yield "The users have no data in quadrature. They look like modulation='bpsk'."


def _check_alignment(fit: FittedFrame) -> Iterator[str]:
    phase_hint = (
        "The carrier phase does not fit the taps, in all or part of the frame. Check their phase "
        "and the carrier offset, or give pilot_user so that they are estimated."
    )
    for evidence in fit.alignments:
        if evidence.timing > max(evidence.phase, evidence.quadrature, 1):
            yield _describe_delay(evidence.delay)
        if max(evidence.phase, evidence.quadrature) > 1:
            yield _explain_absence(fit, phase_hint)
    if not fit.residual.context.modulation.is_real and _is_rotated(fit.estimates):
        yield _explain_absence(fit, phase_hint + " BPSK users would look the same.")


def _check_scrambling(fit: FittedFrame) -> Iterator[str]:
    """A pilot aligns the taps to the scrambling, even if the codes are then misaligned with it."""
    context, spreading = fit.residual.context, fit.residual.context.spreading
    if spreading.scrambling is None or not context.channel.is_acquired:
        return
    unit_tap = np.ones((1, 1), np.complex64)
    descrambled = replace(
        context,
        spreading=replace(spreading, scrambling=None),
        channel=Channel(spreading.family.length, unit_tap),
    )
    test = fit.build_alignment_test(descrambled)
    chips = Equalizer(context.channel, unit_tap[0]).equalize(fit.suppression.chips, test.rows)
    evidence = test.evaluate(spreading.descramble(chips, test.rows), context.min_noise_power)
    if evidence.timing > 1:
        yield (
            f"The codes are {evidence.delay:+d} chips off the scrambling. Check its first chip, "
            "and scrambling_offset."
        )


def _check_sign(fit: FittedFrame) -> Iterator[str]:
    """Test what fixes the sign of the bits: the pilot, or else the continuity of the signal."""
    frame, estimates, context = fit.frame, fit.estimates, fit.residual.context
    if (pilot := frame.pilot_user) is None:
        if _has_outage(estimates, context.channel.taps):
            yield _explain_absence(
                fit,
                "The signal fades out or stops within the frame, so its sign may have changed. "
                "Split the frame there, or give pilot_user.",
            )
        return
    is_detected = (measure_pilot(estimates, pilot) > 0).all()
    # A constant jammer takes a repeating pilot with it. The given taps then stand.
    is_repeating = len(context.blocked_subspace) or not frame.has_wideband_pilot
    is_excused = (
        fit.suppression.actions
        and is_repeating
        and fit.is_confirmed
        and estimates.is_reliable.any()
    )
    if has_pilot_errors(estimates, pilot) or not (is_detected or is_excused):
        yield f"User {pilot} was not detected sending only zeros, as pilot_user must."


def _check_presence(fit: FittedFrame) -> Iterator[str]:
    """A wrong description makes many users misfit, and a jammer only a few."""
    is_present, is_misfit = fit.estimates.is_present, fit.estimates.is_misfit.any(axis=1)
    fit_count = np.count_nonzero(is_present & ~is_misfit) + (fit.frame.pilot_user is not None)
    # If most users are missing, and the jammer has about their power, it may be those users.
    missing_count, removed = (
        np.count_nonzero(~is_present),
        fit.residual.symbol_powers.mean() - fit.suppression.noise_power,
    )
    missing_energy = missing_count * fit.estimates.powers.max() * fit.frame.bits_per_symbol
    is_removed = fit.suppression.actions and removed * fit.frame.chips_per_bit < 4 * missing_energy
    # Suppression hides the errors of the users that do fit, so fewer misfits are tolerated with it.
    misfit_weight = 8 if fit.suppression.actions and len(is_misfit) > 8 else 2
    if (
        misfit_weight * np.count_nonzero(is_misfit) > fit_count
        or not fit_count
        or (is_removed and missing_count > fit_count)
    ):
        yield _explain_absence(
            fit,
            "The users are not on their codes, or are too weak to detect. Check codes and their "
            "order, scrambling, the delay and phase of the taps, and that each column of samples "
            "is one symbol.",
        )


def _explain_absence(fit: FittedFrame, hint: str) -> str:
    """Return `hint`, unless the users' power is found at another delay."""
    delay = next((each.power_delay for each in fit.alignments if each.power_delay), 0)
    return _describe_delay(delay) if delay else hint


def _describe_delay(delay: int) -> str:
    return (
        f"The samples fit a delay of {delay:+d} chips better, in all or part of the frame. Check "
        "the delay of the taps and the codes, and check for lost samples."
    )


def _has_outage(estimates: SoftSymbols, taps: Array) -> bool:
    """Return whether no signal explains some segment better than a fade of at most 12 dB."""
    gains = np.sqrt(compute_row_powers(taps) * taps.shape[1] + np.float32(TINY))[None]
    floors = estimates.amplitudes.max(axis=1, keepdims=True) / 4

    def compute_ratios(rows: slice) -> Array:
        amplitudes = np.maximum(
            get_columns(estimates.amplitudes, rows), floors / get_columns(gains, rows)
        )
        scales = amplitudes / estimates.variances[:, rows]
        return np.asarray(
            scales * amplitudes / 2 - _compute_log_cosh(scales * estimates.values[:, :, rows])
        )

    return _exceeds_threshold(estimates, compute_ratios)


def _is_rotated(estimates: SoftSymbols) -> bool:
    """Return whether QPSK rotated by 45 degrees explains some segment better."""

    def compute_ratios(rows: slice) -> Array:
        values = (
            estimates.values[:, :, rows]
            * get_columns(estimates.amplitudes, rows)
            / estimates.variances[:, rows]
        )
        rotated = np.array([values[0] + values[1], values[0] - values[1]]) * np.float32(0.5**0.5)
        return np.asarray(
            (_compute_log_cosh(rotated) - _compute_log_cosh(values)).sum(axis=0, keepdims=True)
        )

    return _exceeds_threshold(estimates, compute_ratios)


def _exceeds_threshold(estimates: SoftSymbols, compute_ratios: Callable[[slice], Array]) -> bool:
    """Run a CUSUM test over the symbols, on (B, K, n) log-likelihood ratios."""
    user_count, symbol_count = estimates.variances.shape
    threshold = DETECTION_THRESHOLD + math.log(symbol_count)
    sums = []
    for rows in split_rows(symbol_count, user_count):
        ratios = np.clip(compute_ratios(rows), -threshold / 2, threshold / 2)
        if estimates.max_llrs is not None:  # symbols that suppression erased are no evidence
            ratios *= estimates.max_llrs[:, rows] > threshold / 3
        sums.append(ratios.sum(axis=(0, 1)))
    return bool(compute_cusum(np.concatenate(sums)) > threshold)


def _compute_log_cosh(values: Array) -> Array:
    magnitudes = np.abs(values)
    return np.asarray(
        magnitudes + np.log1p(np.exp(-2 * np.minimum(magnitudes, 20))) - np.float32(math.log(2))
    )
