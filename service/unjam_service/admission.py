"""Who gets in: the limits on requests, on their bytes and on streams, which bound memory."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

import grpc

from unjam_api.transport import MIB
from unjam_service.errors import CallError
from unjam_service.quota import Quota
from unjam_service.settings import FRAMES_PER_WORKER, Settings

_EVICTABLE_SECONDS = 1.0  # a stream quiet for less may be in the middle of sending
_RETRY_SECONDS = (0.02, 5.0)


class OpenStream(Protocol):
    """What admission needs of a stream."""

    @property
    def idle_seconds(self) -> float:
        """How long it has had no work."""

    def end(self, reason: str) -> None:
        """Have it answer what it has accepted, and then end with UNAVAILABLE."""


class Ticket:
    """One request's places and bytes, held until its work has stopped and its reply has left."""

    def __init__(self, admission: Admission, client: str, places: float, size: int) -> None:
        self.places = places
        self._admission, self._client, self._size = admission, client, size

    def resize(self, size: int) -> None:
        """Account for what is really held now."""
        self._admission.memory.give_back(self._client, self._size - size)
        self._size = size

    def release(self) -> None:
        """Give everything back, once."""
        self.resize(0)
        self._admission.places.give_back(self._client, self.places)


class Admission:
    """Each limit is shared fairly among clients. A client is a connection."""

    def __init__(self, settings: Settings, workers: int, turn_seconds: Callable[[], float]) -> None:
        self.places = Quota(settings.max_frames or FRAMES_PER_WORKER * workers)
        self.memory = Quota(settings.buffer_mib * MIB)
        self.slots = Quota(settings.max_streams)
        self._settings = settings
        self._turn_seconds = turn_seconds
        self._streams: dict[OpenStream, str] = {}
        self._closed = False

    async def admit_unread(self, client: str) -> Ticket:
        """A ticket for a request of unknown size, or a refusal. Shrink it after the read."""
        self._check_open()
        if not self.places.try_take(client):
            raise self._full("frames")
        try:
            async with asyncio.timeout(self._settings.transfer_timeout):
                return await self._add_memory(client, 1, self._settings.max_message_mib * MIB)
        except TimeoutError:
            raise self._full("bytes") from None

    async def admit_from_stream(self, client: str, places: float, size: int) -> Ticket:
        """A ticket for a stream's next request. The wait for it is the stream's backpressure."""
        await self.places.take(client, places)
        return await self._add_memory(client, places, size)

    def open_stream(self, client: str, stream: OpenStream) -> None:
        """Give a stream its slot, which lets it read one request ahead of its tickets."""
        self._check_open()
        if not self.slots.try_take(client):
            idlest = max(self._streams, key=lambda other: other.idle_seconds)
            if idlest.idle_seconds >= _EVICTABLE_SECONDS:
                idlest.end("the stream was idle, and another needed its place")
                self.close_stream(idlest)
            if not self.slots.try_take(client):
                raise self._full("streams")
        self._streams[stream] = client

    def close_stream(self, stream: OpenStream) -> None:
        """Free a stream's slot, if it still has one."""
        with suppress(KeyError):
            self.slots.give_back(self._streams.pop(stream))

    def close(self) -> None:
        """Admit nothing more."""
        self._closed = True
        for stream in self._streams:
            stream.end("the server is stopping")

    async def _add_memory(self, client: str, places: float, size: int) -> Ticket:
        try:
            await self.memory.take(client, size)
        except asyncio.CancelledError:
            self.places.give_back(client, places)
            raise
        return Ticket(self, client, places, size)

    def _check_open(self) -> None:
        if self._closed:
            raise CallError(grpc.StatusCode.UNAVAILABLE, "the server is stopping")

    def _full(self, of: str) -> CallError:
        shortest, longest = _RETRY_SECONDS
        delay = min(max(2 * self._turn_seconds(), shortest), longest)
        message = f"the server holds as many {of} as it can; retry in {delay:.2f} s"
        return CallError(grpc.StatusCode.RESOURCE_EXHAUSTED, message, retry_after=delay)
