"""FastICA: separation of users whose symbols are still mixed after despreading."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from unjam.arrays import TINY, Array, split_rows
from unjam.detection.change_points import MIN_SEGMENT_SYMBOLS
from unjam.detection.soft_symbols import (
    NOISE_MODEL_TOLERANCE,
    TARGET_BER,
    CorrelatorOutputs,
    SoftSymbols,
    demap_symbols,
)
from unjam.statistics import DETECTION_THRESHOLD

MAX_ICA_ITERATIONS = 50
"""Convergence is cubic, so a rotation that still changes after this many only follows noise."""

MAX_ROUTINE_SOURCES = 64
"""The most real components on which `auto` tries ICA, whose cost per symbol is their square."""


@dataclass(frozen=True, eq=False)
class Unmixed:
    """The users, separated.

    Attributes:
        symbols: float32, with the shape and each user's order, sign and power as they came in.
        iterations: Fixed-point iterations; 0 if there was nothing that could be unmixed.
        converged: Whether the components stopped changing.
    """

    symbols: Array
    iterations: int
    converged: bool


def unmix_users(symbols: Array, checkpoint: Callable[[], None] = lambda: None) -> Unmixed:
    """Symmetric FastICA with g = tanh (the paper's Algorithm 2) on real (N, K) symbols.

    It departs from the paper in two ways. It starts from "no mixing" and not at random, so it is
    deterministic. And it does not centre: BPSK is symmetric about zero by design, and a pilot is
    nothing but its mean. Users that it cannot model, and frames too short to learn from, pass
    through unchanged.

    >>> sent = np.random.default_rng(0).choice([-1.0, 1.0], (500, 3))
    >>> mixed = sent @ [[1, 0.6, -0.6], [-0.6, 1, 0.6], [0.6, -0.6, 1]]
    >>> [np.array_equal(np.sign(x), sent) for x in (mixed, unmix_users(mixed).symbols)]
    [False, True]
    """
    is_active = np.asarray(symbols.any(axis=0))
    # Whitening would take the correlation between two users with unbalanced bits for mixing.
    imbalances = abs(np.sign(symbols).mean(axis=0))
    imbalances[imbalances.argmax()] = 0
    is_balanced = is_active & (imbalances**2 * len(symbols) < DETECTION_THRESHOLD)
    if np.array_equal(is_balanced, is_active):
        return _run_fast_ica(symbols, is_active, checkpoint)
    # A pilot that leaks into the others unbalances them too, and then they must take part.
    attempts = (_run_fast_ica(symbols, users, checkpoint) for users in (is_balanced, is_active))
    return max(attempts, key=lambda attempt: _measure_bimodality(attempt.symbols))


def unmix_components(values: Array, checkpoint: Callable[[], None]) -> Unmixed:
    """Run `unmix_users` on (B, K, N) `values`, with each real component as one source."""
    result = unmix_users(values.reshape(-1, values.shape[2]).T, checkpoint)
    return replace(result, symbols=np.ascontiguousarray(result.symbols.T).reshape(values.shape))


def try_unmixing(estimates: SoftSymbols, checkpoint: Callable[[], None]) -> SoftSymbols | None:
    """Return `estimates` after ICA, if they do not fit the model and ICA makes every user fit."""
    is_mixed = (estimates.excess > NOISE_MODEL_TOLERANCE) & (estimates.error_rates > TARGET_BER)
    if is_mixed.sum() < 2 or estimates.values[:, :, 0].size > MAX_ROUTINE_SOURCES:
        return None
    values = unmix_components(estimates.values, checkpoint).symbols
    variances = (estimates.variances / estimates.excess[:, None]).astype(np.float32)
    unmixed = demap_symbols(CorrelatorOutputs(values, variances, estimates.degrees_of_freedom))
    # An output belongs to a user only if it holds most of that user's input. Mixing between a
    # user's own I and Q is a phase error, which could be resolved to the wrong quadrant.
    norms = np.linalg.norm(values, axis=2) * np.linalg.norm(estimates.values, axis=2) + TINY
    is_same = (np.vecdot(values, estimates.values) / norms > 0.5**0.5).all()
    rotations = abs(np.vecdot(values[0], estimates.values[-1]) / norms[0]) * (len(values) - 1)
    is_fit = (unmixed.error_rates[is_mixed] < TARGET_BER).all()
    return unmixed if is_same and np.median(rotations[is_mixed]) < 0.1 and is_fit else None


def _run_fast_ica(symbols: Array, users: Array, checkpoint: Callable[[], None]) -> Unmixed:
    output, count = symbols.astype(np.float32), int(users.sum())
    # Whitening adds crosstalk of K / 4N in power, which over 5% would cause errors by itself.
    if count < 2 or len(symbols) < max(2 * MIN_SEGMENT_SYMBOLS, 5 * count):
        return Unmixed(output, 0, True)
    inputs = output[:, users]
    levels = _compute_levels(inputs)
    inputs /= levels
    covariance = inputs.T @ inputs / len(inputs)
    whitening = _compute_inverse_root(covariance)
    rotation, iterations, converged = _find_rotation(inputs @ whitening, checkpoint)
    unmixing = whitening @ rotation
    output[:, users] = inputs @ (_match_to_inputs(unmixing, covariance @ unmixing) * levels).astype(
        np.float32
    )
    return Unmixed(output, iterations, converged)


def _compute_levels(symbols: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("nk,nk->k", symbols, symbols, dtype=float) / len(symbols)))


def _measure_bimodality(symbols: Array) -> float:
    """Return the mean magnitude over the rms: 1 for clean BPSK, and 0.8 for Gaussian noise."""
    return float(np.mean(abs(symbols).mean(axis=0) / (_compute_levels(symbols) + TINY)))


def _find_rotation(white: Array, checkpoint: Callable[[], None]) -> tuple[Array, int, bool]:
    """Iterate w <- E[x g(w'x)] - E[g'(w'x)] w on every column at once, keeping them orthogonal."""
    rotation = np.eye(white.shape[1], dtype=np.float32)
    for iteration in range(1, MAX_ICA_ITERATIONS + 1):
        checkpoint()
        update = -len(white) * rotation
        for rows in split_rows(*white.shape):
            activations = np.tanh(white[rows] @ rotation)
            update += white[rows].T @ activations + np.square(activations).sum(axis=0) * rotation
        left, _, right = np.linalg.svd(update)
        previous, rotation = rotation, left @ right
        if abs((previous * rotation).sum(axis=0)).min() > math.cos(math.radians(0.8)):
            return rotation, iteration, True
    return rotation, MAX_ICA_ITERATIONS, False


def _compute_inverse_root(covariance: Array) -> Array:
    """Return the whitening matrix that changes its input least."""
    powers, vectors = np.linalg.eigh(covariance)
    powers = np.maximum(powers, 1e-6 * powers[-1])  # the rounding error of single precision
    return np.asarray((vectors / np.sqrt(powers)) @ vectors.T)


def _match_to_inputs(unmixing: Array, correlations: Array) -> Array:
    """Order and sign the columns of `unmixing` by their outputs' `correlations` with the inputs."""
    users, columns = np.arange(len(correlations)), abs(correlations).argmax(axis=1)
    if len(set(columns)) < len(columns):
        # Only when two users match one component, since this import costs more than a frame.
        from scipy.optimize import linear_sum_assignment

        _, columns = linear_sum_assignment(abs(correlations), maximize=True)
    return np.asarray(unmixing[:, columns] * np.copysign(1, correlations[users, columns]))
