"""The suppression stage of `type2`: robust PCA, with the users as the sparse part."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unjam.arrays import TINY, Array, compute_energy
from unjam.suppression.robust_pca import (
    MAX_ITERATIONS,
    TOLERANCE,
    iterate_inexact_alm,
    normalize_peak,
)
from unjam.waveform.modulation import Modulation
from unjam.waveform.spreading import Spreading


@dataclass(frozen=True, eq=False)
class SparsePart:
    """The users' signal without the jammer.

    Attributes:
        chips: (N, M), still scrambled. float32 if the users' signal is real, else complex64.
        iterations: The number that the solver ran.
        converged: Whether it met its stopping rule.
    """

    chips: Array
    iterations: int
    converged: bool


def separate_sparse_part(
    equalized: Array,
    spreading: Spreading,
    modulation: Modulation,
    *,
    sparsity_weight: float | None = None,
    tolerance: float | None = None,
    checkpoint: Callable[[], None] = lambda: None,
) -> SparsePart:
    """Split zero-forced (N, M) chips D into a jammer J and users S: the paper's eq. (12).

        minimize ||J||_* + lambda ||W' S||_1   subject to   J + S = D

    W is the code family's basis. With scrambling, only the second term descrambles: the
    jammer is of low rank as it was received, and the users are sparse once descrambled.

    `sparsity_weight` is lambda, 1 / sqrt(M) by default. With a `tolerance`, the solver runs to
    that residual relative to D. Without, it stops when the decisions have converged, which does not
    depend on the jammer's power.
    """
    family = spreading.family
    if sparsity_weight is None:
        sparsity_weight = 1 / math.sqrt(family.length)
    is_real = spreading.is_real and modulation.is_real
    data, scale = normalize_peak(equalized.real if is_real else equalized)
    if not scale:
        return SparsePart(data, 0, True)
    forward, inverse = family.build_basis(spreading.codes)

    def transform_to_codes(chips: Array) -> Array:
        return forward(spreading.descramble(chips))

    def transform_to_chips(coefficients: Array) -> Array:
        return spreading.scramble(inverse(coefficients))

    max_residual = (tolerance or TOLERANCE) * math.sqrt(compute_energy(data))
    ones = np.ones((len(spreading.codes), len(data)), np.float32)
    listed = np.flatnonzero(np.abs(forward(family.combine(ones, spreading.codes))) > 0.1)
    decisions = np.zeros(1, bool)
    states = iterate_inexact_alm(
        data, sparsity_weight, checkpoint, transform_to_codes, transform_to_chips
    )
    for iterations, state in enumerate(states, 1):
        converged = state.residual <= max_residual
        # The symbols' error is about the residual, as a fraction of the sparse part. Steps shrink
        # by a third each, so twice the last step's changes are still to come. Either condition
        # therefore leaves under 0.1% of the decisions to change.
        relative_residual = state.residual / math.sqrt(compute_energy(state.sparse) + TINY)
        if tolerance is None:
            symbols = state.sparse.take(listed)
            previous, decisions = decisions, modulation.to_components(symbols) < 0
            is_stable = np.mean(decisions != previous) <= 2e-4
            converged |= relative_residual <= (0.05 if is_stable else 1e-3)
        if converged or iterations == MAX_ITERATIONS:
            break
    chips = transform_to_chips(state.sparse).astype(data.dtype) * scale
    return SparsePart(chips, iterations, converged)
