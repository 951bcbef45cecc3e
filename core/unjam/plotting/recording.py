"""One picture of a recording: lock, carrier offset and jamming over time."""

from array import array
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from unjam.arrays import Array
from unjam.files.paths import PathLike
from unjam.link import Link
from unjam.plotting.canvas import DOUBT, JAMMER, SIGNAL, canvas, say
from unjam.stream.block import Block

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FIELDS = ("first_sample", "bit_count", "locked_users", "gap", "carrier_hz", "snr_db", "sjr_db")
_MARGIN_DB = 2.0  # so that the scatter of a steady estimate does not fill its panel


class Timeline:
    """The few numbers of each block that are drawn."""

    def __init__(self) -> None:
        self._values = array("d")

    def noting(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """The same blocks, each noted as it passes."""
        for block in blocks:
            sjr_db = np.nan if block.jamming.sjr_db is None else block.jamming.sjr_db
            place = block.first_sample, block.bits.shape[1]
            state = block.user_locked.sum(), block.discontinuity
            self._values.extend(
                map(float, (*place, *state, block.carrier_offset_hz, block.snr_db, sjr_db))
            )
            yield block

    def columns(self) -> dict[str, Array]:
        """Each number, over all the blocks."""
        return dict(zip(_FIELDS, np.array(self._values).reshape(-1, len(_FIELDS)).T, strict=True))


def draw_recording(path: PathLike, timeline: Timeline, link: Link) -> None:
    """Draw the blocks that `timeline` has noted. Estimates show only where some user is locked."""
    columns = timeline.columns()
    starts = columns["first_sample"] / link.sample_rate_hz
    lengths = columns["bit_count"] * link.chips_per_bit / link.chip_rate_hz
    centres = starts + lengths / 2
    locked, gaps = columns["locked_users"] > 0, np.flatnonzero(columns["gap"])
    end = float((starts + lengths).max(initial=0))
    share = lengths @ columns["locked_users"] / link.user_count / (end or 1)
    title = f"{end:,.1f} s of {link.user_count} users  |  locked for {share:.1%} of the time"
    with canvas(path, title, (11, 8)) as figure:
        panels = figure.subplots(4, sharex=True)
        _draw_lock(panels[0], starts, starts + lengths, columns, link.user_count)
        curves = (
            (columns["carrier_hz"] / 1e3, "carrier offset (kHz)", SIGNAL),
            (columns["snr_db"], "SNR (dB)", SIGNAL),
            (columns["sjr_db"], "SJR (dB)", JAMMER),
        )
        for axes, (values, label, color) in zip(panels[1:], curves, strict=True):
            shown = np.where(locked, values, np.nan)
            x, y = (np.insert(each, gaps, np.nan) for each in (centres, shown))
            axes.plot(x, y, ".-", color=color, markersize=4, linewidth=1, rasterized=True)
            axes.set_ylabel(label)
            axes.ticklabel_format(useOffset=False)
            axes.grid(alpha=0.3)
            if np.isnan(shown).all():
                say(axes, "no jammer detected" if locked.any() else "never locked")
            elif label.endswith("(dB)"):
                axes.set_ylim(np.nanmin(shown) - _MARGIN_DB, np.nanmax(shown) + _MARGIN_DB)
        panels[-1].set(xlabel="time (s)", xlim=(0, end or 1))
        figure.align_ylabels()


def _draw_lock(
    axes: Axes, starts: Array, ends: Array, columns: dict[str, Array], user_count: int
) -> None:
    counts = columns["locked_users"]
    axes.set(ylabel="users locked", ylim=(0, 1.45 * user_count), yticks=[0, user_count])
    # No block covers samples that the recording lost, so the level drops where each run ends.
    last = np.flatnonzero(np.r_[columns["gap"][1:], 1][: len(counts)])
    times, levels = np.insert(starts, last + 1, ends[last]), np.insert(counts, last + 1, 0)
    axes.fill_between(times, levels, step="post", color=SIGNAL, alpha=0.7, linewidth=0)
    # A short loss in a long pass is narrower than a pixel, so each is also marked.
    losses = ends[:-1][(counts[:-1] > 0) & ((counts[1:] == 0) | (columns["gap"][1:] > 0))]
    if losses.size:
        axes.plot(
            losses, np.full(losses.size, 1.08 * user_count), "v", color=DOUBT, label="bits lost"
        )
        axes.legend(loc="upper right", frameon=False, borderaxespad=0)
