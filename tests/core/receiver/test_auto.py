"""Error counts, LLR calibration and convergence of the `auto` receiver."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from scipy.linalg import hadamard

import unjam

SIZE = {"chips_per_bit": 512, "bit_count": 256, "user_count": 16, "snr_db": 5, "sjr_db": -30}
LINEAR = {"circulant": False}


def count_errors(result, simulation):
    return np.count_nonzero(result.bits != simulation.bits)


@pytest.mark.parametrize(
    ("scenario", "max_error_count"),
    [
        ({"rank": 1, "sjr_db": -50}, 0),
        ({"rank": 25, "channel": "urban_nlos"}, 1),
        ({"rank": 256, "sjr_db": -40}, 6),
        ({"rank": 256} | LINEAR, 20),
        ({"rank": 5, "hopping_codes": False}, 0),
        ({"rank": 40, "hopping_codes": False}, 2),
        ({"rank": 5, "scrambling": "real", "hopping_codes": False}, 0),
        ({"rank": 5, "scrambling": "complex"}, 0),
        ({"rank": 5, "power_spread_db": 20, "snr_db": 15}, 0),
        ({"rank": 5, "listed_users": 4}, 0),
        ({"rank": 5, "listed_users": 4, "hopping_codes": False}, 0),
        ({"jammer": "replay", "rank": 25}, 0),
        ({"jammer": "replay", "rank": 170, "bit_count": 512}, 1),
        ({"jammer": "off_grid", "rank": 12} | LINEAR, 8),
        ({"jammer": "sweep"} | LINEAR, 0),
        ({"jammer": "sweep", "jammer_start": 0.6} | LINEAR, 0),
        ({"jammer": "sweep", "scrambling": "complex"} | LINEAR, 0),
        ({"jammer": "pulses"} | LINEAR, 0),
        ({"jammer": "pulses", "chips_per_bit": 128, "user_count": 6, "snr_db": 10}, 1),
        ({"jammer": "band"} | LINEAR, 6),
        ({"jammer": "off_grid+pulses"} | LINEAR, 8),
        ({"jammer": "replay+pulses", "rank": 4} | LINEAR, 2),
    ],
    ids=str,
)
def test_auto_suppresses_strong_jammer(scenario, max_error_count):
    simulation = unjam.simulate(**SIZE | scenario)
    result = unjam.receive(simulation.frame)
    assert count_errors(result, simulation) <= max_error_count
    assert result.locked
    assert (abs(result.llrs[result.bits != simulation.bits]) < 15).all()


@st.composite
def draw_scenario(draw):
    length = draw(st.sampled_from([16, 32, 64, 128]))
    user_count = draw(st.sampled_from([1, 3, length // 4, length]))
    eb_n0_db = draw(st.sampled_from([6, 12, 20, 35]))
    return {
        "seed": draw(st.integers(0, 1 << 16)),
        "chips_per_bit": length,
        "bit_count": draw(st.sampled_from([1, 7, 40, 100])),
        "user_count": user_count,
        "snr_db": eb_n0_db + 10 * np.log10(user_count / length),
        "sjr_db": draw(st.sampled_from([5, -10, -30])),
        "jammer": draw(
            st.sampled_from(["none", "tones", "off_grid", "sweep", "pulses", "band", "replay"])
        ),
        "rank": draw(st.sampled_from([1, 4, 30])),
        "channel": draw(st.sampled_from(["flat", "rural_los", "urban_nlos"])),
        "circulant": draw(st.booleans()),
        "hopping_codes": draw(st.booleans()),
        "scrambling": draw(st.sampled_from(["none", "real", "complex"])),
        "power_spread_db": draw(st.sampled_from([0, 20])),
    }


@settings(max_examples=100)
@given(draw_scenario())
def test_auto_error_count_is_near_best_receiver(scenario):
    simulation = unjam.simulate(**scenario)
    error_counts = {
        name: count_errors(unjam.receive(simulation.frame, name), simulation)
        for name in unjam.result.RECEIVERS
    }
    min_error_count = min(error_counts.values())
    assert error_counts["auto"] <= 1.3 * min_error_count + 3 * np.sqrt(min_error_count) + 4, (
        error_counts
    )


@pytest.mark.parametrize(
    "scenario",
    [
        {"jammer": "none", "snr_db": -12},
        {"jammer": "none", "snr_db": -12, "channel": "urban_nlos", "power_spread_db": 6},
        {"rank": 10, "snr_db": -12},
        {"rank": 256, "snr_db": -11},
        {"jammer": "sweep", "snr_db": -9} | LINEAR,
        {"jammer": "band", "occupancy": 1.0, "sjr_db": -12} | LINEAR,
    ],
    ids=str,
)
def test_llrs_predict_error_count(scenario):
    simulation = unjam.simulate(**SIZE | {"bit_count": 1000} | scenario)
    result = unjam.receive(simulation.frame)
    error_probabilities, is_wrong = special.expit(-abs(result.llrs)), result.bits != simulation.bits
    for is_selected in (error_probabilities < 0.05, error_probabilities >= 0.05):
        expected = error_probabilities[is_selected].sum()
        assert abs(is_wrong[is_selected].sum() - expected) < 0.3 * expected + 3 * np.sqrt(expected)


def test_llrs_are_near_zero_in_burst_and_dropout():
    simulation = unjam.simulate(**SIZE | {"jammer": "none"})
    samples = simulation.frame.samples.copy()
    samples[:, 100:110] += 3000 * np.random.default_rng(0).standard_normal((512, 10))
    samples[:, 200:205] = 0
    result = unjam.receive(unjam.Frame(samples, simulation.frame.codes, simulation.frame.taps))
    erased_symbols = np.r_[100:110, 200:205]
    assert abs(result.llrs[:, erased_symbols]).max() < 0.5
    assert not np.delete(result.bits != simulation.bits, erased_symbols, axis=1).any()
    assert result.locked


def make_fixed_code_frame(codes, mixing, interference):
    """Return a flat-channel frame with real noise and `interference` added, and its bits."""
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2, (len(codes), 400))
    samples = ((1.0 - 2.0 * bits.T) @ mixing @ hadamard(128)[codes]).T / 128**0.5
    samples = samples + 0.05 * rng.standard_normal(samples.shape) + interference
    return unjam.Frame(samples, codes, [1]), bits


def test_ica_is_kept_for_mixed_users():
    mixing = np.array([[1, 0.55, -0.55], [-0.55, 1, 0.55], [0.55, -0.55, 1]])
    frame, bits = make_fixed_code_frame(np.array([9, 20, 77]), mixing, 0)
    assert (unjam.receive(frame, "matched").bits != bits).mean() > 0.1
    result = unjam.receive(frame)
    assert result.ica_kept
    assert result.locked
    np.testing.assert_array_equal(result.bits, bits)


def test_ica_is_not_kept_for_noisy_unmixed_users():
    simulation = unjam.simulate(**SIZE | {"jammer": "none", "snr_db": -12})
    assert not unjam.receive(simulation.frame).ica_kept


@pytest.mark.parametrize("offset", [3, 3 * np.exp(1j), 3 * (-1.0) ** np.arange(128)[:, None]])
def test_constant_tone_on_fixed_code_is_reported_as_jammer(offset):
    frame, bits = make_fixed_code_frame(np.arange(6), np.eye(6), offset)
    result = unjam.receive(frame)
    np.testing.assert_array_equal(result.bits, bits)
    assert (result.jamming.kind, result.jamming.rank) == ("tones", 1)


@pytest.mark.parametrize("seed", range(3))
def test_band_residual_on_erased_codes_is_not_detected_as_users(seed):
    simulation = unjam.simulate(seed, jammer="band", sjr_db=-30, snr_db=5, circulant=False)
    result = unjam.receive(simulation.frame)
    assert result.converged
    assert (result.jamming.kind, round(result.jamming.sjr_db)) == ("band", -30)
    assert count_errors(result, simulation) < 40


def test_cleaned_samples_exclude_jammer():
    jammed, clean = (unjam.simulate(**SIZE | {"jammer": kind}) for kind in ("tones", "none"))
    cleaned = unjam.receive(jammed.frame, keep_cleaned=True).cleaned
    assert np.var(cleaned) == pytest.approx(np.var(clean.frame.samples), rel=0.05)
    cleaned_result = unjam.receive(unjam.Frame(cleaned, jammed.frame.codes, jammed.frame.taps))
    assert count_errors(cleaned_result, jammed) == 0


@pytest.mark.parametrize(
    ("seed", "sjr_db", "max_iterations"), [(1, -40, 4), (11, -30, 3), (15, -30, 4)]
)
def test_off_grid_hops_converge_within_iteration_count(seed, sjr_db, max_iterations):
    simulation = unjam.simulate(seed, jammer="off_grid", rank=20, sjr_db=sjr_db)
    result = unjam.receive(simulation.frame)
    assert result.converged
    assert result.iterations <= max_iterations
    assert count_errors(result, simulation) < 60
