"""The rank estimate against NumPy's SVD."""

import numpy as np
import pytest
from random_frames import draw_noise

from unjam.channel.model import Channel
from unjam.diagnostics.rank import estimate_rank
from unjam.suppression.interface import NoSuppression, Suppression
from unjam.suppression.residual import Residual, SuppressionContext
from unjam.waveform.modulation import BPSK
from unjam.waveform.spreading import Spreading
from unjam.waveform.walsh import WalshCodes


def estimate_unsuppressed_rank(residual):
    return estimate_rank(residual, Suppression(NoSuppression(), residual.chips, noise_floor=1.0))


def make_residual(symbol_count, length, rank):
    """Return unit noise plus `rank` components whose powers span 20 dB."""
    rng = np.random.default_rng(rank)
    left = draw_noise(rng, symbol_count, rank) * np.logspace(0.5, 1.5, rank)
    chips = left @ draw_noise(rng, rank, length) + draw_noise(rng, symbol_count, length)
    codes = np.argsort(rng.random((symbol_count, length)))[:, :8].T
    spreading = Spreading(WalshCodes(length), codes, symbol_count)
    context = SuppressionContext(spreading, BPSK, Channel(length, np.ones((1, 1), np.complex64)))
    return Residual(chips.astype(np.complex64), context)


@pytest.mark.parametrize("shape", [(300, 256), (100, 512), (2000, 128)], ids=str)
@pytest.mark.parametrize("rank", [0, 1, 5, 20])
def test_rank_and_singular_values_match_svd(shape, rank):
    residual = make_residual(*shape, rank)
    estimate, expected = estimate_unsuppressed_rank(residual), np.linalg.svdvals(residual.chips)
    assert (estimate.rank, estimate.is_lower_bound) == (rank, False)
    assert np.count_nonzero(expected > estimate.edge) == rank
    np.testing.assert_allclose(estimate.singular_values[:rank], expected[:rank], rtol=0.01)
    assert estimate.edge == pytest.approx(np.sqrt(shape).sum(), rel=0.1)  # Marchenko-Pastur


def test_unresolved_rank_and_singular_values_are_lower_bounds():
    residual = make_residual(300, 256, 200)
    estimate, expected = estimate_unsuppressed_rank(residual), np.linalg.svdvals(residual.chips)
    assert estimate.is_lower_bound
    assert 16 <= estimate.rank <= np.count_nonzero(expected > estimate.edge)
    assert (estimate.singular_values <= expected[: len(estimate.singular_values)]).all()
