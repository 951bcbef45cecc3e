"""Tap estimation from known symbols, against the true channel and the Cramer-Rao bound."""

import numpy as np
import pytest
from random_frames import draw_noise
from scipy import signal

from unjam.channel import estimation
from unjam.channel.gain import Gain
from unjam.channel.model import Channel
from unjam.waveform.spreading import Spreading
from unjam.waveform.walsh import WalshCodes

SHAPE = SYMBOL_COUNT, LENGTH = 400, 64
TAPS = np.array([0.8j, 0.4, 0, 0, -0.4j, 0.2])  # unit energy
FLAT = Channel(LENGTH, np.ones((1, 1), np.complex64))
SYMBOLS = np.full((1, SYMBOL_COUNT), LENGTH**0.5, np.float32)  # unit power per chip
SCRAMBLING = 1j ** np.random.default_rng(0).integers(4, size=SYMBOL_COUNT * LENGTH)
SPREADING = Spreading(WalshCodes(LENGTH), np.zeros((1, 1), int), SYMBOL_COUNT, SCRAMBLING)
TAP_DEVIATION = (SYMBOL_COUNT * LENGTH) ** -0.5
"""The Cramer-Rao bound for each tap, at a chip SNR of 0 dB."""


def filter_pilot(taps, *, is_linear=False):
    if is_linear:
        return signal.lfilter(taps, 1, SCRAMBLING).reshape(SHAPE)
    return np.fft.ifft(np.fft.fft(SCRAMBLING.reshape(SHAPE)) * np.fft.fft(taps, LENGTH))


def make_training_data(chips, noise_deviation=1.0):
    residual = chips + noise_deviation * draw_noise(np.random.default_rng(1), *SHAPE)
    return estimation.TrainingData(residual.astype(np.complex64), Gain(), SPREADING, SYMBOLS)


def make_channel(taps):
    return Channel(LENGTH, np.complex64([taps]))


def compute_tap_error(channel, expected):
    """Return the root mean square over the symbols of the norm of the error."""
    errors = np.fft.fft(channel.taps, LENGTH) - np.fft.fft(expected, LENGTH)
    return np.sqrt(np.mean(abs(errors) ** 2))


@pytest.mark.parametrize("delay", [0, 20])
@pytest.mark.parametrize("carrier_offset", [0, 2e-5, -3e-4])
def test_acquire_channel_estimates_taps_and_carrier_offset(delay, carrier_offset):
    taps = np.pad(TAPS, (delay, 0))
    times = np.arange(SCRAMBLING.size).reshape(SHAPE) - (SCRAMBLING.size - 1) / 2
    data = make_training_data(filter_pilot(taps) * np.exp(2j * np.pi * carrier_offset * times))
    channel = estimation.acquire_channel(data, FLAT, None)
    assert channel.is_acquired
    assert len(channel.taps) == 1
    assert compute_tap_error(channel, taps) < 3 * TAP_DEVIATION * np.count_nonzero(taps) ** 0.5
    assert abs(channel.carrier_offset - carrier_offset) * SCRAMBLING.size < 0.01


def test_acquire_channel_tracks_fading_taps():
    taps = TAPS * np.ones((SYMBOL_COUNT, 1))
    taps[:, 1] *= np.exp(2j * np.pi * np.linspace(0, 1.5, SYMBOL_COUNT))
    channel = estimation.acquire_channel(make_training_data(filter_pilot(taps)), FLAT, None)
    assert len(channel.taps) == SYMBOL_COUNT
    assert compute_tap_error(channel, taps) < 0.07


def test_acquire_channel_returns_input_for_noise():
    assert estimation.acquire_channel(make_training_data(0), FLAT, None) is FLAT


def test_refine_channel_corrects_tap_error_and_adds_new_path():
    stale = np.array([0.8j, 0.6])
    data = make_training_data(filter_pilot(TAPS) - filter_pilot(stale))
    channel = make_channel(stale)
    refined = estimation.refine_channel(data, channel, channel.taps)
    assert compute_tap_error(refined, TAPS) < 6 * TAP_DEVIATION


@pytest.mark.parametrize("echo_gain", [0, 0.1, 0.4])
def test_mismatch_is_power_of_unmodelled_echo(echo_gain):
    data = make_training_data(filter_pilot([0, 0, echo_gain]), noise_deviation=0.3)
    mismatch = estimation.measure_mismatch(data, make_channel(TAPS))
    assert mismatch == pytest.approx(echo_gain**2, rel=0.1)


@pytest.mark.parametrize("is_linear", [True, False])
def test_linear_convolution_is_detected_only_if_present(is_linear):
    data = make_training_data(filter_pilot(TAPS, is_linear=is_linear) - filter_pilot(TAPS))
    assert estimation.is_linear_channel(data, make_channel(TAPS)) == is_linear
