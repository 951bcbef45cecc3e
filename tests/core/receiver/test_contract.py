"""The contract of all four receivers, and their error rate against theory."""

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import circulant, hadamard

import unjam
from unjam.result import RECEIVERS, STAGES

parametrize_receivers = pytest.mark.parametrize("receiver", RECEIVERS)
CLEAN = {"chips_per_bit": 64, "bit_count": 60, "user_count": 4, "jammer": "none", "snr_db": 25}
THIN_FRAMES = [
    {"bit_count": 1},
    {"bit_count": 3, "user_count": 8},
    {"chips_per_bit": 2, "user_count": 1, "channel": "flat"},
]


def get_numeric_fields(result):
    jamming = result.jamming
    return (
        *(result.llrs, result.snr_db, result.sinr_db, result.taps, result.symbols, result.cleaned),
        *(jamming.singular_values, jamming.noise_edge, jamming.spectrum),
    )


def decode_and_validate(frame, receiver):
    result = unjam.receive(frame, receiver, keep_symbols=True, keep_cleaned=True)
    assert all(np.isfinite(values).all() for values in get_numeric_fields(result))
    np.testing.assert_array_equal(result.bits, result.llrs < 0)
    assert (result.bits.dtype, result.llrs.dtype) == (np.uint8, np.float32)
    assert result.symbols.shape == result.bits.shape == (frame.user_count, frame.bit_count)
    assert result.cleaned.shape == frame.samples.shape
    assert tuple(result.timings) == STAGES
    return result


@parametrize_receivers
def test_receiver_decodes_frame_built_from_matrices(receiver):
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2, (4, 80))
    codes = np.argsort(rng.random((80, 64)))[:, :4].T
    chips = np.einsum("knm,kn->mn", hadamard(64)[codes], 1 - 2 * bits)
    taps = np.array([0.8j, 0.4, -0.2j])
    samples = circulant(np.r_[taps, np.zeros(61)]) @ chips + 0.1 * rng.standard_normal(chips.shape)
    result = decode_and_validate(unjam.Frame(samples, codes, taps), receiver)
    np.testing.assert_array_equal(result.bits, bits)
    np.testing.assert_allclose(result.symbols, 1 - 2 * bits, atol=0.6)
    assert result.locked
    assert not result.jamming.detected


@parametrize_receivers
@pytest.mark.parametrize(
    "overrides",
    [
        {"user_count": 1},
        {"scrambling": "real", "code_order": "sequency"},
        {"scrambling": "complex", "code_order": "ovsf", "hopping_codes": False},
        {"pilot": True, "give_taps": False},
    ],
    ids=str,
)
def test_receiver_decodes_edge_case_frames(receiver, overrides):
    simulation = unjam.simulate(**CLEAN | overrides)
    result = decode_and_validate(simulation.frame, receiver)
    np.testing.assert_array_equal(result.bits, simulation.bits)


@pytest.mark.parametrize("receiver", ["auto", "matched", "type1"])
def test_receiver_decodes_full_load(receiver):
    simulation = unjam.simulate(**CLEAN | {"chips_per_bit": 16, "user_count": 16})
    np.testing.assert_array_equal(
        decode_and_validate(simulation.frame, receiver).bits, simulation.bits
    )


@parametrize_receivers
@pytest.mark.parametrize("scale", [1e-60, 1e-12, 1e12, 1e60])
def test_result_is_scale_invariant(receiver, scale):
    frame = unjam.simulate(**CLEAN | {"jammer": "tones", "sjr_db": -3}).frame
    scaled = unjam.Frame(frame.samples.astype(complex) * scale, frame.codes, frame.taps * 7)
    result, reference = decode_and_validate(scaled, receiver), decode_and_validate(frame, receiver)
    np.testing.assert_array_equal(result.bits, reference.bits)
    assert result.jamming.sjr_db == pytest.approx(reference.jamming.sjr_db, abs=0.01)


