"""The demapper against the closed forms for BPSK in Gaussian and Student's t noise."""

import numpy as np
import pytest
from scipy import stats

from unjam.detection.soft_symbols import CorrelatorOutputs, demap_symbols

AMPLITUDES, SYMBOL_COUNT, GAUSSIAN = np.array([[1.0], [1.5], [2.5]]), 20_000, 1e6


def draw_outputs(variances, component_count=1, degrees_of_freedom=GAUSSIAN, amplitudes=AMPLITUDES):
    rng, shape = np.random.default_rng(0), (component_count, len(amplitudes), SYMBOL_COUNT)
    values = amplitudes * rng.choice([-1, 1], shape) + np.sqrt(variances) * rng.normal(size=shape)
    predicted = np.broadcast_to(variances, shape[1:]).astype(np.float32, order="C")
    return CorrelatorOutputs(values.astype(np.float32), predicted, degrees_of_freedom)


@pytest.mark.parametrize("component_count", [1, 2])
@pytest.mark.parametrize(
    "variances", [0.5, np.resize([0.2, 0.5, 2], SYMBOL_COUNT)], ids=["constant", "per symbol"]
)
def test_llrs_and_means_match_gaussian_closed_forms(variances, component_count):
    outputs = draw_outputs(variances, component_count)
    expected = 2 * AMPLITUDES * outputs.values / variances
    estimates = demap_symbols(outputs)
    np.testing.assert_allclose(estimates.compute_llrs(), expected, rtol=0.1)
    means = AMPLITUDES * np.tanh(expected / 2)
    np.testing.assert_allclose(estimates.compute_means(), means, rtol=0.1)


def test_llrs_match_student_t_density_ratio():
    estimates = demap_symbols(draw_outputs(0.5, degrees_of_freedom=5))
    zero, one = (
        stats.t.logpdf(estimates.values, 5, sign * estimates.amplitudes, estimates.variances**0.5)
        for sign in (1, -1)
    )
    np.testing.assert_allclose(estimates.compute_llrs(), zero - one, atol=1e-4)


def test_error_rates_and_sinr_match_bpsk_theory():
    estimates, amplitudes = demap_symbols(draw_outputs(1.0)), AMPLITUDES[:, 0]
    np.testing.assert_allclose(estimates.error_rates, stats.norm.sf(amplitudes), rtol=0.1)
    np.testing.assert_allclose(estimates.sinr_db, 10 * np.log10(amplitudes**2 / 2), atol=0.3)


@pytest.mark.parametrize("factor", [0.1, 10])
def test_spread_corrects_wrong_predicted_variance(factor):
    outputs = draw_outputs(0.2)
    outputs.variances[:] *= factor
    np.testing.assert_allclose(demap_symbols(outputs).variances, 0.2, rtol=0.1)


def test_absent_user_has_zero_llrs():
    estimates = demap_symbols(draw_outputs(0.5, amplitudes=np.array([[1.0], [0.0]])))
    assert estimates.is_present.tolist() == [True, False]
    assert not estimates.compute_llrs()[:, 1].any()
