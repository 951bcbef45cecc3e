"""Gray-mapped constellations in which each bit is the sign of one real component."""

from dataclasses import dataclass

import numpy as np

from unjam.arrays import Array
from unjam.validation import ModulationName


@dataclass(frozen=True)
class Modulation:
    """BPSK on the real axis, or QPSK as BPSK on both axes. Symbols have unit energy.

    >>> QPSK.modulate(np.array([[0, 1, 1, 1]])).round(1)
    array([[ 0.7-0.7j, -0.7-0.7j]], dtype=complex64)
    """

    name: ModulationName
    bits_per_symbol: int

    @property
    def is_real(self) -> bool:
        """Whether the quadrature component is unused."""
        return self.bits_per_symbol == 1

    def modulate(self, bits: Array) -> Array:
        """Return the (K, N) symbols of (K, N * `bits_per_symbol`) bits, I before Q."""
        amplitude = np.float32(self.bits_per_symbol**-0.5)
        components = np.where(bits, -amplitude, amplitude)
        return self.to_symbols(
            components.reshape(len(bits), -1, self.bits_per_symbol).transpose(2, 0, 1)
        )

    def to_components(self, symbols: Array) -> Array:
        """Return the (`bits_per_symbol`, K, N) real components of (K, N) symbols."""
        return np.array([symbols.real, symbols.imag][: self.bits_per_symbol], np.float32)

    def to_symbols(self, components: Array) -> Array:
        """Return the symbols that have these components: the inverse of `to_components`."""
        return np.asarray(components[0] if self.is_real else components[0] + 1j * components[1])


BPSK, QPSK = Modulation("bpsk", 1), Modulation("qpsk", 2)
MODULATIONS = {modulation.name: modulation for modulation in (BPSK, QPSK)}
