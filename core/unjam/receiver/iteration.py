"""The iterative receiver: the stages of the paper's Fig. 2, repeated until nothing changes.

Soft interference cancellation leaves jammer plus noise in Y - H S. Suppressing the jammer improves
the symbols, and better symbols improve the estimates of the jammer and the channel.
"""

from collections.abc import Callable

from unjam.channel.model import Channel
from unjam.receiver.channel_stages import acquire_channel, refine_channel
from unjam.receiver.detection_stages import cancel_users, detect_symbols, unmix_symbols
from unjam.receiver.observation import Observation
from unjam.receiver.state import STALL_ITERATIONS, Separation, State
from unjam.receiver.stopwatch import Stopwatch
from unjam.receiver.suppression_stages import (
    reselect_suppressor,
    suppress_dominant_jammer,
    suppress_jammer,
)
from unjam.suppression.interface import NoSuppression

MAX_ITERATIONS = 4 * STALL_ITERATIONS


def run_iteration(
    observation: Observation,
    channel: Channel,
    max_iterations: int = MAX_ITERATIONS,
    stopwatch: Stopwatch | None = None,
    checkpoint: Callable[[], None] = lambda: None,
) -> State:
    """Estimate the symbols, the jammer and the channel, from `channel` and no suppression.

    With `max_iterations` = 1 no suppressor is chosen, and an acquired `channel` is not changed.
    """
    timer = stopwatch or Stopwatch()
    state = State(
        observation, channel, Separation.from_symbols(observation, channel, NoSuppression())
    )
    if max_iterations > 1:
        state = timer.run("separation", suppress_dominant_jammer, state)
    while not state.is_converged:
        checkpoint()
        state = timer.run("channel", acquire_channel, state)
        state = timer.run("despreading", detect_symbols, state)
        state = timer.run("ica", unmix_symbols, state, checkpoint)
        state = timer.run("despreading", cancel_users, state)
        state = timer.run("separation", suppress_jammer, state)
        if state.iteration_count >= max_iterations:
            break
        state = timer.run("channel", refine_channel, state)
        state = timer.run("separation", reselect_suppressor, state)
    return state