@parametrize_receivers
def test_zero_samples_give_no_lock_and_no_jammer(receiver):
    result = decode_and_validate(unjam.Frame(np.zeros((16, 9)), [1, 2], [1]), receiver)
    assert not result.user_locked.any()
    assert not result.llrs.any()
    assert not result.jamming.detected


@parametrize_receivers
def test_spectral_null_affects_only_code_at_its_frequency(receiver):
    simulation = unjam.simulate(**CLEAN | {"channel": "flat"})
    samples = simulation.frame.samples + np.roll(simulation.frame.samples, 1, axis=0)
    result = decode_and_validate(
        unjam.Frame(samples, simulation.frame.codes, np.r_[1, 1] * simulation.taps[0]), receiver
    )
    is_at_nyquist = simulation.frame.codes == 1
    assert (result.bits != simulation.bits)[~is_at_nyquist].mean() < 0.01


@pytest.mark.parametrize("receiver", ["matched", "auto"])
@pytest.mark.parametrize("eb_n0_db", [0, 3, 6])
def test_awgn_error_rate_matches_bpsk_theory(receiver, eb_n0_db):
    size = {"chips_per_bit": 64, "bit_count": 4000, "user_count": 16}
    snr_db = eb_n0_db - 10 * np.log10(64 / 16)
    simulation = unjam.simulate(**size, jammer="none", channel="flat", snr_db=snr_db)
    error_count = np.count_nonzero(
        unjam.receive(simulation.frame, receiver).bits != simulation.bits
    )
    expected_ber = stats.norm.sf(np.sqrt(2 * 10 ** (eb_n0_db / 10)))
    assert stats.binomtest(int(error_count), simulation.bits.size, expected_ber).pvalue > 1e-3


def test_type2_suppresses_low_rank_jammer_and_type1_does_not():
    simulation = unjam.simulate(chips_per_bit=256, bit_count=250, user_count=8, rank=3, sjr_db=-20)
    type1, type2 = (unjam.receive(simulation.frame, name) for name in ("type1", "type2"))
    assert (type1.bits != simulation.bits).mean() > 0.1
    assert (type2.bits != simulation.bits).mean() < 1e-3
    assert type1.jamming.rank == type2.jamming.rank == 3
    assert type2.locked
    assert not type1.locked


@pytest.mark.parametrize("receiver", ["auto", "matched", "type1"])
@pytest.mark.parametrize("overrides", THIN_FRAMES, ids=str)
def test_receiver_decodes_thin_frames(receiver, overrides):
    simulation = unjam.simulate(**CLEAN | overrides)
    result = decode_and_validate(simulation.frame, receiver)
    np.testing.assert_array_equal(result.bits, simulation.bits)


@pytest.mark.parametrize("overrides", THIN_FRAMES, ids=str)
def test_type2_decodes_thin_frames_only_with_low_rpca_lambda(overrides):
    """The sparse part takes every entry if lambda < 1 / sqrt(M N), and none if lambda > 1."""
    simulation = unjam.simulate(**CLEAN | overrides)
    frame = simulation.frame
    all_sparse = unjam.receive(frame, "type2", rpca_lambda=0.5 / np.sqrt(frame.samples.size))
    np.testing.assert_array_equal(all_sparse.bits, simulation.bits)
    all_low_rank = unjam.receive(frame, "type2", rpca_lambda=2)
    assert not all_low_rank.llrs.any()
    assert not all_low_rank.locked


@pytest.mark.parametrize("overrides", THIN_FRAMES, ids=str)
def test_type2_unlocks_users_with_errors_in_thin_frames(overrides):
    """With at most 3 rows or columns the users are of low rank, so robust PCA may remove them."""
    simulation = unjam.simulate(**CLEAN | overrides)
    result = decode_and_validate(simulation.frame, "type2")
    is_wrong = result.bits != simulation.bits
    np.testing.assert_array_equal(result.user_locked, ~is_wrong.any(axis=1))
    assert (abs(result.llrs[is_wrong]) < 0.01).all()
