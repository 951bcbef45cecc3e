"""The client for asyncio. The blocking `Client` runs this one."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Sequence
from contextlib import aclosing
from typing import Any, Literal, Self, Unpack, overload

from unjam import Block, Frame, Link, Result
from unjam.stream.chunks import Chunk
from unjam_api import codec
from unjam_api.v1 import receiver_pb2 as pb
from unjam_client.credentials import Credentials
from unjam_client.errors import ServiceError
from unjam_client.passes import receive_pass
from unjam_client.pipeline import in_order
from unjam_client.requests import Options, Request
from unjam_client.session import Session
from unjam_client.streams import Streams

RETRY_SECONDS = 30.0  # long enough for a server to restart
WINDOW = 16  # frames: two for each of eight workers
READ_AHEAD = 1 << 22  # samples: 32 MiB, and over a second of a radio at 3 MS/s

type Frames = Iterable[Frame] | AsyncIterable[Frame]


class AsyncClient:
    """Decodes frames and passes on unjam servers. Use it in one event loop, in an `async with`.

    Args:
        address: HOST:PORT, or a list of them. Calls go to each in turn, and to each host that a
            DNS name stands for.
        credentials: TLS and a token, if the servers want them.
        retry_for: For how many seconds work is offered again while servers are full or gone.
    """

    def __init__(
        self,
        address: str | Sequence[str] = "127.0.0.1:50051",
        credentials: Credentials | None = None,
        *,
        retry_for: float = RETRY_SECONDS,
    ) -> None:
        self._session = Session(address, credentials or Credentials(), retry_for)

    async def receive(
        self,
        frame: Frame,
        receiver: str = "auto",
        *,
        timeout: float | None = None,
        sample_format: str = "cf32",
        frame_id: str | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """What `unjam.receive` gives, or a `ServiceError`.

        Args:
            timeout: Seconds for the whole call, retries included. It stops the server's work too.
            sample_format: "cf32" is exact. "ci16" and "ci8" round, for a half or a quarter of
                the bytes.
            frame_id: The frame's name in the server's log.
        """
        request = Request.of(frame, receiver, sample_format, **options)
        return await self._session.receive(request, timeout, frame_id=frame_id)

    @overload
    def receive_many(
        self,
        frames: Frames,
        receiver: str = ...,
        *,
        return_exceptions: Literal[False] = ...,
        **options: Any,
    ) -> AsyncGenerator[Result]: ...

    @overload
    def receive_many(
        self, frames: Frames, receiver: str = ..., *, return_exceptions: bool, **options: Any
    ) -> AsyncGenerator[Result | ServiceError]: ...

    async def receive_many(
        self,
        frames: Frames,
        receiver: str = "auto",
        *,
        return_exceptions: bool = False,
        timeout: float | None = None,
        sample_format: str = "cf32",
        window: int = WINDOW,
        **options: Any,
    ) -> AsyncGenerator[Result | ServiceError]:
        """One result for each frame, in order, from all the servers' workers at once.

        Frames that a server leaves unanswered go to another. Options are those of `receive`.

        Args:
            return_exceptions: Yield a frame's `ServiceError` in its place, and go on.
            timeout: Seconds for each frame, from when it is taken from `frames`.
            window: How many frames may be taken ahead of the results that have been yielded.
        """
        if window < 1:
            raise ValueError(f"window: is {window}; give at least 1")
        streams = Streams(self._session.servers)

        async def answer(request: Request) -> Result | ServiceError:
            try:
                return await self._session.receive(request, timeout, streams)
            except ServiceError as error:
                return error

        def start(frame: Frame) -> asyncio.Task[Result | ServiceError]:
            request = Request.of(frame, receiver, sample_format, **options)
            return asyncio.create_task(answer(request))

        async with aclosing(streams), aclosing(in_order(start, frames, window)) as outcomes:
            async for outcome in outcomes:
                if isinstance(outcome, ServiceError) and not return_exceptions:
                    raise outcome
                yield outcome

    def receive_stream(
        self,
        chunks: Iterable[Chunk] | AsyncIterable[Chunk],
        link: Link,
        *,
        sample_format: str = "cf32",
        keep_llrs: bool = True,
        read_ahead: int = READ_AHEAD,
        pass_id: str | None = None,
    ) -> AsyncGenerator[Block]:
        """What `unjam.receive_stream` gives. If the server goes away, another carries on.

        An error in `chunks` is raised after the blocks of the samples before it.

        Args:
            sample_format: As for `receive`.
            read_ahead: How many samples to take from `chunks` while no server is taking them.
            pass_id: The pass's name in the server's log.
        """
        if read_ahead < 1:
            raise ValueError(f"read_ahead: is {read_ahead}; give at least 1")
        name = pass_id or self._session.new_id()
        start = pb.Start(id=name, link=codec.encode_link(link), keep_llrs=keep_llrs)
        return receive_pass(self._session, chunks, start, sample_format, read_ahead)

    async def close(self) -> None:
        """Cancel what is in flight, and disconnect."""
        await self._session.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
