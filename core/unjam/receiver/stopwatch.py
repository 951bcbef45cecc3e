"""Timing the stages of one frame."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from unjam.result import STAGES, Stage


class Stopwatch:
    """Adds up the seconds spent in each stage: `with stopwatch("ica"): ...`."""

    def __init__(self) -> None:
        self.seconds: dict[Stage, float] = dict.fromkeys(STAGES, 0.0)

    def run[**Arguments, Value](
        self,
        stage: Stage,
        function: Callable[Arguments, Value],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Value:
        """Return the result of `function`, and count its time towards `stage`."""
        with self(stage):
            return function(*args, **kwargs)

    @contextmanager
    def __call__(self, stage: Stage) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - start
