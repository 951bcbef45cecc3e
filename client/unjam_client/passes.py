"""One pass over as many calls of ReceiveStream as it takes."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable

import numpy as np

from unjam import Block
from unjam.stream.chunks import Chunk
from unjam_api import codec
from unjam_api.v1 import receiver_pb2 as pb
from unjam_client import errors
from unjam_client.backlog import Backlog, Piece
from unjam_client.servers import Server
from unjam_client.session import Session

_IN_FLIGHT = 4  # chunks; enough to keep a worker busy, and few enough that short ones pile up


async def receive_pass(
    session: Session,
    chunks: Iterable[Chunk] | AsyncIterable[Chunk],
    start: pb.Start,
    sample_format: str,
    read_ahead: int,
) -> AsyncGenerator[Block]:
    """The blocks of `chunks`, each exactly once."""
    _request(Piece(0, np.zeros(0)), sample_format)  # a bad format must fail here, not in the writer
    backlog = Backlog(read_ahead)
    relay = _Relay(session, backlog, start, sample_format)
    feeder = asyncio.create_task(backlog.fill(chunks))
    try:
        while reply := await session.retries.run(relay.advance):
            for block in reply.blocks:
                yield codec.decode_block(block)
        await feeder
    finally:
        relay.hang_up()
        feeder.cancel()
        await asyncio.gather(feeder, return_exceptions=True)


class _Leg:
    """One call, which sends `start`, and once that is accepted, all of the backlog."""

    def __init__(self, server: Server, backlog: Backlog, start: pb.Start, sample_format: str):
        self._backlog = backlog
        self._in_flight: deque[int] = deque()
        self._accepted = False
        self._call = server.open("ReceiveStream", self._requests(start, sample_format))

    async def read(self) -> pb.ReceiveStreamResponse | None:
        if (body := await self._call.read()) is None:
            return None
        reply = pb.ReceiveStreamResponse.FromString(body)
        while self._in_flight and self._in_flight[0] <= reply.next_sample:
            self._in_flight.popleft()
        self._accepted = True
        self._backlog.wake()
        return reply

    def cancel(self) -> None:
        self._call.cancel()

    async def _requests(self, start: pb.Start, sample_format: str) -> AsyncIterator[bytes]:
        yield pb.ReceiveStreamRequest(start=start).SerializeToString()
        while True:
            await self._backlog.until(self._may_go_on)
            if not self._backlog.has_unsent:
                return
            piece = self._backlog.take()
            self._in_flight.append(piece.end)
            yield _request(piece, sample_format)

    def _may_go_on(self) -> bool:
        backlog, has_room = self._backlog, len(self._in_flight) < _IN_FLIGHT
        ready = has_room if backlog.has_unsent else backlog.ended
        return self._accepted and ready


class _Relay:
    """Starts each call where the one before it left off."""

    def __init__(self, session: Session, backlog: Backlog, start: pb.Start, sample_format: str):
        self._session, self._backlog = session, backlog
        self._start, self._sample_format = start, sample_format
        self._leg: _Leg | None = None
        self._furthest = -1

    async def advance(self) -> pb.ReceiveStreamResponse | None:
        """The next reply that shows progress, or None at the end. After an error, call it again.

        Replies to samples that are only being replayed do not count, or a pass that broke every
        server at the same place would be retried for ever.
        """
        backlog = self._backlog
        if not self._leg:
            backlog.rewind()
            server = self._session.rotation.next()
            self._leg = _Leg(server, backlog, self._start, self._sample_format)
        try:
            while reply := await self._leg.read():
                self._start.resume.CopyFrom(reply.resume)
                backlog.forget(reply.resume.replay_from_sample)
                caught_up = reply.next_sample == backlog.end and not backlog.ended
                if reply.blocks or reply.next_sample > self._furthest or caught_up:
                    self._furthest = max(self._furthest, reply.next_sample)
                    break
        except errors.ServiceError:
            self.hang_up()
            raise
        return reply

    def hang_up(self) -> None:
        if self._leg:
            self._leg.cancel()
        self._leg = None


def _request(piece: Piece, sample_format: str) -> bytes:
    request = pb.ReceiveStreamRequest()
    request.chunk.sample_index = piece.first
    message = request.chunk.samples
    message.data = codec.encode_samples(piece.samples, sample_format, message)
    return request.SerializeToString()
