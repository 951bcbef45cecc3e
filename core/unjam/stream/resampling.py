"""Moving a signal in frequency, and reading it through a filter at any instants."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special

from unjam.arrays import Array
from unjam.compiled import kernel

_PHASES = 256  # instants are rounded to this fraction of a sample: an error near -50 dB
_TAP_MULTIPLE = 32  # what the compiled loop takes in one step
_STOPBAND_SHAPE = 7.0  # Kaiser's beta for 70 dB
_PULSE_SHAPE = 1.0  # a light taper, since the pulse has nearly died away by itself


def root_raised_cosine(chips: Array, rolloff: float) -> Array:
    """The pulse of unit energy, at times in chips, in a form that has no singular points.

    >>> root_raised_cosine(np.array([0.0, 0.25]), 1.0).round(3)  # 4 / pi, and 1
    array([1.273, 1.   ])
    """
    skirts = sum(np.cos(np.pi * (chips + s)) * np.sinc(rolloff * chips + s) for s in (0.25, -0.25))
    return np.asarray((1 - rolloff) * np.sinc((1 - rolloff) * chips) + rolloff * skirts)


@lru_cache(maxsize=16)
def pulse_filter(rolloff: float, samples_per_chip: float) -> Array:
    """The root-raised-cosine filter for `resample`, scaled so that a pulse comes out at 1."""

    def pulse(lags: Array) -> Array:
        return root_raised_cosine(lags / samples_per_chip, rolloff)

    table = _table(pulse, min(max(1.5 / rolloff, 4), 32) * samples_per_chip, _PULSE_SHAPE)
    peak = (table * pulse(_lags(table.shape[1] // 2))).sum(axis=1).mean()
    return np.asarray(table / peak, np.float32)


@lru_cache(maxsize=16)
def decimation_filter(factor: int) -> Array:
    """A low-pass filter for `resample`, with a wide skirt so that it hardly smears a pulse."""
    return _table(lambda lags: np.sinc(lags / factor) / factor, 8 * factor, _STOPBAND_SHAPE)


def resample(signal: Array, table: Array, instants: Array) -> Array:
    """The filtered signal at fractional sample indices. Beyond its ends it is zero."""
    taps = table.shape[1]
    parts = np.zeros((2, len(signal) + 2 * taps), np.float32)
    parts[0, taps:-taps], parts[1, taps:-taps] = signal.real, signal.imag
    output = np.empty(instants.shape, np.complex64)
    _resample(parts[0], parts[1], table, instants.reshape(-1), output.reshape(-1))
    return output


def mixed(signal: Array, frequency: float, drift: float = 0.0) -> Array:
    """The signal with a carrier taken off, which starts at `frequency` cycles a sample."""
    output = np.empty(len(signal), np.complex64)
    _mix(signal, -2 * math.pi * frequency, -2 * math.pi * drift, output)
    return output


def _table(response: Callable[[Array], Array], reach: float, shape: float) -> Array:
    """One row of taps for each fraction of a sample, under a Kaiser window."""
    half = math.ceil(2 * reach / _TAP_MULTIPLE) * _TAP_MULTIPLE // 2
    lags = _lags(half)
    window = special.i0(shape * np.sqrt(1 - (lags / half) ** 2)) / special.i0(shape)
    return np.asarray(response(lags) * window, np.float32)


def _lags(half: int) -> Array:
    return np.arange(1 - half, half + 1) - np.arange(_PHASES)[:, None] / _PHASES


@kernel("void(f4[::1], f4[::1], f4[:, ::1], f8[::1], c8[::1])")
def _resample(real: Array, imag: Array, table: Array, instants: Array, output: Array) -> None:
    taps = table.shape[1]
    for index in range(len(output)):
        place = int(instants[index] * _PHASES + (taps // 2 + 1) * _PHASES + 0.5)
        # Unsigned indices spare the loop a test for negative ones, which would not vectorise.
        first = np.uint64(min(max(place // _PHASES, 0), len(real) - taps))
        phase = np.uint64(place % _PHASES)
        x = y = np.float32(0)
        for tap in range(np.uint64(taps)):
            x += table[phase, tap] * real[first + np.uint64(tap)]
            y += table[phase, tap] * imag[first + np.uint64(tap)]
        output[index] = complex(x, y)


@kernel("void(c8[::1], f8, f8, c8[::1])")
def _mix(signal: Array, rate: float, acceleration: float, output: Array) -> None:
    phasor, step = 1 + 0j, np.exp(1j * (rate + acceleration / 2))
    turn = np.exp(1j * acceleration)
    for index in range(len(signal)):
        output[index] = signal[index] * phasor
        phasor *= step
        step *= turn
