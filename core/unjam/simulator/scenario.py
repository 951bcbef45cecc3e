"""Everything that decides what a simulated frame is like, as plain fields."""

from dataclasses import dataclass, fields
from typing import Any, Self

from unjam.arrays import DECIBEL_LIMIT
from unjam.simulator.channels import check_channel
from unjam.simulator.checks import check_choice, check_count, check_number, check_switch
from unjam.simulator.codebooks import CODEBOOKS, check_codebook
from unjam.simulator.jammers import Jammer
from unjam.validation import (
    BITS_PER_SYMBOL,
    CODE_ORDERS,
    MAX_CHIPS_PER_BIT,
    MAX_SAMPLES,
    MODULATION_NAMES,
)

SCRAMBLINGS = ("none", "real", "complex")


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A link under jamming, at the paper's size by default. A bad field raises `ValueError`.

    Attributes:
        chips_per_bit: M, the chips per symbol: a length that `codebook` has.
        bit_count: N, the symbols per user.
        user_count: K.
        listed_users: The receiver is told of only the first so many users. None lists all.
        power_spread_db: How much weaker the last user is than the first, in even steps.
        hopping_codes: Whether users draw new codes for every symbol, as in the paper.
        code_order: "natural", "sequency" or "ovsf". Only Walsh codes have the last two.
        scrambling: "none", "real" or "complex".
        pilot: Whether user 0 sends only zeros.
        give_taps: Whether the receiver is told the channel. Without it, it needs the pilot.
        snr_db: Energy of all users over that of the noise.
        sjr_db: Energy of all users over that of the jammer, over the whole frame.
        jammer: "none", a name in `JAMMERS`, or several at equal power, as in "tones+pulses".
        rank: Dwells of "tones" and "off_grid"; stretches of noise in "replay".
        occupancy: The share of the band that "tones" and "band" fill.
        tone_count: How many "off_grid" tones sound at once.
        period: Chips from one sweep or pulse to the next.
        duty_cycle: The share of the time that "pulses" are on.
        jammer_start: The share of the frame's bits that pass before the jammer starts.
        channel: A name in `CHANNELS`.
        delay_spread_ns: Scales the delays of the NTN-TDL channels.
        chip_rate_hz: Turns that delay spread into chips.
        circulant: Whether echoes wrap round within a bit, as in the paper, or reach the next.
        carrier_offset: In cycles a chip.
        doppler: The largest Doppler shift of the echoes, in cycles a chip. 0 is no fading.
        codebook: The family of spreading codes: a name in `CODEBOOKS`.
        modulation: "bpsk" or "qpsk".

    >>> Scenario(user_count=2000)
    Traceback (most recent call last):
    ValueError: user_count: is 2000; give a whole number from 1 to 1024
    """

    chips_per_bit: int = 1024
    bit_count: int = 1000
    user_count: int = 30
    listed_users: int | None = None
    power_spread_db: float = 0.0
    hopping_codes: bool = True
    code_order: str = "natural"
    scrambling: str = "none"
    pilot: bool = False
    give_taps: bool = True

    snr_db: float = 10.0
    sjr_db: float = -20.0
    jammer: str = Jammer.kind
    rank: int = Jammer.rank
    occupancy: float = Jammer.occupancy
    tone_count: int = Jammer.tone_count
    period: float = Jammer.period
    duty_cycle: float = Jammer.duty_cycle
    jammer_start: float = 0.0

    channel: str = "urban_los"
    delay_spread_ns: float = 100.0
    chip_rate_hz: float = 1_228_800.0
    circulant: bool = True
    carrier_offset: float = 0.0
    doppler: float = 0.0

    codebook: str = "walsh"
    modulation: str = "bpsk"

    def __post_init__(self) -> None:
        for name in ("hopping_codes", "pilot", "give_taps", "circulant"):
            check_switch(name, getattr(self, name))
        self._check_users()
        self._check_jamming()
        self._check_channel()

    @classmethod
    def of(cls, **settings: Any) -> Self:
        """A scenario from names that a user typed, which may be misspelt."""
        for name in settings:
            check_choice("scenario field", name, [field.name for field in fields(cls)])
        return cls(**settings)

    @property
    def bits_per_symbol(self) -> int:
        """1 for BPSK and 2 for QPSK."""
        return BITS_PER_SYMBOL[self.modulation]

    @property
    def spread_chips(self) -> float:
        """The delay spread in chips."""
        return self.delay_spread_ns * 1e-9 * self.chip_rate_hz

    def jammer_model(self) -> Jammer:
        """The jammer's own settings."""
        return Jammer(
            self.jammer, self.rank, self.occupancy, self.tone_count, self.period, self.duty_cycle
        )

    def _check_users(self) -> None:
        check_count("chips_per_bit", self.chips_per_bit, 2, MAX_CHIPS_PER_BIT)
        check_count("bit_count", self.bit_count, 1, MAX_SAMPLES // self.chips_per_bit)
        check_count("user_count", self.user_count, 1, self.chips_per_bit)
        check_choice("modulation", self.modulation, MODULATION_NAMES)
        check_choice("codebook", self.codebook, CODEBOOKS)
        check_codebook(
            self.codebook, self.chips_per_bit, self.user_count, is_hopping=self.hopping_codes
        )
        if self.listed_users is not None:
            check_count("listed_users", self.listed_users, 1, self.user_count)
        check_number("power_spread_db", self.power_spread_db, 0, DECIBEL_LIMIT)
        check_choice("code_order", self.code_order, CODE_ORDERS)
        if self.codebook != "walsh" and self.code_order != "natural":
            raise ValueError(
                f"code_order: {self.code_order!r} numbers Walsh codes; "
                f"omit it with codebook {self.codebook!r}"
            )
        check_choice("scrambling", self.scrambling, SCRAMBLINGS)
        is_wideband = self.hopping_codes or self.scrambling != "none" or self.codebook != "walsh"
        if not self.give_taps and not (self.pilot and is_wideband):
            raise ValueError(
                "give_taps: without taps the receiver needs a pilot, with hopping codes, "
                "scrambling or a codebook other than 'walsh'; set pilot too"
            )

    def _check_jamming(self) -> None:
        check_number("snr_db", self.snr_db, -DECIBEL_LIMIT, DECIBEL_LIMIT)
        check_number("sjr_db", self.sjr_db, -DECIBEL_LIMIT, DECIBEL_LIMIT)
        check_number("jammer_start", self.jammer_start, 0, 1)
        if self.jammer_start == 1:
            raise ValueError("jammer_start: 1 is the frame's end; give less, or use jammer 'none'")
        self.jammer_model()

    def _check_channel(self) -> None:
        check_number("delay_spread_ns", self.delay_spread_ns, 0, 1e9)
        check_number("chip_rate_hz", self.chip_rate_hz, 1, 1e12)
        check_number("carrier_offset", self.carrier_offset, -0.5, 0.5)
        # Taps change once a bit, which can show at most half a cycle a bit.
        check_number("doppler", self.doppler, 0, 0.5 / self.chips_per_bit)
        check_channel(self.channel, self.spread_chips, self.chips_per_bit)
