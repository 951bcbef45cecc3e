"""Robust PCA: a matrix as the sum of a low-rank part and a sparse one."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unjam.arrays import Array, compute_energy
from unjam.suppression.singular_values import Shrinker
from unjam.validation import FrameError, to_integer, to_numeric_array

TOLERANCE = 1e-7
MAX_ITERATIONS = 200  # the penalty reaches its cap after 40

# The schedule of the penalty mu, as in Lin, Chen and Ma's own code.
_FIRST_PENALTY = 1.25
_PENALTY_GROWTH = 1.5
_PENALTY_RANGE = 1e7

# A residual below this share of the low-rank part would soon be single precision's own rounding.
_SINGLE_FLOOR = 16 * float(np.finfo(np.float32).eps)

type Transform = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Decomposition:
    """D = `low_rank` + `sparse`, each with the shape and the precision of D.

    Attributes:
        low_rank: L.
        sparse: S, with exact zeros.
        iterations: The number that the solver ran.
        converged: Whether it met the tolerance within its limit of iterations.
    """

    low_rank: Array
    sparse: Array
    iterations: int
    converged: bool


@dataclass(frozen=True, eq=False)
class Iterate:
    """The solver's state. The next iteration overwrites the arrays.

    Attributes:
        low_rank: L.
        sparse: S, in the basis in which it is sparse.
        residual: The Frobenius norm of D - L - S.
    """

    low_rank: Array
    sparse: Array
    residual: float


def rpca(
    matrix: ArrayLike,
    *,
    sparsity_weight: float | None = None,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
    checkpoint: Callable[[], None] = lambda: None,
) -> Decomposition:
    """Minimize ||L||_* + lambda ||S||_1 subject to L + S = D, by the inexact ALM method.

    This is principal component pursuit (Candes, Li, Ma and Wright, 2011). The rank need not be
    known, and an iteration costs less the lower it is.

    Args:
        matrix: D, real or complex, of any shape and scale.
        sparsity_weight: lambda. The default is 1 / sqrt(the longer side).
        tolerance: Stop when ||D - L - S|| is this share of ||D||, in Frobenius norm.
        max_iterations: Stop here in any case, with `converged` false.
        checkpoint: Called before each iteration; may raise to abandon the work.

    >>> matrix = np.ones((30, 30))
    >>> matrix[2, 3] = 9
    >>> parts = rpca(matrix)
    >>> np.argwhere(parts.sparse).tolist(), bool(np.allclose(parts.low_rank, 1))
    ([[2, 3]], True)
    """
    array = _validate_matrix(matrix)
    if sparsity_weight is None:
        sparsity_weight = 1 / math.sqrt(max(array.shape))
    check_positive("sparsity_weight", sparsity_weight)
    check_positive("tolerance", tolerance)
    check_positive("max_iterations", to_integer("max_iterations", max_iterations))
    scaled, scale = normalize_peak(array)
    if not scale:
        return Decomposition(np.zeros_like(array), np.zeros_like(array), 0, True)

    max_residual = tolerance * math.sqrt(compute_energy(scaled))
    states = iterate_inexact_alm(scaled, sparsity_weight, checkpoint)
    state, iterations = next(states), 1
    while state.residual > max_residual and iterations < max_iterations:
        state, iterations = next(states), iterations + 1
    low_rank = state.low_rank.astype(array.dtype)
    sparse = _extract_sparse_part(scaled - low_rank, state.sparse != 0, max_residual)
    low_rank *= scale
    sparse *= scale
    return Decomposition(low_rank, sparse, iterations, state.residual <= max_residual)


def iterate_inexact_alm(
    matrix: Array,
    sparsity_weight: float,
    checkpoint: Callable[[], None],
    to_sparse: Transform = lambda values: values,
    from_sparse: Transform = lambda values: values,
) -> Iterator[Iterate]:
    """The iterations of the paper's Algorithm 1, without end, on a matrix of peak 1.

    S may be sparse in a tight frame, which `to_sparse` and `from_sparse` give.
    With the multiplier kept as Z = Lambda / mu, an iteration is

        L = shrink the singular values of D - S + Z by 1 / mu
        C = clip(D - L + Z, lambda / mu),   S = D - L + Z - C,   Lambda = mu C

    and the next D - S + Z is L + (C - old Z) + new Z, in which large entries of S cannot cancel.
    So single precision serves until the residual C - Z nears the rounding error of L.
    """
    exact = to_sparse(matrix)
    single: Any = np.complex64 if np.iscomplexobj(matrix) else np.float32
    data, target = exact.astype(single, copy=False), matrix.astype(single)
    shrinker = Shrinker(target)
    threshold = shrinker.largest / _FIRST_PENALTY  # 1 / mu
    least_threshold = threshold / _PENALTY_RANGE
    share = threshold / max(shrinker.largest, float(abs(data).max()) / sparsity_weight)
    dual = data * share
    target *= 1 + share
    low_rank, sparse, clipped = np.empty_like(target), np.empty_like(dual), np.empty_like(dual)
    while True:
        checkpoint()
        shrinker.shrink(target, threshold, out=low_rank)
        np.subtract(data, to_sparse(low_rank), out=sparse)
        sparse += dual
        _clip_magnitudes(sparse, sparsity_weight * threshold, out=clipped)
        sparse -= clipped
        residual = np.subtract(clipped, dual, out=target if target.shape == dual.shape else None)
        residual_norm = math.sqrt(compute_energy(residual))
        yield Iterate(low_rank, sparse, residual_norm)

        decay = max(1 / _PENALTY_GROWTH, least_threshold / threshold)
        threshold *= decay
        residual += np.multiply(clipped, decay, out=dual)
        np.add(low_rank, from_sparse(residual), out=target)
        if data.dtype == single and residual_norm**2 < _SINGLE_FLOOR**2 * compute_energy(low_rank):
            double = np.promote_types(single, np.float64)
            data, target, dual = (array.astype(double) for array in (exact, target, dual))
            low_rank, sparse, clipped = (np.empty_like(each) for each in (target, dual, dual))


def normalize_peak(matrix: Array) -> tuple[Array, float]:
    """A C-ordered copy whose largest real or imaginary part is 1, and the scale that undoes it."""
    parts = np.ascontiguousarray(matrix).view(matrix.real.dtype)
    peak = float(np.maximum(parts.max(), -parts.min()))
    return (parts / (peak or 1)).view(matrix.dtype), peak


def check_positive(field: str, value: Any) -> None:
    """Refuse a setting that is not a finite number above zero."""
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise FrameError(f"{field}: is {value!r}; give a finite number above 0")


def _validate_matrix(matrix: ArrayLike) -> Array:
    array = to_numeric_array("matrix", matrix)
    if array.ndim != 2 or array.size == 0:
        raise FrameError(f"matrix: has shape {array.shape}; give at least one row and one column")
    if array.dtype not in (np.float32, np.complex64):
        array = array.astype(complex if np.iscomplexobj(array) else float, copy=False)
    if not np.isfinite(array).all():
        raise FrameError("matrix: holds NaN or infinity; replace those values with zeros")
    return array


def _extract_sparse_part(rest: Array, support: Array, max_residual: float) -> Array:
    """D - L on the solver's support, less any entries so small that the tolerance covers them.

    Taking S from D gives it D's precision, even if the solver never left single precision.
    """
    large = abs(rest) > max_residual
    return np.where(large if compute_energy(rest * ~large) <= max_residual**2 else support, rest, 0)


def _clip_magnitudes(values: Array, limit: float, out: Array) -> None:
    """Bring each entry's magnitude down to `limit`."""
    if np.iscomplexobj(values):
        np.multiply(values, limit / np.maximum(abs(values), limit), out=out)
    else:
        np.clip(values, -limit, limit, out=out)
