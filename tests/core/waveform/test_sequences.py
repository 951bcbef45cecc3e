"""Spreading sequences against their closed-form correlation properties and the `sdr` package."""

import numpy as np
import pytest
import sdr

from unjam.waveform import sequences


def compute_correlation_values(codes):
    """Return the distinct periodic auto- and cross-correlations, without each code's own peak."""
    spectra = np.fft.fft(codes.astype(float))
    correlations = np.rint(np.fft.ifft(spectra[:, None] * spectra.conj()).real).astype(int)
    is_peak = np.zeros(correlations.shape, bool)
    is_peak[:, :, 0] = np.eye(len(codes))
    assert (correlations[is_peak] == codes.shape[1]).all()
    return set(np.unique(correlations[~is_peak]).tolist())


@pytest.mark.parametrize("degree", sequences.M_SEQUENCE_DEGREES)
def test_m_sequence_has_two_valued_autocorrelation(degree):
    codes = sequences.generate_m_sequences(degree, 3)
    assert codes.shape == (3, 2**degree - 1)
    assert compute_correlation_values(codes[:1]) == {-1}
    np.testing.assert_array_equal(codes[2], np.roll(codes[0], -2))


@pytest.mark.parametrize("degree", sequences.GOLD_DEGREES)
def test_gold_codes_have_three_valued_correlation(degree):
    bound = 2 ** ((degree + 2) // 2) + 1
    codes = sequences.generate_gold_codes(degree, 200 if degree <= 7 else 6)
    assert len(codes) == (2**degree + 1 if degree <= 7 else 6)
    assert compute_correlation_values(codes) == {-1, -bound, bound - 2}


@pytest.mark.parametrize("degree", sequences.KASAMI_DEGREES)
def test_kasami_codes_have_three_valued_correlation(degree):
    bound = 2 ** (degree // 2) + 1
    codes = sequences.generate_kasami_codes(degree, 200 if degree <= 10 else 4)
    assert len(codes) == (bound - 1 if degree <= 10 else 4)
    assert compute_correlation_values(codes) == {-1, -bound, bound - 2}


def test_correlation_values_match_sdr():
    gold = np.array([sdr.gold_code(31, index, output="bipolar") for index in range(-2, 31)])
    expected = compute_correlation_values(gold)
    assert compute_correlation_values(sequences.generate_gold_codes(5, 33)) == expected


def test_degree_without_preferred_pair_is_rejected():
    with pytest.raises(ValueError, match="degree: is 8"):
        sequences.generate_gold_codes(8, 1)


@pytest.mark.parametrize("length", [2, 3, 5])
def test_random_codes_are_distinct_up_to_sign(length):
    rng, code_count = np.random.default_rng(0), 2 ** (length - 1)
    codes = sequences.generate_random_codes(rng, length, code_count)
    np.testing.assert_array_equal(np.abs(codes @ codes.T) == length, np.eye(code_count))
    with pytest.raises(ValueError, match=f"code_count: is {code_count + 1}"):
        sequences.generate_random_codes(rng, length, code_count + 1)


@pytest.mark.parametrize(
    "generate", [sequences.generate_random_codes, sequences.generate_random_complex_codes]
)
def test_random_codes_have_cross_correlation_variance_equal_to_length(generate):
    codes = generate(np.random.default_rng(1), 100, 200)
    np.testing.assert_allclose(np.abs(codes), 1, rtol=1e-6)
    correlations = (codes @ codes.conj().T)[np.triu_indices(200, 1)]
    assert np.mean(np.abs(correlations) ** 2) == pytest.approx(100, rel=0.05)
