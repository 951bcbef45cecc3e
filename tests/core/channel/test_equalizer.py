"""The equalizers against explicit matrices and closed forms."""

import numpy as np
import pytest
from random_frames import draw_noise
from scipy import linalg

from unjam.channel.equalizer import MAX_EQUALIZER_GAIN, Equalizer, fit_noise_spectrum, zero_force
from unjam.channel.model import Channel

TAPS = np.complex64([0.8j, 0.4, -0.4j, 0.2])  # unit energy


def make_circulant(taps, length):
    return linalg.circulant(np.pad(taps, (0, length - len(taps))))


def draw_chips(*shape):
    return draw_noise(np.random.default_rng(0), *shape).astype(np.complex64)


@pytest.mark.parametrize("length", [63, 64])
@pytest.mark.parametrize("noise_power", [0.03, 1])
@pytest.mark.parametrize("is_linear", [True, False], ids=["linear", "circular"])
def test_equalizer_matches_mmse_matrix(length, noise_power, is_linear):
    channel, chips = Channel(length, TAPS[None], is_linear=is_linear), draw_chips(8, length)
    if is_linear:
        matrix = linalg.convolution_matrix(TAPS, chips.size)[: chips.size]
    else:
        matrix = linalg.block_diag(*[make_circulant(TAPS, length)] * len(chips))
    gram = matrix.conj().T @ matrix
    mmse = np.linalg.solve(gram + noise_power * np.eye(chips.size), matrix.conj().T)
    mmse /= (mmse @ matrix).diagonal().mean()
    expected = (mmse @ chips.ravel()).reshape(chips.shape)[1:-1]  # without the edge effects
    spectrum = noise_power + abs(np.fft.fft(TAPS, length)) ** 2
    equalizer = Equalizer.from_noise_spectrum(channel, spectrum)
    actual = equalizer.equalize(chips, slice(1, -1))
    assert np.linalg.norm(actual - expected) < 0.05 * np.linalg.norm(expected)
    assert equalizer.get_passband(slice(None)).mean() == pytest.approx(1, abs=0.02)


def test_equalizer_for_white_noise_is_matched_filter_of_each_symbol():
    taps, chips = draw_chips(5, 4), draw_chips(5, 32)
    taps /= np.linalg.norm(taps) / np.sqrt(5)
    equalizer = Equalizer.from_noise_spectrum(Channel(32, taps), np.ones(32))
    expected = [make_circulant(taps[row], 32).conj().T @ chips[row] for row in range(5)]
    np.testing.assert_allclose(equalizer.equalize(chips, slice(None)), expected, atol=1e-4)


def test_zero_force_inverts_circulant_channel():
    chips = draw_chips(5, 32)
    received = chips @ make_circulant(TAPS, 32).T
    np.testing.assert_allclose(zero_force(received, Channel(32, TAPS[None])), chips, atol=0.01)


def test_zero_force_limits_gain_near_spectral_null():
    channel = Channel(256, np.complex64([[1, 0.999]]) / 2**0.5)
    impulse_response = zero_force(np.eye(1, 256, dtype=np.complex64), channel)
    assert 100 < abs(np.fft.fft(impulse_response)).max() ** 2 <= MAX_EQUALIZER_GAIN


@pytest.mark.parametrize(("noise_power", "user_power"), [(1, 0), (1, 1), (0.2, 8)])
def test_noise_spectrum_fit_recovers_white_and_filtered_parts(noise_power, user_power):
    expected = noise_power + user_power * abs(np.fft.fft(TAPS, 256)) ** 2
    periodogram = expected * np.random.default_rng(0).gamma(200, 1 / 200, 256)
    actual = fit_noise_spectrum(periodogram, Channel(256, TAPS[None]))
    np.testing.assert_allclose(actual, expected / expected.mean(), rtol=0.05)
