"""Finding the pilot at an unknown delay and carrier.

A product r[n + d] r*[n] keeps the pilot's pattern p[n + d] p*[n], and turns any carrier into one
constant phase. So one correlation by FFT tries every delay at every carrier, and more lags d add
sensitivity. The lags are a bit or more, so that the other users' data average them away. The best
few delays are then tested coherently, which also gives the carrier and its drift.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from unjam.arrays import TINY, Array, compute_energy, square_magnitudes
from unjam.link import Link
from unjam.stream.baseband import Baseband
from unjam.stream.buffer import Buffer
from unjam.stream.carrier import Tone, strongest_tone
from unjam.stream.pilot import Pilot
from unjam.stream.resampling import mixed
from unjam.stream.suppression import survey
from unjam.stream.track import Track, max_drift

_SEARCH_CHIPS = 1 << 15  # a clock that is 25 ppm out slides by most of a chip in this time
_LEAST_SEARCH_CHIPS, _LEAST_SEARCH_BITS = 1 << 12, 8
_MAX_DRIFT_STEPS = 256
_TUNING_WIDTH = 0.2  # cycles a chip; at its edges the matched filter loses under half a decibel
_COHERENT_LAGS = 64  # more than these are added in power, or the carriers to try would be too many
_LAG_BATCH = 8
_CANDIDATES = 4
_LONGEST_CIRCLE = 4  # in search lengths: a longer period is searched a slice at a time
_EFFORT = 6  # delays times lags tried for each chip of input: keeps a vain search inside real time

# The coherent power, in noise powers, that noise reaches once in 10^13 cells. A search has 10^9.
_DETECTION = 30.0


def search_chips(link: Link) -> int:
    """How many chips a search looks at: fewer if the carrier can move far in that time."""
    steady = int(math.sqrt(_MAX_DRIFT_STEPS / max_drift(link)))
    chips = min(max(1 << steady.bit_length() >> 1, _LEAST_SEARCH_CHIPS), _SEARCH_CHIPS)
    return max(chips, _LEAST_SEARCH_BITS * link.chips_per_bit)


@dataclass(frozen=True)
class Find:
    """The chip `place` of the pilot's period arrives at `track.start`. `track.bit` is not known."""

    place: int
    track: Track


