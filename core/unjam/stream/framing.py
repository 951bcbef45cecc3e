"""From a place in the pilot's period to a place in the link's.

They are the same unless the pilot repeats sooner than the whole link does, as when it keeps one
code while the others hop, or the scrambling is not a whole number of bits long. Then only the power
on the users' codes can tell which repeat this is.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unjam.arrays import Array, square_magnitudes
from unjam.link import Link
from unjam.stream.acquisition import Find, search_chips
from unjam.stream.baseband import Baseband
from unjam.stream.buffer import Buffer
from unjam.stream.pilot import Pilot, codes_from, cyclic
from unjam.stream.suppression import survey
from unjam.stream.track import Track
from unjam.waveform.walsh import to_natural_order, transform_walsh

_CLEAR_LEAD = 4.0  # deviations by which the best repeat must beat the next


def framed(
    find: Find, buffer: Buffer, link: Link, pilot: Pilot, checkpoint: Callable[[], None]
) -> Track | None:
    """The track at the first bit after a find, or None if the users do not show which that is."""
    place: int | None = find.place
    if pilot.repeats > 1:
        track = find.track
        count = min(search_chips(link), int((buffer.end - track.start) / track.samples_per_chip))
        cleaned = survey(Baseband.of(buffer, track, count, link), link).after
        place = _best_repeat(cleaned.chips(track, 0, count, link)[0], find, link, pilot, checkpoint)
    if place is None:
        return None
    bits_before, chips_to_go = divmod(-place, link.chips_per_bit)
    track = find.track.moved(chips_to_go * find.track.samples_per_chip)
    return replace(track, bit=-bits_before % link.period_bits)


def _best_repeat(
    chips: Array, find: Find, link: Link, pilot: Pilot, checkpoint: Callable[[], None]
) -> int | None:
    length = link.chips_per_bit
    bit_count = len(chips) // length - 1
    if link.scrambling is not None:
        chips = chips * cyclic(link.scrambling, find.place, len(chips)).conj()
    places = find.place + pilot.stride * np.arange(pilot.repeats)
    leaders: list[tuple[float, int, Array]] = []
    for offset in np.unique(-places % length).tolist():
        powers = square_magnitudes(
            transform_walsh(chips[offset:][: bit_count * length].reshape(-1, length))
        )
        for place in places[-places % length == offset].tolist():
            checkpoint()
            codes = codes_from(link, (place + offset) // length, bit_count).T
            on_codes = np.take_along_axis(
                powers, to_natural_order(codes, length, link.code_order), 1
            )
            by_bit = on_codes.sum(axis=1, dtype=float)
            leaders = sorted([*leaders, (float(by_bit.sum()), place, by_bit)])[-2:]
    lead = leaders[1][2] - leaders[0][2]
    return leaders[1][1] if lead.mean() * bit_count**0.5 > _CLEAR_LEAD * lead.std() else None
