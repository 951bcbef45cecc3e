"""Simulated codebooks and QPSK against the signal model, evaluated directly."""

import numpy as np
import pytest
from scipy.linalg import hadamard

import unjam

NOISELESS = {"jammer": "none", "channel": "flat", "snr_db": 200, "bit_count": 40}


@pytest.mark.parametrize("modulation", ["bpsk", "qpsk"])
@pytest.mark.parametrize("hopping_codes", [False, True])
@pytest.mark.parametrize(
    ("codebook", "length", "code_count"),
    [
        ("walsh", 16, 16),
        ("gold", 31, 33),
        ("kasami", 63, 8),
        ("m_sequence", 15, 15),
        ("random", 10, 10),
        ("random_complex", 12, 12),
    ],
)
def test_samples_follow_the_signal_model(codebook, length, code_count, hopping_codes, modulation):
    waveform = {"codebook": codebook, "modulation": modulation, "hopping_codes": hopping_codes}
    sent = unjam.simulate(
        chips_per_bit=length, user_count=3, scrambling="complex", pilot=True, **waveform | NOISELESS
    )
    frame, signs = sent.frame, 1 - 2.0 * sent.bits
    table = hadamard(length) if codebook == "walsh" else frame.codebook
    assert table.shape == (code_count, length)
    assert frame.modulation == modulation
    assert not sent.bits[0].any()
    symbols = signs if modulation == "bpsk" else (signs[:, ::2] + 1j * signs[:, 1::2]) / np.sqrt(2)
    chips = (symbols[:, :, None] * table[frame.codes]).sum(axis=0) / np.sqrt(3)
    expected = sent.taps[0] * chips.ravel() * frame.scrambling[: chips.size]
    np.testing.assert_allclose(frame.chips.ravel(), expected, atol=1e-5)


def test_large_family_is_truncated():
    frame = unjam.simulate(codebook="gold", chips_per_bit=8191, user_count=2, **NOISELESS).frame
    assert frame.codebook.shape == (256, 8191)


def test_fixed_gold_pilot_needs_no_taps():
    fields = {"pilot": True, "give_taps": False, "hopping_codes": False, "user_count": 2}
    frame = unjam.simulate(codebook="gold", chips_per_bit=63, **fields | NOISELESS).frame
    assert frame.taps is None
    assert frame.has_wideband_pilot


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"codebook": "barker"}, "codebook: 'barker' is unknown; use one of walsh, gold"),
        ({"modulation": "8psk"}, "modulation: '8psk' is unknown"),
        ({"chips_per_bit": 63}, "chips_per_bit: is 63; give a power of two, or another codebook"),
        ({"codebook": "gold", "chips_per_bit": 255}, "chips_per_bit: is 255.*'gold': 7, 31, 63,"),
        ({"codebook": "kasami", "chips_per_bit": 127}, "chips_per_bit: is 127.*15, 63, 255"),
        ({"codebook": "m_sequence"}, "chips_per_bit: is 1024.*511, 1023"),
        ({"codebook": "kasami", "chips_per_bit": 255}, "user_count: is 30; give at most 16"),
        ({"codebook": "random", "user_count": 129}, "user_count: is 129.*128.*hopping_codes"),
        ({"codebook": "random", "code_order": "ovsf"}, "code_order: 'ovsf'.*'random'"),
    ],
)
def test_invalid_scenario_names_the_field_and_its_value(fields, message):
    with pytest.raises(ValueError, match=message):
        unjam.Scenario(**fields)
