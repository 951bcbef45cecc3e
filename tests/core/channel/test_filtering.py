"""FIR filtering against SciPy."""

import numpy as np
import pytest
from random_frames import draw_noise
from scipy import signal

from unjam.channel.filtering import compute_response, filter_rows

ROWS = np.array([0, 2, 3, 5])


def filter_with_scipy(chips, row, taps, first_lag, is_linear):
    """Convolve with the row's neighbours, or with its periodic extension."""
    length, margin = chips.shape[1], 16
    if is_linear:
        extended, index = np.pad(chips, ((margin, margin), (0, 0))).ravel(), margin + row
    else:
        extended, index = np.tile(chips[row], 2 * margin), margin
    return signal.convolve(extended, taps)[index * length - first_lag :][:length]


@pytest.mark.parametrize("is_linear", [True, False], ids=["linear", "circular"])
@pytest.mark.parametrize("taps_row_count", [1, len(ROWS)], ids=["shared taps", "per-row taps"])
@pytest.mark.parametrize("tap_count", [1, 7, 48, 49, 150])  # the direct form, then the FFT
@pytest.mark.parametrize(("length", "first_lag"), [(64, 0), (31, -40), (64, 3)])
def test_filter_rows_matches_scipy(length, first_lag, tap_count, taps_row_count, is_linear):
    rng = np.random.default_rng(tap_count)
    taps = draw_noise(rng, taps_row_count, tap_count)
    for chips in (draw_noise(rng, 6, length), rng.standard_normal((6, length))):
        expected = np.array(
            [
                filter_with_scipy(chips, row, taps[index % len(taps)], first_lag, is_linear)
                for index, row in enumerate(ROWS)
            ]
        )
        actual = filter_rows(chips, ROWS, taps, first_lag, is_linear)
        real_part = filter_rows(chips, ROWS, taps, first_lag, is_linear, is_real=True)
        assert (actual.dtype, real_part.dtype) == (np.complex64, np.float32)
        np.testing.assert_allclose(actual, expected, atol=1e-4)
        np.testing.assert_allclose(real_part, expected.real, atol=1e-4)


@pytest.mark.parametrize("tap_count", [5, 70])
@pytest.mark.parametrize("first_lag", [0, -3])
def test_response_matches_freqz(tap_count, first_lag):
    taps = draw_noise(np.random.default_rng(0), 1, tap_count)
    frequencies = 2 * np.pi * np.arange(31) / 31
    expected = signal.freqz(taps[0], worN=frequencies)[1] * np.exp(-1j * frequencies * first_lag)
    np.testing.assert_allclose(compute_response(taps, 31, first_lag)[0], expected, atol=1e-4)
