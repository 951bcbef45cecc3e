"""The `Modulation` contract, on every implementation."""

import itertools

import numpy as np
import pytest

from unjam.validation import BITS_PER_SYMBOL
from unjam.waveform.modulation import MODULATIONS

CONSTELLATIONS = {"bpsk": [1, -1], "qpsk": np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j]) / 2**0.5}
"""The symbols in the binary order of their bits."""


@pytest.fixture(params=MODULATIONS)
def modulation(request):
    return MODULATIONS[request.param]


def test_modulations_match_names_that_frames_accept():
    assert {name: each.bits_per_symbol for name, each in MODULATIONS.items()} == BITS_PER_SYMBOL


def test_modulate_matches_documented_constellation(modulation):
    bits = np.array(list(itertools.product([0, 1], repeat=modulation.bits_per_symbol)))
    symbols = modulation.modulate(bits.reshape(1, -1))
    np.testing.assert_allclose(symbols, [CONSTELLATIONS[modulation.name]], atol=1e-6)
    assert symbols.dtype == (np.float32 if modulation.is_real else np.complex64)


def test_component_signs_are_transmitted_bits(modulation):
    bits = np.random.default_rng(0).integers(2, size=(3, 20, modulation.bits_per_symbol))
    components = modulation.to_components(modulation.modulate(bits.reshape(3, -1)))
    assert components.dtype == np.float32
    np.testing.assert_array_equal(components < 0, bits.transpose(2, 0, 1))


def test_to_components_inverts_to_symbols(modulation):
    shape = (modulation.bits_per_symbol, 3, 20)
    components = np.random.default_rng(0).standard_normal(shape, np.float32)
    symbols = modulation.to_symbols(components)
    np.testing.assert_array_equal(modulation.to_components(symbols), components)
