"""Everything that decides what a simulated satellite pass is like, as plain fields."""

from dataclasses import dataclass, fields
from typing import Any, Self

from unjam.arrays import DECIBEL_LIMIT
from unjam.link import MAX_PERIOD_CHIPS
from unjam.simulator.channels import check_channel
from unjam.simulator.checks import check_choice, check_count, check_number, check_switch
from unjam.simulator.jammers import Jammer
from unjam.simulator.scenario import SCRAMBLINGS
from unjam.validation import MAX_CHIPS_PER_BIT, MAX_SAMPLES

_MAX_SECONDS = 1e6
_MAX_SCHEDULE_BITS = 1 << 12


@dataclass(frozen=True, kw_only=True)
class PassScenario:
    """Raw IQ from a low-orbit satellite, under jamming. A bad field raises `ValueError`.

    User 0 is the pilot. The recording starts at a random point of the link's period.

    Attributes:
        seconds: How long it lasts.
        sample_rate_hz: As in `Link`, like the next four.
        chip_rate_hz: The nominal one.
        rolloff: Of the root-raised-cosine pulse.
        chips_per_bit: M, a power of two.
        max_carrier_offset_hz: What the receiver is told to search.
        user_count: K.
        schedule_bits: After how many bits the users' codes repeat. 1 is fixed codes.
        scrambling: "none", "real" or "complex".
        scrambling_chips: After how many chips that repeats.
        carrier_offset_hz: At the first sample.
        drift_hz_per_s: At the first sample. It dies away over a few minutes, as the satellite sets.
        clock_offset_ppm: At the first sample. It then follows the Doppler shift of a 2 GHz carrier.
        channel: A name in `CHANNELS`.
        delay_spread_ns: Scales the delays of the NTN-TDL channels.
        fading_hz: The largest Doppler shift of the echoes. 0 is no fading.
        outages: (start, end) pairs, in seconds, between which the signal is blocked.
        snr_db: Power of all users over that of the noise in the chip-rate bandwidth.
        sjr_db: Power of all users over that of the jammer, which spans the sampled band.
        jammer: "none", a name in `JAMMERS`, or several at equal power, as in "off_grid+pulses".
            It is drawn afresh every 262,144 samples.
        rank: Dwells of "tones" and "off_grid" in each draw; stretches of noise in "replay".
        occupancy: The share of the band that "tones" and "band" fill.
        tone_count: How many "off_grid" tones sound at once.
        period: Samples from one sweep or pulse to the next.
        duty_cycle: The share of the time that "pulses" are on.
        inverted_spectrum: Whether the radio delivers the complex conjugate.
    """

    seconds: float = 2.0
    sample_rate_hz: float = 3_000_000.0
    chip_rate_hz: float = 1_228_800.0
    rolloff: float = 0.25
    chips_per_bit: int = 256
    max_carrier_offset_hz: float = 50_000.0
    user_count: int = 8
    schedule_bits: int = 1
    scrambling: str = "real"
    scrambling_chips: int = 1 << 15

    carrier_offset_hz: float = 30_000.0
    drift_hz_per_s: float = -400.0
    clock_offset_ppm: float = 15.0
    channel: str = "urban_los"
    delay_spread_ns: float = 100.0
    fading_hz: float = 0.0
    outages: tuple[tuple[float, float], ...] = ()

    snr_db: float = 5.0
    sjr_db: float = -30.0
    jammer: str = "off_grid"
    rank: int = Jammer.rank
    occupancy: float = Jammer.occupancy
    tone_count: int = Jammer.tone_count
    period: float = Jammer.period
    duty_cycle: float = Jammer.duty_cycle
    inverted_spectrum: bool = False

    def __post_init__(self) -> None:
        check_number("seconds", self.seconds, 0, _MAX_SECONDS)
        check_number("sample_rate_hz", self.sample_rate_hz, 1, 1e12)
        check_number("chip_rate_hz", self.chip_rate_hz, 1, 1e12)
        check_count("chips_per_bit", self.chips_per_bit, 2, MAX_CHIPS_PER_BIT)
        check_count("user_count", self.user_count, 1, self.chips_per_bit)
        longest_schedule = min(_MAX_SCHEDULE_BITS, MAX_PERIOD_CHIPS // self.chips_per_bit)
        check_count("schedule_bits", self.schedule_bits, 1, longest_schedule)
        check_choice("scrambling", self.scrambling, SCRAMBLINGS)
        check_count("scrambling_chips", self.scrambling_chips, 1, MAX_SAMPLES)
        check_number("snr_db", self.snr_db, -DECIBEL_LIMIT, DECIBEL_LIMIT)
        check_number("sjr_db", self.sjr_db, -DECIBEL_LIMIT, DECIBEL_LIMIT)
        check_switch("inverted_spectrum", self.inverted_spectrum)
        self.jammer_model()
        self._check_channel()
        _check_outages(self.outages)

    @classmethod
    def of(cls, **settings: Any) -> Self:
        """A scenario from names that a user typed, which may be misspelt."""
        for name in settings:
            check_choice("pass field", name, [field.name for field in fields(cls)])
        return cls(**settings)

    @property
    def spread_chips(self) -> float:
        """The delay spread in chips."""
        return self.delay_spread_ns * 1e-9 * self.chip_rate_hz

    def jammer_model(self) -> Jammer:
        """The jammer's own settings."""
        return Jammer(
            self.jammer, self.rank, self.occupancy, self.tone_count, self.period, self.duty_cycle
        )

    def _check_channel(self) -> None:
        band = self.sample_rate_hz / 2
        check_number("carrier_offset_hz", self.carrier_offset_hz, -band, band)
        check_number("drift_hz_per_s", self.drift_hz_per_s, -1e5, 1e5)
        check_number("clock_offset_ppm", self.clock_offset_ppm, -1e4, 1e4)
        check_number("delay_spread_ns", self.delay_spread_ns, 0, 1e9)
        check_number("fading_hz", self.fading_hz, 0, self.chip_rate_hz / self.chips_per_bit / 2)
        check_channel(self.channel, self.spread_chips, self.chips_per_bit)


def _check_outages(outages: Any) -> None:
    try:
        pairs = [(start, end) for start, end in outages]
    except TypeError, ValueError:
        raise ValueError(
            f"outages: is {outages!r:.40}; give (start, end) pairs, as in [(0.5, 0.7)]"
        ) from None
    for start, end in pairs:
        check_number("outages", start, 0, _MAX_SECONDS)
        check_number("outages", end, start, _MAX_SECONDS)
