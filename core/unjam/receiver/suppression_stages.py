"""The stages that choose a suppressor and apply it."""

import math
from dataclasses import replace

import numpy as np

from unjam.arrays import BLOCK_SAMPLES
from unjam.detection.change_points import MIN_SEGMENT_SYMBOLS
from unjam.detection.despreading import despread_residual
from unjam.detection.soft_symbols import NOISE_MODEL_TOLERANCE, TARGET_BER, demap_symbols
from unjam.receiver.state import CONVERGENCE_TOLERANCE, Separation, State
from unjam.statistics import compute_chi_square_limit
from unjam.suppression.interface import NoSuppression
from unjam.suppression.selection import confirm_suppression, search_suppressors, select_suppressor


def suppress_dominant_jammer(state: State) -> State:
    """Choose a suppressor before the first detection, if an excerpt shows no user."""
    separation = state.separation
    symbol_count, length = separation.residual.chips.shape
    count = max(BLOCK_SAMPLES // 4 // length, MIN_SEGMENT_SYMBOLS)
    if count >= symbol_count:
        return state
    part = separation.residual.select_symbols(slice(0, count))
    outputs = despread_residual(NoSuppression().suppress(part), part.context, None, None)
    if demap_symbols(outputs).is_present.any():
        return state
    selected = select_suppressor(separation.residual, separation.suppression, is_cancelled=False)
    # Users that the excerpt missed have at most a few times the power of the noise.
    if selected.actions and 4 * selected.noise_power > separation.suppression.noise_power:
        return state
    return replace(
        state, separation=separation.replace_suppression(selected), change_since_selection=0.0
    )


def suppress_jammer(state: State) -> State:
    """Apply the current suppressor to the current residual."""
    return replace(
        state, separation=state.separation.replace_suppression(state.separation.suppression)
    )


def reselect_suppressor(state: State) -> State:
    """Choose the suppressor again when the iteration has stalled with the current one.

    Until then, structure in the residual may only be users that are not yet fully cancelled. The
    search is wider, and costs more, if errors remain.
    """
    if not state.is_stalled:
        return state
    separation = state.separation
    residual, current = separation.residual, separation.suppression
    selected, has_errors = current, state.get_estimates().error_rates.mean() > TARGET_BER
    if state.change_since_selection > CONVERGENCE_TOLERANCE * separation.noise_energy:
        if has_errors or not current.actions:
            selected = select_suppressor(
                residual, current, is_cancelled=separation.symbols is not None
            )
        else:
            selected = confirm_suppression(residual, current)
        state = replace(state, change_since_selection=0.0)
    if selected is current and has_errors and not state.is_search_complete:
        selected = search_suppressors(residual, current)
        state = replace(state, is_search_complete=True)
    if selected is current:
        return state
    state = replace(
        state, separation=separation.replace_suppression(selected), model_change=math.inf
    )
    return _discard_unverified_users(state) if selected.actions and not current.actions else state


def _discard_unverified_users(state: State) -> State:
    """Stop cancelling users whose symbols may be the jammer that was just found.

    On a fixed code a constant jammer looks like a user, and the suppressor would hide the error.
    A user is verified if its spread fits the predicted noise, and either it exceeds what one draw
    of that noise could give, or most users are reliable too.
    """
    separation, estimates = state.separation, state.get_estimates()
    is_fit = np.abs(np.log(estimates.excess)) < math.log(NOISE_MODEL_TOLERANCE)
    predicted_noise = estimates.noise_powers / estimates.excess
    is_strong = estimates.powers > compute_chi_square_limit(1) * predicted_noise
    is_verified = is_fit & (is_strong | (np.mean(is_fit & estimates.is_reliable) > 3 / 4))
    spreading = state.observation.spreading
    if 8 * len(spreading.codes) <= spreading.family.length and not len(
        separation.residual.context.blocked_subspace
    ):
        # Few hopping users disturb a suppressor less than their wrong decisions would.
        is_verified &= estimates.error_rates.max() < TARGET_BER
    # A jammer that leaves under a quarter of the users' power off their codes is not those users.
    is_verified |= 4 * separation.residual.symbol_powers.mean() < state.signal_power
    if separation.symbols is None or is_verified.all():
        return state
    channel, symbols = state.initial_channel, None
    if 2 * estimates.powers @ is_verified > estimates.powers.sum():
        channel, symbols = separation.channel, separation.symbols * is_verified[:, None]
    suppressor = separation.suppressor
    return state.replace_model(
        Separation.from_symbols(state.observation, channel, suppressor, symbols, estimates),
        math.inf,
    )
