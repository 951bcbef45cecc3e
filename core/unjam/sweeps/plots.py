"""Error-rate curves. Importing this needs matplotlib, from the `plot` extra."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from unjam.files.paths import PathLike
from unjam.plotting.canvas import canvas
from unjam.sweeps.points import CONFIDENCE, Point

MAX_PANELS = 36

# Okabe and Ito's colours, and marker shapes, so that curves differ for every eye and in print.
_STYLES: dict[str, dict[str, Any]] = {
    "auto": {"color": "#009E73", "marker": "o"},
    "matched": {"color": "#555555", "marker": "x"},
    "type1": {"color": "#D55E00", "marker": "s"},
    "type2": {"color": "#0072B2", "marker": "D"},
}
_NAMES = {
    "sjr_db": "SJR",
    "snr_db": "SNR",
    "rank": "jammer rank",
    "user_count": "K",
    "chips_per_bit": "M",
    "bit_count": "N",
}
_AXIS_LABELS = _NAMES | {
    "sjr_db": "SJR (dB)",
    "snr_db": "SNR (dB)",
    "user_count": "users, K",
    "chips_per_bit": "chips per symbol, M",
    "bit_count": "symbols per frame, N",
}
_BOUND: dict[str, Any] = {"marker": "v", "markerfacecolor": "white", "linestyle": "none"}
_DECADES_SHOWN_BELOW = 0.7  # under the lowest point; lower confidence limits can be far lower


def plot_error_rates(
    path: PathLike, points: Sequence[Point], varied: Sequence[str], title: str = ""
) -> None:
    """Error rate against the first of `varied`, with a panel for each value of the others."""
    across, *others = varied or ["jammer"]
    panels: defaultdict[str, list[Point]] = defaultdict(list)
    for point in points:
        panels[", ".join(_setting(point, name) for name in others)].append(point)
    check_panels(len(panels))
    columns = len({_setting(point, name) for point in points for name in others[:1]}) or 1
    if columns > 3:
        columns = math.ceil(math.sqrt(len(panels)))
    rows = math.ceil(len(panels) / columns)
    with canvas(path, title, _size(rows, columns)) as figure:
        for index, (name, own) in enumerate(panels.items()):
            axes = figure.add_subplot(rows, columns, index + 1, title=name)
            _draw_error_rates(axes, own, across)
            _scale_error_rates(axes, points, labelled=index % columns == 0)
        _add_legend(figure, points)


def plot_run_times(path: PathLike, columns: dict[str, list[Point]], title: str) -> None:
    """Run time above error rate, with a column for each field and the points that vary it."""
    every = [point for points in columns.values() for point in points]
    with canvas(path, title, _size(2, len(columns))) as figure:
        grid = figure.subplots(2, len(columns), sharey="row", squeeze=False)
        for index, (across, points) in enumerate(columns.items()):
            times, rates = grid[:, index]
            for receiver, curve in _curves(points, across, _place(times, points, across)).items():
                milliseconds = [
                    1e3 * (point.seconds - point.stage_seconds["diagnostics"])
                    for point in curve.values()
                ]
                times.semilogy(list(curve), milliseconds, markersize=4, **_STYLES[receiver])
            fixed = (_setting(points[0], name) for name in columns if name != across)
            times.set_title(", ".join(fixed), fontsize="medium")
            _draw_error_rates(rates, points, across)
            _scale_error_rates(rates, every, labelled=index == 0)
        grid[0, 0].set_ylabel("time for a frame (ms)")
        _add_legend(figure, every)


def check_panels(count: int) -> None:
    """Refuse a picture that nobody could read."""
    if count > MAX_PANELS:
        raise ValueError(
            f"plot: {count} panels are over the limit of {MAX_PANELS}; "
            "vary the field with the most values first, as that one goes along the axis"
        )


def _size(rows: int, columns: int) -> tuple[float, float]:
    return max(8, 3.6 * columns), max(4.4, 3 * rows + 0.8)


def _setting(point: Point, name: str) -> str:
    unit = " dB" if name.endswith("_db") else ""
    return f"{_NAMES.get(name, name)} = {getattr(point.scenario, name)}{unit}"


def _place(axes: Axes, points: Sequence[Point], across: str) -> dict[Any, float]:
    """Set up the horizontal axis, and say where on it each value lies."""
    values = list(dict.fromkeys(getattr(point.scenario, across) for point in points))
    axes.set_xlabel(_AXIS_LABELS.get(across, across))
    axes.grid(alpha=0.3)
    if any(isinstance(value, str | bool | None) for value in values):
        axes.set_xticks(range(len(values)), map(str, values), rotation=20)
        axes.set_xlim(-0.5, len(values) - 0.5)
        return {value: place for place, value in enumerate(values)}
    if min(values) > 0 and statistics.median(values) <= max(values) / 4:
        axes.set_xscale("log")  # on a linear axis, half the points would crowd into its start
        axes.set_xticks(values, [f"{value:g}" for value in values])
        axes.xaxis.set_minor_locator(NullLocator())
    return {value: value for value in values}


def _curves(
    points: Sequence[Point], across: str, places: dict[Any, float]
) -> dict[str, dict[float, Point]]:
    """Each receiver's points, from left to right."""
    curves: dict[str, dict[float, Point]] = {point.receiver: {} for point in points}
    for point in sorted(points, key=lambda point: places[getattr(point.scenario, across)]):
        curves[point.receiver][places[getattr(point.scenario, across)]] = point
    return curves


