"""The receiver's output: bits, LLRs, lock state and jammer diagnostics."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from unjam.arrays import Array

ReceiverName = Literal["auto", "matched", "type1", "type2"]
RECEIVERS: tuple[ReceiverName, ...] = get_args(ReceiverName)

JammerKind = Literal["none", "tones", "sweep", "pulsed", "band", "low_rank", "mixed"]
JAMMER_KINDS: tuple[JammerKind, ...] = get_args(JammerKind)

Stage = Literal["channel", "separation", "despreading", "ica", "diagnostics"]
STAGES: tuple[Stage, ...] = get_args(Stage)


@dataclass(frozen=True, eq=False)
class Jamming:
    """Diagnostics of the interference: the part of a frame that is neither users nor noise.

    Attributes:
        kind: The jammer's class, or "none".
        sjr_db: Energy of the users over that of the jammer, before the channel. None with no
            jammer. A jammer that cannot be told from white noise lowers `Result.snr_db` instead.
        rank: The number of singular values of Y - H S above the noise edge.
        rank_is_lower_bound: The jammer is not of low rank, or the count reached its limit.
        singular_values: The largest ones of Y - H S, float64, in the units of the samples.
        noise_edge: The largest singular value that noise alone would give.
        spectrum: The jammer's received power over the noise's, as a float32 ratio, in equal bands
            from -1/2 to +1/2 cycle per chip.
        hops: The symbols at which the jammer changed, as int32 indices.
        actions: The suppression steps that were applied, as human-readable phrases.
    """

    kind: JammerKind
    sjr_db: float | None
    rank: int
    rank_is_lower_bound: bool
    singular_values: Array
    noise_edge: float
    spectrum: Array
    hops: Array
    actions: tuple[str, ...]

    @property
    def detected(self) -> bool:
        """Whether a jammer was detected."""
        return self.kind != "none"


@dataclass(frozen=True, eq=False)
class Result:
    """One decoded frame. Every number in it is finite.

    Attributes:
        receiver: The name of the receiver that decoded it.
        bits: uint8, (K, N) for BPSK and (K, 2N) for QPSK, I before Q. 0 was sent as +1.
        llrs: float32 ln P(0)/P(1), shaped like `bits`: a bit is 1 exactly where its LLR is
            negative.
        user_locked: (K,) bool, false where the samples show that a user's bits are unreliable.
        synchronized: Timing, carrier and codes fit the samples, so the LLRs are valid even where
            a user is too weak to be locked.
        hints: Likely causes of a loss of lock, as human-readable sentences.
        snr_db: Energy of the users over that of the noise.
        sinr_db: (K,) float32, each user's Eb/N0 per bit after despreading, with residual jamming
            counted as noise.
        taps: The complex64 impulse response that was used, of unit energy, at mid-frame.
        tap_track: (T, L) complex64 taps on the same scale, at the centres of T equal parts of the
            frame. T is 1 unless fading was detected.
        carrier_offset: The carrier offset that was removed, in cycles per chip.
        jamming: The jammer's diagnostics.
        iterations: Iterations of the separation stage; 0 for a receiver without one.
        converged: Whether every iterative stage met its stopping rule.
        ica_kept: Whether the bits come from ICA's output.
        timings: Seconds spent in each stage.
        symbols: On request, the (K, N) despread symbols: float32 near +-1 for BPSK, complex64 near
            (+-1 +-j) / sqrt 2 for QPSK.
        cleaned: On request, the (M, N) complex64 samples with the jammer removed.
    """

    receiver: ReceiverName
    bits: Array
    llrs: Array
    user_locked: Array
    synchronized: bool
    hints: tuple[str, ...]
    snr_db: float
    sinr_db: Array
    taps: Array
    tap_track: Array
    carrier_offset: float
    jamming: Jamming
    iterations: int
    converged: bool
    ica_kept: bool
    timings: Mapping[Stage, float]
    symbols: Array | None = None
    cleaned: Array | None = None

    @property
    def locked(self) -> bool:
        """Whether every listed user is locked."""
        return bool(np.all(self.user_locked))
