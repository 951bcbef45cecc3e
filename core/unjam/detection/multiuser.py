"""Multiuser detection for codes that are not orthogonal: linear MMSE with soft-symbol priors.

The priors are the demapper's extrinsic means and variances, as in expectation propagation. With no
knowledge of the symbols this is the MMSE detector, which resists near-far users. With full
knowledge it is the matched filter after interference cancellation, and reaches the single-user
bound.
"""

from collections.abc import Iterator

import numpy as np

from unjam.arrays import TINY, Array, split_rows, square_magnitudes
from unjam.detection.soft_symbols import SoftSymbols
from unjam.suppression.residual import SuppressionContext
from unjam.waveform.spreading import Spreading

_DIAGONAL_LOADING = 1e-5  # above the rounding error of a single-precision Gram matrix


def compute_projected_energies(outputs: Array, spreading: Spreading) -> Array:
    """Return each symbol's energy in the span of its codes, from (K, N) correlator outputs."""
    if spreading.family.is_orthogonal:
        return np.asarray(np.einsum("kn,kn->n", outputs.conj(), outputs).real)
    energies = np.empty(outputs.shape[1], np.float32)
    for rows, grams in _compute_grams(spreading, outputs):
        columns = outputs[:, rows].T.reshape(len(grams), -1, len(outputs)).mT
        solutions = np.linalg.solve(grams + _DIAGONAL_LOADING * np.eye(len(outputs)), columns)
        energies[rows] = np.vecdot(columns.mT, solutions.mT).real.ravel()
    return energies


def decorrelate_users(
    errors: Array,
    variances: Array,
    context: SuppressionContext,
    cancelled: Array | None,
    previous: SoftSymbols | None,
) -> None:
    """Turn matched-filter outputs of a residual into unbiased symbol estimates, in place.

    Args:
        errors: (K, N) R (x - `cancelled`) + noise, for the codes' Gram matrix R.
        variances: (K, N) the noise variance per real component. It is updated too.
        context: The spreading and the modulation.
        cancelled: (K, N) the symbols that the residual lacks.
        previous: The estimates that `cancelled` came from.
    """
    spreading, modulation = context.spreading, context.modulation
    noise = 1 / (1 / variances).mean(axis=1)
    # A user that was not detected may account for all the power on its code.
    priors = (
        (square_magnitudes(errors) / variances).mean(axis=1) * noise / modulation.bits_per_symbol
    )
    if previous is not None:
        slopes = np.minimum(previous.slopes, 0.9)
        priors = np.where(previous.is_present, previous.uncertainties / (1 - slopes), priors)
    ratios = np.clip(noise / (priors + TINY), _DIAGONAL_LOADING, 1 / _DIAGONAL_LOADING)
    for rows, grams in _compute_grams(spreading, errors):
        inverses = np.linalg.inv(grams + np.diag(ratios.astype(np.float64)))
        biases = np.einsum("nij,nji->in", inverses, grams).real
        means = inputs = errors[:, rows]
        if previous is None or cancelled is None:
            means = np.zeros(1)
        else:
            inputs = modulation.to_symbols(previous.values[:, :, rows])
            scales = (slopes / (1 - slopes) * previous.is_present)[:, None]
            means = cancelled[:, rows] + scales * (cancelled[:, rows] - inputs)
            inputs = errors[:, rows] + _multiply(grams, cancelled[:, rows] - means)
        errors[:, rows] = means + _multiply(inverses, inputs) / biases
        variances[:, rows] *= np.einsum("nii->in", inverses).real / biases


def _compute_grams(spreading: Spreading, symbols: Array) -> Iterator[tuple[slice, Array]]:
    """Yield sets of symbols with their Gram matrices: a shared one, or one for each symbol."""
    family, codes, period = spreading.family, spreading.codes, spreading.code_period
    user_count, symbol_count = symbols.shape

    def compute_grams(columns: slice) -> Array:
        grams = family.compute_cross_correlations(codes[:, columns])
        return grams if np.iscomplexobj(symbols) else grams.real

    if period > symbol_count // 4 and period > 1:
        for rows in split_rows(symbol_count, user_count * family.length):
            yield rows, compute_grams(rows)
        return
    for phase in range(period):
        grams = compute_grams(slice(phase, phase + 1))
        for block in split_rows(-((phase - symbol_count) // period), user_count):
            yield slice(phase + block.start * period, phase + block.stop * period, period), grams


def _multiply(matrices: Array, columns: Array) -> Array:
    """Multiply each of the (K, n) `columns` by its matrix, or by the only one."""
    if len(matrices) == 1:
        return np.asarray(matrices[0].astype(columns.dtype) @ columns)
    return np.asarray(np.matvec(matrices, columns.T).T)
