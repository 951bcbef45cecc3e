"""The `CodeFamily` contract, on every implementation, against explicit matrices."""

import numpy as np
import pytest
from random_frames import draw_noise
from scipy.linalg import hadamard

from unjam.waveform.codebook import Codebook
from unjam.waveform.walsh import WalshCodes

USER_COUNT, SYMBOL_COUNT = 3, 5
TABLES = {
    "walsh": lambda rng: hadamard(32),
    "real": lambda rng: rng.standard_normal((20, 31)) * np.logspace(-3, 3, 20)[:, None],
    "complex": lambda rng: draw_noise(rng, 20, 30),
    "more codes than chips": lambda rng: draw_noise(rng, 40, 17),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=TABLES)
def family_and_table(request, rng):
    table = TABLES[request.param](rng)
    family = WalshCodes(32) if request.param == "walsh" else Codebook(table.astype(np.complex64))
    return family, table / np.linalg.norm(table, axis=1, keepdims=True)


@pytest.fixture
def family(family_and_table):
    return family_and_table[0]


@pytest.fixture
def table(family_and_table):
    """The (C, M) codes of `family`, with unit energy."""
    return family_and_table[1]


@pytest.fixture(params=[1, SYMBOL_COUNT], ids=["fixed", "hopping"])
def codes(request, table, rng):
    return np.argsort(rng.random((request.param, len(table))))[:, :USER_COUNT].T


@pytest.fixture
def signatures(table, codes):
    """The (K, N, M) code of each user in each symbol."""
    return table[np.broadcast_to(codes, (USER_COUNT, SYMBOL_COUNT))]


@pytest.fixture(params=["real", "complex"])
def draw_values(request, rng):
    if request.param == "real":
        return lambda *shape: rng.standard_normal(shape, np.float32)
    return lambda *shape: draw_noise(rng, *shape).astype(np.complex64)


def test_properties_match_table(family, table):
    assert (family.code_count, family.length) == table.shape
    assert family.is_real == np.isrealobj(table)
    assert family.is_orthogonal == np.allclose(table @ table.conj().T, np.eye(len(table)))


def test_combine_matches_matrix_product(family, codes, signatures, draw_values):
    symbols = draw_values(USER_COUNT, SYMBOL_COUNT)
    expected = np.einsum("kn,knm->nm", symbols, signatures)
    np.testing.assert_allclose(family.combine(symbols, codes), expected, atol=1e-5)


def test_correlate_matches_matrix_product(family, codes, signatures, draw_values):
    chips = draw_values(SYMBOL_COUNT, family.length)
    expected = np.einsum("nm,knm->kn", chips, signatures.conj())
    np.testing.assert_allclose(family.correlate(chips, codes), expected, atol=1e-5)


def test_correlate_is_adjoint_of_combine(family, codes, draw_values):
    symbols, chips = draw_values(USER_COUNT, SYMBOL_COUNT), draw_values(SYMBOL_COUNT, family.length)
    expected = np.vdot(family.combine(symbols, codes), chips)
    assert np.vdot(symbols, family.correlate(chips, codes)) == pytest.approx(expected, abs=1e-4)


def test_cross_correlations_match_gram_matrices(family, table, codes):
    expected = np.einsum("inm,jnm->nij", table[codes].conj(), table[codes])
    np.testing.assert_allclose(family.compute_cross_correlations(codes), expected, atol=1e-5)


@pytest.mark.parametrize("row_count", [1, SYMBOL_COUNT])
def test_gains_match_weighted_power_spectra(family, table, codes, row_count, rng):
    weights = rng.random((row_count, family.length), np.float32)
    expected = (abs(np.fft.fft(table[codes], norm="ortho")) ** 2 * weights).sum(axis=2)
    np.testing.assert_allclose(family.compute_gains(weights, codes), expected, rtol=1e-4)


def test_occupied_bins_match_inverse_sum_of_squared_powers(family, table):
    expected = 1 / (abs(np.fft.fft(table, norm="ortho")) ** 4).sum(axis=1)
    np.testing.assert_allclose(family.occupied_bins, expected, rtol=1e-4)


def test_basis_is_tight_frame_in_each_symbol(family, codes, draw_values):
    analyze_chips, synthesize_chips = family.build_basis(codes)
    identity = np.eye(family.length, dtype=np.float32)
    matrices = np.stack([analyze_chips(np.tile(row, (SYMBOL_COUNT, 1))) for row in identity], 1)
    coefficient_count = family.length + (USER_COUNT if isinstance(family, Codebook) else 0)
    assert matrices.shape == (SYMBOL_COUNT, family.length, coefficient_count)
    for matrix in matrices:
        np.testing.assert_allclose(matrix @ matrix.conj().T, identity, atol=1e-5)
    chips = draw_values(SYMBOL_COUNT, family.length)
    np.testing.assert_allclose(analyze_chips(chips), np.matvec(matrices.mT, chips), atol=1e-5)
    np.testing.assert_allclose(synthesize_chips(analyze_chips(chips)), chips, atol=1e-5)


def test_synthesis_is_adjoint_of_analysis(family, codes, draw_values):
    analyze_chips, synthesize_chips = family.build_basis(codes)
    chips = draw_values(SYMBOL_COUNT, family.length)
    analyzed = analyze_chips(chips)
    coefficients = draw_values(*analyzed.shape)
    expected = np.vdot(analyzed, coefficients)
    assert np.vdot(chips, synthesize_chips(coefficients)) == pytest.approx(expected, abs=1e-4)


def test_basis_has_one_nonzero_coefficient_per_user(family, codes, signatures, draw_values):
    analyze_chips, _ = family.build_basis(codes)
    chips = np.einsum("kn,knm->nm", draw_values(USER_COUNT, SYMBOL_COUNT), signatures)
    is_nonzero = abs(analyze_chips(chips.astype(np.complex64))) > 1e-5
    np.testing.assert_array_equal(is_nonzero.sum(axis=1), USER_COUNT)
