"""What Prometheus is told. Labels come from closed sets, never from a caller's text."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple, Self

import grpc
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from unjam import Block, Result
from unjam.result import JAMMER_KINDS, RECEIVERS, STAGES, Stage
from unjam_service.usage import Usage

UNKNOWN_RECEIVER = "unknown"
"""The label of a frame that was turned away before its options were read."""

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_RANKS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
_DECIBELS = (-60, -50, -40, -30, -20, -10, 0, 10, 20)


class Reading(NamedTuple):
    """What the metrics take from a decoded frame, or from a block of a pass."""

    chips: int
    locked: bool
    jammed: bool
    jammer: str
    rank: int
    sjr_db: float | None
    timings: Mapping[Stage, float]

    @classmethod
    def of(cls, decoded: Result | Block, chip_count: int) -> Self:
        """A block has no timings."""
        jamming = decoded.jamming
        timings = decoded.timings if isinstance(decoded, Result) else {}
        return cls(
            chip_count,
            decoded.locked,
            jamming.detected,
            jamming.kind,
            jamming.rank,
            jamming.sjr_db,
            timings,
        )


class Metrics:
    """One server's metrics, in a registry of their own."""

    def __init__(self, decoders: Sequence[int] = ()) -> None:
        self.registry = CollectorRegistry()
        self.registry.register(Usage(decoders))
        counter = partial(Counter, namespace="unjam", registry=self.registry)
        gauge = partial(Gauge, namespace="unjam", registry=self.registry)
        histogram = partial(Histogram, namespace="unjam", registry=self.registry, buckets=_SECONDS)

        self.calls = _by(counter, "calls", "Calls ended.", "method", "code")
        self._frames = _by(counter, "frames", "Frames answered or refused.", "receiver", "outcome")
        self._chips = counter("chips", "Chips decoded.")
        self.frame_time = _by(histogram, "frame_seconds", "Admission to result.", "receiver")
        self._stage_time = _by(histogram, "stage_seconds", "Time in a receiver stage.", "stage")
        self.queue_wait = histogram("queue_wait_seconds", "Time spent waiting for a worker.")
        self.queue_depth = gauge("queue_depth", "Jobs waiting for a worker.")
        self.workers = gauge("workers", "Workers.")
        self.workers_busy = gauge("workers_busy", "Workers that have a job.")
        self.admitted = gauge("admitted_requests", "Requests held; a small one counts 1/8.")
        self.admitted_bytes = gauge("admitted_bytes", "Bytes held or reserved for those requests.")
        self.open_streams = gauge("open_streams", "Streams that hold a slot.")
        self.ready = gauge("ready", "1 between warm-up and the signal to stop.")
        self._locks = _by(counter, "lock_frames", "Frames and blocks, by lock state.", "state")
        self._jammers = _by(
            counter, "jammer_frames", "Frames and blocks, by kind of jammer.", "kind"
        )
        self._rank = histogram("jammer_rank", "Rank of detected jammers.", buckets=_RANKS)
        self._sjr = histogram("jammer_sjr_db", "Signal to jamming ratio.", buckets=_DECIBELS)
        self._start_at_zero()

    def count_frame(self, receiver: str, code: grpc.StatusCode) -> None:
        """Count how one frame ended."""
        self._frames(receiver, code.name.lower()).inc()

    def observe(self, reading: Reading) -> None:
        """Record the receiver's work and the state of the radio link."""
        self._chips.inc(reading.chips)
        for stage, seconds in reading.timings.items():
            self._stage_time(stage).observe(seconds)
        self._locks("locked" if reading.locked else "unlocked").inc()
        self._jammers(reading.jammer).inc()
        if reading.jammed:
            self._rank.observe(reading.rank)
        if reading.sjr_db is not None:
            self._sjr.observe(reading.sjr_db)

    def _start_at_zero(self) -> None:
        """rate() misses the first rise of a series that did not exist before it."""
        for receiver in RECEIVERS:
            self.frame_time(receiver)
            for outcome in ("ok", "invalid_argument", "deadline_exceeded", "cancelled", "internal"):
                self._frames(receiver, outcome)
        self._frames(UNKNOWN_RECEIVER, "resource_exhausted")
        for stage in STAGES:
            self._stage_time(stage)
        for kind in JAMMER_KINDS:
            self._jammers(kind)
        for state in ("locked", "unlocked"):
            self._locks(state)


def _by[Metric: (Counter, Histogram)](
    kind: Callable[..., Metric], name: str, text: str, *labels: str
) -> Callable[..., Metric]:
    """A metric's series for some label values. Remembering it halves the cost of an update."""
    return cache(kind(name, text, labels).labels)
