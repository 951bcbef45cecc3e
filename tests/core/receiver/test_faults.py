"""Inputs that could give wrong bits with lock, each on several waveforms, through `receive`."""

import re

import numpy as np
import pytest
from random_frames import draw_frame, draw_noise, find_contradictions
from scipy import linalg, signal

import unjam

DEFAULTS = {
    "family": "walsh",
    "degree": 6,
    "symbol_count": 300,
    "user_count": 5,
    "code_period": 1,
    "modulation": "bpsk",
    "pattern": "random",
    "has_pilot": False,
    "spread_db": 0,
    "scrambling_period": 0,
    "jammer": "none",
    "echo_gain": 0.3,
    "is_linear": True,
    "ebn0_db": 20,
}
WAVEFORMS = {
    "walsh": {},
    "walsh-256-hopping": {"degree": 8, "user_count": 12, "code_period": 10**6},
    "walsh-scrambled-qpsk": {"scrambling_period": 38400, "modulation": "qpsk"},
    "gold-127": {"family": "gold", "degree": 7},
    "gold-31-qpsk": {"family": "gold", "degree": 5, "user_count": 3, "modulation": "qpsk"},
    "random-complex": {"family": "random_complex"},
}
parametrize_waveforms = pytest.mark.parametrize("waveform", WAVEFORMS.values(), ids=WAVEFORMS)


def draw_case(waveform, seed=0, **overrides):
    return draw_frame(seed, **DEFAULTS | waveform | overrides)


def receive_case(case, **changes):
    return unjam.receive(unjam.Frame(**case.fields | changes))


def generate_user_signal(case, user, gains):
    """Return the (M, N) received signal of `user`, with each symbol multiplied by `gains`."""
    fields, (length, symbol_count) = case.fields, case.fields["samples"].shape
    codebook = fields["codebook"] if "codebook" in fields else linalg.hadamard(length)
    components = 1 - 2 * case.bits[user].reshape(symbol_count, -1)
    symbols = components @ np.array([1, 1j][: components.shape[1]]) * gains
    chips = (symbols[:, None] * codebook[fields["codes"][user]]).ravel() / np.sqrt(length)
    if fields["scrambling"] is not None:
        chips = chips * np.resize(fields["scrambling"], len(chips))
    return signal.lfilter(fields["taps"], 1, chips).reshape(symbol_count, length).T


def assert_fault_is_reported(result, hint_pattern):
    assert not result.synchronized
    assert not result.user_locked.any()
    assert re.search(hint_pattern, result.hints[0]), result.hints


def assert_decoded_without_errors(result, case):
    assert (result.locked, result.synchronized, result.hints) == (True, True, ())
    np.testing.assert_array_equal(result.bits, case.bits)


@parametrize_waveforms
@pytest.mark.parametrize("has_pilot", [False, True])
@pytest.mark.parametrize(
    ("code_period", "scrambling_symbols"), [(1, 0), (2, 0), (16, 0), (1, 1), (1, 4)]
)
def test_periodic_signatures_are_not_reported_as_jammer(
    waveform, code_period, scrambling_symbols, has_pilot
):
    period = scrambling_symbols * draw_case(waveform).parameters["length"]
    case = draw_case(
        waveform, code_period=code_period, scrambling_period=period, has_pilot=has_pilot
    )
    result = receive_case(case)
    assert (result.jamming.kind, result.jamming.actions) == ("none", ())
    assert_decoded_without_errors(result, case)


@parametrize_waveforms
@pytest.mark.parametrize(("position", "lost_count"), [(0.1, 1), (0.5, 1), (0.9, 1), (0.7, 3)])
def test_lost_chips_are_reported(waveform, position, lost_count):
    case = draw_case(waveform)
    chips = case.fields["samples"].T.ravel()
    start = int(position * len(chips)) + 5
    chips = np.r_[chips[:start], chips[start + lost_count :], np.zeros(lost_count)]
    samples = chips.reshape(-1, case.parameters["length"]).T
    assert_fault_is_reported(receive_case(case, samples=samples), "lost samples")


