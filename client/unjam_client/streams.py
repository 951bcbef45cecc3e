"""ReceiveMany streams, made to look like unary calls: send a frame, await its own result."""

import asyncio
import copy
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from unjam_api.v1 import receiver_pb2 as pb
from unjam_client import errors
from unjam_client.requests import Request
from unjam_client.servers import Rotation, Server

# gRPC balances streams, not their messages. So a name, which may stand for many servers, gets
# several streams, and they are renewed, so that a server that is new or back gets its share.
_STREAMS_PER_NAME = 4
_RENEW_SECONDS = 2.0
_RENEW_FRAMES = 16  # slow frames must not each get a stream of their own


@dataclass(frozen=True)
class _Pending:
    request: Request
    frame_id: str
    deadline: float | None
    outcome: asyncio.Future[pb.Result]


class _Stream:
    """One call. When it breaks, each frame without an answer fails, and may be sent again."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._unsent: asyncio.Queue[_Pending | None] = asyncio.Queue()
        self._unanswered: deque[_Pending] = deque()
        self._opened_at = time.monotonic()
        self._count = 0
        self._call = server.open("ReceiveMany", self._requests())
        self.reader = asyncio.create_task(self._read())

    @property
    def is_spent(self) -> bool:
        old = time.monotonic() - self._opened_at > _RENEW_SECONDS and self._count >= _RENEW_FRAMES
        return old or self._call.done

    def send(self, pending: _Pending) -> None:
        self._count += 1
        self._unanswered.append(pending)
        self._unsent.put_nowait(pending)

    def finish(self) -> None:
        self._unsent.put_nowait(None)

    async def _requests(self) -> AsyncIterator[bytes]:
        known: tuple[bytes, ...] = ()
        while pending := await self._unsent.get():
            yield pending.request.for_stream(pending.frame_id, time_left(pending.deadline), known)
            known = pending.request.settings

    async def _read(self) -> None:
        address = self._server.address
        error: errors.ServiceError = errors.UnavailableError(f"{address} ended the stream")
        try:
            while (body := await self._call.read()) is not None:
                for answer in pb.ReceiveManyResponse.FromString(body).answers:
                    _settle(self._unanswered.popleft(), answer)
        except errors.ServiceError as failure:
            error = failure
        finally:
            self._call.cancel()
            self._fail_the_rest(error)

    def _fail_the_rest(self, error: errors.ServiceError) -> None:
        if isinstance(error, errors.TooLargeError) and self._unanswered:
            # gRPC does not say which was too large, but the largest certainly is.
            _fail(max(self._unanswered, key=lambda pending: pending.request.size), error)
            error = errors.UnavailableError("an oversize frame ended the stream")
        while self._unanswered:
            _fail(self._unanswered.popleft(), error)


class Streams:
    """Streams to all the servers, opened as they are needed and used in turn."""

    def __init__(self, servers: Sequence[Server]) -> None:
        lanes = [s for s in servers for _ in range(1 if s.address.ip else _STREAMS_PER_NAME)]
        self._lanes = Rotation([(server, (lane, server)) for lane, server in enumerate(lanes)])
        self._current: dict[int, _Stream] = {}
        self._readers: set[asyncio.Task[None]] = set()

    async def send(self, request: Request, frame_id: str, deadline: float | None) -> pb.Result:
        """Send one frame once, and wait for its result."""
        outcome: asyncio.Future[pb.Result] = asyncio.get_running_loop().create_future()
        self._stream().send(_Pending(request, frame_id, deadline, outcome))
        return await outcome

    async def aclose(self) -> None:
        """Cancel every stream, which stops the server's work on it."""
        for reader in self._readers:
            reader.cancel()
        await asyncio.gather(*self._readers, return_exceptions=True)

    def _stream(self) -> _Stream:
        lane, server = self._lanes.next()
        stream = self._current.get(lane)
        if stream is None or stream.is_spent:
            if stream:
                stream.finish()
            stream = self._current[lane] = _Stream(server)
            self._readers.add(stream.reader)
            stream.reader.add_done_callback(self._readers.discard)
        return stream


def time_left(deadline: float | None) -> float | None:
    """Seconds until a time on the event loop's clock. Never 0, which would mean no limit."""
    return None if deadline is None else max(deadline - asyncio.get_running_loop().time(), 1e-6)


def _settle(pending: _Pending, answer: pb.Answer) -> None:
    if answer.HasField("error"):
        _fail(pending, errors.from_status(answer.error.code, answer.error.message))
    elif not pending.outcome.done():
        pending.outcome.set_result(answer.result)


def _fail(pending: _Pending, error: errors.ServiceError) -> None:
    if not pending.outcome.done():
        pending.outcome.set_exception(copy.copy(error))  # each raise adds to an error's traceback
