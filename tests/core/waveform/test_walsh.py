"""Walsh codes against SciPy's Hadamard matrix and the sdr package."""

import numpy as np
import pytest
import sdr
from scipy.linalg import hadamard

from unjam.waveform.walsh import WalshCodes, to_natural_order, transform_walsh

LENGTHS = [2, 4, 8, 32, 128, 1024]


def compute_code_spectra(length):
    return abs(np.fft.fft(hadamard(length)) / length) ** 2


@pytest.mark.parametrize("length", LENGTHS)
def test_transform_matches_scipy_hadamard(length):
    rng = np.random.default_rng(length)
    rows = rng.standard_normal((5, length)) + 1j * rng.standard_normal((5, length))
    expected = rows @ hadamard(length) / np.sqrt(length)
    np.testing.assert_allclose(transform_walsh(rows), expected, atol=1e-5)


@pytest.mark.parametrize("length", [4, 16, 64])
@pytest.mark.parametrize(
    ("order", "oracle"), [("natural", sdr.hadamard_code), ("sequency", sdr.walsh_code)]
)
def test_code_orders_match_sdr(length, order, oracle):
    rows = hadamard(length)[to_natural_order(np.arange(length), length, order)]
    expected = [oracle(length, index, output="bipolar") for index in range(length)]
    np.testing.assert_array_equal(rows, expected)


def test_ovsf_order_follows_code_tree():
    tree = [[1]]
    while len(tree) < 64:
        tree = [child for code in tree for child in (code + code, code + [-chip for chip in code])]
    np.testing.assert_array_equal(hadamard(64)[to_natural_order(np.arange(64), 64, "ovsf")], tree)


@pytest.mark.parametrize("length", LENGTHS)
def test_gains_and_occupied_bins_match_code_spectra(length):
    weights = np.random.default_rng(length).random((3, length))
    family = WalshCodes(length)
    gains = family.compute_gains(weights, np.arange(length)[:, None])
    np.testing.assert_allclose(gains, compute_code_spectra(length) @ weights.T, rtol=1e-4)
    expected = 1 / (compute_code_spectra(length) ** 2).sum(axis=1)
    np.testing.assert_allclose(family.occupied_bins, expected, rtol=1e-4)
