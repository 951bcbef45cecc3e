"""Samples that contradict the frame's description give no lock and no confident errors."""

import numpy as np
import pytest
from scipy.linalg import hadamard

import unjam

SIZE = {"chips_per_bit": 256, "bit_count": 200, "user_count": 12, "rank": 3}
TIME = np.linspace(0, 1, 256 * 200).reshape(200, 256).T

FAULTS = {
    "code order": lambda frame: {"code_order": "sequency"},
    "one-based codes": lambda frame: {"codes": (frame.codes + 1) % 256},
    "taps delayed by 1 chip": lambda frame: {"taps": np.r_[0, frame.taps]},
    "taps delayed by 2 chips": lambda frame: {"taps": np.r_[0, 0, frame.taps]},
    "samples delayed by 1 chip": lambda frame: {"samples": np.roll(frame.chips, 1).T},
    "row-major samples": lambda frame: {"samples": frame.chips.reshape(256, 200)},
    "only noise": lambda frame: {"samples": np.random.default_rng(0).standard_normal((256, 200))},
    "carrier offset of 0.6 cycles": lambda frame: {
        "samples": frame.samples * np.exp(2j * np.pi * 0.6 * TIME)
    },
    "carrier offset of 7 cycles": lambda frame: {
        "samples": frame.samples * np.exp(2j * np.pi * 7 * TIME)
    },
    "data user as pilot_user": lambda frame: {"pilot_user": 1},
}


def replace_fields(frame, **changes):
    fields = {name: getattr(frame, name) for name in ("samples", "codes", "taps", "scrambling")}
    return unjam.Frame(**fields | changes)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    "scenario",
    [
        {"jammer": "none", "snr_db": 0},
        {"jammer": "tones", "snr_db": 15},
        {"jammer": "none", "snr_db": 15, "hopping_codes": False},
        {"jammer": "tones", "snr_db": 5, "hopping_codes": False, "scrambling": "real"},
    ],
    ids=str,
)
def test_wrong_frame_description_gives_no_confident_errors(scenario, fault):
    simulation = unjam.simulate(**SIZE | scenario)
    result = unjam.receive(replace_fields(simulation.frame, **FAULTS[fault](simulation.frame)))
    is_wrong = result.bits != simulation.bits
    assert not result.locked
    assert result.hints
    assert (is_wrong.mean(axis=1)[result.user_locked] < 0.15).all()
    assert (abs(result.llrs[is_wrong]) < 10).all()


@pytest.mark.parametrize("receiver", ["auto", "matched", "type1", "type2"])
def test_noise_only_frame_does_not_lock(receiver):
    rng = np.random.default_rng(1)
    for bit_count in (1, 3, 20, 100) * 3:
        samples = rng.standard_normal((64, 2 * bit_count)).view(complex)
        result = unjam.receive(unjam.Frame(samples, range(8), [1, 0.3]), receiver)
        assert not result.user_locked.any()
        assert abs(result.llrs).max() < 0.01


def test_hint_names_one_based_indices():
    simulation = unjam.simulate(
        **SIZE | {"user_count": 8, "hopping_codes": False, "channel": "flat"}
    )
    samples = hadamard(256)[:8].T @ (1.0 - 2.0 * simulation.bits) / 16
    samples = samples + 0.05 * np.random.default_rng(0).standard_normal(samples.shape)
    result = unjam.receive(unjam.Frame(samples, np.arange(1, 9), [1]))
    assert not result.user_locked.any()
    assert "one-based" in result.hints[0]


@pytest.mark.parametrize("order", ["sequency", "ovsf"])
def test_hint_names_matching_code_order(order):
    simulation = unjam.simulate(**SIZE | {"code_order": order})
    assert f"code_order={order!r}" in unjam.receive(replace_fields(simulation.frame)).hints[0]


def test_only_absent_user_is_unlocked():
    simulation = unjam.simulate(**SIZE | {"hopping_codes": False})
    unused_code = np.setdiff1d(np.arange(100, 256), simulation.frame.codes)[0]
    result = unjam.receive(
        replace_fields(simulation.frame, codes=np.r_[simulation.frame.codes[:, 0], unused_code])
    )
    assert result.user_locked.tolist() == [True] * 12 + [False]
    np.testing.assert_array_equal(result.bits[:12], simulation.bits)
    assert abs(result.llrs[12]).max() < 0.01


def test_weak_user_is_unlocked_with_valid_llrs():
    simulation = unjam.simulate(**SIZE | {"jammer": "none", "snr_db": -18, "bit_count": 2000})
    result = unjam.receive(simulation.frame)
    assert not result.user_locked.any()
    assert "too weak" in result.hints[0]
    is_confident = abs(result.llrs) > 3
    assert is_confident.any()
    assert (result.bits != simulation.bits)[is_confident].mean() < 0.05


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("tap_factor", [1, -1, None])
@pytest.mark.parametrize(
    "scenario",
    [{"scrambling": "real"}, {"scrambling": "real", "jammer": "none"}, {"jammer": "none"}],
    ids=str,
)
def test_absent_pilot_unlocks_all_users(scenario, tap_factor, seed):
    frame = unjam.simulate(seed, **SIZE | {"hopping_codes": False} | scenario).frame
    if tap_factor is None and frame.scrambling is None:
        tap_factor = 1j
    codes = np.r_[frame.codes[:, 0], np.setdiff1d(np.arange(9, 256), frame.codes)[0]]
    taps = tap_factor and tap_factor * frame.taps
    result = unjam.receive(replace_fields(frame, codes=codes, taps=taps, pilot_user=12))
    assert not result.user_locked.any()
    assert abs(result.llrs).max() < 0.01


@pytest.mark.parametrize("jammer", ["replay+sweep", "replay+band", "pulses+replay", "band+sweep"])
def test_errors_under_two_dense_jammers_have_low_llrs(jammer):
    sizes = {"chips_per_bit": 128, "bit_count": 150, "user_count": 4, "rank": 20}
    for seed in range(4):
        simulation = unjam.simulate(
            seed, jammer=jammer, jammer_start=0.4, sjr_db=-35, snr_db=20, **sizes
        )
        result = unjam.receive(simulation.frame)
        is_wrong = result.bits != simulation.bits
        assert (is_wrong & (abs(result.llrs) > 7)).mean() < 5e-3
        assert (is_wrong[result.user_locked].mean(axis=1) < 0.15).all()
