"""Randomized SVD: the leading singular vectors of a residual, and how many exceed the noise.

A sketch of a few rows estimates the rank. Subspace iteration from it then costs a few products
with a thin matrix (Halko, Martinsson and Tropp, 2011).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import fft

from unjam.arrays import TINY, Array, compute_column_powers
from unjam.channel.equalizer import fit_noise_spectrum
from unjam.channel.model import Channel
from unjam.compiled import kernel

SKETCH_WIDTHS = (32, 160)
"""The number of rows of the first sketch, and of the widest one that is tried routinely."""


@dataclass(frozen=True, eq=False)
class Sketch:
    """The singular values and row space of a few random sums of a residual's rows.

    Attributes:
        rows: The (b, M) sums, scaled so that noise keeps its power.
        gram: Their inner products.
        powers: Their b squared singular values, in descending order.
        noise_powers: For each r, the power per sample that remains after r components.
        rank: The number of components above the noise edge.
    """

    rows: Array
    gram: Array
    powers: Array
    noise_powers: Array
    rank: int

    @classmethod
    def from_chips(
        cls, chips: Array, indices: Array, width: int, blocked: Array, channel: Channel
    ) -> Self:
        """Sketch rows `indices` of `chips`, outside the span of the orthonormal rows `blocked`."""
        count, dimension = len(indices), chips.shape[1] - len(blocked)
        angles = 2 * np.pi * np.random.default_rng(0).random(count, np.float32)
        rows = np.zeros((width, chips.shape[1]), np.complex64)
        _accumulate_rows(chips.view("f4"), indices, np.cos(angles), np.sin(angles), rows.view("f4"))
        rows *= ((count - np.arange(width, dtype=np.float32)[:, None] - 1) // width + 1) ** -0.5
        rows = _project_out(rows, blocked)
        gram = _compute_gram(rows, np.float64)  # single precision would hide the noise
        powers = np.maximum(np.linalg.eigvalsh(gram)[::-1], 0)
        # Kritchman and Nadler (2009): test each singular value against the noise that the smaller
        # ones imply. Until the users are cancelled, that noise may be as coloured as the channel.
        ranks = np.arange(width)
        tails = np.cumsum(powers[::-1])[::-1] + 1e-12 * powers[0]
        noise_powers = tails / ((width - ranks) * (dimension - ranks)) + TINY
        edges = compute_noise_edge(
            noise_powers[1:], width - ranks[:-1], dimension - ranks[:-1], channel.power_response
        )
        rank = len(np.trim_zeros((powers[:-1] > edges**2)[: width * 7 // 8], "b"))
        return cls(rows, gram, powers, noise_powers, rank)

    @cached_property
    def vectors(self) -> Array:
        """The left singular vectors, one per column."""
        return _decompose_gram(self.gram)[1]

    @property
    def is_resolved(self) -> bool:
        """Whether the sketch is wide enough to show where the components end."""
        last = max(self.rank - 1 - self.rank // 16, 0)
        has_gap = self.powers[last] > 3 * self.powers[self.rank]
        return not self.rank or bool(has_gap and self.rank < len(self.rows) * 7 // 8)

    def get_directions(self, count: int) -> Array:
        """Return the first `count` right singular vectors, as rows."""
        scales = np.sqrt(self.powers[:count] + self.powers[0] * 1e-12 + TINY)
        return np.asarray((self.vectors[:, :count] / scales).conj().T.astype("c8") @ self.rows)


@dataclass(frozen=True, eq=False)
class Subspace:
    """A residual's leading components: E is approximately `left @ right`.

    Attributes:
        left: (N, w) orthonormal columns.
        right: (w, M), equal to left^H E.
        values: The w singular values. Those below the edge are lower bounds.
        edge: The largest singular value that noise would have.
    """

    left: Array
    right: Array
    values: Array
    edge: float

    @property
    def rank(self) -> int:
        """The number of singular values above the edge."""
        return int(np.count_nonzero(self.values > self.edge))


def compute_noise_edge(
    noise_power: Array | float, row_count: Array | int, column_count: Array | int, spectrum: Array
) -> Array:
    """Return a bound on the largest singular value of noise with a `spectrum` of mean 1.

    For white noise it is the Marchenko-Pastur edge sigma (sqrt M + sqrt N), with a margin for the
    Tracy-Widom fluctuation. The form for coloured noise is Chevet's inequality.
    """
    margin = 1 + 2 * np.sqrt(np.multiply(row_count, column_count)) ** (-2 / 3)
    edge = np.sqrt(column_count) + np.sqrt(row_count * spectrum.max())
    return np.asarray(margin * np.sqrt(noise_power) * edge)


def find_subspace(
    chips: Array,
    sketch: Sketch,
    blocked: Array,
    channel: Channel,
    min_noise_power: float,
    max_passes: int,
) -> Subspace:
    """Refine `sketch` by subspace iteration on the whole of `chips`."""
    max_width, shape = len(sketch.rows), (len(chips), chips.shape[1] - len(blocked))
    noise_rows = (
        sketch.vectors[:, sketch.rank :][:, -SKETCH_WIDTHS[0] :].conj().T.astype("c8") @ sketch.rows
    )
    spectrum = fit_noise_spectrum(compute_column_powers(fft.fft(noise_rows)), channel)
    noise_powers = np.array([sketch.noise_powers[sketch.rank], min_noise_power])
    edge, min_edge = compute_noise_edge(noise_powers, *shape, spectrum).tolist()
    # Oversampling finds components that the sketch missed.
    directions = sketch.get_directions(min(sketch.rank + 3 + sketch.rank // 32, max_width))
    for _ in range(max_passes):
        left = orthonormalize_rows(directions.conj() @ chips.T).T
        right = left.conj().T @ chips
        powers, vectors = _decompose_gram(_compute_gram(_project_out(right, blocked)))
        rotation, values = vectors.astype(np.complex64), np.sqrt(powers)
        if ((edge < values) & (values < min_edge)).any():
            edge = min_edge
        subspace = Subspace(left @ rotation, rotation.conj().T @ right, values, edge)
        rank, width = subspace.rank, len(directions)
        if not rank or (rank < width and values[rank - 1] > 3 * edge) or not sketch.is_resolved:
            break  # another pass only helps components that are close to the edge
        directions = _project_out(subspace.right, blocked) / (values[:, None] + edge).astype("f4")
        if rank >= width - 1:
            extra = sketch.get_directions(min(3 * width, max_width))[width:]
            directions = np.vstack([directions, extra])
    return subspace


def orthonormalize_rows(rows: Array) -> Array:
    """Return orthonormal rows with the same span, by Cholesky QR. Dependent rows become small."""
    gram = _compute_gram(rows)
    energies = gram.diagonal().real
    scales = np.sqrt(energies + 1e-12 * energies.max() + TINY)
    gram /= np.outer(scales, scales)
    # Diagonal loading above single-precision rounding keeps the factor real, and one
    # Newton-Schulz step removes its effect.
    inverse = np.linalg.inv(np.linalg.cholesky(gram + 2e-6 * (len(gram) + 4) * np.eye(len(gram))))
    inverse = 1.5 * inverse - 0.5 * (inverse @ gram @ inverse.conj().T) @ inverse
    return np.asarray((inverse / scales).astype(np.complex64) @ rows)


def _compute_gram(rows: Array, precision: type[np.floating] = np.float32) -> Array:
    """Return rows rows^H from one symmetric real product, at half the cost of a complex one."""
    count = len(rows)
    parts = np.concatenate([rows.real, rows.imag], dtype=precision)
    products = (parts @ parts.T).astype(np.float64, copy=False)
    mixed = products[count:, :count]
    return np.asarray(products[:count, :count] + products[count:, count:] + 1j * (mixed - mixed.T))


def _project_out(rows: Array, blocked: Array) -> Array:
    return rows - (rows @ blocked.conj().T) @ blocked if len(blocked) else rows


def _decompose_gram(gram: Array) -> tuple[Array, Array]:
    """Return the eigenvalues in descending order, and the eigenvectors."""
    powers, vectors = np.linalg.eigh(gram)
    return np.maximum(powers[::-1], 0), vectors[:, ::-1]


@kernel("void(f4[:, ::1], i8[::1], f4[::1], f4[::1], f4[:, ::1])")
def _accumulate_rows(
    parts: Array, indices: Array, cosines: Array, sines: Array, sums: Array
) -> None:
    for index in range(len(indices)):
        row = indices[index]
        target, cosine, sine = index % len(sums), cosines[index], sines[index]
        for i in range(parts.shape[1] // 2):
            real, imag = parts[row, 2 * i], parts[row, 2 * i + 1]
            sums[target, 2 * i] += cosine * real - sine * imag
            sums[target, 2 * i + 1] += sine * real + cosine * imag
