"""The worker threads, which give each client a turn.

A turn is one job, or a few small ones that were already waiting. Waking the threads for a job costs
a tenth as much as decoding a small frame, and the jobs of a turn share that.
"""

import asyncio
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any

import grpc

from unjam_service.errors import CallError, attempt
from unjam_service.metrics import Metrics

type Checkpoint = Callable[[], None]
type Deliver = Callable[[Sequence[Any]], None]
type Turn[Item] = Callable[[Sequence[Job[Item]], Deliver], Sequence[Any]]
"""Does the first of some jobs, and more in order if it has time. The rest wait for another turn.

It returns their outcomes, less any that it delivered early.
"""

SMALL_JOBS_A_TURN = 8
_SMOOTHING = 0.1  # the mean time of a turn follows about the last ten


@dataclass(eq=False)
class Job[Item]:
    """An item for `turn` to work on. `name` is the caller's id, for the log."""

    name: str
    item: Item
    turn: Turn[Item]
    small: bool = False
    outcome: asyncio.Future[Any] = field(default_factory=asyncio.Future)
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    queued_at: float = field(default_factory=time.perf_counter)

    @property
    def abandoned(self) -> bool:
        """Whether nobody waits for it any more."""
        return self.outcome.cancelled()

    def checkpoint(self) -> None:
        """Stop the work, by raising, if it is abandoned."""
        if self.abandoned:
            raise CallError(grpc.StatusCode.CANCELLED, "nobody waits for the result")


class Pool:
    """Admission bounds the queue."""

    def __init__(self, workers: int, metrics: Metrics) -> None:
        self.workers = workers
        self.turn_seconds = 0.0
        self._metrics = metrics
        self._queues: dict[str, deque[Job[Any]]] = {}
        self._changed = threading.Condition()
        self._closed = False
        metrics.workers.set(workers)
        metrics.queue_depth.set_function(self._depth)

    def start(self) -> None:
        """Start the threads. They are daemons, so a long iteration cannot hold up the exit."""
        loop = asyncio.get_running_loop()
        for number in range(self.workers):
            name = f"worker-{number}"
            threading.Thread(target=self._work, args=(loop,), name=name, daemon=True).start()

    def close(self) -> None:
        """Let the threads end."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    async def call[Value](
        self, client: str, name: str, work: Callable[[Checkpoint], Value]
    ) -> Value | CallError:
        """Run `work(checkpoint)` as a job."""
        outcome: Value | CallError = await self.run(client, Job(name, work, _call))
        return outcome

    async def run(self, client: str, job: Job[Any]) -> Any:
        """A job's outcome, which is a `CallError` if it failed.

        If this is cancelled, a queued job is dropped and a running one is stopped at its next
        checkpoint. That is waited for, so the caller's ticket lasts as long as the work.
        """
        with self._changed:
            self._queues.setdefault(client, deque()).append(job)
            self._changed.notify()
        try:
            return await job.outcome
        except asyncio.CancelledError:
            if not self._withdraw(client, job):
                await job.ended.wait()
            raise

    def _depth(self) -> int:
        with self._changed:
            return sum(map(len, self._queues.values()))

    def _withdraw(self, client: str, job: Job[Any]) -> bool:
        with self._changed:
            if job not in self._queues.get(client, ()):
                return False
            self._queues[client].remove(job)
            if not self._queues[client]:
                del self._queues[client]
        return True

    def _work(self, loop: asyncio.AbstractEventLoop) -> None:
        while turn := self._next_turn():
            self._take_turn(*turn, loop)
            del turn  # or its samples would stay until the next one comes

    def _next_turn(self) -> tuple[str, list[Job[Any]]] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queues or self._closed)
            if self._closed:
                return None
            client = next(iter(self._queues))
            queue = self._queues.pop(client)
            ahead = islice(queue, SMALL_JOBS_A_TURN * self.workers)
            small = len(list(takewhile(lambda job: job.small, ahead)))
            share = math.ceil(small / self.workers)  # the rest is for the other workers
            jobs = [queue.popleft() for _ in range(share or 1)]
            if queue:
                self._queues[client] = queue  # now last in line
        return client, jobs

    def _take_turn(
        self, client: str, jobs: list[Job[Any]], loop: asyncio.AbstractEventLoop
    ) -> None:
        start, waiting = time.perf_counter(), deque(jobs)

        def deliver(outcomes: Sequence[Any]) -> None:
            done = [waiting.popleft() for _ in outcomes]
            for job in done:
                self._metrics.queue_wait.observe(start - job.queued_at)
            _finish_soon(loop, done, outcomes)

        self._metrics.workers_busy.inc()
        outcomes = attempt(jobs[0].name, jobs[0].turn, jobs, deliver)
        self._metrics.workers_busy.dec()
        self.turn_seconds += _SMOOTHING * (time.perf_counter() - start - self.turn_seconds)
        deliver([outcomes] * len(waiting) if isinstance(outcomes, CallError) else outcomes)
        if waiting:
            self._put_back(client, waiting, loop)

    def _put_back(
        self, client: str, jobs: deque[Job[Any]], loop: asyncio.AbstractEventLoop
    ) -> None:
        with self._changed:
            dropped = [job for job in jobs if job.abandoned]  # `run` may have missed them here
            queue = deque(job for job in jobs if job not in dropped)
            queue += self._queues.pop(client, ())
            if queue:
                self._queues[client] = queue
                self._changed.notify_all()
        _finish_soon(loop, dropped, [None] * len(dropped))


def _call[Value](jobs: Sequence[Job[Callable[[Checkpoint], Value]]], _: Deliver) -> list[Value]:
    return [jobs[0].item(jobs[0].checkpoint)]


def _finish_soon(
    loop: asyncio.AbstractEventLoop, jobs: Sequence[Job[Any]], outcomes: Sequence[Any]
) -> None:
    with suppress(RuntimeError):  # the loop closed while the jobs ran
        loop.call_soon_threadsafe(_finish, jobs, outcomes)


def _finish(jobs: Sequence[Job[Any]], outcomes: Sequence[Any]) -> None:
    for job, outcome in zip(jobs, outcomes, strict=True):
        job.ended.set()
        if not job.abandoned:
            job.outcome.set_result(outcome)
