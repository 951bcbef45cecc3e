"""Robust PCA against published results, pyrpca and NumPy's SVD."""

import numpy as np
import pytest
from pyrpca import rpca_pcp_ialm

import unjam
from unjam.suppression.singular_values import Shrinker


def draw_gaussian(rng, shape, dtype=float):
    values = rng.normal(size=shape)
    return values + 1j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else values


def make_problem(row_count, column_count, rank, corrupted_fraction=0.05, dtype=float):
    rng = np.random.default_rng(row_count + rank)
    low_rank = (
        draw_gaussian(rng, (row_count, rank), dtype)
        @ draw_gaussian(rng, (rank, column_count), dtype)
        / row_count
    )
    signs = np.sign(draw_gaussian(rng, low_rank.shape, dtype))
    return low_rank, signs * (rng.random(low_rank.shape) < corrupted_fraction)


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("size", [500, 1000])
@pytest.mark.parametrize("corrupted_fraction", [0.05, 0.1])
def test_rpca_reproduces_table_1_of_candes_li_ma_and_wright(size, corrupted_fraction):
    low_rank, sparse = make_problem(size, size, size // 20, corrupted_fraction)
    parts = unjam.rpca(low_rank + sparse)
    assert parts.converged
    assert compute_relative_error(parts.low_rank, low_rank) < 1e-5
    assert np.linalg.matrix_rank(parts.low_rank, rtol=1e-6) == size // 20
    assert np.array_equal(parts.sparse != 0, sparse != 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize("shape", [(120, 200), (200, 120), (40, 300), (300, 40)])
def test_rpca_preserves_dtype_and_input(dtype, shape):
    low_rank, sparse = make_problem(*shape, rank=2, corrupted_fraction=0.02, dtype=dtype)
    matrix = np.asfortranarray(low_rank + sparse, dtype)
    original = matrix.copy()
    parts = unjam.rpca(matrix)
    assert parts.low_rank.dtype == parts.sparse.dtype == dtype
    assert compute_relative_error(parts.low_rank, low_rank) < 1e-4
    assert np.array_equal(matrix, original)


@pytest.mark.parametrize("scale", [1e-300, 1e-12, 1e12, 1e300])
def test_rpca_is_scale_invariant(scale):
    low_rank, sparse = make_problem(80, 80, 2)
    assert (
        compute_relative_error(unjam.rpca(scale * (low_rank + sparse)).low_rank / scale, low_rank)
        < 1e-5
    )


def test_tight_tolerance_gives_double_precision():
    low_rank, sparse = make_problem(150, 150, 4)
    parts = unjam.rpca(low_rank + sparse, tolerance=1e-12)
    assert parts.converged
    assert compute_relative_error(parts.low_rank, low_rank) < 1e-10


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("shape", [(100, 130), (130, 100)])
def test_rpca_matches_pyrpca_on_noisy_matrix(dtype, shape):
    noise = 0.01 * draw_gaussian(np.random.default_rng(0), shape, dtype)
    matrix = sum(make_problem(*shape, 5, dtype=dtype)) + noise
    parts = unjam.rpca(matrix)
    assert parts.converged
    assert compute_relative_error(parts.low_rank + parts.sparse, matrix) <= 1e-7
    assert (
        compute_relative_error(parts.sparse, rpca_pcp_ialm(matrix, 130**-0.5, verbose=False)[1])
        < 2e-3
    )


@pytest.mark.parametrize("shape", [(200, 260), (260, 200)])
def test_shrinker_matches_svd_as_rank_changes(shape):
    rng = np.random.default_rng(0)
    left, _, right = np.linalg.svd(draw_gaussian(rng, shape), full_matrices=False)
    values = 0.96 ** np.arange(200)
    matrix, actual = (left * values) @ right, np.empty(shape)
    shrinker = Shrinker(matrix)
    for threshold in (0.9, 0.4, 0.01, 0.3, 0.8, 2):
        shrinker.shrink(matrix, threshold, out=actual)
        assert np.linalg.norm(actual - (left * np.maximum(values - threshold, 0)) @ right) < 0.01


@pytest.mark.parametrize(
    "matrix", [np.zeros((5, 7)), [[3]], [[1, 2, 3]], [[1], [2]], np.ones((90, 90)), np.eye(90)]
)
def test_parts_of_degenerate_matrix_sum_to_input(matrix):
    parts = unjam.rpca(matrix)
    assert parts.converged
    np.testing.assert_allclose(parts.low_rank + parts.sparse, matrix, atol=1e-5)


def test_extreme_sparsity_weight_zeroes_one_part():
    matrix = sum(make_problem(30, 30, 2))
    assert not unjam.rpca(matrix, sparsity_weight=5).sparse.any()
    assert not unjam.rpca(matrix, sparsity_weight=1e-3).low_rank.any()


def test_rpca_calls_checkpoint_until_iteration_limit():
    calls = []
    matrix = sum(make_problem(60, 60, 2))
    parts = unjam.rpca(matrix, max_iterations=3, checkpoint=lambda: calls.append(None))
    assert (parts.iterations, parts.converged, len(calls)) == (3, False, 3)


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        ([1, 2], {}, "matrix: has shape"),
        (np.zeros((0, 3)), {}, "matrix: has shape"),
        ([[1, np.nan]], {}, "matrix: holds NaN"),
        ([["a"]], {}, "matrix: .*numbers"),
        ([[1]], {"sparsity_weight": 0}, "sparsity_weight"),
        ([[1]], {"tolerance": np.nan}, "tolerance"),
        ([[1]], {"max_iterations": 0}, "max_iterations"),
    ],
)
def test_invalid_input_error_names_field(matrix, options, message):
    with pytest.raises(ValueError, match=message):
        unjam.rpca(matrix, **options)
