"""Taking a strong jammer out before the matched filter, which would smear its pulses and sweeps."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import attrgetter, mul
from typing import Self

from unjam.arrays import TINY, Array, compute_energy
from unjam.link import Link
from unjam.stream.baseband import MARGIN, Baseband
from unjam.stream.windows import InBand, Window, filter_samples, select_transform
from unjam.suppression.excision import PulseBlanker
from unjam.suppression.residual import SEGMENT_CHIPS

_LENGTHS = tuple(1 << power for power in range(4, MARGIN.bit_length()))
_ROUNDING = 1e-9  # of the input's power: a floor under this is only arithmetic
_WORTHWHILE = 1.25  # a window must lower the noise by a decibel
_TURNS = 4  # of each of two windows
_CHANGED = 1.5  # noise that has moved by this factor calls for a new survey
_SURVEY_SAMPLES = 1 << 23  # and so does this much input, in case a better window has gone unseen


@dataclass(frozen=True, eq=False)
class Suppressed:
    """A stretch of input before and after the windows that were applied to it."""

    before: Baseband
    after: Baseband
    windows: tuple[Window, ...] = ()

    @classmethod
    def of(cls, baseband: Baseband, windows: tuple[Window, ...]) -> Self:
        """Apply some windows. Each of two smears the other's jammer, so they take turns."""
        samples, gains = baseband.samples, dict.fromkeys(windows, baseband.gains)
        removed: dict[Window, Array] = {}
        for window in windows * (_TURNS if len(windows) > 1 else 1):
            given = samples + removed[window] if window in removed else samples
            samples, gains[window] = filter_samples(window, given, _ROUNDING * baseband.input_power)
            if len(windows) > 1:
                removed[window] = given - samples
        after = replace(
            baseband, samples=samples, gains=reduce(mul, gains.values(), baseband.gains)
        )
        return cls(baseband, after, windows)

    @cached_property
    def gain(self) -> float:
        """The share of the signal's amplitude that survived."""
        return float(self.after.gains.mean()) + 1e-6

    @cached_property
    def noise(self) -> float:
        """The power that would do the same harm with nothing suppressed, the signal's included."""
        return compute_energy(self.after.samples) / len(self.after.samples) / self.gain**2 + TINY


def survey(baseband: Baseband, link: Link) -> Suppressed:
    """Apply whatever helps: weighting in time, the best transform, or both."""
    plain = Suppressed(baseband, baseband)
    band = baseband.step / link.samples_per_chip / 2
    transforms = [InBand(n, band) for n in _LENGTHS if 4 * n <= len(baseband.samples)]
    if len(baseband.samples) < SEGMENT_CHIPS:
        return plain
    transform, promise = select_transform(baseband.samples, transforms)
    trials: list[tuple[Window, ...]] = (
        [(PulseBlanker(),), (transform,)] if promise > _WORTHWHILE else [(PulseBlanker(),)]
    )
    best = min((Suppressed.of(baseband, windows) for windows in trials), key=attrgetter("noise"))
    if best.noise * _WORTHWHILE > plain.noise:
        return plain

    if best.windows == (PulseBlanker(),):
        promise = select_transform(best.after.samples, transforms[1::3])[1]
    else:
        promise = best.noise / Suppressed.of(best.after, (PulseBlanker(),)).noise
    if promise < _WORTHWHILE:
        return best
    # Pulses make a short transform look best, where the other jammer alone would like a longer one.
    pairs = [(longer, PulseBlanker()) for longer in transforms[transforms.index(transform) :: 2]]
    both = min((Suppressed.of(baseband, windows) for windows in pairs), key=attrgetter("noise"))
    return both if both.noise * _WORTHWHILE < best.noise else best


class Suppressor:
    """Keeps to the windows of its last survey for as long as they do as well as they did then."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._windows: tuple[Window, ...] = ()
        self._noise = 1.0  # that they left then, in the units of the input
        self._next_survey = 0

    def forget(self) -> None:
        """Survey the next stretch afresh."""
        self._next_survey = 0

    def suppress(self, baseband: Baseband, users_prevail: Callable[[], bool]) -> Suppressed:
        """Clean a stretch of input.

        If `users_prevail`, any jammer is left to the frame receiver, which can tell it from the
        peaks of the users' own spectra.
        """
        plain = Suppressed(baseband, baseband)
        if baseband.first < self._next_survey:
            result = Suppressed.of(baseband, self._windows)
            steady = 1 / _CHANGED < result.noise * baseband.scale**2 / self._noise < _CHANGED
            if steady and (not self._windows or result.noise * _WORTHWHILE < plain.noise):
                return result
        result = plain if users_prevail() else survey(baseband, self._link)
        self._windows, self._noise = result.windows, result.noise * baseband.scale**2
        self._next_survey = baseband.first + _SURVEY_SAMPLES * baseband.step
        return result