def _draw_error_rates(axes: Axes, points: Sequence[Point], across: str) -> None:
    named = isinstance(getattr(points[0].scenario, across), str | bool)
    curves = _curves(points, across, _place(axes, points, across))
    for layer, (receiver, curve) in enumerate(curves.items()):
        colour = _STYLES[receiver]["color"]
        # Names have no order to draw a line through, so receivers stand side by side there.
        shift = 0.12 * (layer - (len(curves) - 1) / 2) * named
        seen = {place + shift: point for place, point in curve.items() if point.errors}
        bounds = {place + shift: p.ber_high for place, p in curve.items() if not p.errors}
        if not named:
            axes.plot(list(curve), list(map(_height, curve.values())), ":", color=colour, lw=1)
            axes.plot(list(curve), [p.ber or math.nan for p in curve.values()], color=colour)
        lows, highs = [p.ber_low for p in seen.values()], [p.ber_high for p in seen.values()]
        axes.vlines(list(seen), lows, highs, color=colour, alpha=0.35, linewidth=2)
        rates = [point.ber for point in seen.values()]
        axes.plot(list(seen), rates, linestyle="none", markersize=4, **_STYLES[receiver])
        # Equal bounds would hide one another, so each receiver's triangle is a size smaller.
        size = 4 + 4 * (len(curves) - 1 - layer) if not named else 7
        axes.plot(list(bounds), list(bounds.values()), color=colour, markersize=size, **_BOUND)


def _height(point: Point) -> float:
    return point.ber or point.ber_high


def _scale_error_rates(axes: Axes, points: Sequence[Point], *, labelled: bool) -> None:
    axes.set_yscale("log")
    axes.yaxis.set_minor_locator(NullLocator())  # they would take most of the drawing time
    axes.set_ylim(min(map(_height, points)) / 10**_DECADES_SHOWN_BELOW, 1)
    axes.set_ylabel("bit error rate" if labelled else "")
    axes.title.set_fontsize("medium")


def _add_legend(figure: Figure, points: Sequence[Point]) -> None:
    receivers = dict.fromkeys(point.receiver for point in points)
    handles = [Line2D([], [], label=name, markersize=4, **_STYLES[name]) for name in receivers]
    interval = f"{CONFIDENCE:.0%} interval"
    handles.append(Line2D([], [], label=interval, color="grey", marker="|", ms=12, mew=2, ls=""))
    if not all(point.errors for point in points):
        handles.append(Line2D([], [], label="no errors: upper bound", color="grey", **_BOUND))
    figure.legend(
        handles=handles, loc="outside lower center", ncols=6, frameon=False, columnspacing=1
    )
