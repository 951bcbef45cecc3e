"""A figure that is saved to a file, with no window and no global state."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from unjam.files.paths import PathLike, by_suffix, staged

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PICTURE_FORMATS = {".png": "png", ".svg": "svg", ".pdf": "pdf"}

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
SIGNAL, JAMMER, DOUBT, FAINT = "#0072b2", "#d55e00", "#e69f00", "#999999"


def require_matplotlib() -> None:
    """Refuse before a run what could not be drawn after it."""
    if importlib.util.find_spec("matplotlib") is None:
        raise ValueError("plots need matplotlib; install unjam with its extra, unjam[plot]")


@contextmanager
def canvas(path: PathLike, title: str, size: tuple[float, float]) -> Iterator[Figure]:
    """A figure to draw on, of that size in inches, which replaces `path` when the block ends."""
    from matplotlib.figure import Figure

    picture_format = by_suffix(PICTURE_FORMATS, Path(path))
    figure = Figure(size, dpi=110, layout="constrained")
    figure.suptitle(title, fontweight="bold", parse_math=False)
    yield figure
    with staged(Path(path)) as scratch:
        figure.savefig(scratch, format=picture_format)


def say(axes: Axes, text: str) -> None:
    """Put words where there is nothing to plot."""
    axes.text(0.5, 0.5, text, color=FAINT, ha="center", va="center", transform=axes.transAxes)
    axes.set_yticks([])
