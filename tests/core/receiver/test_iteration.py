"""The initial channel and the iteration limit of `run_iteration`."""

import numpy as np
import pytest

import unjam
from unjam.channel.model import Channel, normalize_taps
from unjam.receiver.iteration import run_iteration
from unjam.receiver.observation import Observation
from unjam.receiver.pipeline import _build_result
from unjam.receiver.stopwatch import Stopwatch

SIZE = {"chips_per_bit": 128, "bit_count": 200, "user_count": 6}


def run_receiver(frame, channel, **options):
    observation = Observation.from_frame(frame)
    return _build_result(run_iteration(observation, channel, **options), Stopwatch())


def test_initial_channel_overrides_taps_of_frame():
    simulation = unjam.simulate(**SIZE, jammer="none")
    frame = unjam.Frame(simulation.frame.samples, simulation.frame.codes, [0, 0, 0, 1])
    result = run_receiver(frame, Channel(128, normalize_taps(simulation.taps)))
    np.testing.assert_array_equal(result.bits, simulation.bits)
    assert result.locked
    assert not unjam.receive(frame).locked


def test_initial_carrier_offset_is_removed_before_first_detection():
    offset = 1e-4
    simulation = unjam.simulate(**SIZE, jammer="none", carrier_offset=offset)
    mid_frame_phase = np.exp(1j * np.pi * offset * (simulation.frame.samples.size - 1))
    channel = Channel(128, normalize_taps(simulation.taps * mid_frame_phase), offset)
    result = run_receiver(simulation.frame, channel, max_iterations=1)
    np.testing.assert_array_equal(result.bits, simulation.bits)
    assert (result.carrier_offset, result.iterations, result.locked) == (offset, 1, True)


def test_acquired_initial_channel_is_used_without_new_acquisition():
    simulation = unjam.simulate(**SIZE, jammer="none", pilot=True, give_taps=False)
    channel = Channel(128, normalize_taps(simulation.taps), is_acquired=True)
    result = run_receiver(simulation.frame, channel, max_iterations=1)
    np.testing.assert_allclose(result.taps, channel.taps[0], atol=1e-6)
    np.testing.assert_array_equal(result.bits, simulation.bits)


@pytest.mark.parametrize("max_iterations", [1, 2])
def test_iteration_stops_unconverged_at_max_iterations(max_iterations):
    simulation = unjam.simulate(**SIZE, jammer="off_grid+pulses", sjr_db=-30, circulant=False)
    channel = Channel(128, normalize_taps(simulation.taps))
    assert run_receiver(simulation.frame, channel).iterations > max_iterations
    result = run_receiver(simulation.frame, channel, max_iterations=max_iterations)
    assert (result.iterations, result.converged) == (max_iterations, False)


def test_iteration_converges_before_max_iterations_on_clean_frame():
    simulation = unjam.simulate(**SIZE, jammer="none")
    channel = Channel(128, normalize_taps(simulation.taps))
    result = run_receiver(simulation.frame, channel, max_iterations=50)
    assert result.converged
    assert result.iterations <= 2