@parametrize_waveforms
def test_repeated_chip_is_reported(waveform):
    case = draw_case(waveform)
    chips = case.fields["samples"].T.ravel()
    start = len(chips) * 6 // 10 + 5
    samples = np.r_[chips[:start], chips[start - 1 : -1]].reshape(-1, case.parameters["length"]).T
    assert_fault_is_reported(receive_case(case, samples=samples), r"delay of \+1 chip")


@parametrize_waveforms
@pytest.mark.parametrize(("gain", "degrees"), [(2, 150), (4, -140), (3, 60), (5, 165)])
def test_jammer_on_pilot_code_is_rejected_or_reported(waveform, gain, degrees):
    case = draw_case(waveform, has_pilot=True)
    jammer = generate_user_signal(case, 0, gain * np.exp(1j * np.radians(degrees)))
    result = receive_case(case, samples=case.fields["samples"] + jammer)
    if result.synchronized:
        assert result.user_locked[1:].all()
        assert (result.bits != case.bits).mean() < 0.01
        assert not len(find_contradictions(result, case.bits))
    else:
        assert_fault_is_reported(result, r"The pilot is|as pilot_user must")


@parametrize_waveforms
@pytest.mark.parametrize(("position", "half_width"), [(0.3, 2.5), (0.85, 2.5), (0.5, 30)])
def test_fade_through_zero_without_pilot_is_reported(waveform, position, half_width):
    case = draw_case(waveform, ebn0_db=200)
    samples = case.fields["samples"]
    symbol_count = samples.shape[1]
    gains = np.clip((position * symbol_count - np.arange(symbol_count)) / half_width, -1, 1)
    noise = 0.15 * draw_noise(np.random.default_rng(1), *samples.shape)
    assert_fault_is_reported(receive_case(case, samples=samples * gains + noise), "fade")


@parametrize_waveforms
@pytest.mark.parametrize(("period", "low_power"), [(384, 1 / 8), (100, 1 / 4)])
def test_variable_rate_user_has_llrs_of_each_power_level(waveform, period, low_power):
    case = draw_case(waveform, symbol_count=4 * period, ebn0_db=20)
    is_low = np.arange(4 * period) // period % 2 == 1
    change = generate_user_signal(case, 1, is_low * (low_power**0.5 - 1))
    result = receive_case(case, samples=case.fields["samples"] + change)
    assert (result.locked, result.synchronized, result.jamming.kind) == (True, True, "none")
    assert not len(find_contradictions(result, case.bits))
    # The mean LLR of BPSK in white noise is 4 Eb/N0, which is at least 50 here.
    magnitudes = abs(result.llrs[1]).reshape(4 * period, -1)
    assert np.median(magnitudes[~is_low]) > np.median(magnitudes[is_low]) * 0.99 > 15
    assert np.quantile(magnitudes, 0.01) > 5


@parametrize_waveforms
@pytest.mark.parametrize(("has_pilot", "ebn0_db"), [(False, 20), (False, 6), (True, 20)])
def test_qpsk_declared_as_bpsk_is_reported(waveform, has_pilot, ebn0_db):
    case = draw_case(waveform, modulation="qpsk", has_pilot=has_pilot, ebn0_db=ebn0_db)
    assert_fault_is_reported(receive_case(case, modulation="bpsk"), "modulation='qpsk'")


@parametrize_waveforms
def test_bpsk_declared_as_qpsk_is_reported(waveform):
    case = draw_case(waveform, modulation="bpsk")
    assert_fault_is_reported(receive_case(case, modulation="qpsk"), "(?i)bpsk")


@parametrize_waveforms
@pytest.mark.parametrize("has_pilot", [False, True])
def test_weak_users_are_synchronized_but_not_locked(waveform, has_pilot):
    case = draw_case(waveform, symbol_count=1000, ebn0_db=-4, has_pilot=has_pilot)
    result = receive_case(case)
    assert result.synchronized, result.hints
    assert not result.user_locked[int(has_pilot) :].any()
    assert "too weak" in result.hints[0]
    is_confident = abs(result.llrs[1:]) > 3
    assert is_confident.any()
    assert (result.bits != case.bits)[1:][is_confident].mean() < 0.05
