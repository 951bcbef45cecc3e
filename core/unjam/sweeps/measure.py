"""The Monte Carlo loop: run frames in rounds until every case has had enough."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from unjam.files.paths import PathLike
from unjam.simulator import Scenario
from unjam.simulator.checks import check_count
from unjam.sweeps.journal import Journal
from unjam.sweeps.points import Case, Outcome, Point
from unjam.sweeps.runners import Job, ReceiveMany, run_locally, run_remotely

type Progress = Callable[[int, int], None]
"""Told the decodings done so far, and the most that there can be. The second only falls."""

_FRAMES_PER_SEED = 1 << 32
_ROUND_FRAMES = 1 << 12  # of one case; bounds the memory that a round's plan takes


def measure(
    cases: Sequence[Case],
    *,
    seed: int = 0,
    workers: int | None = None,
    receive_many: ReceiveMany | None = None,
    resume: PathLike | None = None,
    progress: Progress = lambda done, most: None,
) -> list[Point]:
    """A point for each case. Frame i of every case is `simulate(seed * 2**32 + i, ...)`."""
    check_count("seed", seed, 0)
    if workers is not None:
        check_count("workers", workers, 1)
        if receive_many is not None:
            raise ValueError("workers: counts local processes; leave it out when using a server")
    journal = Journal(None if resume is None else Path(resume))
    first_seed = int(seed) * _FRAMES_PER_SEED

    def outcomes(case: Case) -> Iterator[Outcome | None]:
        for index in range(case.max_frames):
            yield journal.get(case.scenario, case.receiver, first_seed + index)

    while True:
        tallies = {case: case.tally(outcomes(case)) for case in cases}
        done = sum(len(counted) for counted, _ in tallies.values())
        most = sum(
            case.max_frames if more else len(counted) for case, (counted, more) in tallies.items()
        )
        progress(done, most)
        jobs = _plan(tallies, journal, first_seed)
        if not jobs:
            return [Point.of(case, tallies[case][0]) for case in cases]
        trials = run_remotely(jobs, receive_many) if receive_many else run_locally(jobs, workers)
        for count, trial in enumerate(trials, done + 1):
            journal.add(*trial)
            progress(count, most)


def _plan(
    tallies: dict[Case, tuple[list[Outcome], int]], journal: Journal, first_seed: int
) -> list[Job]:
    """The next round's frames, each made once for all the receivers that need it."""
    needs: defaultdict[tuple[Scenario, int], set[str]] = defaultdict(set)
    for case, (counted, more) in tallies.items():
        start = first_seed + len(counted)
        for seed in range(start, start + min(more, _ROUND_FRAMES)):
            if journal.get(case.scenario, case.receiver, seed) is None:
                needs[case.scenario, seed].add(case.receiver)
    jobs = [Job(scenario, seed, tuple(sorted(names))) for (scenario, seed), names in needs.items()]
    # Every case's first frames come first, so an interrupted run is of use with a smaller budget.
    return sorted(jobs, key=lambda job: job.seed)