class Search:
    """Looks for the pilot: briefly at first, and harder as often as the input pays for it."""

    def __init__(self, link: Link, pilot: Pilot) -> None:
        self._link, self._pilot = link, pilot
        widest = link.max_carrier_offset_hz / link.chip_rate_hz
        count = max(math.ceil(2 * widest / _TUNING_WIDTH), 1)
        self._half_width = widest / count
        self._tunings = (2 * np.arange(count) + 1 - count) * self._half_width
        # Longer codes work at a lower ratio of pilot to noise, and so need more lags.
        depths = (8, 64, 256) if link.chips_per_bit > 256 else (8, 64)
        self._due = dict.fromkeys(depths, 0.0)

    def find(
        self, buffer: Buffer, near: Track, now: float, checkpoint: Callable[[], None]
    ) -> Find | None:
        """The pilot in the samples from `near.start` on. `now` counts the chips of input so far."""
        link = self._link
        count = min(search_chips(link), int((buffer.end - near.start) / near.samples_per_chip))
        views: dict[float, Array] = {}
        for lags, due in self._due.items():
            if now < due or count < 2 * (link.chips_per_bit + lags):
                continue
            best, to_beat = None, _DETECTION * count
            for tuning in self._tunings.tolist():
                checkpoint()
                track = Track(0, near.start, near.samples_per_chip, tuning / near.samples_per_chip)
                if tuning not in views:
                    cleaned = survey(Baseband.of(buffer, track, count, link), link).after
                    chips = cleaned.chips(track, 0, count, link)
                    views[tuning] = chips / np.float32(
                        math.sqrt(compute_energy(chips) / chips.size + TINY)
                    )
                for phase, place in self._candidates(views[tuning], lags, checkpoint):
                    tone = self._tested(
                        views[tuning][phase] * self._pilot.chips(place, count).conj()
                    )
                    if tone.power > to_beat:
                        best, to_beat = Find(place, _on(tone, track, phase, count)), tone.power
            if best:
                return best
            work = lags * len(self._tunings) * max(len(self._pilot.waveform), search_chips(link))
            self._due[lags] = now + work / _EFFORT
        return None

    def _candidates(
        self, chips: Array, lags: int, checkpoint: Callable[[], None]
    ) -> list[tuple[int, int]]:
        """The likeliest half-chip phases, and places in the pilot of the first chip."""
        peaks = []
        for first, scores in self._scores(chips, lags, checkpoint):
            for _ in range(_CANDIDATES):
                phase, place = map(int, np.unravel_index(scores.argmax(), scores.shape))
                peaks.append((float(scores[phase, place]), phase, first + place))
                scores[phase, place] = 0
        return [(phase, place) for _, phase, place in sorted(peaks)[-_CANDIDATES:]]

    def _scores(
        self, chips: Array, lags: int, checkpoint: Callable[[], None]
    ) -> Iterator[tuple[int, Array]]:
        """For each slice of the pilot's period, its start and a (2, places) score."""
        period, shortest = len(self._pilot.waveform), self._link.chips_per_bit
        size = min(period, _LONGEST_CIRCLE * search_chips(self._link))
        places = size if size == period else size - chips.shape[1]
        group = min(lags, _COHERENT_LAGS)
        reach = round(2 * group * self._half_width)
        carriers = np.arange(-reach, reach + 1) / (2 * group)
        steering = np.exp(-2j * np.pi * np.outer(carriers, np.arange(group))).astype(np.complex64)
        for first in range(0, period, places):
            known = self._pilot.chips(first, size + shortest + lags)
            scores = np.zeros((len(carriers), 2, size), np.float32)
            for start in range(shortest, shortest + lags, group):
                sums = np.zeros((len(carriers), 2 * size), np.complex64)
                for at in range(0, group, _LAG_BATCH):
                    checkpoint()
                    batch = range(start + at, start + at + _LAG_BATCH)
                    spectra = _cross_spectra(chips, known, batch, size)
                    sums += steering[:, at : at + _LAG_BATCH] @ spectra.reshape(_LAG_BATCH, -1)
                scores += square_magnitudes(fft.fft(sums.reshape(scores.shape), norm="forward"))
            yield first, scores.max(axis=0)[:, :places]

    def _tested(self, despread: Array) -> Tone:
        """The strongest carrier in chips from which the pilot's pattern has been taken off."""
        count, drift = len(despread), max_drift(self._link)
        length = min(max(int(drift**-0.5), 64), count)  # in which the carrier stays in one bin
        pieces = despread[: count // length * length].reshape(-1, length)
        powers = square_magnitudes(fft.fft(pieces, fft.next_fast_len(2 * length))).sum(axis=0)
        frequencies = fft.fftfreq(len(powers))
        powers[np.abs(frequencies) > self._half_width + _TUNING_WIDTH / 10] = 0
        coarse = float(frequencies[powers.argmax()])

        steps = min(math.ceil(drift * count**2), _MAX_DRIFT_STEPS)
        length = max(count // max(2 * steps, 64), 1)
        series = mixed(despread, coarse)[: count // length * length].reshape(1, -1, length)
        tone = strongest_tone(series.sum(axis=2), steps)
        return Tone(coarse + tone.frequency / length, tone.drift / length**2, tone.power)


def _cross_spectra(chips: Array, known: Array, lags: range, size: int) -> Array:
    """(lags, 2, size) spectra of the chips' lag products, times the conjugates of the pilot's."""
    count = chips.shape[1] - lags[-1]
    heard = np.zeros((len(lags), 2, -(-count // size) * size), np.complex64)
    expected = np.empty((len(lags), 1, size), np.complex64)
    earlier, known_earlier = chips[:, :count].conj(), known[:size].conj()
    for row, lag in enumerate(lags):
        np.multiply(chips[:, lag : lag + count], earlier, out=heard[row, :, :count])
        np.multiply(known[lag : lag + size], known_earlier, out=expected[row, 0])
    if count > size:
        heard = heard.reshape(len(lags), 2, -1, size).sum(axis=2)
    spectra = fft.fft(heard, overwrite_x=True)
    spectra *= fft.fft(expected, overwrite_x=True).conj()
    return np.asarray(spectra)


def _on(tone: Tone, tuned: Track, phase: int, count: int) -> Track:
    """The track that was searched, moved onto a tone and a half-chip phase found there."""
    step = tuned.samples_per_chip
    return replace(
        tuned,
        start=tuned.start + phase / 2 * step,
        carrier=tuned.carrier + (tone.frequency - tone.drift * count / 2) / step,
        drift=tone.drift / step**2,
    )
