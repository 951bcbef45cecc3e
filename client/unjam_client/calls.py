"""A call that sends nothing until the server has admitted it, so that a refusal costs no upload."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import grpc

from unjam_api.transport import ADMITTED_HEADER, Address
from unjam_client import errors

_ADMISSION_SECONDS = 2.0  # a refusal takes a round trip, which is under this even by satellite


class Call:
    """Sends what `requests` yields, while the caller reads. Cancel it when done with it."""

    def __init__(
        self,
        call: grpc.aio.StreamStreamCall[bytes, bytes],
        requests: AsyncIterator[bytes],
        address: Address,
    ) -> None:
        self._call, self._address = call, address
        self._writer = asyncio.create_task(self._write(requests))

    @property
    def done(self) -> bool:
        """Whether it has ended, in any way."""
        return self._call.done()

    async def read(self) -> bytes | None:
        """The next reply, None after the last, or a `ServiceError`."""
        try:
            reply = await self._call.read()
        except grpc.aio.AioRpcError as failure:
            raise errors.from_rpc(failure, self._address) from None
        return reply if isinstance(reply, bytes) else None

    def cancel(self) -> None:
        """Stop sending, and stop the server's work if it has not ended."""
        self._call.cancel()
        self._writer.cancel()

    async def _admitted(self) -> bool:
        """False if refused. A proxy may hold the server's headers back, so silence is a yes."""
        headers = asyncio.ensure_future(self._call.initial_metadata())
        await asyncio.wait([headers], timeout=_ADMISSION_SECONDS)
        return not headers.done() or bool(headers.result().get(ADMITTED_HEADER))

    async def _write(self, requests: AsyncIterator[bytes]) -> None:
        """gRPC's own writer would turn a close that fails into the reader's cancellation."""
        with suppress(grpc.aio.AioRpcError, grpc.aio.BaseError, asyncio.InvalidStateError):
            if await self._admitted():
                async for request in requests:
                    await self._call.write(request)
                await self._call.done_writing()
