"""The one-line description of a frame that several commands print."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unjam import Frame


def describe_frame(frame: Frame) -> str:
    """Return the frame's size, with its modulation and codebook unless they are the defaults."""
    unit = "bits" if frame.bits_per_symbol == 1 else f"{frame.modulation.upper()} symbols"
    size = f"{frame.user_count} users, {frame.symbol_count:,} {unit} of {frame.chips_per_bit} chips"
    return size if frame.codebook is None else f"{size}, codebook of {len(frame.codebook):,} codes"
