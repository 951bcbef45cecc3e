"""FastICA against scikit-learn and known sources."""

import numpy as np
import pytest
from sklearn.decomposition import FastICA

from unjam.detection.ica import unmix_users


def mix_sources(sources, mixing=0.0, noise=0.05):
    rng = np.random.default_rng(1)
    user_count = sources.shape[1]
    crosstalk = mixing * rng.choice([-1, 1], (user_count, user_count)) * (1 - np.eye(user_count))
    mixed = sources @ (np.eye(user_count) + crosstalk) + noise * rng.normal(size=sources.shape)
    return mixed.astype(np.float32)


def draw_bpsk(bit_count, user_count, zero_probability=0.5):
    return np.where(
        np.random.default_rng(0).random((bit_count, user_count)) < zero_probability, 1.0, -1.0
    )


def test_ica_matches_scikit_learn_and_preserves_order_and_sign():
    sources = draw_bpsk(2000, 6)
    mixed = mix_sources(sources, mixing=0.3)
    assert np.mean(np.sign(mixed) != sources) > 0.01
    unmixed = unmix_users(mixed)
    assert unmixed.converged
    assert np.array_equal(np.sign(unmixed.symbols), sources)
    expected = FastICA(fun="logcosh", random_state=0).fit_transform(mixed)
    assert abs(np.corrcoef(unmixed.symbols.T, expected.T)[:6, 6:]).max(axis=1).min() > 0.998
    assert np.array_equal(unmix_users(mixed).symbols, unmixed.symbols)


def test_ica_recovers_mixed_pilot():
    sources = draw_bpsk(2000, 6)
    sources[:, 2] = 1
    assert np.array_equal(np.sign(unmix_users(mix_sources(sources, mixing=0.3)).symbols), sources)


@pytest.mark.parametrize("zero_probability", [0.55, 0.6, 0.79, 0.95, 1])
def test_ica_preserves_biased_data(zero_probability):
    sources = draw_bpsk(1000, 12, zero_probability)
    sources[:, 0] = 1
    assert np.array_equal(np.sign(unmix_users(mix_sources(sources)).symbols), sources)


def test_ica_preserves_levels_20_db_apart():
    sources = draw_bpsk(1000, 8) * np.logspace(0, -1, 8)
    unmixed = unmix_users(mix_sources(sources, noise=0.01)).symbols
    assert np.array_equal(np.sign(unmixed), np.sign(sources))
    np.testing.assert_allclose(abs(unmixed).mean(axis=0), abs(sources[0]), rtol=0.05)


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (500, 1), (10, 30), (1000, 1024)])
def test_ica_passes_through_insufficient_data(shape):
    symbols = mix_sources(draw_bpsk(*shape))
    unmixed = unmix_users(symbols)
    assert (unmixed.iterations, unmixed.converged) == (0, True)
    assert np.array_equal(unmixed.symbols, symbols)


@pytest.mark.parametrize("scale", [0, 1e-30, 1e30])
def test_ica_preserves_signs_at_extreme_scale_with_silent_user(scale):
    sources = draw_bpsk(500, 4)
    symbols = mix_sources(sources) * np.float32([scale, scale, 0, scale])
    assert np.array_equal(np.sign(unmix_users(symbols).symbols), np.sign(symbols))


def test_ica_output_is_finite_for_noise_and_duplicate_users():
    noise = np.random.default_rng(0).normal(size=(400, 10))
    calls = []
    unmixed = unmix_users(noise, checkpoint=lambda: calls.append(None))
    assert len(calls) == unmixed.iterations > 0
    assert np.isfinite(unmixed.symbols).all()
    assert np.isfinite(unmix_users(np.repeat(draw_bpsk(400, 2), 2, axis=1)).symbols).all()
