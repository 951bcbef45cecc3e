"""The stages that estimate the channel: from the pilot at first, and then from all symbols."""

from dataclasses import replace

import numpy as np

from unjam.arrays import compute_energy
from unjam.channel import estimation
from unjam.channel.estimation import TrainingData
from unjam.channel.gain import Gain
from unjam.channel.model import Channel, is_close_to_taps
from unjam.detection.pilot import has_pilot_errors, measure_pilot
from unjam.detection.soft_symbols import NOISE_MODEL_TOLERANCE
from unjam.receiver.detection_stages import detect_symbols
from unjam.receiver.state import CONVERGENCE_TOLERANCE, Separation, State

MAX_BLIND_MISMATCH = 0.25
"""With no pilot, a larger tap error (27 degrees of phase) could be corrected to the wrong sign."""


def acquire_channel(state: State) -> State:
    """While no symbols are cancelled, estimate the channel from the pilot if the taps fail."""
    observation, separation = state.observation, state.separation
    frame, channel = observation.frame, separation.channel
    is_given = channel.is_acquired and not state.iteration_count
    if frame.pilot_user is None or separation.symbols is not None or is_given:
        return state
    if observation.prior_taps is None:
        return _replace_channel(state, _estimate_from_pilot(state, frame.pilot_user))

    estimates = detect_symbols(state).get_estimates()
    pilot = measure_pilot(estimates, frame.pilot_user)
    is_positive = (pilot > 0).all()
    is_fit = estimates.is_reliable.all() and estimates.excess.max() < NOISE_MODEL_TOLERANCE
    if not frame.has_wideband_pilot or (
        is_fit and is_positive and not has_pilot_errors(estimates, frame.pilot_user)
    ):
        # The pilot only resolves the symmetry of the constellation.
        if is_positive or not pilot.all() or not estimates.is_reliable[frame.pilot_user]:
            return state
        sent, received = (
            observation.modulation.to_symbols(np.sign(x)[:, None, None])
            for x in (abs(pilot), pilot)
        )
        return _replace_channel(
            state, replace(channel, taps=channel.taps * np.complex64((received / sent).item()))
        )
    # Other users' sidelobes bias the pilot's estimate, so it must prove better than the given taps.
    acquired = _replace_channel(state, _estimate_from_pilot(state, frame.pilot_user))
    if acquired is state or not is_positive:
        return acquired
    is_better = detect_symbols(acquired).get_estimates().sinr_db.mean() >= estimates.sinr_db.mean()
    return acquired if is_better else state


def refine_channel(state: State) -> State:
    """Update the channel from the cancelled symbols, if the residual shows that it is wrong."""
    observation, separation, estimates = state.observation, state.separation, state.get_estimates()
    if separation.symbols is None:
        return state
    channel, suppression = separation.channel, separation.suppression
    data = TrainingData(
        suppression.chips, suppression.gain, observation.spreading, separation.symbols
    )
    if _has_linear_echoes(separation, data):
        return _replace_channel(state, replace(channel, is_linear=True), 2 * channel.isi_fraction)

    # Until the iteration stalls, errors in the symbols look like errors in the caller's taps.
    is_reliable = 2 * estimates.powers @ estimates.is_reliable > estimates.powers.sum()
    if not channel.is_acquired and not (state.is_stalled and is_reliable):
        return state
    mismatch, is_blind = (
        estimation.measure_mismatch(data, channel),
        not observation.frame.has_wideband_pilot,
    )
    if not mismatch or (is_blind and mismatch > MAX_BLIND_MISMATCH):
        return state
    refined = estimation.refine_channel(data, channel, observation.prior_taps)
    if is_blind and not is_close_to_taps(refined, observation.prior_taps):
        return state
    return _replace_channel(state, refined, mismatch)


def _estimate_from_pilot(state: State, pilot_user: int) -> Channel:
    observation, suppression = state.observation, state.separation.suppression
    frame, spreading = observation.frame, observation.spreading
    symbol = observation.modulation.modulate(np.zeros((1, frame.bits_per_symbol)))
    data = TrainingData(
        suppression.chips,
        suppression.gain,
        replace(spreading, codes=spreading.codes[[pilot_user]]),
        np.broadcast_to(symbol, (1, frame.symbol_count)),
    )
    return estimation.acquire_channel(data, state.separation.channel, observation.prior_taps)


def _has_linear_echoes(separation: Separation, data: TrainingData) -> bool:
    """Return whether the channel is modelled as circulant, but its echoes reach the next symbol."""
    channel = separation.channel
    # It matters if they outweigh the noise of the two chips, on average, that they fall on.
    error = 2 * channel.isi_fraction * compute_energy(data.symbols) / separation.noise_energy
    if channel.is_linear or error < min(2 / channel.chips_per_symbol, CONVERGENCE_TOLERANCE / 2):
        return False
    if estimation.is_linear_channel(data, channel):
        return True
    # A suppressor may have removed the echoes.
    unsuppressed = replace(data, residual=separation.residual.chips, gain=Gain())
    return bool(separation.suppression.actions) and estimation.is_linear_channel(
        unsuppressed, channel
    )


def _replace_channel(state: State, channel: Channel, error: float = 0.0) -> State:
    """Cancel through `channel`. `error` is the fraction of the users' energy that this changes."""
    separation = state.separation
    if channel is separation.channel:
        return state
    symbols, suppression = separation.symbols, separation.suppression
    if symbols is None and channel.carrier_offset == separation.channel.carrier_offset:
        residual = replace(
            separation.residual, context=replace(separation.residual.context, channel=channel)
        )
        return replace(state, separation=replace(separation, residual=residual, output=suppression))
    updated = Separation.from_symbols(
        state.observation, channel, suppression.suppressor, symbols, state.estimates
    )
    return state.replace_model(updated, 0.0 if symbols is None else error * compute_energy(symbols))
