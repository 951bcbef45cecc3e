"""The raw material of test signals, in single precision."""

import math

import numpy as np

from unjam.arrays import Array


def complex_noise(rng: np.random.Generator, *shape: int) -> Array:
    """Circular Gaussian noise of unit power."""
    parts = rng.standard_normal(2 * math.prod(shape), np.float32)
    parts *= math.sqrt(0.5)
    return parts.view(np.complex64).reshape(shape)


def phasors(turns: Array) -> Array:
    """exp(2 pi i turns). Whole turns are dropped first, so that long signals keep their phase."""
    angles = (turns - np.rint(turns)).astype(np.float32) * np.float32(2 * np.pi)
    result = np.empty(angles.shape, np.complex64)
    result.real, result.imag = np.cos(angles), np.sin(angles)
    return result


def tone_sum(frequencies: Array, amplitudes: Array, length: int) -> Array:
    """The sum of tones at `frequencies` in cycles a sample, each starting at its amplitude.

    With time split as t = a B + b, the sum is a product of two matrices of about sqrt(length) rows.
    """
    width = math.isqrt(length) + 1
    steps = np.outer(np.arange(width), frequencies)
    coarse = phasors(steps * width) * amplitudes.astype(np.complex64)
    return np.asarray(coarse @ phasors(steps).T).ravel()[:length]


def mean_power(signal: Array) -> float:
    """The mean squared magnitude of a complex64 signal, summed pairwise to stay exact."""
    return 2 * float(np.square(signal.view(np.float32)).mean())


def random_scrambling(rng: np.random.Generator, kind: str, length: int) -> Array | None:
    """Unit-modulus chips of a kind in `SCRAMBLINGS`. Every kind takes as much from `rng`."""
    real, imag = rng.choice([1.0, -1.0], (2, length))
    if kind == "none":
        return None
    return np.asarray(real if kind == "real" else (real + 1j * imag) / math.sqrt(2), np.complex64)
