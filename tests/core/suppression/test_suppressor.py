"""The `Suppressor` contract, on every implementation."""

from dataclasses import replace

import numpy as np
import pytest
from random_frames import draw_noise
from scipy.linalg import hadamard

from unjam.channel.model import Channel
from unjam.suppression.chain import SuppressorChain
from unjam.suppression.excision import FftExcisor, PulseBlanker
from unjam.suppression.interface import NoSuppression
from unjam.suppression.low_rank import SubspaceProjector
from unjam.suppression.mean import MeanCanceller
from unjam.suppression.residual import Excerpt, Residual, SuppressionContext
from unjam.suppression.selection import SUPPRESSORS
from unjam.suppression.stft import StftExcisor
from unjam.suppression.unlisted import UnlistedUserCanceller
from unjam.waveform.modulation import BPSK
from unjam.waveform.spreading import Spreading
from unjam.waveform.walsh import WalshCodes

SHAPE = SYMBOL_COUNT, LENGTH = 1024, 128
TIMES = np.arange(SYMBOL_COUNT * LENGTH).reshape(SHAPE)
USER_COUNT, UNLISTED_COUNT = 8, 4
JAMMER_POWER = 100.0
"""Relative to the noise."""

FIRST_PROJECTOR = SubspaceProjector(48, has_second_jammer=True)
ALL_SUPPRESSORS = (
    *SUPPRESSORS,
    SuppressorChain(FftExcisor(), PulseBlanker()),
    SuppressorChain(FftExcisor(), StftExcisor(64)),
    SuppressorChain(StftExcisor(16384), PulseBlanker()),
    SuppressorChain(FIRST_PROJECTOR, PulseBlanker()),
    SuppressorChain(FIRST_PROJECTOR, StftExcisor(64)),
)


def make_jammer(suppressor, rng):
    """Return the kind of jammer that `suppressor` models, with up to `JAMMER_POWER` per part."""
    match suppressor:
        case NoSuppression():
            return np.zeros(SHAPE)
        case SuppressorChain(first=FftExcisor(), second=PulseBlanker()):
            # A pulse fills every FFT bin of its symbol, so most symbols must be free of pulses.
            pulses = draw_noise(rng, *SHAPE) * (TIMES % 1333 < 50)
            return make_jammer(FftExcisor(), rng) + pulses * np.sqrt(JAMMER_POWER)
        case SuppressorChain(first=first, second=second):
            return make_jammer(first, rng) + make_jammer(second, rng)
        case UnlistedUserCanceller():
            symbols = rng.choice([-1, 1], (SYMBOL_COUNT, UNLISTED_COUNT))
            jammer = symbols @ hadamard(LENGTH)[-UNLISTED_COUNT:]
        case MeanCanceller():
            jammer = np.broadcast_to(draw_noise(rng, LENGTH), SHAPE)
        case SubspaceProjector():
            jammer = draw_noise(rng, SYMBOL_COUNT, 12) @ draw_noise(rng, 12, LENGTH)
        case PulseBlanker():
            jammer = draw_noise(rng, *SHAPE) * (TIMES % 333 < 50)
        case FftExcisor():
            bins = rng.integers(LENGTH, size=(12, SYMBOL_COUNT, 1))
            jammer = np.exp(2j * np.pi * bins * TIMES / LENGTH).sum(axis=0)
        case StftExcisor(length=length):  # a chirp that moves by half a bin in each window
            jammer = np.exp(2j * np.pi * (0.123 * TIMES + (TIMES / length) ** 2 / 4))
        case _:
            raise NotImplementedError(f"no test jammer for {suppressor}")
    return jammer * np.sqrt(JAMMER_POWER / compute_power(jammer))


def compute_power(chips):
    return np.mean(abs(chips) ** 2)


@pytest.fixture(scope="module")
def context():
    order = np.argsort(np.random.default_rng(0).random((SYMBOL_COUNT, LENGTH - UNLISTED_COUNT)))
    spreading = Spreading(WalshCodes(LENGTH), order[:, :USER_COUNT].T, SYMBOL_COUNT)
    return SuppressionContext(spreading, BPSK, Channel(LENGTH, np.ones((1, 1), np.complex64)))


@pytest.fixture(scope="module")
def noise():
    return draw_noise(np.random.default_rng(1), *SHAPE).astype(np.complex64)


@pytest.fixture(scope="module", params=ALL_SUPPRESSORS, ids=repr)
def suppressor(request):
    return request.param


