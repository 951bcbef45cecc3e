"""A load generator that checks every answer against the bits that were sent."""

import asyncio
import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field

import numpy as np

from unjam import Simulation
from unjam_client.credentials import Credentials
from unjam_client.errors import OverloadedError, ServiceError
from unjam_client.requests import Request
from unjam_client.session import Session
from unjam_client.streams import Streams

_PERCENTILES = (50, 95, 99)
_PROGRESS_SECONDS = 0.2
_PAUSE_AFTER_ERROR = 0.02  # a closed loop would otherwise spin on a server that is gone
_MAX_SECONDS = 24 * 3600
_MAX_IN_FLIGHT = 4096


@dataclass(frozen=True, kw_only=True)
class LoadPlan:
    """How hard to push. Times are in seconds.

    Attributes:
        rate: Frames a second, sent whether or not earlier ones are answered. With None, each
            caller sends its next frame when its last is answered.
        concurrency: The most frames in flight: by default 4, or 256 at a fixed rate.
        connections: How many clients the servers see.
        stream: Use ReceiveMany, not unary calls.
        retry_for: As for `Client`, but 0, so that refusals are counted and not hidden.
    """

    duration: float = 10.0
    rate: float | None = None
    concurrency: int | None = None
    connections: int = 1
    stream: bool = False
    receiver: str = "auto"
    sample_format: str = "cf32"
    timeout: float = 30.0
    retry_for: float = 0.0

    def __post_init__(self) -> None:
        limits = {
            "duration": _MAX_SECONDS,
            "timeout": _MAX_SECONDS,
            "rate": 1_000_000,
            "concurrency": _MAX_IN_FLIGHT,
            "connections": self.in_flight,
        }
        for name, most in limits.items():
            if (value := getattr(self, name)) is not None and not 0 < value <= most:
                raise ValueError(f"{name}: is {value}; give more than 0 and at most {most}")

    @property
    def in_flight(self) -> int:
        """`concurrency`, or its default."""
        return self.concurrency or (256 if self.rate else 4)


@dataclass(frozen=True)
class LoadReport:
    """What a run saw. Rates and latencies are of the frames that were decoded.

    Attributes:
        sent: Frames sent: `decoded`, plus all the `errors`.
        unsent: Frames of a fixed rate whose turn never came, because the generator fell behind.
        latency_ms: p50, p95 and p99, counted from when each frame was due. Empty if none decoded.
        errors: Counts by gRPC status code.
    """

    seconds: float
    sent: int
    unsent: int
    decoded: int
    unlocked: int
    frames_per_second: float
    mchips_per_second: float
    latency_ms: dict[str, float]
    bit_errors: int
    ber: float | None
    errors: dict[str, int]


@dataclass
class _Tally:
    latencies: list[float] = field(default_factory=list)
    errors: Counter[str] = field(default_factory=Counter)
    unlocked: int = 0
    chips: int = 0
    bits: int = 0
    bit_errors: int = 0

    def report(self, seconds: float, scheduled: int) -> LoadReport:
        decoded = len(self.latencies)
        sent = decoded + self.errors.total()
        ranks = _PERCENTILES if decoded else ()
        return LoadReport(
            seconds=seconds,
            sent=sent,
            unsent=max(scheduled - sent, 0),
            decoded=decoded,
            unlocked=self.unlocked,
            frames_per_second=decoded / seconds,
            mchips_per_second=self.chips / seconds / 1e6,
            latency_ms={f"p{p}": 1e3 * float(np.percentile(self.latencies, p)) for p in ranks},
            bit_errors=self.bit_errors,
            ber=self.bit_errors / self.bits if self.bits else None,
            errors=dict(self.errors),
        )


async def run_load(
    addresses: str | Sequence[str],
    simulations: Sequence[Simulation],
    plan: LoadPlan,
    credentials: Credentials | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> LoadReport:
    """Send `simulations` round and round, for `plan.duration` plus at most `plan.timeout`.

    `progress` is told the seconds gone. One frame goes first, uncounted, on each connection, so
    that a wrong address, token or frame raises its `ServiceError` at once.
    """
    if not simulations:
        raise ValueError("simulations: the list is empty; give at least one to send")
    async with AsyncExitStack() as stack:
        routes = []
        for _ in range(plan.connections):
            session = Session(addresses, credentials or Credentials(), plan.retry_for)
            stack.push_async_callback(session.close)
            streams = Streams(session.servers) if plan.stream else None
            if streams:
                stack.push_async_callback(streams.aclose)
            routes.append((session, streams))
        return await _Run(routes, simulations, plan).run(progress)


class _Run:
    def __init__(
        self,
        routes: Sequence[tuple[Session, Streams | None]],
        simulations: Sequence[Simulation],
        plan: LoadPlan,
    ) -> None:
        requests = [Request.of(s.frame, plan.receiver, plan.sample_format) for s in simulations]
        self._frames = itertools.cycle(zip(requests, simulations, strict=True))
        self._routes = routes
        self._plan = plan
        self._tally = _Tally()
        self._now = asyncio.get_running_loop().time

    async def run(self, progress: Callable[[float], None]) -> LoadReport:
        plan = self._plan
        for session, _ in self._routes:
            with suppress(OverloadedError):
                await session.receive(next(self._frames)[0], plan.timeout)
        start = self._now()
        end = start + plan.duration
        async with asyncio.TaskGroup() as group:
            if plan.rate:
                group.create_task(self._fixed_rate(group, plan.rate, start, end))
            else:
                for caller in range(plan.in_flight):
                    group.create_task(self._closed_loop(caller, end))
            while (left := end - self._now()) > 0:
                progress(plan.duration - left)
                await asyncio.sleep(min(left, _PROGRESS_SECONDS))
        return self._tally.report(self._now() - start, math.ceil((plan.rate or 0) * plan.duration))

    async def _closed_loop(self, caller: int, end: float) -> None:
        while self._now() < end:
            if error := await self._send(caller, self._now()):
                pause = getattr(error, "retry_after", _PAUSE_AFTER_ERROR)
                await asyncio.sleep(min(pause, end - self._now()))

    async def _fixed_rate(
        self, group: asyncio.TaskGroup, rate: float, start: float, end: float
    ) -> None:
        room = asyncio.Semaphore(self._plan.in_flight)
        for number in range(math.ceil(rate * self._plan.duration)):
            due = start + number / rate
            await asyncio.sleep(due - self._now())
            await room.acquire()
            if self._now() > end + _PROGRESS_SECONDS:
                return
            group.create_task(self._send(number, due)).add_done_callback(lambda _: room.release())

    async def _send(self, caller: int, due: float) -> ServiceError | None:
        session, streams = self._routes[caller % len(self._routes)]
        request, simulation = next(self._frames)
        tally = self._tally
        try:
            result = await session.receive(request, self._plan.timeout, streams)
        except ServiceError as error:
            tally.errors[error.code.name] += 1
            return error.with_traceback(None)
        tally.latencies.append(self._now() - due)
        tally.unlocked += not result.locked
        tally.chips += simulation.frame.samples.size
        tally.bits += simulation.bits.size
        tally.bit_errors += int(np.count_nonzero(result.bits != simulation.bits))
        return None
