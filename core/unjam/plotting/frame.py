"""One picture of a frame: what came in, what the jammer was, and what came out."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import fft

from unjam.arrays import Array, square_magnitudes, to_decibels
from unjam.files.paths import PathLike
from unjam.frame import Frame
from unjam.plotting.canvas import FAINT, JAMMER, SIGNAL, canvas, say
from unjam.result import Jamming, Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

_COLUMNS, _ROWS = 500, 256  # about a panel's pixels; finer detail is averaged, not dropped
_CLOSE_UP_CHIPS, _CLOSE_UP_WINDOW = 2048, 32  # shows sweeps and pulses shorter than a bit
_FLOOR_DB = -10.0  # the colour scale starts this far under the cleaned frame's mean
_LEAST_PEAK_DB = 15.0  # so that plain noise does not fill the colour scale
_MOST_SYMBOLS = 50_000
_CLIP = 2  # wild symbols would squeeze +1 and -1 together
_FREQUENCY = "frequency (cycles a chip)"


def draw_frame(path: PathLike, frame: Frame, result: Result) -> None:
    """Draw a frame that was decoded with `keep_symbols=True` and `keep_cleaned=True`."""
    if result.symbols is None or result.cleaned is None:
        raise ValueError("result: to draw it, receive with keep_symbols=True and keep_cleaned=True")
    with canvas(path, _title(result), (13, 8)) as figure:
        top, bottom = figure.subplots(2, 3)
        image = _draw_spectrograms(top, frame.chips, result.cleaned.T, result.jamming.hops)
        figure.colorbar(image, ax=list(top), label="dB over the cleaned frame's mean", pad=0.01)
        _draw_spectrum(bottom[0], result.jamming)
        _draw_singular_values(bottom[1], result.jamming)
        _draw_symbols(bottom[2], result.symbols, result.user_locked)


def _title(result: Result) -> str:
    jamming = result.jamming
    jammer = "no jammer"
    if jamming.sjr_db is not None:
        jammer = f"jammer: {jamming.kind}, SJR {jamming.sjr_db:.1f} dB"
    locked = f"{result.user_locked.sum()} of {len(result.user_locked)} users locked"
    return f"{result.receiver} receiver  |  {jammer}  |  SNR {result.snr_db:.1f} dB  |  {locked}"


def _draw_spectrograms(
    panels: Sequence[Axes], received: Array, cleaned: Array, hops: Array
) -> AxesImage:
    close, before, after = panels
    scale = np.float32(np.abs(received).max() or 1)  # squares of any samples then fit float32
    received, cleaned = received / scale, cleaned / scale
    reference = float(square_magnitudes(cleaned).mean())
    whole = [to_decibels(_spectrogram(chips), reference) for chips in (received, cleaned)]
    start, power = _close_up(received)
    near = to_decibels(power, reference)
    limits = _FLOOR_DB, max(whole[0].max(), _LEAST_PEAK_DB)

    def show(axes: Axes, level: Array, title: str, unit: str, span: tuple[int, int]) -> AxesImage:
        axes.set(title=title, xlabel=unit)
        extent = (*span, -0.5, 0.5)
        return axes.imshow(
            level.T, "magma", aspect="auto", origin="lower", extent=extent, clim=limits
        )

    span = (start, min(start + _CLOSE_UP_CHIPS, received.size))
    show(close, near, "Received, close up", "chip", span)
    show(before, whole[0], "Received", "symbol", (0, len(received)))
    close.set_ylabel(_FREQUENCY)
    close.locator_params("x", nbins=4)
    if hops.size:
        before.set_title(f"Received, with {hops.size} hop{'s' * (hops.size > 1)} marked", pad=12)
        before.plot(hops, np.full(hops.size, 0.515), "|", color=JAMMER, clip_on=False, scaley=False)
    title = "Cleaned: nothing was taken out" if np.array_equal(received, cleaned) else "Cleaned"
    return show(after, whole[1], title, "symbol", (0, len(received)))


def _power(rows: Array) -> Array:
    """The spectrum of each row, from -1/2 to 1/2, scaled so that white noise gives its power."""
    window = np.hanning(rows.shape[1] + 2)[1:-1].astype(np.float32)
    return np.asarray(
        fft.fftshift(square_magnitudes(fft.fft(rows * window)), 1) / (window @ window)
    )


def _spectrogram(chips: Array) -> Array:
    return _shrink(_shrink(_power(chips), _COLUMNS).T, _ROWS).T


def _shrink(rows: Array, most: int) -> Array:
    edges = np.linspace(0, len(rows), min(len(rows), most) + 1).astype(int)
    return np.asarray(np.add.reduceat(rows, edges[:-1]) / np.diff(edges)[:, None])


def _close_up(chips: Array) -> tuple[int, Array]:
    """The first chip and the short-window spectrogram of a stretch around the loudest bit."""
    loudest = int(square_magnitudes(chips).sum(axis=1).argmax()) * chips.shape[1]
    start = max(min(loudest - _CLOSE_UP_CHIPS // 4, chips.size - _CLOSE_UP_CHIPS), 0)
    stretch = chips.ravel()[start : start + _CLOSE_UP_CHIPS]
    windows = np.lib.stride_tricks.sliding_window_view(stretch, min(_CLOSE_UP_WINDOW, len(stretch)))
    return start, _power(windows[:: _CLOSE_UP_CHIPS // _COLUMNS])


def _draw_spectrum(axes: Axes, jamming: Jamming) -> None:
    axes.set(title="The jammer's spectrum", xlabel=_FREQUENCY, xlim=(-0.5, 0.5))
    if not jamming.detected or not jamming.spectrum.size:
        say(axes, "no jammer detected")
        return
    level = np.maximum(to_decibels(jamming.spectrum), _FLOOR_DB)
    edges = np.linspace(-0.5, 0.5, len(level) + 1)
    axes.stairs(level, edges, baseline=_FLOOR_DB, fill=True, color=JAMMER, alpha=0.25)
    axes.stairs(level, edges, baseline=None, color=JAMMER, linewidth=0.8)
    axes.axhline(0, color="black", linestyle="--", linewidth=1)
    axes.set(ylabel="dB over the noise", ylim=(_FLOOR_DB, None))


def _draw_singular_values(axes: Axes, jamming: Jamming) -> None:
    bound = "at least " if jamming.rank_is_lower_bound else ""
    axes.set(title=f"Singular values: rank {bound}{jamming.rank}", xlabel="index")
    if not jamming.singular_values.size or not jamming.noise_edge:
        say(axes, "none measured")
        return
    level = 2 * to_decibels(jamming.singular_values, jamming.noise_edge)
    index = np.arange(1, len(level) + 1)
    counted = index <= jamming.rank
    for chosen, color, label in ((counted, JAMMER, "jammer"), (~counted, FAINT, "noise")):
        if chosen.any():
            axes.plot(index[chosen], level[chosen], ".", color=color, label=label)
    axes.axhline(0, color="black", linestyle="--", linewidth=1, label="noise edge")
    axes.set_ylabel("dB over the noise edge")
    axes.locator_params("x", integer=True)
    axes.legend()


def _draw_symbols(axes: Axes, symbols: Array, user_locked: Array) -> None:
    """Plot real symbols against time, and complex symbols as a constellation."""
    ticks, is_complex = range(-_CLIP, _CLIP + 1), np.iscomplexobj(symbols)
    axes.set(title="Despread symbols", yticks=ticks, ylim=(-1.1 * _CLIP, 1.4 * _CLIP))
    if is_complex:
        axes.set(xlabel="I", ylabel=f"Q, clipped at ±{_CLIP}", aspect="equal")
        axes.set(xticks=ticks, xlim=(-1.4 * _CLIP, 1.4 * _CLIP))
        axes.axvline(0, ymax=0.88, color="black", linestyle="--", linewidth=1)
    else:
        axes.set(xlabel="symbol", ylabel=f"value, clipped at ±{_CLIP}")
    shown = np.arange(0, symbols.shape[1], -(-symbols.size // _MOST_SYMBOLS))
    opacity = float(np.clip(3000 / (len(symbols) * len(shown)), 0.15, 1))
    for chosen, color, label in (
        (~user_locked, JAMMER, "not locked"),
        (user_locked, SIGNAL, "locked"),
    ):
        if chosen.any():
            values = symbols[chosen][:, shown]
            real, imag = values.real.clip(-_CLIP, _CLIP), values.imag.clip(-_CLIP, _CLIP)
            x, y = (real, imag) if is_complex else (np.broadcast_to(shown, real.shape), real)
            axes.plot(
                x.ravel(),
                y.ravel(),
                ".",
                color=color,
                alpha=opacity,
                markersize=2,
                rasterized=True,
            )
            axes.plot([], [], "o", color=color, label=f"{label} ({chosen.sum()})")
    axes.axhline(0, color="black", linestyle="--", linewidth=1)
    axes.legend(loc="upper center", ncols=2)