@pytest.fixture(scope="module")
def jammed_chips(suppressor, noise):
    return (noise + make_jammer(suppressor, np.random.default_rng(2))).astype(np.complex64)


@pytest.fixture
def residual(jammed_chips, context):
    return Residual(jammed_chips.copy(), context)


@pytest.fixture(scope="module")
def excerpt():
    return Excerpt.from_powers(np.ones(SYMBOL_COUNT), LENGTH)


def test_input_is_not_modified(suppressor, residual, jammed_chips, excerpt):
    suppressor.suppress(residual)
    suppressor.predict_output(residual, excerpt)
    np.testing.assert_array_equal(residual.chips, jammed_chips)


def test_output_has_documented_shapes_and_dtypes(suppressor, residual):
    output = suppressor.suppress(residual)
    assert (output.chips.shape, output.chips.dtype) == (SHAPE, np.complex64)
    gain = output.gain
    assert gain.by_symbol.shape in {(1, 1), (SYMBOL_COUNT, 1)}
    assert gain.by_code.shape in {(1, 1), (1, LENGTH)}
    assert len(gain.by_bin) in {1, SYMBOL_COUNT}
    assert gain.by_bin.shape[1] <= LENGTH
    for table in (gain.by_symbol, gain.by_bin, gain.by_code):
        assert table.dtype == np.float32
        assert 0 <= table.min() <= table.max() <= 1.001


def test_output_refers_to_equal_suppressor(suppressor, residual):
    returned = suppressor.suppress(residual).suppressor
    assert (returned, hash(returned)) == (suppressor, hash(suppressor))


def test_white_noise_passes_nearly_unchanged(suppressor, noise, context):
    output = suppressor.suppress(Residual(noise, context))
    assert compute_power(output.chips - noise) < 0.02
    assert output.gain.mean > 0.95


def test_noise_power_of_white_noise_is_within_ten_percent(suppressor, noise, context):
    assert suppressor.suppress(Residual(noise, context)).noise_power == pytest.approx(1, abs=0.1)


def test_matching_jammer_is_removed(suppressor, residual):
    """The SNR loss is under 3 dB, or 6 dB where a tone's main lobe covers half of the FFT bins."""
    output = suppressor.suppress(residual)
    max_loss = 4 if suppressor == StftExcisor(8) else 2
    assert compute_power(output.chips) / output.gain.mean**2 < max_loss
    assert bool(output.actions) != isinstance(suppressor, NoSuppression | UnlistedUserCanceller)


def test_reported_gain_matches_weak_probe(suppressor, residual, context):
    spreading = context.spreading
    symbols = np.random.default_rng(3).choice(np.float32([-0.2, 0.2]), spreading.codes.shape)
    probe = spreading.spread(symbols)
    output = suppressor.suppress(residual)
    probed = suppressor.suppress(replace(residual, chips=residual.chips + probe))
    measured = np.vdot(probe, probed.chips - output.chips).real / np.vdot(probe, probe).real
    reported = output.gain.compute_code_gains(spreading, spreading.codes, output.gain.by_bin)
    assert reported.mean() == pytest.approx(measured, rel=0.05)


def test_prediction_matches_sampled_output(suppressor, residual, excerpt):
    predicted = suppressor.predict_output(residual, excerpt)
    actual = suppressor.suppress(residual).sample_output(excerpt)
    assert predicted.powers.shape == actual.powers.shape == excerpt.weights.shape
    assert predicted.gain.mean == pytest.approx(actual.gain.mean, rel=0.05)
    # An STFT's prediction omits overlap-add, which attenuates the leakage of the shortest window,
    # and adds a penalty for the longest window, of which few cover the excerpt.
    max_error_db = 2 if suppressor in {StftExcisor(8), StftExcisor(16384)} else 1
    power_ratio = predicted.powers @ excerpt.weights / (actual.powers @ excerpt.weights)
    assert -0.5 < 10 * np.log10(power_ratio) < max_error_db


def test_zero_input_gives_zero_output_and_finite_statistics(suppressor, context, excerpt):
    residual = Residual(np.zeros(SHAPE, np.complex64), context)
    output, predicted = suppressor.suppress(residual), suppressor.predict_output(residual, excerpt)
    assert not output.chips.any()
    assert not predicted.powers.any()
    assert np.isfinite([output.noise_power, output.gain.mean, predicted.gain.mean]).all()
