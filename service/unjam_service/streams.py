"""A bidirectional stream under admission: requests overlap, and replies leave in order."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

import grpc

from unjam_api.transport import MIB
from unjam_service.admission import Admission, Ticket
from unjam_service.calls import Call
from unjam_service.errors import CallError, as_call_error

type Reply = Coroutine[Any, Any, bytes]
type Answer = Callable[[bytes], Reply]
"""Makes the reply to one request. Answers start in order; one that raises ends the stream.

Small replies that are ready together are joined, which to protobuf is merging them.
"""

_JOINED_BYTES = 1 << 20  # well under the 4 MiB that a client accepts by default


class Stream:
    """Runs answers that fill up to `depth` places, and `conclude` if the client closes its side.

    A request takes one place, or what `places` says of its size. It reserves its own bytes plus
    `get_added_bytes()`, the stream state that is copied into it. Answers that run one at a time may
    share state, and write replies of their own in place of returning one.
    """

    def __init__(
        self,
        call: Call,
        admission: Admission,
        answer: Answer,
        depth: int,
        conclude: Callable[[], Reply] | None = None,
        places: Callable[[int], float] = lambda _: 1,
        get_added_bytes: Callable[[], int] = lambda: 0,
    ) -> None:
        self._call = call
        self._admission = admission
        self._answer = answer
        self._conclude = conclude
        self._places = places
        self._get_added_bytes = get_added_bytes
        self._room: float = depth
        self._freed = asyncio.Event()
        self._accepted: deque[tuple[Ticket, asyncio.Task[bytes]]] = deque()
        self._changed = asyncio.Event()
        self._reading_since: float | None = None
        self._answered_at = 0.0
        self._ending: CallError | None = None

    async def run(self) -> None:
        """Serve the stream until the client's last request is answered."""
        self._admission.open_stream(self._call.client, self)
        self._reader = asyncio.create_task(self._read())
        self._reader.add_done_callback(lambda _: self._changed.set())
        try:
            while self._accepted or not self._reader.done():
                await (self._reply() if self._accepted else self._wait())
        finally:
            self._reader.cancel()
            self._admission.close_stream(self)
            while self._accepted:
                _abandon(*self._accepted.pop())
        if self._ending:
            raise self._ending

    @property
    def idle_seconds(self) -> float:
        """How long the stream has had no work, and has been waiting for the client."""
        if self._accepted or self._reading_since is None:
            return 0.0
        return time.monotonic() - max(self._reading_since, self._answered_at)

    def end(self, reason: str) -> None:
        """Read no more, answer what was accepted, and tell the client to go on elsewhere."""
        if self._reader.cancel():
            self._ending = CallError(grpc.StatusCode.UNAVAILABLE, reason)

    async def _read(self) -> None:
        try:
            await self._call.invite()
            while await self._accept():
                self._changed.set()
        except Exception as error:
            self._ending = as_call_error(error)

    async def _accept(self) -> bool:
        while self._room <= 0:
            self._freed.clear()
            await self._freed.wait()
        self._reading_since = time.monotonic()
        body = await self._call.read()
        self._reading_since = None
        if body is None:
            if self._conclude:
                ticket = await self._admission.admit_from_stream(self._call.client, 1, 0)
                self._start(ticket, self._conclude())
            return False
        places = self._places(len(body))
        # buffer_mib may be as low as max_message_mib, so a larger reservation could wait forever.
        size = min(len(body) + self._get_added_bytes(), self._call.settings.max_message_mib * MIB)
        ticket = await self._admission.admit_from_stream(self._call.client, places, size)
        self._start(ticket, self._answer(body))
        return True

    def _start(self, ticket: Ticket, reply: Reply) -> None:
        self._room -= ticket.places
        answer = asyncio.create_task(_counted(ticket, reply), eager_start=True)
        self._accepted.append((ticket, answer))

    async def _reply(self) -> None:
        first = self._accepted[0][1]
        await asyncio.wait([first])  # a cancellation is for all the answers at once, not this one
        first.result()
        replies = list(self._ready())
        if joined := b"".join(replies):
            await self._call.write(joined)
        for _ in replies:
            ticket, _answer = self._accepted.popleft()
            ticket.release()
            self._room += ticket.places
        self._answered_at = time.monotonic()
        self._freed.set()

    def _ready(self) -> Iterator[bytes]:
        """The replies that go in the next message."""
        size = 0
        for _, answer in self._accepted:
            if not answer.done() or answer.exception():
                break
            reply = answer.result()
            if size and size + len(reply) > _JOINED_BYTES:
                break
            size += len(reply)
            yield reply

    async def _wait(self) -> None:
        limit = self._call.settings.idle_timeout
        if self.idle_seconds >= limit:
            self.end(f"no request arrived for {limit:g} s")
        self._changed.clear()
        timer = asyncio.get_running_loop().call_later(limit - self.idle_seconds, self._changed.set)
        try:
            await self._changed.wait()
        finally:
            timer.cancel()


async def _counted(ticket: Ticket, reply: Reply) -> bytes:
    body = await reply
    ticket.resize(len(body))
    return body


def _abandon(ticket: Ticket, answer: asyncio.Task[bytes]) -> None:
    """Stop an answer, and keep its ticket until a worker has really let go of it."""
    answer.cancel()
    answer.add_done_callback(lambda _: ticket.release())
