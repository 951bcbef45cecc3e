"""What the benchmarks run on, and how a call is timed."""

import statistics
import time
from dataclasses import dataclass

from tables import duration

import unjam

SEED = 6464  # no test or tuning run uses it
JAMMING = {"jammer": "tones", "rank": 20, "sjr_db": -30}
MOST_RUNS = 25


@dataclass(frozen=True)
class Inputs:
    """Three sizes of frame and of pass, and the seconds that repeating one call may take."""

    frames: dict[str, tuple[int, int, int]]
    pass_seconds: tuple[float, float, float]
    patience: float

    def settings(self, size):
        names = ("chips_per_bit", "bit_count", "user_count")
        return JAMMING | dict(zip(names, self.frames[size], strict=True))

    def frame(self, size, **changes):
        return unjam.simulate(SEED, **self.settings(size) | changes)

    def passes(self):
        return [unjam.simulate_pass(SEED, seconds=seconds) for seconds in self.pass_seconds]

    @property
    def pass_names(self):
        return [f"{seconds:g} s" for seconds in self.pass_seconds]

    def timed(self, call):
        """The median wall time of `call()`, and its last value."""
        times = []
        while not times or (sum(times) < self.patience and len(times) < MOST_RUNS):
            start = time.perf_counter()
            value = call()
            times.append(time.perf_counter() - start)
        return statistics.median_low(times), value

    def durations(self, calls, per=1):
        """A table's cell for each named call, which does `per` things."""
        return {name: duration(self.timed(call)[0] / per) for name, call in calls.items()}

    def describe(self):
        sizes = ", ".join(f"{name} {m} x {n:,} x {k}" for name, (m, n, k) in self.frames.items())
        return (
            f"Frames are M x N x K: {sizes}. Unless a row says otherwise they have SNR 10 dB and "
            f"the paper's hopping tones, of rank {JAMMING['rank']} at SJR {JAMMING['sjr_db']} dB. "
            "Passes are `unjam.simulate_pass`'s: 1.2288 Mchip/s sampled at 3 MS/s, 8 users, tones "
            "at SJR -30 dB. A time is wall time on one thread: the median of the runs that fit in "
            f"{self.patience:g} s, so of a single run for slower calls."
        )


FULL = Inputs(
    {"small": (128, 100, 4), "paper": (1024, 1000, 30), "ten times": (1024, 10_000, 30)},
    pass_seconds=(0.2, 1, 10),
    patience=0.3,
)
QUICK = Inputs(
    {"small": (64, 50, 3), "paper": (128, 100, 4), "ten times": (128, 1000, 4)},
    pass_seconds=(0.05, 0.1, 0.2),
    patience=0,
)
