"""Describing the jammer in the input, of which the frame receiver sees only what is left."""

from dataclasses import replace

import numpy as np
from scipy import fft

from unjam.arrays import (
    TINY,
    Array,
    compute_energy,
    compute_row_powers,
    square_magnitudes,
    to_decibels,
)
from unjam.diagnostics.kinds import classify_jammer
from unjam.link import Link
from unjam.result import Jamming
from unjam.statistics import compute_participation, sample_by_importance
from unjam.stream.suppression import Suppressed
from unjam.stream.windows import describe_window

_EXCERPTS, _EXCERPT = 4, 2048  # enough to name a jammer, at little cost beside suppressing it
_BANDS = 256  # as in a frame's diagnostics
_PULSED = 0.5  # the duty cycle under which noise that outlasts an excerpt still counts as pulses


def no_jamming(chips_per_bit: int) -> Jamming:
    """The diagnostics of bits in which no jammer was found."""
    spectrum = np.zeros(min(_BANDS, chips_per_bit), np.float32)
    return Jamming("none", None, 0, False, np.zeros(0), 0.0, spectrum, np.zeros(0, np.int32), ())


def with_suppressed(
    left: Jamming, suppressed: Suppressed, signal_power: float | None, link: Link
) -> Jamming:
    """Add the jammer that was suppressed to the diagnostics of what was `left`.

    `signal_power` is on the scale of the samples. If it is not known, everything that is not the
    jammer counts as signal, and the SJR is an upper bound.
    """
    if not suppressed.windows:
        return left
    before = suppressed.before
    unjammed = suppressed.noise * suppressed.gain
    signal = unjammed if signal_power is None else signal_power
    noise = max(unjammed - signal, unjammed / 100) if signal_power else unjammed
    kept = compute_energy(before.samples) / len(before.samples)
    beyond = max(before.input_power - kept - (before.step - 1) * noise, 0)
    power = max(kept - unjammed, TINY) + beyond

    length = min(_EXCERPT, 1 << len(before.samples).bit_length() >> 1)
    count = len(before.samples) // length
    whole, rest = (
        x.samples[: count * length].reshape(count, -1) for x in (before, suppressed.after)
    )
    excess = np.maximum(compute_row_powers(whole) - unjammed, 0)
    rows, weights = sample_by_importance(excess, _EXCERPTS)
    excerpts = whole[rows] - rest[rows]
    kind = classify_jammer(excerpts, min(_BANDS, length), is_low_rank=False)
    if kind == "band" and compute_participation(excess) < _PULSED:
        kind = "pulsed"
    powers = square_magnitudes(fft.fft(excerpts, norm="ortho"))
    spectrum = _in_bands(powers, weights, len(left.spectrum), link.samples_per_chip / before.step)
    return replace(
        left,
        kind=kind,
        sjr_db=float(to_decibels(signal, power)),
        rank_is_lower_bound=True,
        spectrum=np.asarray(left.spectrum + spectrum / noise, np.float32),
        actions=(
            *(
                f"{describe_window(window)}, before the matched filter"
                for window in suppressed.windows
            ),
            *left.actions,
        ),
    )


def _in_bands(powers: Array, weights: Array, bands: int, samples_per_chip: float) -> Array:
    """The mean power density in equal bands from -1/2 to +1/2 cycle a chip."""
    shares = (weights / weights.sum()).astype(np.float32)
    density = fft.fftshift(shares @ powers)
    edges = (np.linspace(-0.5, 0.5, bands + 1) / samples_per_chip + 0.5) * len(density) + 0.5
    totals = np.interp(edges, np.arange(len(density) + 1), np.r_[0, np.cumsum(density)])
    return np.asarray(np.diff(totals) / np.diff(edges))
