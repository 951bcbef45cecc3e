"""The samples that wait for their block."""

import numpy as np

from unjam.arrays import Array


class Buffer:
    """The latest `capacity` samples of an unbroken run, addressed from the run's start."""

    def __init__(self, capacity: int) -> None:
        self._samples = np.empty(capacity, np.complex64)
        self._start = 0
        self.end = 0

    def clear(self) -> None:
        """Begin a new run."""
        self._start = self.end = 0

    def fill(self, chunk: Array, keep_from: int) -> int:
        """Take as much of a chunk as fits, and say how much. Earlier samples may make room."""
        if self.end - self._start == len(self._samples):
            kept = self.between(keep_from, self.end)
            self._samples[: len(kept)] = kept
            self._start = self.end - len(kept)
        room = self._samples[self.end - self._start :][: len(chunk)]
        room[:] = chunk[: len(room)]
        self.end += len(room)
        return len(room)

    def between(self, start: int, stop: int) -> Array:
        """A view of the samples from `start` to `stop`, as far as the run has them."""
        return self._samples[: self.end - self._start][
            max(start - self._start, 0) : max(stop - self._start, 0)
        ]
