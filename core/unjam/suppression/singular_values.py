"""Singular value thresholding, at a cost that follows the rank of the result."""

import math

import numpy as np

from unjam.arrays import Array
from unjam.compiled import kernel

_OVERSAMPLING = 12  # followed beyond the rank, so that its growth is seen
_NARROWEST_SHARE = 1 / 16  # of the short side; a narrower block saves little and is soon outgrown
_WIDEST_SHARE = 1 / 4  # past this, a whole eigendecomposition costs no more than the block
_COLD_STEPS = 3  # power steps from a random block

# Rounding a Gram matrix hides singular values below this share of the largest.
_SINGLE_RESOLUTION = math.sqrt(np.finfo(np.float32).eps)


class Shrinker:
    """U max(s - t, 0) V' for a series of matrices U s V', each close to the last.

    While few singular values pass the threshold t, one power step from the last matrix's leading
    vectors finds them. When nearly all of that block passes, the rank has outgrown it, and the
    Gram matrix gives every singular value instead.

    Attributes:
        largest: The largest singular value of the last matrix.
    """

    def __init__(self, first: Array) -> None:
        self._rng = np.random.default_rng(0)
        self._short_side: int = min(first.shape)
        self._rows = first[:0]  # s V' of the last matrix, leading rows first
        self._rank = 0
        self._is_started = False
        if self._is_block_cheaper():
            for _ in range(_COLD_STEPS):
                self._rows = _run_power_step(first, self._extend_block())[2]
            self.largest = float(np.linalg.norm(self._rows[0]))
        else:
            self.largest = float(_decompose_gram(first, np.float64)[1][0])

    def shrink(self, matrix: Array, threshold: float, out: Array) -> None:
        """Write the thresholded matrix to `out`."""
        left, values, self._rows = self._compute_factors(matrix, threshold)
        self.largest = float(values[0])
        self._rank = rank = int(np.count_nonzero(values > threshold))
        self._is_started = True
        gains = (1 - threshold / values[:rank]).astype(matrix.real.dtype)
        np.matmul(left[:, :rank] * gains, self._rows[:rank], out=out)

    def _compute_factors(self, matrix: Array, threshold: float) -> tuple[Array, Array, Array]:
        """U, s and s V' for at least the singular values that pass."""
        if self._is_block_cheaper():
            left, values, rows = _run_power_step(matrix, self._extend_block())
            # The first threshold lies just under the largest singular value, so what a full
            # block leaves out then is small, and the next iteration makes up for it.
            if values[-_OVERSAMPLING // 2] <= threshold or not self._is_started:
                return left, values, rows
        is_single_enough = threshold > _SINGLE_RESOLUTION * self.largest
        vectors, values = _decompose_gram(matrix, np.float32 if is_single_enough else np.float64)
        count = max(np.count_nonzero(values > threshold) + _OVERSAMPLING, self._choose_width(0))
        vectors, values = vectors[:, :count].astype(matrix.dtype), values[:count]
        if len(vectors) == len(matrix):
            return vectors, values, vectors.conj().T @ matrix
        scales = np.maximum(values, threshold).astype(matrix.real.dtype)
        return matrix @ vectors / scales, values, (vectors * scales).conj().T

    def _choose_width(self, rank: int) -> int:
        return max(rank + _OVERSAMPLING, int(_NARROWEST_SHARE * self._short_side))

    def _is_block_cheaper(self) -> bool:
        return self._choose_width(self._rank) <= _WIDEST_SHARE * self._short_side

    def _extend_block(self) -> Array:
        """The last leading rows, extended with random ones."""
        width = self._choose_width(self._rank)
        rows = self._rows[:width]
        fresh = self._rng.standard_normal((width - len(rows), rows.shape[1]), np.float32)
        return np.concatenate([rows, fresh])


def _run_power_step(matrix: Array, rows: Array) -> tuple[Array, Array, Array]:
    """U, s and s V' within the span of `matrix` times a guess at V, largest first."""
    basis = np.linalg.qr(matrix @ rows.conj().T).Q
    projection = basis.conj().T @ matrix
    rotation, values = _decompose_gram(projection, np.float64)
    rotation = rotation.astype(matrix.dtype)
    return basis @ rotation, values, rotation.conj().T @ projection


def _decompose_gram(matrix: Array, least_precision: type[np.floating]) -> tuple[Array, Array]:
    """The singular vectors of the short side and the singular values, largest first."""
    wide = matrix if matrix.shape[0] <= matrix.shape[1] else matrix.conj().T
    wide = wide.astype(np.promote_types(wide.dtype, least_precision), copy=False)
    gram = wide @ wide.conj().T
    powers, vectors = _SINGLE_EIGH.get(gram.dtype.name, np.linalg.eigh)(gram)
    return vectors[:, ::-1], np.sqrt(np.maximum(powers[::-1], 0), dtype=np.float64)


def _compute_eigh(gram: Array) -> tuple[Array, Array]:
    return np.linalg.eigh(gram)


# NumPy works in double precision whatever it is given, at twice the cost, and SciPy holds the
# GIL. Compiled, the same call does neither.
_SINGLE_EIGH = {
    name: kernel(f"({name}[:, ::1],)")(_compute_eigh) for name in ("float32", "complex64")
}
