"""Getting one frame answered: the choice of server, retries and the deadline."""

import asyncio
import itertools
import secrets
from collections.abc import AsyncIterator, Sequence
from functools import partial

import grpc

from unjam import Result
from unjam_api import codec
from unjam_api.transport import MIB, Address
from unjam_api.v1 import receiver_pb2 as pb
from unjam_client import errors
from unjam_client.credentials import Credentials
from unjam_client.requests import Request
from unjam_client.servers import Retries, Rotation, Server
from unjam_client.streams import Streams, time_left

# gRPC reports a cancelled call's end a moment later, and logs an error if its loop is gone by then.
_SETTLE_SECONDS = 0.02
_ASK_FIRST_BYTES = MIB  # a smaller request is sent in about the round trip that asking takes


class Session:
    """A client's connections and state, shared by all its calls."""

    def __init__(self, address: str | Sequence[str], credentials: Credentials, retry_for: float):
        addresses = [address] if isinstance(address, str) else address
        if not addresses:
            raise ValueError("address: the list is empty; give at least one HOST:PORT")
        self.servers = [Server(Address.parse(each), credentials) for each in addresses]
        self.rotation = Rotation([(server, server) for server in self.servers])
        self.retries = Retries(retry_for)
        self._ids = map(f"{secrets.token_hex(4)}-{{}}".format, itertools.count())

    def new_id(self) -> str:
        """A name for a frame or a pass that the caller did not name."""
        return next(self._ids)

    async def receive(
        self,
        request: Request,
        timeout: float | None,
        streams: Streams | None = None,
        frame_id: str | None = None,
    ) -> Result:
        """The result for `request`, by a unary call or else over `streams`."""
        send = streams.send if streams else self._call
        try:
            async with asyncio.timeout(timeout) as limit:
                attempt = partial(send, request, frame_id or self.new_id(), limit.when())
                message = await self.retries.run(attempt)
        except errors.ServiceError:
            raise
        except TimeoutError:
            raise errors.DeadlineExceededError(f"no result in {timeout:g} s") from None
        _check_waveform_support(request, message)
        return codec.decode_result(message)

    async def close(self) -> None:
        """Cancel every call and disconnect."""
        for server in self.servers:
            await server.close()
        await asyncio.sleep(_SETTLE_SECONDS)

    async def _call(self, request: Request, frame_id: str, deadline: float | None) -> pb.Result:
        server, timeout = self.rotation.next(), time_left(deadline)
        if request.size < _ASK_FIRST_BYTES:
            reply = await server.call("Receive", request.for_call(frame_id), timeout)
        else:
            reply = await _ask_first(server, request, frame_id, timeout)
        return pb.ReceiveResponse.FromString(reply).result


def _check_waveform_support(request: Request, message: pb.Result) -> None:
    """Protobuf ignores unknown fields, so an older server decodes any frame as Walsh-coded BPSK."""
    if not request.is_walsh_bpsk and message.modulation == pb.MODULATION_UNSPECIFIED:
        raise errors.from_status(
            grpc.StatusCode.UNIMPLEMENTED.value[0],
            "the server ignored the frame's codebook and modulation; upgrade the server",
        )


async def _ask_first(
    server: Server, request: Request, frame_id: str, timeout: float | None
) -> bytes:
    async def body() -> AsyncIterator[bytes]:
        yield request.for_call(frame_id)

    call = server.open("Receive", body(), timeout)
    try:
        reply = await call.read()
        await call.read()  # the status
    finally:
        call.cancel()
    if reply is None:
        raise errors.UnavailableError(f"{server.address} ended the call with no reply")
    return reply
