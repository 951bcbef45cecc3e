"""The stages that detect the users' symbols and cancel them."""

from collections.abc import Callable
from dataclasses import replace

from unjam.arrays import TINY, compute_energy
from unjam.detection.despreading import despread_residual
from unjam.detection.ica import try_unmixing
from unjam.detection.pilot import measure_pilot
from unjam.detection.soft_symbols import demap_symbols, remove_offsets
from unjam.receiver.state import CONVERGENCE_TOLERANCE, STALL_ITERATIONS, Separation, State


def detect_symbols(state: State) -> State:
    """Despread the suppressed residual, and demap the result."""
    observation, separation = state.observation, state.separation
    context = separation.residual.context
    outputs = despread_residual(
        separation.suppression, context, separation.symbols, state.estimates
    )
    outputs.values[:, :, observation.is_lost] = 0
    outputs.variances[:, observation.is_lost] = 1e6  # far above the peak of the samples
    remove_offsets(outputs, observation.frame.pilot_user)
    return replace(
        state,
        estimates=demap_symbols(outputs),
        unmixed=None,
        symbol_change=0.0,
        model_change=0.0,
        iteration_count=state.iteration_count + 1,
    )


def unmix_symbols(state: State, checkpoint: Callable[[], None]) -> State:
    """Run ICA if the symbols do not fit their constellation, as when users are mixed."""
    return replace(state, unmixed=try_unmixing(state.get_estimates(), checkpoint))


def cancel_users(state: State) -> State:
    """Subtract the posterior means of the symbols, unless they have not changed."""
    observation, separation, estimates = state.observation, state.separation, state.get_estimates()
    # Mixed users are cancelled as they were received, so that they do not look like a jammer.
    means = estimates.values.copy() if state.unmixed else estimates.compute_means()
    if (pilot_user := observation.frame.pilot_user) is not None:
        pilot = measure_pilot(estimates, pilot_user)
        is_present = estimates.is_present[pilot_user]
        amplitudes = estimates.amplitudes[pilot_user] if is_present else pilot.mean()
        means[:, pilot_user] = amplitudes * (pilot > 0).all()
    symbols, previous = observation.modulation.to_symbols(means), separation.symbols
    del means
    symbols[:, observation.is_lost] = 0
    if previous is not None and state.iteration_count > STALL_ITERATIONS:
        symbols += previous  # damps decisions that keep inverting each other
        symbols /= 2
    # If suppression misjudges its gain, the amplitudes could otherwise grow without bound.
    symbols *= min(2 * (observation.energy / (compute_energy(symbols) + TINY)) ** 0.5, 1)
    change = compute_energy(symbols if previous is None else symbols - previous)
    if change <= CONVERGENCE_TOLERANCE * separation.noise_energy * (previous is not None):
        return state
    suppressor = separation.suppression.suppressor
    return replace(
        state,
        separation=Separation.from_symbols(
            observation, separation.channel, suppressor, symbols, estimates
        ),
        symbol_change=change,
        change_since_selection=state.change_since_selection + change,
    )
