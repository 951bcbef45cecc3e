"""Keeping a track on the pilot.

A frame measures its own carrier and delay, and is read again if the prediction was poor. The
errors of the prediction steer the clock and the drift, as in a second-order loop.
"""

import math
from dataclasses import replace

from unjam.link import Link
from unjam.stream.baseband import Baseband
from unjam.stream.carrier import Tone
from unjam.stream.pilot import Pilot
from unjam.stream.sounding import Sounding
from unjam.stream.track import MAX_CLOCK_ERROR, Track, max_drift

_READINGS = 3
_CLOSE_CHIPS, _CLOSE_TURNS = 0.1, 0.25  # errors over a frame that the frame receiver takes up
_NEW_DRIFT_STEPS = 16  # covers the search's error, on a frame twice as long as the search
_LEAST_LOOP_GAIN = 0.3

# Timing needs the matched filter at twice the rate, and a settled clock can go a while without:
# half a ppm is a tenth of a chip in this time.
_SETTLING_FRAMES, _UNTIMED_CHIPS = 4, 200_000

# How much sharper the delay profile must get for a slide to be believed. Paths that fade in turn
# can mimic a small one, so an established clock is left to the loop.
_NEW_SLIDE, _ESTABLISHED_SLIDE = 1.002, 1.15


def follow(
    baseband: Baseband, track: Track, bit_count: int, link: Link, pilot: Pilot
) -> tuple[Track, Sounding]:
    """The track as the bits from `track.start` on correct it, and their sounding along it."""
    new, chip_count = track.age == 0, bit_count * link.chips_per_bit
    middle = track.start + chip_count / 2 * track.samples_per_chip
    since_measured, since_timed = (
        max((middle - then) / track.samples_per_chip, chip_count)
        for then in (track.measured_at, track.timed_at)
    )
    gain = max(1 / max(track.age, 1), _LEAST_LOOP_GAIN)
    timed = track.age < _SETTLING_FRAMES or since_timed > _UNTIMED_CHIPS
    for reading in range(_READINGS):
        first = reading == 0
        sounding = Sounding.of(baseband, track, bit_count, link, pilot, timed=timed)
        steps = min(math.ceil(max_drift(link) * chip_count**2), _NEW_DRIFT_STEPS)
        tone = sounding.tone(steps if new and first else 0)
        sounding = sounding.without(tone)
        delay, slide = float(sounding.paths[0] - sounding.reach), 0.0
        if timed:
            delay, slide = sounding.timing(_NEW_SLIDE if new else _ESTABLISHED_SLIDE)
        turns = abs(tone.frequency) * bit_count + abs(tone.drift) * bit_count**2 / 8
        close = abs(delay) + abs(slide) / 2 < _CLOSE_CHIPS and turns < _CLOSE_TURNS
        if first and not new:
            tone = replace(tone, drift=gain * tone.frequency * link.chips_per_bit / since_measured)
            # Whole chips are another path taking the lead, or lost samples: not the clock.
            slide = slide or gain * math.remainder(delay, 1) * chip_count / since_timed
        track = _corrected(track, tone, delay, slide, chip_count, link)
        track = replace(track, averaged_bits=sounding.averaged_bits)
        if close:
            break
        timed = True
    timed_at = middle if timed else track.timed_at
    return replace(track, age=track.age + 1, measured_at=middle, timed_at=timed_at), sounding


def _corrected(
    track: Track, tone: Tone, delay: float, slide: float, chip_count: int, link: Link
) -> Track:
    step, nominal = track.samples_per_chip, link.samples_per_chip
    clock = nominal + _within(
        step * (1 + slide / chip_count) - nominal, 2 * MAX_CLOCK_ERROR * nominal
    )
    bit = link.chips_per_bit * step
    drift = _within(track.drift + tone.drift / bit**2, 2 * max_drift(link) / step**2)
    middle = track.start + (chip_count / 2 + delay) * step
    return replace(
        track,
        start=middle - chip_count / 2 * clock,
        samples_per_chip=clock,
        carrier=track.carrier_at(middle) + tone.frequency / bit - drift * chip_count / 2 * clock,
        drift=drift,
    )


def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
