"""The interface of a family of spreading codes."""

from collections.abc import Callable
from typing import Protocol

from unjam.arrays import Array

type Transform = Callable[[Array], Array]


class CodeFamily(Protocol):
    """C spreading codes of M chips, each of unit energy.

    `codes` is always (K, n) indices, one column per symbol, or (K, 1) if they do not change.
    """

    @property
    def length(self) -> int:
        """M."""

    @property
    def code_count(self) -> int:
        """C."""

    @property
    def is_real(self) -> bool:
        """Whether every chip is real."""

    @property
    def is_orthogonal(self) -> bool:
        """Whether all cross-correlations are zero, so that multiuser detection is unnecessary."""

    @property
    def occupied_bins(self) -> Array:
        """(C,) the effective number of FFT bins of each code, 1 / sum_f |C(f)|^4."""

    def combine(self, symbols: Array, codes: Array) -> Array:
        """Return the (n, M) sum of the codes, weighted by (K, n) `symbols`."""

    def correlate(self, chips: Array, codes: Array) -> Array:
        """Return the (K, n) correlations c^H r of (n, M) `chips`: the adjoint of `combine`."""

    def compute_cross_correlations(self, codes: Array) -> Array:
        """Return the (n, K, K) Gram matrices C^H C."""

    def compute_gains(self, spectra: Array, codes: Array) -> Array:
        """Return sum_f w(f) |C(f)|^2 for each entry of `codes`, from (n, M) or (1, M) weights w."""

    def build_basis(self, codes: Array) -> tuple[Transform, Transform]:
        """Return an isometry of (N, M) rows in which `codes` are sparse, and its adjoint."""
