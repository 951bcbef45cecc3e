"""Time the stream receiver against real time, or hold it to a long pass.

    python benchmarks/stream.py
    python benchmarks/stream.py --long 600

Only the receiver's own processor time is counted, on one thread, acquisition included.
"""

import argparse
import resource
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import unjam

CASES: dict[str, dict[str, Any]] = {
    "no jammer": {"jammer": "none"},
    "hopping tones": {"jammer": "off_grid"},
    "sweep": {"jammer": "sweep"},
    "pulses": {"jammer": "pulses"},
    "tones and pulses": {"jammer": "off_grid+pulses"},
    "tones, M = 1024, K = 30": {"chips_per_bit": 1024, "user_count": 30},
    "tones, 10 MS/s": {"sample_rate_hz": 10e6},
    "tones, fading at 50 Hz": {"channel": "urban_nlos", "fading_hz": 50},
    "no signal": {"jammer": "none", "outages": ((0, 1e6),)},
}
WARM_UP_S = 5  # by then the receiver has done everything once, and holds all that it will


@dataclass
class Tally:
    """What a receiver has made of a pass so far."""

    sent: unjam.SimulatedPass
    seconds: float = 0.0
    locked_bits: int = 0
    errors: int = 0
    breaks: int = 0

    def add(self, blocks: list[unjam.Block], seconds: float) -> None:
        self.seconds += seconds
        for block in blocks:
            self.breaks += block.discontinuity
            if block.locked:
                self.locked_bits += block.bits.shape[1]
                self.errors += int(np.count_nonzero(block.bits != self.sent.bits_of(block)))

    def __str__(self) -> str:
        sent = self.sent
        delivered = self.locked_bits / (sent.bit_at(sent.sample_count) - sent.bit_at(0))
        ber = self.errors / max(self.locked_bits * (sent.link.user_count - 1), 1)
        return (
            f"{sent.scenario.seconds / self.seconds:4.1f}x real time  delivered {delivered:7.2%}"
            f"  BER {ber:.1e}  breaks {self.breaks}"
        )


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in kB


def run(sent: unjam.SimulatedPass) -> tuple[Tally, float]:
    """Decode a pass. Also return how far the peak memory grew after the warm-up, in MB."""
    tally, receiver, warm = Tally(sent), unjam.StreamReceiver(sent.link), 0.0
    for chunk in sent.chunks():
        if receiver.next_sample < WARM_UP_S * sent.link.sample_rate_hz:
            warm = peak_megabytes()
        start = time.process_time()
        tally.add(receiver.feed(chunk), time.process_time() - start)
    start = time.process_time()
    tally.add(receiver.finish(), time.process_time() - start)
    return tally, peak_megabytes() - warm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--long", type=float, metavar="SECONDS", help="one pass of this length")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        if arguments.long:
            tally, growth = run(unjam.simulate_pass(arguments.seed, seconds=arguments.long))
            print(f"{tally}  peak memory {peak_megabytes():.0f} MB, {growth:+.0f} MB after warm-up")
            return
        for name, fields in CASES.items():
            print(f"{name:25} {run(unjam.simulate_pass(arguments.seed, **fields))[0]}", flush=True)


if __name__ == "__main__":
    main()
