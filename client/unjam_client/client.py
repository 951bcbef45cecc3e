"""The blocking client: `AsyncClient`, run on an event loop in the background."""

import asyncio
import functools
import threading
from collections.abc import AsyncGenerator, Coroutine, Generator, Iterable, Sequence
from typing import Any, Literal, Self, overload

from unjam import Block, Frame, Link, Result
from unjam.stream.chunks import Chunk
from unjam_client.async_client import RETRY_SECONDS, AsyncClient
from unjam_client.credentials import Credentials
from unjam_client.errors import ServiceError

_LOOP_LOCK = threading.Lock()


class Client:
    """Decodes on unjam servers. Threads may share it. See `AsyncClient` for arguments."""

    def __init__(
        self,
        address: str | Sequence[str] = "127.0.0.1:50051",
        credentials: Credentials | None = None,
        *,
        retry_for: float = RETRY_SECONDS,
    ) -> None:
        self._client = AsyncClient(address, credentials, retry_for=retry_for)

    def receive(self, frame: Frame, receiver: str = "auto", **options: Any) -> Result:
        """What `unjam.receive` gives, or a `ServiceError`. See `AsyncClient.receive`."""
        return _wait(self._client.receive(frame, receiver, **options))

    @overload
    def receive_many(
        self,
        frames: Iterable[Frame],
        receiver: str = ...,
        *,
        return_exceptions: Literal[False] = ...,
        **options: Any,
    ) -> Generator[Result]: ...

    @overload
    def receive_many(
        self,
        frames: Iterable[Frame],
        receiver: str = ...,
        *,
        return_exceptions: bool,
        **options: Any,
    ) -> Generator[Result | ServiceError]: ...

    def receive_many(
        self, frames: Iterable[Frame], receiver: str = "auto", **options: Any
    ) -> Generator[Result | ServiceError]:
        """One result for each frame, in order. See `AsyncClient.receive_many`."""
        return _iterate(self._client.receive_many(frames, receiver, **options))

    def receive_stream(
        self, chunks: Iterable[Chunk], link: Link, **options: Any
    ) -> Generator[Block]:
        """What `unjam.receive_stream` gives. See `AsyncClient.receive_stream`."""
        return _iterate(self._client.receive_stream(chunks, link, **options))

    def close(self) -> None:
        """Cancel what is in flight, and disconnect."""
        _wait(self._client.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for the process, since gRPC wakes every loop that it knows for each event."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="unjam-client", daemon=True).start()
    return loop


def _wait[Value](coroutine: Coroutine[Any, Any, Value]) -> Value:
    with _LOOP_LOCK:
        loop = _loop()
    future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C, so that the server stops too


def _iterate[Value](values: AsyncGenerator[Value]) -> Generator[Value]:
    """Dropping `values` unfinished is enough: its loop then closes it."""

    async def advance() -> Value:
        return await anext(values)  # the first anext() is what ties a generator to its loop

    while True:
        try:
            yield _wait(advance())
        except StopAsyncIteration:
            return
