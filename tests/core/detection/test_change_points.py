"""Change-point detection against known amplitude steps."""

import numpy as np
import pytest

from unjam.detection.change_points import find_segment_starts


def find_starts(amplitudes, variances, component_count=1):
    rng, shape = np.random.default_rng(0), (component_count, *amplitudes.shape)
    variances = np.broadcast_to(variances, amplitudes.shape).astype(np.float32, order="C")
    values = amplitudes * rng.choice([-1, 1], shape) + np.sqrt(variances) * rng.normal(size=shape)
    return find_segment_starts(values.astype(np.float32), variances)


@pytest.mark.parametrize("component_count", [1, 2])
@pytest.mark.parametrize("low_amplitude", [0, 8**-0.5, 0.5])
@pytest.mark.parametrize("period", [50, 384])
def test_amplitude_steps_are_located(period, low_amplitude, component_count):
    amplitudes = np.ones((3, 5 * period))
    amplitudes[1, np.arange(5 * period) // period % 2 == 1] = low_amplitude
    expected = np.r_[0, np.arange(5, 11) * period]
    np.testing.assert_allclose(find_starts(amplitudes, 0.01, component_count), expected, atol=2)


@pytest.mark.parametrize("amplitude", [0, 1, 30])
@pytest.mark.parametrize("symbol_count", [1, 15, 2000])
def test_constant_amplitude_gives_one_segment_per_user(amplitude, symbol_count):
    starts = find_starts(np.full((100, symbol_count), amplitude), 1.0)
    np.testing.assert_array_equal(starts, np.arange(100) * symbol_count)


def test_known_change_of_noise_variance_starts_no_segment():
    variances = np.where(np.arange(1000) // 200 % 2, 4, 0.04)
    starts = find_starts(np.ones((20, 1000)), variances)
    np.testing.assert_array_equal(starts, np.arange(20) * 1000)
