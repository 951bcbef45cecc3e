"""`receive`: a frame in, bits and diagnostics out."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unjam.arrays import Array, compute_energy, get_rows, sample_evenly, to_decibels
from unjam.channel.model import Channel, rotate_carrier
from unjam.detection.soft_symbols import get_columns, normalize_symbols
from unjam.frame import Frame
from unjam.receiver.iteration import MAX_ITERATIONS, run_iteration
from unjam.receiver.observation import Observation
from unjam.receiver.paper import ICA_ACTION, PaperOptions, decode_with_paper_receiver
from unjam.receiver.state import State
from unjam.receiver.stopwatch import Stopwatch
from unjam.result import RECEIVERS, ReceiverName, Result
from unjam.suppression.robust_pca import check_positive
from unjam.validation import FrameError

TAP_TRACK_POINTS = 64


def receive(
    frame: Frame,
    receiver: str = "auto",
    *,
    keep_symbols: bool = False,
    keep_cleaned: bool = False,
    rpca_lambda: float | None = None,
    rpca_tolerance: float | None = None,
    checkpoint: Callable[[], None] = lambda: None,
) -> Result:
    """Decode a frame.

    Args:
        frame: The samples, and what is known of how they were sent.
        receiver: "auto" adapts to the jammer. "type2" and "type1" are the paper's, with and
            without robust PCA, and "matched" only despreads. All four take their channel estimate
            and diagnostics from `auto`'s analysis, so those do not depend on the choice.
        keep_symbols: Return the despread symbols too.
        keep_cleaned: Return the samples without the jammer too.
        rpca_lambda: For "type2", the weight of the sparse part; 1 / sqrt(M) by default.
        rpca_tolerance: For "type2", the relative residual to stop at. By default it stops when
            its decisions have settled.
        checkpoint: Called between iterations. It may raise to abandon the frame.

    >>> import unjam
    >>> sent = unjam.simulate(chips_per_bit=128, bit_count=100, user_count=3, rank=5, sjr_db=-30)
    >>> result = unjam.receive(sent.frame)
    >>> bool((result.bits == sent.bits).all()), result.jamming.rank, round(result.jamming.sjr_db)
    (True, 5, -30)
    """
    if not isinstance(frame, Frame):
        raise FrameError(f"frame: is a {type(frame).__name__}; give a unjam.Frame")
    name = _validate_receiver(receiver, rpca_lambda, rpca_tolerance)
    is_hopping = frame.codebook is not None and frame.codes.shape[1] > 1
    if name == "type2" and is_hopping and frame.user_count**2 > 16 * frame.chips_per_bit:
        raise FrameError(
            "receiver: type2 keeps a K x K matrix for each symbol of a hopping codebook, and takes "
            f"up to K = 4 sqrt(M) users, not {frame.user_count}; use another receiver"
        )
    observation, stopwatch = Observation.from_frame(frame), Stopwatch()
    taps = (
        np.ones((1, 1), np.complex64) if observation.prior_taps is None else observation.prior_taps
    )
    channel = Channel(frame.chips_per_bit, taps)
    if name == "auto":
        state = run_iteration(observation, channel, MAX_ITERATIONS, stopwatch, checkpoint)
    else:
        with stopwatch("diagnostics"):
            state = run_iteration(observation, channel, checkpoint=checkpoint)
    result = _build_result(state, stopwatch, keep_symbols, keep_cleaned)
    if name == "auto":
        return result
    channel = state.separation.channel
    del state  # frees the residual
    options = PaperOptions(name, rpca_lambda, rpca_tolerance)
    return decode_with_paper_receiver(observation, channel, result, options, stopwatch, checkpoint)


def _build_result(
    state: State,
    stopwatch: Stopwatch,
    keep_symbols: bool = False,
    keep_cleaned: bool = False,
) -> Result:
    """Run the lock tests and the diagnostics on the final `state` of the iteration."""
    observation, separation = state.observation, state.separation
    frame = observation.frame
    estimates = state.final_estimates
    residual, suppression, channel = separation.residual, separation.suppression, separation.channel
    with stopwatch("diagnostics"):
        lock, jamming = state.detect_lock(), state.describe_jammer()
    cleaned = None
    if keep_cleaned:
        jammer = (residual.chips - suppression.chips) * np.float32(
            observation.scale * bool(jamming.actions)
        )
        rotate_carrier(jammer, channel.carrier_offset)
        cleaned = np.subtract(frame.chips, jammer, out=jammer).T
    taps, tap_track = _compute_tap_track(state)
    return Result(
        receiver="auto",
        bits=(lock.llrs < 0).view(np.uint8),
        llrs=lock.llrs,
        user_locked=lock.user_locked,
        synchronized=lock.synchronized,
        hints=lock.hints,
        snr_db=float(to_decibels(state.signal_power, suppression.noise_power)),
        sinr_db=estimates.sinr_db,
        taps=taps,
        tap_track=tap_track,
        carrier_offset=channel.carrier_offset,
        jamming=replace(
            jamming, actions=jamming.actions + (ICA_ACTION,) * (state.unmixed is not None)
        ),
        iterations=state.iteration_count,
        converged=state.is_converged,
        ica_kept=state.unmixed is not None,
        timings=stopwatch.seconds,
        symbols=normalize_symbols(estimates, observation.modulation) if keep_symbols else None,
        cleaned=cleaned,
    )


def _compute_tap_track(state: State) -> tuple[Array, Array]:
    """Return the taps at mid-frame with unit energy, and the taps over the frame on that scale."""
    frame, taps = state.observation.frame, state.separation.channel.taps
    indices = np.r_[frame.symbol_count // 2, sample_evenly(frame.symbol_count, TAP_TRACK_POINTS)]
    track = get_rows(taps, indices)
    # The users' amplitudes follow a part of the fading. Without fading, most must agree.
    amplitudes = get_columns(state.final_estimates.amplitudes, indices)
    amplitudes = amplitudes[amplitudes[:, 0] > 0]
    average = np.mean if len(taps) > 1 else np.median
    gains = average(amplitudes / amplitudes[:, :1], axis=0) if len(amplitudes) else np.ones(1)
    if np.ptp(gains):
        track = track * gains[:, None]
    track = np.asarray(track / np.sqrt(compute_energy(track[0]) or 1), np.complex64)
    return track[0], track[len(track) > 1 :]


def _validate_receiver(
    receiver: str, rpca_lambda: float | None, rpca_tolerance: float | None
) -> ReceiverName:
    for field, value in (("rpca_lambda", rpca_lambda), ("rpca_tolerance", rpca_tolerance)):
        if value is not None and receiver != "type2":
            raise FrameError(f"{field}: only the type2 receiver uses it; leave it out")
        if value is not None:
            check_positive(field, value)
    for name in RECEIVERS:
        if name == receiver:
            return name
    raise FrameError(f"receiver: {receiver!r} is unknown; use one of {', '.join(RECEIVERS)}")
