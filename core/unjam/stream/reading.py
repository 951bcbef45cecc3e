"""Cutting frames from a stretch of input, and making blocks of what was decoded in them."""

from dataclasses import dataclass, replace

import numpy as np

from unjam.arrays import DECIBEL_LIMIT, Array, square_magnitudes
from unjam.frame import Frame
from unjam.link import Link
from unjam.result import Jamming
from unjam.stream.block import Block
from unjam.stream.decoding import Cut, Verdict
from unjam.stream.jamming import no_jamming, with_suppressed
from unjam.stream.pilot import codes_from, cyclic
from unjam.stream.sounding import Sounding
from unjam.stream.suppression import Suppressed
from unjam.stream.track import Track

_PRECURSOR = 0.003  # of the strongest path's power: an earlier path under this is left as noise
_LEAST_GAIN = 1e-4  # a bit that kept less of the signal than this is as good as erased


@dataclass(frozen=True, eq=False)
class Reading:
    """A stretch of input, cleaned and read along a track. Bits count from `track.start`.

    A `signal_power` is the users' as last measured, in the units of the input.
    """

    link: Link
    track: Track
    suppressed: Suppressed

    def cut(self, sounding: Sounding, run: range) -> Cut:
        """The bits `run` as a frame."""
        link, length = self.link, self.link.chips_per_bit
        reach = min(sounding.reach, length // 4)
        near = sounding.taps(run)[sounding.reach - reach :][: 2 * reach + 1]
        lead = reach - int(
            np.argmax(square_magnitudes(near) >= _PRECURSOR * square_magnitudes(near).max())
        )
        lead = max(lead, 0)
        chips = sounding.chips[sounding.reach - lead + run.start * length :][: len(run) * length]
        gains = self.suppressed.after.bit_gains(self.track, run.stop, link)[run.start :]
        gains = np.maximum(gains, _LEAST_GAIN).astype(np.float32)
        chips = (chips.reshape(-1, length) / gains[:, None]).ravel()
        taps = np.trim_zeros(near[reach - lead :], "b")
        return Cut(_frame(chips, self.track.bit + run.start, link), taps, gains)

    def decoded(
        self, verdict: Verdict, run: range, wanted: range, signal_power: float | None
    ) -> Block:
        """The block of the bits `wanted`, from the verdict on the bits `run`."""
        part = slice(wanted.start - run.start, wanted.stop - run.start)
        hops, scale = verdict.jamming.hops - np.int32(part.start), self.suppressed.after.scale
        left = replace(
            verdict.jamming,
            singular_values=verdict.jamming.singular_values * scale,
            noise_edge=verdict.jamming.noise_edge * scale,
            hops=hops[(hops >= 0) & (hops < len(wanted))],
        )
        block = self._block(wanted, np.ascontiguousarray(verdict.llrs[:, part]), left, signal_power)
        return replace(
            block, user_locked=verdict.user_locked, snr_db=verdict.snr_db, sinr_db=verdict.sinr_db
        )

    def undecoded(self, wanted: range, signal_power: float | None) -> Block:
        """An unlocked block with no opinion on any bit."""
        llrs = np.zeros((self.link.user_count, len(wanted)), np.float32)
        return self._block(wanted, llrs, no_jamming(self.link.chips_per_bit), signal_power)

    def _block(self, bits: range, llrs: Array, left: Jamming, signal_power: float | None) -> Block:
        link = self.link
        if signal_power is not None:
            signal_power /= self.suppressed.after.scale**2
        first, middle = (self.track.after(n, link) for n in (bits.start, bits[len(bits) // 2]))
        return Block(
            bits=(llrs < 0).astype(np.uint8),
            llrs=llrs,
            user_locked=np.zeros(link.user_count, bool),
            first_sample=max(round(first.start), 0),
            first_bit=first.bit,
            discontinuity=False,
            carrier_offset_hz=middle.carrier * link.sample_rate_hz,
            clock_offset_ppm=(link.samples_per_chip / middle.samples_per_chip - 1) * 1e6,
            snr_db=-DECIBEL_LIMIT,
            sinr_db=np.full(link.user_count, -DECIBEL_LIMIT, np.float32),
            jamming=with_suppressed(left, self.suppressed, signal_power, link),
        )


def _frame(chips: Array, first_bit: int, link: Link) -> Frame:
    bit_count = len(chips) // link.chips_per_bit if link.codes.shape[1] > 1 else 1
    scrambling, offset = link.scrambling, 0
    if scrambling is not None:
        offset = first_bit * link.chips_per_bit % len(scrambling)
        if len(scrambling) > len(chips):  # a frame checks all that it is given
            scrambling, offset = cyclic(scrambling, offset, len(chips)), 0
    return Frame.from_chips(
        chips,
        link.chips_per_bit,
        codes=codes_from(link, first_bit, bit_count),
        code_order=link.code_order,
        scrambling=scrambling,
        scrambling_offset=offset,
        pilot_user=link.pilot_user,
    )
