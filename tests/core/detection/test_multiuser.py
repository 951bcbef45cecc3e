"""The multiuser detector against its two limits: the decorrelator and the single-user bound."""

from types import SimpleNamespace

import numpy as np
import pytest
from random_frames import draw_noise

from unjam.channel.model import Channel
from unjam.detection.multiuser import compute_projected_energies, decorrelate_users
from unjam.detection.soft_symbols import CorrelatorOutputs, demap_symbols
from unjam.suppression.residual import SuppressionContext
from unjam.waveform.codebook import Codebook
from unjam.waveform.modulation import BPSK, QPSK
from unjam.waveform.spreading import Spreading

LENGTH, USER_COUNT, SYMBOL_COUNT = 15, 6, 2000
VARIANCE = 1e-3
"""Of each real component of the noise."""


@pytest.fixture(params=[BPSK, QPSK], ids=["bpsk", "qpsk"])
def modulation(request):
    return request.param


@pytest.fixture(params=[1, SYMBOL_COUNT], ids=["fixed", "hopping"])
def link(request, modulation):
    """Users 20 dB apart on correlated codes, with (N, M, K) signature matrices."""
    rng = np.random.default_rng(0)
    table = draw_noise(rng, 12, LENGTH)
    table = table.real if modulation.is_real else table
    table = table / np.linalg.norm(table, axis=1, keepdims=True)
    codes = np.argsort(rng.random((request.param, 12)))[:, :USER_COUNT].T
    signatures = table[np.broadcast_to(codes, (USER_COUNT, SYMBOL_COUNT))].transpose(1, 2, 0)
    bits = rng.integers(2, size=(USER_COUNT, SYMBOL_COUNT * modulation.bits_per_symbol))
    noise = draw_noise(rng, SYMBOL_COUNT, LENGTH) * np.sqrt(2 * VARIANCE)
    spreading = Spreading(Codebook(table.astype(np.complex64)), codes, SYMBOL_COUNT)
    return SimpleNamespace(
        context=SuppressionContext(spreading, modulation, Channel(LENGTH, np.ones((1, 1), "c8"))),
        signatures=signatures,
        symbols=modulation.modulate(bits) * np.logspace(0, 1, USER_COUNT, dtype="f4")[:, None],
        noise=noise.real if modulation.is_real else noise,
    )


def correlate_signatures(link, chips):
    return np.matvec(link.signatures.conj().mT, chips).T.astype(link.symbols.dtype, order="C")


def test_detector_without_priors_matches_decorrelator_at_high_snr(link):
    chips = np.matvec(link.signatures, link.symbols.T) + link.noise
    estimates = correlate_signatures(link, chips)
    variances = np.full(estimates.shape, VARIANCE, np.float32)
    decorrelate_users(estimates, variances, link.context, None, None)
    expected = np.matvec(np.linalg.pinv(link.signatures), chips).T
    np.testing.assert_allclose(estimates, expected, atol=VARIANCE**0.5)
    enhancements = np.einsum("nkk->kn", np.linalg.inv(link.signatures.conj().mT @ link.signatures))
    np.testing.assert_allclose(variances, VARIANCE * enhancements.real, rtol=0.02)


def test_detector_with_known_symbols_reaches_single_user_bound(link, modulation):
    estimates = correlate_signatures(link, link.noise)
    expected = link.symbols + estimates
    variances = np.full(estimates.shape, VARIANCE, np.float32)
    previous = demap_symbols(
        CorrelatorOutputs(modulation.to_components(expected), variances.copy(), 1e6)
    )
    decorrelate_users(estimates, variances, link.context, link.symbols, previous)
    np.testing.assert_allclose(estimates, expected, atol=1e-3)
    np.testing.assert_allclose(variances, VARIANCE, rtol=0.01)


def test_projected_energies_match_least_squares_fit(link):
    spreading = link.context.spreading
    outputs = correlate_signatures(link, link.noise)
    fitted = np.matvec(link.signatures @ np.linalg.pinv(link.signatures), link.noise)
    energies = compute_projected_energies(outputs, spreading)
    np.testing.assert_allclose(energies, (abs(fitted) ** 2).sum(axis=1), rtol=1e-3)
