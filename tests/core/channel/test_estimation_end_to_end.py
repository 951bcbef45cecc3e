"""Channel estimation through `receive`, against the simulator's taps and carrier offset."""

import numpy as np
import pytest

import unjam

PILOT_SCENARIO = {
    "chips_per_bit": 256,
    "bit_count": 300,
    "user_count": 8,
    "sjr_db": -30,
    "channel": "urban_nlos",
    "pilot": True,
    "give_taps": False,
}


def correlate_responses(first, second):
    """Return the magnitude of the normalized correlation of each pair of rows."""
    first, second = (np.fft.fft(taps, 256) for taps in (first, second))
    norms = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return abs((first * second.conj()).sum(axis=-1)) / norms


@pytest.mark.parametrize(
    "scenario",
    [
        {"rank": 4},
        {"rank": 4, "carrier_offset": 5e-5},
        {"rank": 300, "carrier_offset": -3e-5},
        {"jammer": "sweep", "circulant": False, "carrier_offset": 1.5e-3},
        {"jammer": "pulses", "scrambling": "complex", "hopping_codes": False},
        {"jammer": "none", "channel": "ntn_tdl_a", "scrambling": "real", "circulant": False},
    ],
    ids=str,
)
def test_pilot_gives_taps_and_carrier_offset_under_jamming(scenario):
    simulation = unjam.simulate(**PILOT_SCENARIO | scenario)
    result = unjam.receive(simulation.frame)
    assert (result.bits != simulation.bits).mean() < 2e-3
    assert result.locked
    assert correlate_responses(result.taps, simulation.taps) > 0.995
    phase_error_cycles = (result.carrier_offset - scenario.get("carrier_offset", 0)) * 256 * 300
    assert abs(phase_error_cycles) < 0.01
    assert len(result.tap_track) == 1


@pytest.mark.parametrize("jammer", ["tones+pulses", "replay+pulses"])
@pytest.mark.parametrize("seed", range(3))
def test_carrier_offset_is_acquired_under_two_jammers(jammer, seed):
    changes = {"jammer": jammer, "rank": 4, "carrier_offset": 2e-5, "scrambling": "real"}
    simulation = unjam.simulate(seed, **PILOT_SCENARIO | changes)
    result = unjam.receive(simulation.frame)
    assert (result.bits != simulation.bits).mean() < 5e-3
    assert result.locked


@pytest.mark.parametrize("jammer", ["pulses", "off_grid+pulses"])
@pytest.mark.parametrize("start", [0.4, 0.7])
def test_jammer_onset_is_not_estimated_as_fading(jammer, start):
    changes = {"jammer": jammer, "jammer_start": start, "sjr_db": -40, "snr_db": 20}
    scenario = PILOT_SCENARIO | changes | {"user_count": 3}
    known_channel = unjam.simulate(**scenario | {"give_taps": True, "pilot": False})
    simulation = unjam.simulate(**scenario, carrier_offset=3e-5)
    reference_ber, ber = (
        (unjam.receive(each.frame).bits != each.bits).mean() for each in (known_channel, simulation)
    )
    assert ber < 2 * reference_ber + 5e-3


@pytest.mark.parametrize("seed", range(3))
def test_taps_converge_under_hopping_tones(seed):
    changes = {"jammer": "off_grid", "rank": 20, "scrambling": "real"}
    simulation = unjam.simulate(seed, **PILOT_SCENARIO | changes)
    result = unjam.receive(simulation.frame)
    np.testing.assert_array_equal(result.bits, simulation.bits)
    assert result.converged
    assert correlate_responses(result.taps, simulation.taps) > 0.97


@pytest.mark.parametrize("jammer", ["none", "tones", "sweep"])
def test_tap_track_follows_fading_channel(jammer):
    simulation = unjam.simulate(**PILOT_SCENARIO | {"jammer": jammer, "doppler": 4e-5})
    result = unjam.receive(simulation.frame)
    assert (result.bits != simulation.bits).mean() < 3e-3
    assert result.jamming.detected == (jammer != "none")
    centres = (np.arange(len(result.tap_track)) + 0.5) * 300 / len(result.tap_track)
    expected = simulation.tap_track[centres.astype(int)]
    assert correlate_responses(result.tap_track, expected).mean() > 0.98
    assert correlate_responses(simulation.taps, expected).mean() < 0.9


@pytest.mark.parametrize("corrupt_taps", [lambda h: -h, lambda h: np.r_[0, 0, h], lambda h: h[:1]])
def test_pilot_corrects_wrong_taps(corrupt_taps):
    simulation = unjam.simulate(**PILOT_SCENARIO)
    frame = unjam.Frame(
        simulation.frame.samples,
        simulation.frame.codes,
        corrupt_taps(simulation.taps),
        pilot_user=0,
    )
    result = unjam.receive(frame)
    np.testing.assert_array_equal(result.bits, simulation.bits)
    assert result.locked


def test_fixed_code_pilot_resolves_sign_of_taps():
    fixed = {"hopping_codes": False, "give_taps": True, "jammer": "none"}
    simulation = unjam.simulate(**PILOT_SCENARIO | fixed)
    frame = unjam.Frame(
        simulation.frame.samples, simulation.frame.codes, -simulation.taps, pilot_user=0
    )
    np.testing.assert_array_equal(unjam.receive(frame).bits, simulation.bits)


def test_stale_taps_are_refined_without_pilot_or_false_alarm():
    simulation = unjam.simulate(
        **PILOT_SCENARIO | {"pilot": False, "give_taps": True, "jammer": "none"}
    )
    stale = simulation.taps + 0.1 * np.exp(2j * np.arange(len(simulation.taps)))
    result = unjam.receive(unjam.Frame(simulation.frame.samples, simulation.frame.codes, stale))
    assert (
        correlate_responses(stale, simulation.taps)
        < 0.99
        < 0.999
        < correlate_responses(result.taps, simulation.taps)
    )
    assert result.locked
    assert not result.jamming.detected


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("jammer", ["none", "tones"])
def test_tap_track_has_scale_of_taps_under_fading(jammer, seed):
    changes = {"jammer": jammer, "rank": 4, "doppler": 2e-5, "snr_db": 20}
    simulation = unjam.simulate(seed, **PILOT_SCENARIO | changes)
    result = unjam.receive(simulation.frame)
    point_count = len(result.tap_track)
    centres = ((np.arange(point_count) + 0.5) * 300 / point_count).astype(int)
    expected = np.linalg.norm(simulation.tap_track[centres], axis=1)
    expected /= np.linalg.norm(simulation.taps)
    assert expected.max() > 1.3 * expected.min()
    assert np.linalg.norm(result.taps) == pytest.approx(1, abs=1e-5)
    ratios = np.linalg.norm(result.tap_track, axis=1) / expected
    # Excision of the faded tones hides a part of the tap error from the estimator.
    tolerance = 0.05 if jammer == "none" else 0.15
    assert np.median(ratios) == pytest.approx(1, abs=0.05 if jammer == "none" else 0.1)
    assert np.std(ratios) < tolerance
