"""The shared statistics against exhaustive search and SciPy."""

import itertools

import numpy as np
import pytest
from scipy import stats

from unjam.statistics import compute_cusum, compute_variance_interval


@pytest.mark.parametrize("mean", [-5, -0.3, 0, 5])
@pytest.mark.parametrize("length", [1, 40])
def test_cusum_is_largest_segment_sum_of_each_column(mean, length):
    ratios = np.random.default_rng(0).normal(mean, 1, (length, 6))
    bounds = itertools.combinations_with_replacement(range(length + 1), 2)
    expected = np.max([ratios[start:stop].sum(axis=0) for start, stop in bounds], axis=0)
    np.testing.assert_allclose(compute_cusum(ratios), expected, atol=1e-12)


@pytest.mark.parametrize("degrees_of_freedom", [20, 1000])
def test_variance_interval_matches_chi_square_quantiles(degrees_of_freedom):
    expected = 3 * degrees_of_freedom / stats.chi2.ppf([0.99, 0.01], degrees_of_freedom)
    actual = compute_variance_interval(np.array(3.0), degrees_of_freedom, 0.01)
    np.testing.assert_allclose(actual, expected, rtol=0.01)
