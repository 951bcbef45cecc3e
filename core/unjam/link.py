"""What the stream receiver is told of a transmission and of the radio that sampled it."""

import math
from dataclasses import dataclass
from numbers import Real

from numpy.typing import ArrayLike

from unjam import validation
from unjam.arrays import Array
from unjam.validation import CodeOrder, FrameError

MAX_SAMPLES_PER_CHIP = 64
"""Beyond this nearly all of the input is out of band, and is better decimated by the radio."""

MAX_SAMPLES_PER_BIT = 1 << 18
"""The receiver holds a hundred bits or more, which is 300 MB at this limit."""

MAX_BLOCK_CHIPS = 1 << 22
MAX_PERIOD_CHIPS = validation.MAX_SAMPLES
"""The longest time, in chips, until scrambling and codes start together again."""

_DEFAULT_BLOCK_CHIPS = 1 << 16  # enough to learn a jammer from, yet little to lose to a gap
_MIN_DEFAULT_BLOCK_BITS = 16  # the spread of fewer symbols says little about lock
_ROUNDING = 1e-9  # a rate typed as exactly (1 + rolloff) chip rates may be computed just under it


@dataclass(frozen=True, eq=False, init=False)
class Link:
    """K synchronous users, shaped by a root-raised-cosine pulse and sampled at any rate.

    The scrambling and the code schedule repeat, and start together at a bit boundary. Everything
    is validated here, once, and a fault raises `FrameError`.

    Attributes:
        sample_rate_hz: From 1 + `rolloff` to 64 times the chip rate.
        chip_rate_hz: The nominal one; the receiver tracks its error.
        rolloff: The pulse's excess bandwidth, above 0 and at most 1.
        chips_per_bit: M, a power of two.
        codes: Zero-based Walsh indices: (K, period), or (K,) when fixed, which is kept as (K, 1).
        max_carrier_offset_hz: How far to search either side of zero; under half the sample rate.
        scrambling: Unit-modulus chips, real or complex, that multiply the sum of all users.
        pilot_user: The row of `codes` that sends only zeros. It must be scrambled or hop codes.
        code_order: How `codes` are numbered: "natural", "sequency" or "ovsf".
        inverted_spectrum: The radio delivers the complex conjugate of the signal.
        bits_per_block: Bits in each block, which sets the latency. By default 65,536 chips' worth
            and at least 16 bits; at most 4,194,304 chips.

    >>> link = Link(sample_rate_hz=2.5e6, chip_rate_hz=1.2288e6, rolloff=0.22, chips_per_bit=256,
    ...             codes=[[0, 5, 9], [1, 2, 3]], max_carrier_offset_hz=50e3)
    >>> link.user_count, link.period_bits, link.bits_per_block
    (2, 3, 256)
    """

    sample_rate_hz: float
    chip_rate_hz: float
    rolloff: float
    chips_per_bit: int
    codes: Array
    max_carrier_offset_hz: float
    scrambling: Array | None
    pilot_user: int
    code_order: CodeOrder
    inverted_spectrum: bool
    bits_per_block: int

    def __init__(
        self,
        *,
        sample_rate_hz: float,
        chip_rate_hz: float,
        rolloff: float,
        chips_per_bit: int,
        codes: ArrayLike,
        max_carrier_offset_hz: float,
        scrambling: ArrayLike | None = None,
        pilot_user: int | None = 0,
        code_order: str = "natural",
        inverted_spectrum: bool = False,
        bits_per_block: int | None = None,
    ) -> None:
        chips_per_bit = validation.to_integer("chips_per_bit", chips_per_bit)
        validation.check_chips_per_bit("chips_per_bit", chips_per_bit)
        codes = validation.validate_codes(codes, chips_per_bit, None)
        if scrambling is not None:
            scrambling = validation.validate_scrambling(scrambling)
        if pilot_user is None:
            raise FrameError(
                "pilot_user: without a pilot there is nothing to acquire on; "
                "give the row of codes that sends only zeros"
            )
        if inverted_spectrum not in (True, False):
            raise FrameError(f"inverted_spectrum: is {inverted_spectrum!r}; give true or false")
        if bits_per_block is None:
            bits_per_block = max(_DEFAULT_BLOCK_CHIPS // chips_per_bit, _MIN_DEFAULT_BLOCK_BITS)
        vars(self).update(
            sample_rate_hz=_finite("sample_rate_hz", sample_rate_hz),
            chip_rate_hz=_finite("chip_rate_hz", chip_rate_hz),
            rolloff=_finite("rolloff", rolloff),
            chips_per_bit=chips_per_bit,
            codes=codes,
            max_carrier_offset_hz=_finite("max_carrier_offset_hz", max_carrier_offset_hz),
            scrambling=scrambling,
            pilot_user=validation.validate_pilot_user(pilot_user, len(codes)),
            code_order=validation.validate_code_order(code_order),
            inverted_spectrum=bool(inverted_spectrum),
            bits_per_block=validation.to_integer("bits_per_block", bits_per_block),
        )
        self._check_rates()
        self._check_lengths()
        self._check_pilot()

    @property
    def user_count(self) -> int:
        """K."""
        return len(self.codes)

    @property
    def samples_per_chip(self) -> float:
        """The nominal ratio of the two rates."""
        return self.sample_rate_hz / self.chip_rate_hz

    @property
    def period_bits(self) -> int:
        """The bits until scrambling and codes start together again."""
        scrambling_chips = 1 if self.scrambling is None else len(self.scrambling)
        schedule_chips = self.codes.shape[1] * self.chips_per_bit
        return math.lcm(scrambling_chips, schedule_chips) // self.chips_per_bit

    def _check_rates(self) -> None:
        if self.chip_rate_hz <= 0:
            raise FrameError(f"chip_rate_hz: is {self.chip_rate_hz:g}; give a positive rate")
        if not 0 < self.rolloff <= 1:
            raise FrameError(f"rolloff: is {self.rolloff:g}; give a fraction above 0, up to 1")
        bandwidth = (1 + self.rolloff) * self.chip_rate_hz
        if self.sample_rate_hz < bandwidth * (1 - _ROUNDING):
            raise FrameError(
                f"sample_rate_hz: {self.sample_rate_hz:.10g} cannot hold a signal that is "
                f"(1 + rolloff) chip_rate_hz = {bandwidth:.10g} Hz wide; sample at least that fast"
            )
        if self.samples_per_chip > MAX_SAMPLES_PER_CHIP:
            raise FrameError(
                f"sample_rate_hz: {self.samples_per_chip:.4g} samples a chip are over the limit of "
                f"{MAX_SAMPLES_PER_CHIP}; give both rates in Hz, or decimate the samples"
            )
        if not 0 <= self.max_carrier_offset_hz < self.sample_rate_hz / 2:
            raise FrameError(
                f"max_carrier_offset_hz: is {self.max_carrier_offset_hz:g}; "
                "give 0 or more, and under half the sample rate"
            )

    def _check_lengths(self) -> None:
        if self.chips_per_bit * self.samples_per_chip > MAX_SAMPLES_PER_BIT:
            raise FrameError(
                f"chips_per_bit: a bit lasts {self.chips_per_bit * self.samples_per_chip:.0f} "
                f"samples, over the limit of {MAX_SAMPLES_PER_BIT}; decimate the samples"
            )
        most_bits = MAX_BLOCK_CHIPS // self.chips_per_bit
        if not 1 <= self.bits_per_block <= most_bits:
            raise FrameError(f"bits_per_block: is {self.bits_per_block}; give 1 to {most_bits}")
        period_chips = self.period_bits * self.chips_per_bit
        if period_chips > MAX_PERIOD_CHIPS:
            raise FrameError(
                f"scrambling and codes: start together only every {period_chips} chips, over the "
                f"limit of {MAX_PERIOD_CHIPS}; give exactly one period of each"
            )

    def _check_pilot(self) -> None:
        if not validation.is_wideband_pilot(self.codes[self.pilot_user], self.scrambling):
            raise FrameError(
                "pilot_user: a fixed, unscrambled Walsh code looks alike at many delays, so there "
                "is nothing to acquire on; give the scrambling, or the pilot's schedule of codes"
            )


def _finite(field: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise FrameError(f"{field}: is {value!r:.40}; give a finite number")
    return float(value)
