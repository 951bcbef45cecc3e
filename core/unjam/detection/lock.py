"""Lock: which users can be trusted, and the LLRs that the goodness-of-fit tests allow."""

from dataclasses import dataclass

import numpy as np

from unjam.arrays import Array, split_rows
from unjam.detection.faults import FittedFrame, find_fault
from unjam.detection.soft_symbols import MAX_LOCKED_BER, SoftSymbols, get_columns

MAX_LLR = 69.0
"""An error probability of 1e-30."""

MIN_LLR = 1e-3
"""The magnitude where the model is rejected. It only keeps the sign of the decision."""


@dataclass(frozen=True, eq=False)
class Lock:
    """The result of the lock tests.

    Attributes:
        llrs: (K, N * bits per symbol), limited to what the tests support.
        user_locked: (K,) whether each user's bits can be trusted.
        synchronized: Timing, carrier and codes fit the samples, so `llrs` are valid.
        hints: Likely causes of a lost lock, as sentences.
    """

    llrs: Array
    user_locked: Array
    synchronized: bool
    hints: tuple[str, ...]


def detect_lock(fit: FittedFrame, *, is_aligned: bool = False) -> Lock:
    """A user is locked if no test rejects the model, and its LLRs predict few enough errors."""
    frame, estimates, fault = fit.frame, fit.estimates, find_fault(fit, is_aligned=is_aligned)
    is_valid = ~estimates.is_misfit & (fault is None)
    llrs = limit_llrs(estimates, is_valid)
    user_locked = compute_error_rates(llrs) < MAX_LOCKED_BER
    if fault is not None:
        return Lock(llrs, user_locked, False, (fault,))

    is_missing = ~estimates.is_present | estimates.is_misfit.all(axis=1)
    if frame.pilot_user is not None:  # however weak the pilot is, its bits are known
        llrs[frame.pilot_user], user_locked[frame.pilot_user] = MAX_LLR, True
        is_missing[frame.pilot_user] = False
    hints = []
    if is_missing.any():
        hints.append(
            f"{np.count_nonzero(is_missing)} of {frame.user_count} users are not on their codes, "
            "or are too weak to detect. Check their rows of codes."
        )
    if weak_count := np.count_nonzero(~user_locked & ~is_missing):
        hints.append(
            f"{weak_count} of {frame.user_count} users are too weak: "
            f"over {MAX_LOCKED_BER:.0%} of their bits are likely wrong."
        )
    return Lock(llrs, user_locked, True, tuple(hints))


def limit_llrs(estimates: SoftSymbols, is_valid: Array) -> Array:
    """Return the (K, N * B) LLRs, I before Q. They are near zero except where (K, N) `is_valid`."""
    bit_count, user_count, symbol_count = estimates.values.shape
    llrs = np.empty((user_count, symbol_count, bit_count), np.float32)
    for rows in split_rows(symbol_count, user_count):
        values = estimates.values[:, :, rows]
        magnitudes = np.abs(estimates.compute_llrs(rows)) * get_columns(is_valid, rows)
        llrs[:, rows] = (np.sign(values) * np.clip(magnitudes, MIN_LLR, MAX_LLR)).transpose(1, 2, 0)
    return llrs.reshape(user_count, -1)


def compute_error_rates(llrs: Array) -> Array:
    """Return the bit error rate that each row of `llrs` predicts."""
    blocks = split_rows(llrs.shape[1], len(llrs))
    sums = sum((1 - np.tanh(np.abs(llrs[:, block]) / 2)).sum(axis=1) for block in blocks)
    return np.asarray(sums / (2 * llrs.shape[1]))
