"""The jammer report of `receive` against the simulator's parameters."""

import itertools

import numpy as np
import pytest

import unjam
from unjam.diagnostics.kinds import classify_jammer

SIZE = {"chips_per_bit": 512, "bit_count": 256, "user_count": 16, "snr_db": 5, "sjr_db": -25}


def report_jamming(**scenario):
    return unjam.receive(unjam.simulate(**SIZE | scenario).frame).jamming


@pytest.mark.parametrize("sjr_db", [-35, -10])
@pytest.mark.parametrize(
    ("scenario", "kind"),
    [
        ({"jammer": "tones", "rank": 4}, "tones"),
        ({"jammer": "tones", "rank": 256}, "tones"),
        ({"jammer": "off_grid", "rank": 20, "circulant": False}, "tones"),
        ({"jammer": "sweep", "circulant": False}, "sweep"),
        ({"jammer": "sweep", "period": 30_000, "circulant": False}, "sweep"),
        ({"jammer": "pulses", "circulant": False}, "pulsed"),
        ({"jammer": "band", "occupancy": 0.2, "circulant": False}, "band"),
        ({"jammer": "replay", "rank": 8}, "low_rank"),
        ({"jammer": "off_grid+pulses", "circulant": False}, "mixed"),
    ],
    ids=str,
)
def test_report_gives_kind_and_sjr(scenario, kind, sjr_db):
    jamming = report_jamming(**scenario, sjr_db=sjr_db)
    assert jamming.kind == kind
    assert jamming.sjr_db == pytest.approx(sjr_db, abs=1)
    assert jamming.actions


def test_off_grid_tone_is_classified_as_tones():
    tone = np.exp(0.3j * np.arange(8192)).astype(np.complex64).reshape(4, -1)
    assert classify_jammer(tone, 256, is_low_rank=False) == "tones"


@pytest.mark.parametrize("rank", [1, 2, 10, 40])
@pytest.mark.parametrize(
    "scenario",
    [
        {},
        {"sjr_db": -45},
        {"sjr_db": 0},
        {"jammer": "replay", "channel": "urban_nlos"},
        {"hopping_codes": False},
        {"listed_users": 5},
        {"listed_users": 5, "hopping_codes": False},
    ],
    ids=str,
)
def test_rank_is_exact(scenario, rank):
    jamming = report_jamming(**scenario, rank=rank)
    assert (jamming.rank, jamming.rank_is_lower_bound) == (rank, False)


def test_full_rank_is_reported_as_lower_bound():
    jamming = report_jamming(rank=256)
    assert jamming.rank_is_lower_bound
    assert 16 <= jamming.rank <= 256


def test_singular_values_and_noise_edge_match_residual():
    simulation = unjam.simulate(**SIZE | {"rank": 3})
    jamming = unjam.receive(simulation.frame).jamming
    # At an SJR of -25 dB the users change the jammer's singular values by under 1%.
    expected = np.linalg.svd(simulation.frame.samples, compute_uv=False)
    np.testing.assert_allclose(jamming.singular_values[:3], expected[:3], rtol=0.01)
    assert jamming.singular_values[2] > jamming.noise_edge > jamming.singular_values[3]
    power = np.var(unjam.simulate(**SIZE | {"jammer": "none"}).frame.samples)
    sigma = np.sqrt(power / (1 + 10**0.5))
    assert jamming.noise_edge == pytest.approx(sigma * (np.sqrt(512) + np.sqrt(256)), rel=0.12)


@pytest.mark.parametrize("rank", [1, 8, 128])
def test_hops_are_first_symbols_of_dwells(rank):
    np.testing.assert_array_equal(report_jamming(rank=rank).hops, np.arange(1, rank) * 256 // rank)


def test_spectrum_peaks_at_tone_frequency():
    frame = unjam.simulate(**SIZE | {"jammer": "none"}).frame
    tone = 10 * np.exp(-2j * np.pi * 0.2 * np.arange(frame.samples.size)).reshape(256, 512).T
    spectrum = unjam.receive(
        unjam.Frame(frame.samples + tone, frame.codes, frame.taps)
    ).jamming.spectrum
    assert spectrum.argmax() / len(spectrum) - 0.5 == pytest.approx(-0.2, abs=1 / len(spectrum))


@pytest.mark.parametrize("snr_db", [-8, 5, 20])
@pytest.mark.parametrize("jammer", ["none", "tones"])
def test_snr_and_sinr_match_scenario(jammer, snr_db):
    simulation = unjam.simulate(**SIZE | {"jammer": jammer, "snr_db": snr_db, "channel": "flat"})
    result = unjam.receive(simulation.frame)
    assert result.snr_db == pytest.approx(snr_db, abs=0.3)
    np.testing.assert_allclose(result.sinr_db, snr_db + 10 * np.log10(512 / 16), atol=1.2)


def test_full_band_noise_is_reported_as_lower_snr():
    scenario = {"jammer": "band", "occupancy": 1.0, "sjr_db": -5, "snr_db": 30}
    result = unjam.receive(unjam.simulate(**SIZE | scenario).frame)
    assert not result.jamming.detected
    assert result.snr_db == pytest.approx(-5, abs=0.5)


def test_false_alarm_rate_is_under_one_percent():
    options = {
        "chips_per_bit": [64, 256],
        "user_count": [2, 16],
        "snr_db": [-3, 8, 25],
        "channel": ["flat", "urban_los", "rural_nlos"],
        "circulant": [True, False],
        "hopping_codes": [True, False],
        "scrambling": ["none", "real", "complex"],
    }
    scenarios = [
        dict(zip(options, row, strict=True)) for row in itertools.product(*options.values())
    ]
    alarm_count = sum(
        report_jamming(seed=seed, bit_count=60, jammer="none", **scenario).detected
        for seed, scenario in enumerate(scenarios)
    )
    assert alarm_count < 0.01 * len(scenarios)
