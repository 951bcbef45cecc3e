"""Two ways to decode a batch of simulated frames: on local cores, or on servers."""

import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from unjam.arrays import Array
from unjam.frame import Frame
from unjam.receiver import receive
from unjam.result import RECEIVERS, Result
from unjam.simulator import Scenario, simulate
from unjam.sweeps.points import Outcome

type ReceiveMany = Callable[..., Iterable[Result]]
"""Called as `receive_many(frames, receiver=name)`; gives a result for each frame, in order."""


class Job(NamedTuple):
    """One frame, and the receivers that need it."""

    scenario: Scenario
    seed: int
    receivers: tuple[str, ...]


class Trial(NamedTuple):
    """One frame's outcome with one receiver."""

    scenario: Scenario
    receiver: str
    seed: int
    outcome: Outcome


def run_locally(jobs: Sequence[Job], workers: int | None) -> Iterator[Trial]:
    """Trials as they finish, on `workers` processes of one thread each; None is every core."""
    import joblib  # here, since only sweeps should pay for its import

    # Unlike multiprocessing's, loky's workers need no __main__ guard in the caller's script.
    # They ignore Ctrl-C, and joblib stops them instead, for which it needs psutil.
    quiet = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    with joblib.parallel_config("loky", inner_max_num_threads=1, **quiet), threadpool_limits(1):
        pool = joblib.Parallel(workers or -1, return_as="generator_unordered")
        for trials in pool(joblib.delayed(_run)(job) for job in jobs):
            yield from trials


def run_remotely(jobs: Sequence[Job], receive_many: ReceiveMany) -> Iterator[Trial]:
    """Trials as they come back. Frames are made here, only as fast as they are taken."""
    for receiver in RECEIVERS:
        own = [job for job in jobs if receiver in job.receivers]
        if own:
            sent: deque[Array] = deque()
            results = receive_many(_frames(own, sent), receiver=receiver)
            for job, result in zip(own, results, strict=True):
                yield _judge(job, receiver, result, sent.popleft())


def _frames(jobs: Sequence[Job], sent: deque[Array]) -> Iterator[Frame]:
    for job in jobs:
        simulation = simulate(job.seed, **vars(job.scenario))
        sent.append(simulation.bits)
        yield simulation.frame


def _run(job: Job) -> list[Trial]:
    simulation = simulate(job.seed, **vars(job.scenario))
    return [
        _judge(job, receiver, receive(simulation.frame, receiver), simulation.bits)
        for receiver in job.receivers
    ]


def _judge(job: Job, receiver: str, result: Result, sent: Array) -> Trial:
    data_users = slice(int(job.scenario.pilot), None)
    errors = int(np.count_nonzero(result.bits[data_users] != sent[data_users]))
    outcome = Outcome(errors, result.locked, dict(result.timings))
    return Trial(job.scenario, receiver, job.seed, outcome)
