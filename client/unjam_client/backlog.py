"""The samples of a pass that a client holds: those to send, and those it may have to send again."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, Callable, Iterable
from contextlib import aclosing
from typing import NamedTuple

import numpy as np

from unjam import FrameError
from unjam.arrays import Array
from unjam.stream.chunks import Chunk, checked_chunk, index_and_samples
from unjam_api.transport import MAX_SAMPLE_INDEX
from unjam_client.sources import items_of

_PIECE_SAMPLES = 1 << 17  # a megabyte: the cost of a message is then small beside that of its bytes
_PIECE_OVERHEAD = 32  # in samples: the memory that even the shortest array takes


class Piece(NamedTuple):
    """Consecutive samples, and the index of the first."""

    first: int
    samples: Array

    @property
    def end(self) -> int:
        """The index after the last."""
        return self.first + len(self.samples)


class Backlog:
    """Takes a caller's chunks while fewer than `read_ahead` samples wait to be sent.

    Attributes:
        end: The index after the last sample that was taken.
        ended: Whether the source has no more, or has failed.
    """

    def __init__(self, read_ahead: int) -> None:
        self.end = 0
        self.ended = False
        self._room = read_ahead
        self._unsent: deque[Piece] = deque()
        self._sent: deque[Piece] = deque()
        self._changed = asyncio.Event()

    @property
    def has_unsent(self) -> bool:
        """Whether there is anything to `take`."""
        return bool(self._unsent)

    async def until(self, condition: Callable[[], bool]) -> None:
        """Wait for a condition that can change only with the backlog, or at `wake`."""
        while not condition():
            self._changed.clear()
            await self._changed.wait()

    def wake(self) -> None:
        """Have those who wait look again."""
        self._changed.set()

    async def fill(self, chunks: Iterable[Chunk] | AsyncIterable[Chunk]) -> None:
        """Copy in all the chunks, as room is made for them."""
        try:
            async with aclosing(items_of(chunks)) as items:
                async for chunk in items:
                    first, samples = _checked(chunk, self.end)
                    if first + len(samples) == self.end:
                        continue  # neither samples nor news of a gap
                    for at in range(0, len(samples) or 1, _PIECE_SAMPLES):
                        self._add(Piece(first + at, samples[at : at + _PIECE_SAMPLES].copy()))
                        await self.until(lambda: self._room > 0)
        finally:
            self.ended = True
            self.wake()

    def take(self) -> Piece:
        """The next samples to send. Short chunks that have piled up go as one."""
        run = [self._unsent.popleft()]
        first = run[0].first
        while (
            self._unsent
            and self._unsent[0].first == run[-1].end
            and self._unsent[0].end - first <= _PIECE_SAMPLES
        ):
            run.append(self._unsent.popleft())
        self._room += sum(map(_cost, run))
        piece = Piece(first, np.concatenate([p.samples for p in run])) if run[1:] else run[0]
        self._sent.append(piece)
        self.wake()
        return piece

    def forget(self, before: int) -> None:
        """Drop the samples before an index."""
        while self._sent and self._sent[0].first < before:
            first, samples = self._sent.popleft()
            if len(rest := samples[before - first :]):
                self._sent.appendleft(Piece(before, rest))

    def rewind(self) -> None:
        """Have all that is held sent again."""
        self._room -= sum(map(_cost, self._sent))
        self._unsent.extendleft(reversed(self._sent))
        self._sent.clear()

    def _add(self, piece: Piece) -> None:
        self._unsent.append(piece)
        self._room -= _cost(piece)
        self.end = piece.end
        self.wake()


def _cost(piece: Piece) -> int:
    return len(piece.samples) + _PIECE_OVERHEAD


def _checked(chunk: Chunk, expected: int) -> Piece:
    index, samples = index_and_samples(chunk)
    first = expected if index is None else index
    if not expected <= first <= MAX_SAMPLE_INDEX:
        raise FrameError(
            f"sample_index: is {first}, after the samples before {expected}; "
            "indices may only jump forward, and stay below 2^62"
        )
    return Piece(first, checked_chunk(samples, first))
