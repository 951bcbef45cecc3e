"""The suppression stage of `type2`."""

import numpy as np
import pytest
from scipy import fft, linalg

import unjam
from unjam.detection.ica import unmix_users
from unjam.suppression.paper import separate_sparse_part
from unjam.waveform.modulation import BPSK
from unjam.waveform.spreading import Spreading


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def simulate_equalized_frame(**fields):
    simulation = unjam.simulate(**fields)
    frame = simulation.frame
    equalized = fft.ifft(fft.fft(frame.chips) / fft.fft(frame.taps, frame.chips_per_bit))
    return equalized, Spreading.from_frame(frame), simulation.bits


def decide_bits(separation, spreading):
    return unmix_users(spreading.despread(separation.chips).real.T).symbols.T < 0


def test_default_stopping_rule_preserves_converged_decisions():
    equalized, spreading, bits = simulate_equalized_frame(
        chips_per_bit=512, bit_count=500, user_count=15, rank=50
    )
    default = separate_sparse_part(equalized, spreading, BPSK)
    tight = separate_sparse_part(equalized, spreading, BPSK, tolerance=1e-7)
    assert default.converged
    assert tight.converged
    assert default.iterations < tight.iterations / 2
    assert np.mean(decide_bits(default, spreading) == decide_bits(tight, spreading)) >= 0.999
    assert np.mean(decide_bits(default, spreading) != bits) < 0.01


def test_sparse_part_matches_rpca_of_walsh_transform():
    equalized, spreading, _ = simulate_equalized_frame(
        chips_per_bit=128, bit_count=150, user_count=4, rank=8
    )
    walsh = linalg.hadamard(128) / np.sqrt(128)
    expected = unjam.rpca(equalized.real @ walsh, sparsity_weight=128**-0.5).sparse @ walsh
    assert (
        compute_relative_error(
            separate_sparse_part(equalized, spreading, BPSK, tolerance=1e-7).chips, expected
        )
        < 5e-3
    )


@pytest.mark.parametrize("scrambling", ["none", "real", "complex"])
@pytest.mark.parametrize("sjr_db", [-25, -60])
def test_sparse_part_excludes_low_rank_jammer_under_scrambling(scrambling, sjr_db):
    equalized, spreading, bits = simulate_equalized_frame(
        chips_per_bit=256, bit_count=200, user_count=6, rank=3, sjr_db=sjr_db, scrambling=scrambling
    )
    assert np.mean((spreading.despread(equalized).real < 0) != bits) > 0.1
    assert np.array_equal(
        decide_bits(separate_sparse_part(equalized, spreading, BPSK), spreading), bits
    )


@pytest.mark.parametrize(("bit_count", "scale"), [(1, 1), (40, 0), (40, 1e-25), (40, 1e25)])
def test_sparse_part_scales_with_input(bit_count, scale):
    equalized, spreading, _ = simulate_equalized_frame(
        chips_per_bit=32, bit_count=bit_count, user_count=2
    )
    actual = separate_sparse_part(equalized * np.float32(scale), spreading, BPSK)
    assert actual.converged
    expected = scale * separate_sparse_part(equalized, spreading, BPSK).chips
    np.testing.assert_allclose(actual.chips, expected, atol=1e-3 * scale)
