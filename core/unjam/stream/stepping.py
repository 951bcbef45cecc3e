"""One step along the input: clean it, follow the pilot, and decode the bits that hold it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unjam.arrays import compute_energy
from unjam.link import Link
from unjam.stream.baseband import Baseband
from unjam.stream.block import Block
from unjam.stream.buffer import Buffer
from unjam.stream.decoding import Decoder
from unjam.stream.hearing import LEAST_RUN_BITS, heard_runs
from unjam.stream.pilot import Pilot
from unjam.stream.reading import Reading
from unjam.stream.sounding import Sounding
from unjam.stream.suppression import Suppressor
from unjam.stream.track import Track
from unjam.stream.tracking import follow

_PREVAILING = 1 / 3  # the users' share of the power; the frame receiver acquires well below it


@dataclass(frozen=True)
class Span:
    """The bits of one step: those to deliver, and those around them that are only looked at."""

    behind: int
    wanted: int
    ahead: int

    @property
    def total(self) -> int:
        """All of them."""
        return self.behind + self.wanted + self.ahead


@dataclass(frozen=True, eq=False)
class Step:
    """What came of a span.

    Attributes:
        pieces: Consecutive blocks from the first wanted bit on. They stop where the pilot does.
        track: At the bit after the last piece.
        heard_bits: How many bits before that one held the pilot without a break.
    """

    pieces: list[Block]
    track: Track
    heard_bits: int


class Stepper:
    """Takes steps, and remembers how the jammer was suppressed and how strong the users were."""

    def __init__(self, link: Link, pilot: Pilot, buffer: Buffer) -> None:
        self._link, self._pilot, self._buffer = link, pilot, buffer
        self.suppressor = Suppressor(link)
        self._decoder = Decoder()
        self._signal_power: float | None = None

    def decode(
        self, track: Track, span: Span, after_loss: bool, checkpoint: Callable[[], None]
    ) -> Step | None:
        """The step from `track.start`, or None if the pilot is in none of the wanted bits."""
        link = self._link
        track = track.after(-span.behind, link)
        count = min(span.total, math.floor(track.bits_until(self._buffer.end, link)))
        if count < LEAST_RUN_BITS:
            return None
        baseband = Baseband.of(self._buffer, track, count * link.chips_per_bit, link)
        suppressed = self.suppressor.suppress(
            baseband, lambda: self._users_prevail(baseband, count)
        )
        checkpoint()
        track, sounding = follow(suppressed.after, track, count, link, self._pilot)
        reading = Reading(link, track, suppressed)

        pieces, done, heard_bits = [], span.behind, 0
        for run in heard_runs(sounding, after_loss=after_loss):
            wanted = range(max(run.start, done), min(run.stop, span.behind + span.wanted))
            if not wanted:
                continue
            if wanted.start > done:
                pieces.append(reading.undecoded(range(done, wanted.start), self._signal_power))
            # The bits ahead are decoded too only if the frame would be short without them.
            frame = range(
                run.start, min(run.stop, max(wanted.stop, run.start + count // 2 + LEAST_RUN_BITS))
            )
            cut = reading.cut(sounding, frame)
            verdict = self._decoder.decode(cut, bool(suppressed.windows), checkpoint)
            if verdict.user_locked.any():
                self._signal_power = verdict.signal_power * baseband.scale**2
            pieces.append(reading.decoded(verdict, frame, wanted, self._signal_power))
            done, heard_bits = wanted.stop, wanted.stop - run.start
        return Step(pieces, track.after(done, link), heard_bits) if pieces else None

    def skip(self, track: Track, bit_count: int, seen_bits: int) -> Step:
        """A step that decodes nothing, and describes the jammer in `seen_bits` from there."""
        link = self._link
        baseband = Baseband.of(self._buffer, track, seen_bits * link.chips_per_bit, link)
        reading = Reading(link, track, self.suppressor.suppress(baseband, lambda: False))
        block = reading.undecoded(range(bit_count), self._signal_power)
        return Step([block], track.after(bit_count, link), 0)

    def _users_prevail(self, baseband: Baseband, bit_count: int) -> bool:
        """Whether users as strong as the pilot would make up much of the power."""
        link = self._link
        sounding = Sounding.of(baseband, baseband.tuning, bit_count, link, self._pilot, timed=False)
        # The profile is relative to each bit's energy, of which a jammer may have raised some.
        quiet = float(np.quantile(sounding.energies, 0.25))
        pilot = sounding.profile[sounding.paths].sum() * quiet / link.chips_per_bit**2
        users = pilot * link.user_count
        return bool(users * len(baseband.samples) > _PREVAILING * compute_energy(baseband.samples))
