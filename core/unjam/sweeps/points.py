"""One point of a sweep: when it has had enough frames, and what those frames say."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from scipy import special

from unjam.result import RECEIVERS, STAGES, Stage
from unjam.simulator import Scenario
from unjam.simulator.checks import check_choice, check_count, check_number

CONFIDENCE = 0.95


class Outcome(NamedTuple):
    """How one receiver did on one frame."""

    errors: int
    locked: bool
    timings: dict[Stage, float]


@dataclass(frozen=True)
class Case:
    """A point that is yet to be measured.

    It stops at `max_bits`, or once it has seen `errors` errors in at least `error_frames` frames:
    one deep fade can make any number of errors, and says little about how often fades come.
    With `errors` None it always runs to `max_bits`.
    """

    scenario: Scenario
    receiver: str
    max_bits: float
    errors: int | None = None
    error_frames: int = 1

    def __post_init__(self) -> None:
        check_choice("receivers", self.receiver, RECEIVERS)
        check_number("max_bits", self.max_bits, 1, 1e18)
        if self.errors is not None:
            check_count("errors", self.errors, 1)
        check_count("error_frames", self.error_frames, 1)
        if not data_bits(self.scenario):
            raise ValueError("pilot: the only listed user is the pilot; list one that sends data")

    @property
    def max_frames(self) -> int:
        """The frames that `max_bits` allows, rounded up."""
        return math.ceil(self.max_bits / data_bits(self.scenario))

    def tally(self, outcomes: Iterable[Outcome | None]) -> tuple[list[Outcome], int]:
        """The leading outcomes that count, and how many more frames are worth running now.

        The rule is applied frame by frame, in order, so frames that were run beyond the stop
        change nothing. None marks the first frame that has not been run.
        """
        counted: list[Outcome] = []
        errors = error_frames = 0
        done = 0.0
        for outcome in outcomes:
            if outcome is None:
                break
            counted.append(outcome)
            errors += outcome.errors
            error_frames += outcome.errors > 0
            if self.errors is not None:
                done = min(errors / self.errors, error_frames / self.error_frames)
            if done >= 1:
                return counted, 0
        left = self.max_frames - len(counted)
        if self.errors is None:
            return counted, left
        # At most double the frames, as the first few may misjudge the rate.
        guess = math.ceil(len(counted) * min(1, 1 / done - 1)) if done else len(counted)
        return counted, min(left, max(guess, self.error_frames - error_frames))


@dataclass(frozen=True)
class Point:
    """One receiver's error rate in one scenario.

    Attributes:
        scenario: What was simulated.
        receiver: What decoded it.
        frames: How many frames it had.
        bits: How many bits of the listed users, without the pilot's.
        errors: How many of those were wrong, in locked frames or not.
        ber_low: The lower end of the 95% confidence interval.
        ber_high: The upper end. With no errors, this is all that the point says.
        locked_frames: How many frames the receiver said could be trusted.
        seconds: The receiver's median time for a frame.
        stage_seconds: The median time of each stage.
    """

    scenario: Scenario
    receiver: str
    frames: int
    bits: int
    errors: int
    ber_low: float
    ber_high: float
    locked_frames: int
    seconds: float
    stage_seconds: dict[Stage, float]

    @classmethod
    def of(cls, case: Case, outcomes: Sequence[Outcome]) -> Self:
        """Sum up a case's frames."""
        errors = [outcome.errors for outcome in outcomes]
        frame_bits = data_bits(case.scenario)
        low, high = confidence_interval(errors, frame_bits)
        return cls(
            scenario=case.scenario,
            receiver=case.receiver,
            frames=len(outcomes),
            bits=frame_bits * len(outcomes),
            errors=sum(errors),
            ber_low=low,
            ber_high=high,
            locked_frames=sum(outcome.locked for outcome in outcomes),
            seconds=statistics.median(sum(outcome.timings.values()) for outcome in outcomes),
            stage_seconds={
                stage: statistics.median(outcome.timings.get(stage, 0) for outcome in outcomes)
                for stage in STAGES
            },
        )

    @property
    def ber(self) -> float:
        """The share of bits that were wrong."""
        return self.errors / self.bits

    @property
    def ber_text(self) -> str:
        """The error rate for people: an upper bound if no error was seen."""
        return f"{self.ber:.1e}" if self.errors else f"< {self.ber_high:.1e}"


def data_bits(scenario: Scenario) -> int:
    """The bits in a frame that count: those of the listed users, without the pilot."""
    data_user_count = (scenario.listed_users or scenario.user_count) - scenario.pilot
    return data_user_count * scenario.bit_count * scenario.bits_per_symbol


def confidence_interval(errors: Sequence[int], frame_bits: int) -> tuple[float, float]:
    """Bounds on the error rate from each frame's errors, when only frames are independent.

    This is the Clopper-Pearson interval for the number of independent bits that would scatter
    as much as the frames do, cut further by Student's t when frames are few. With no errors
    there is no scatter to see, and the bound is that of independent bits.

    >>> [f"{bound:.0e}" for bound in confidence_interval([10] * 100, 1000)]
    ['9e-03', '1e-02']
    >>> [f"{bound:.0e}" for bound in confidence_interval([500] * 2 + [0] * 98, 1000)]
    ['1e-03', '4e-02']
    """
    tail = (1 - CONFIDENCE) / 2
    frames, total = len(errors), sum(errors)
    bits = float(frames * frame_bits)
    rate = total / bits
    if total and frames == 1:
        bits /= total  # for all that one frame shows, its errors were one burst
    elif total:
        variance = statistics.variance(errors) / frame_bits**2 / frames
        if variance:
            bits = min(bits, rate * (1 - rate) / variance)
        bits *= (special.ndtri(tail) / special.stdtrit(frames - 1, tail)) ** 2
    wrong, right = rate * bits, (1 - rate) * bits
    low = special.betaincinv(wrong, right + 1, tail) if wrong else 0
    high = special.betaincinv(wrong + 1, right, 1 - tail) if right else 1
    return float(low), float(high)
