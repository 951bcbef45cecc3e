"""A simulated satellite pass, as a radio would sample it.

It is made a page at a time, each from a generator of its own, so any length takes the same memory
and the true bits of any moment can be asked for at any time.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from unjam.arrays import Array
from unjam.link import Link
from unjam.simulator.channels import CHANNELS, through_channel
from unjam.simulator.checks import check_count
from unjam.simulator.pass_scenario import PassScenario
from unjam.simulator.signals import complex_noise, phasors, random_scrambling
from unjam.stream.block import Block
from unjam.stream.pilot import codes_from
from unjam.stream.resampling import pulse_filter, resample
from unjam.waveform.spreading import Spreading
from unjam.waveform.walsh import WalshCodes

_PAGE_SAMPLES = 1 << 18
_PAGE_BITS = 1 << 10
_SETUP, _BITS, _JAMMER, _NOISE = range(4)

_SETTING_S = 100.0  # height over speed, for an orbit at 750 km: how fast the drift dies away
_CARRIER_HZ = 2e9
_FADING_STEPS, _STEPS_A_TURN = 1 << 13, 32  # the taps' history is then played backwards, and so on


@dataclass(frozen=True, eq=False)
class SimulatedPass:
    """A recording that is made on demand, and the truth behind it.

    Bits are counted from a start of the link's period that came before the first sample.

    Attributes:
        seed: What everything is drawn from.
        scenario: What was asked for.
        link: What the receiver is given.
        first_chip: The chip that arrives with the first sample.
        tap_track: (steps, L) taps; one row unless they fade.
    """

    seed: int
    scenario: PassScenario
    link: Link
    first_chip: float
    tap_track: Array

    @property
    def sample_count(self) -> int:
        """The length of the recording."""
        return round(self.scenario.seconds * self.link.sample_rate_hz)

    def chunks(self) -> Iterator[Array]:
        """The recording, as complex64 arrays of up to 262,144 samples."""
        for page, start in enumerate(range(0, self.sample_count, _PAGE_SAMPLES)):
            yield self._page(page)[: self.sample_count - start]

    def samples(self) -> Array:
        """The whole recording in one array."""
        return np.concatenate([np.zeros(0, np.complex64), *self.chunks()])

    def bits(self, first: int, count: int) -> Array:
        """(K, `count`) uint8: what the users sent from bit `first` on."""
        pages = range(first // _PAGE_BITS, (first + count) // _PAGE_BITS + 1)
        shape = (self.link.user_count, _PAGE_BITS)
        bits = np.hstack([self._rng(_BITS, p).integers(2, size=shape, dtype="u1") for p in pages])
        bits[self.link.pilot_user] = 0
        return bits[:, first % _PAGE_BITS :][:, :count]

    def bit_at(self, sample: float) -> float:
        """Which bit arrives at a sample by the first path, and how far it has got."""
        seconds = np.array(sample / self.link.sample_rate_hz)
        return float(self._chips_at(seconds)) / self.link.chips_per_bit

    def bits_of(self, block: Block) -> Array:
        """What a block should hold, going by its `first_sample`."""
        return self.bits(round(self.bit_at(block.first_sample)), block.bits.shape[1])

    def carrier_offset_hz(self, sample: float) -> float:
        """The true carrier at a sample."""
        scenario, seconds = self.scenario, sample / self.link.sample_rate_hz
        eased = seconds / math.hypot(1, seconds / _SETTING_S)
        return scenario.carrier_offset_hz + scenario.drift_hz_per_s * eased

    def _page(self, page: int) -> Array:
        scenario, link = self.scenario, self.link
        seconds = (page * _PAGE_SAMPLES + np.arange(_PAGE_SAMPLES)) / link.sample_rate_hz
        samples = self._shaped(self._chips_at(seconds))
        samples *= phasors(scenario.carrier_offset_hz * seconds + self._drift_turns(seconds))
        for start, end in scenario.outages:
            samples[(start <= seconds) & (seconds < end)] = 0
        bit_samples = round(link.chips_per_bit * link.samples_per_chip)
        jammer = scenario.jammer_model().waveform(
            self._rng(_JAMMER, page), len(samples), bit_samples
        )
        samples += jammer * np.float32(10 ** (-scenario.sjr_db / 20))
        noise_level = 10 ** (-scenario.snr_db / 20) * math.sqrt(link.samples_per_chip)
        samples += complex_noise(self._rng(_NOISE, page), len(samples)) * np.float32(noise_level)
        return samples.conj() if scenario.inverted_spectrum else samples

    def _shaped(self, chip_times: Array) -> Array:
        """The users' signal after the channel, of unit mean power, at times in chips."""
        link, length = self.link, self.link.chips_per_bit
        pulse = pulse_filter(link.rolloff, 1.0)
        spare = pulse.shape[1] // length + 2
        first = max(int(chip_times[0]) // length - spare, 0)
        count = int(chip_times[-1]) // length + spare - first
        codes = codes_from(link, first, count)
        spreading = Spreading(WalshCodes(length), codes, count, link.scrambling, first * length)
        amplitude = np.float32(math.sqrt(length / link.user_count))
        chips = spreading.spread(np.where(self.bits(first, count), -amplitude, amplitude))
        taps = self._taps(first + np.arange(count))
        received = through_channel(chips.astype(np.complex64), taps, circulant=False)
        return resample(received.ravel(), pulse, chip_times - first * length)

    def _taps(self, bits: Array) -> Array:
        if len(self.tap_track) == 1:
            return self.tap_track
        turns = bits * self.link.chips_per_bit / self.link.chip_rate_hz * self.scenario.fading_hz
        last = len(self.tap_track) - 1
        steps = last - np.abs(turns * _STEPS_A_TURN % (2 * last) - last)
        paths = [np.interp(steps, np.arange(last + 1), path) for path in self.tap_track.T]
        return np.array(paths, np.complex64).T

    def _chips_at(self, seconds: Array) -> Array:
        elapsed = seconds * (1 + self.scenario.clock_offset_ppm * 1e-6)
        elapsed += self._drift_turns(seconds) / _CARRIER_HZ
        return np.asarray(self.first_chip + elapsed * self.link.chip_rate_hz)

    def _drift_turns(self, seconds: Array) -> Array:
        """The phase that the drift has added, for a satellite that flies straight past."""
        distance = np.sqrt(1 + (seconds / _SETTING_S) ** 2)
        return np.asarray(self.scenario.drift_hz_per_s * seconds**2 / (distance + 1))

    def _rng(self, purpose: int, page: int) -> Generator:
        return np.random.default_rng([self.seed, purpose, page])


def simulate_pass(seed: int = 0, **scenario_fields: Any) -> SimulatedPass:
    """Set up a pass. The keywords are the fields of `PassScenario`.

    >>> import unjam
    >>> sent = simulate_pass(seconds=0.2, jammer="sweep", sjr_db=-30)
    >>> block = next(unjam.receive_stream(sent.chunks(), sent.link))
    >>> block.locked, block.jamming.kind, bool((block.bits == sent.bits_of(block)).all())
    (True, 'sweep', True)
    """
    check_count("seed", seed, 0)
    scenario = PassScenario.of(**scenario_fields)
    rng = np.random.default_rng([seed, _SETUP])
    link = _draw_link(scenario, rng)
    steps = _FADING_STEPS if scenario.fading_hz else 1
    taps = CHANNELS[scenario.channel].draw(rng, scenario.spread_chips, 1 / _STEPS_A_TURN, steps)
    first_chip = (1 + rng.random()) * link.period_bits * link.chips_per_bit
    return SimulatedPass(seed, scenario, link, first_chip, taps)


def _draw_link(scenario: PassScenario, rng: Generator) -> Link:
    codes = [
        rng.choice(scenario.chips_per_bit, scenario.user_count, replace=False)
        for _ in range(scenario.schedule_bits)
    ]
    return Link(
        sample_rate_hz=scenario.sample_rate_hz,
        chip_rate_hz=scenario.chip_rate_hz,
        rolloff=scenario.rolloff,
        chips_per_bit=scenario.chips_per_bit,
        codes=np.transpose(codes),
        max_carrier_offset_hz=scenario.max_carrier_offset_hz,
        scrambling=random_scrambling(rng, scenario.scrambling, scenario.scrambling_chips),
        inverted_spectrum=scenario.inverted_spectrum,
    )
