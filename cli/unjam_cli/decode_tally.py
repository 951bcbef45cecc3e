"""Running totals of a recording's blocks, in constant memory, for `unjam decode` to report."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from unjam import Block, Link, SimulatedPass
from unjam_cli.decode_report import users


class Tally:
    """What has been read and decoded so far. Estimates count only where some user is locked."""

    def __init__(self, link: Link, sent: SimulatedPass | None) -> None:
        self._link, self._sent = link, sent
        self.sample_count = 0
        self._lost_sample_count = 0
        self._bit_errors = 0
        self.bit_count = 0
        self.is_locked = False
        self._locked_bits = np.zeros(link.user_count, np.int64)
        self._heard_bits = 0
        self._run_count = 0
        self._jammed_bits: Counter[str] = Counter()
        self._ranges: dict[str, tuple[float, float]] = {}

    @property
    def nothing_locked(self) -> bool:
        """Whether no bit of any user can be trusted."""
        return not self._locked_bits.any()

    @property
    def seconds(self) -> float:
        """How much of the pass has gone by, lost samples included."""
        return (self.sample_count + self._lost_sample_count) / self._link.sample_rate_hz

    def read(self, index: int, count: int) -> None:
        """Note a chunk of `count` samples that starts at `index`."""
        self._lost_sample_count = index - self.sample_count
        self.sample_count += count

    def counting(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """The same blocks, each counted as it passes."""
        for block in blocks:
            self._count(block)
            yield block

    def document(self) -> dict[str, Any]:
        """The totals, for programs. A range is its least and greatest value."""
        return {
            "sample_count": self.sample_count,
            "lost_sample_count": self._lost_sample_count,
            "seconds": self.seconds,
            "bit_count": self.bit_count,
            "user_locked_bits": self._locked_bits.tolist(),
            "bit_errors": self._bit_errors if self._sent else None,
            "run_count": self._run_count,
            "jammed_bits": dict(self._jammed_bits),
            "ranges": self._ranges,
        }

    def lines(self) -> list[tuple[str, str]]:
        """The totals, for people."""
        link, seconds = self._link, self.seconds
        sent = max(round(seconds * link.chip_rate_hz / link.chips_per_bit), self.bit_count, 1)
        low, high = self._locked_bits.min(), self._locked_bits.max()
        locked = f"{low:,}" if low == high else f"{low:,} to {high:,}"
        runs = f", in {self._run_count} runs with gaps between" if self._run_count > 1 else ""
        lost = f" and {self._lost_sample_count:,} lost" if self._lost_sample_count else ""
        lines = [
            (
                "Input",
                f"{self.sample_count:,} samples{lost}, {seconds:,.2f} s, {link.user_count} users",
            ),
            ("Locked", f"{locked} of about {sent:,} bits a user{runs}"),
        ]
        if self.nothing_locked:
            return lines
        kinds = [
            f"{kind} in {count / self._heard_bits:.0%} of the locked bits"
            for kind, count in self._jammed_bits.most_common()
        ]
        sjr = f"; SJR {self._range('jamming_sjr_db')} dB" if kinds else "none detected"
        clock = f"clock {self._range('clock_offset_ppm')} ppm"
        return [
            *lines,
            ("Carrier", f"{self._range('carrier_offset_hz')} Hz; {clock}"),
            ("Signal", f"SNR {self._range('snr_db')} dB"),
            ("Jammer", ", ".join(kinds) + sjr),
            *self._error_lines(),
        ]

    def warnings(self) -> list[str]:
        """Who never locked."""
        if not self.sample_count:
            return ["the input held no samples"]
        if self.nothing_locked:
            return [
                "no user ever locked: do not trust any of the bits",
                "hint: check the sample format, and the link's rates, codes, scrambling, "
                "max_carrier_offset_hz and inverted_spectrum",
            ]
        never = np.flatnonzero(self._locked_bits == 0)
        return [f"never locked: {users(never)}; do not trust those bits"] if never.size else []

    def _error_lines(self) -> list[tuple[str, str]]:
        count = self._bit_errors
        total = self._locked_bits.sum() - self._locked_bits[self._link.pilot_user]
        if not self._sent or not total:
            return []
        return [("Errors", f"{count:,} of {total:,} locked data bits (BER {count / total:.2g})")]

    def _count(self, block: Block) -> None:
        bit_count = block.bits.shape[1]
        self.bit_count += bit_count
        self._locked_bits += bit_count * block.user_locked
        was_locked, self.is_locked = self.is_locked, bool(block.user_locked.any())
        if not self.is_locked:
            return
        if self._sent:
            wrong = block.bits != self._sent.bits_of(block)
            wrong[self._link.pilot_user] = False
            self._bit_errors += int(wrong[block.user_locked].sum())
        self._heard_bits += bit_count
        self._run_count += bool(block.discontinuity or not was_locked)
        self._widen("carrier_offset_hz", block.carrier_offset_hz)
        self._widen("clock_offset_ppm", block.clock_offset_ppm)
        self._widen("snr_db", block.snr_db)
        if block.jamming.sjr_db is not None:
            self._jammed_bits[block.jamming.kind] += bit_count
            self._widen("jamming_sjr_db", block.jamming.sjr_db)

    def _widen(self, name: str, value: float) -> None:
        low, high = self._ranges.get(name, (value, value))
        self._ranges[name] = float(min(low, value)), float(max(high, value))

    def _range(self, name: str) -> str:
        low, high = self._ranges[name]
        return f"{low:,.1f} to {high:,.1f}"
