"""The jammer report, from the residual and what suppression removed from it."""

import math
from dataclasses import replace

import numpy as np
from scipy import fft

from unjam.arrays import BLOCK_SAMPLES, TINY, Array, compute_energy, square_magnitudes, to_decibels
from unjam.channel.equalizer import zero_force
from unjam.diagnostics.hops import find_hops
from unjam.diagnostics.kinds import MIN_COMPONENT_FRACTION, classify_jammer
from unjam.diagnostics.rank import RankEstimate, estimate_rank
from unjam.result import JammerKind, Jamming
from unjam.statistics import compute_participation, sample_by_importance
from unjam.suppression.interface import Suppression
from unjam.suppression.residual import SEGMENT_CHIPS, Residual

SPECTRUM_BANDS = 256
"""The most bands in `Jamming.spectrum`."""


def describe_jammer(
    residual: Residual, suppression: Suppression, signal_power: float, scale: float
) -> Jamming:
    """Return the report. The samples are `scale` times the arrays of the receiver."""
    context, length = residual.context, residual.chips.shape[1]
    noise_power = suppression.noise_power
    estimate = estimate_rank(residual, suppression)
    power = float(residual.symbol_powers.mean()) - suppression.unlisted_power - noise_power
    if estimate.rank:
        # Components that were too weak to suppress are part of `noise_power`.
        values = estimate.singular_values[: estimate.rank + estimate.unlisted_count]
        power = max(power, float((values**2 - estimate.edge**2 / 2).sum()) / residual.chips.size)
    is_unlisted = (estimate.unlisted_count or suppression.unlisted_power) and not (
        estimate.rank and suppression.actions
    )
    report = Jamming(
        kind="none",
        sjr_db=None,
        rank=0,
        rank_is_lower_bound=False,
        singular_values=estimate.singular_values * scale,
        noise_edge=max(estimate.edge, float(estimate.singular_values[0])) * scale,
        spectrum=np.zeros(min(SPECTRUM_BANDS, length), np.float32),
        hops=np.zeros(0, np.int32),
        actions=(),
    )
    if is_unlisted or not (suppression.actions or estimate.rank) or power < context.min_noise_power:
        return report

    spectrum = _estimate_spectrum(residual, noise_power) * power
    # The jammer's power is not traced back through a null of more than 25 dB.
    transmitted = np.mean(spectrum / np.maximum(context.channel.power_response, 3e-3))
    kind = _find_kind(residual, suppression, estimate)
    edges = np.arange(len(report.spectrum) + 1) * length // len(report.spectrum)
    bands = np.add.reduceat(fft.fftshift(spectrum), edges[:-1]) / np.diff(edges)
    return replace(
        report,
        kind=kind,
        sjr_db=float(to_decibels(signal_power, float(transmitted))),
        rank=max(estimate.rank, 1),
        rank_is_lower_bound=estimate.is_lower_bound or not estimate.rank,
        noise_edge=estimate.edge * scale,
        spectrum=np.asarray(bands / noise_power, np.float32),
        hops=find_hops(residual.chips, residual.symbol_powers, noise_power)
        if kind in ("tones", "low_rank")
        else report.hops,
        actions=suppression.actions,
    )


def _estimate_spectrum(residual: Residual, noise_power: float) -> Array:
    """Return the power above the noise in each FFT bin, with mean 1."""
    length = residual.chips.shape[1]
    rows, weights = sample_by_importance(residual.symbol_powers, max(BLOCK_SAMPLES // length, 4))
    powers = square_magnitudes(fft.fft(residual.chips[rows], norm="ortho", overwrite_x=True))
    spectrum = np.maximum((weights / weights.sum()).astype(np.float32) @ powers - noise_power, TINY)
    return np.asarray(spectrum / spectrum.mean())


def _find_kind(residual: Residual, suppression: Suppression, estimate: RankEstimate) -> JammerKind:
    """Classify each jammer that was removed, where it is strongest."""
    symbol_count, length = residual.chips.shape
    run = min(math.ceil(2 * SEGMENT_CHIPS / length), symbol_count)
    excess = np.maximum(residual.symbol_powers - suppression.noise_power, 0)
    excess = excess[: symbol_count // run * run].reshape(-1, run).sum(axis=1)
    segments = sample_by_importance(excess, max(BLOCK_SAMPLES // 4 // (run * length), 2))[0]
    rows = (segments[:, None] * run + np.arange(run)).ravel()
    jammer = residual.chips[rows] - (suppression.chips[rows] if suppression.actions else 0)
    parts = [jammer]
    if suppression.second_jammer is not None:
        parts = [jammer - suppression.second_jammer[rows], suppression.second_jammer[rows]]
    channel, kinds = residual.context.channel.select_symbols(rows), set[JammerKind]()
    # Whole symbols, so that the paper's tones stay on the grid, and at least 64 bins.
    fft_length = length * math.gcd(run, 1 << max(math.ceil(math.log2(64 / length)), 0))
    for part in parts:
        if compute_energy(part) >= MIN_COMPONENT_FRACTION * compute_energy(jammer):
            excerpts = zero_force(part, channel, 0.03).reshape(len(segments), -1)
            kinds.add(
                classify_jammer(excerpts, fft_length, is_low_rank=not estimate.is_lower_bound)
            )
    kind = kinds.pop() if len(kinds) == 1 else "mixed"
    # Pulses that are longer than an excerpt look like a band within it.
    is_on = excess > excess.mean()
    is_repeated = np.count_nonzero(is_on[1:] & ~is_on[:-1]) > 1
    return (
        "pulsed" if kind == "band" and is_repeated and compute_participation(excess) < 0.5 else kind
    )
