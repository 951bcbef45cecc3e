"""What every call goes through: timed reads and writes, the final status, and its count.

Every method is registered as a stream of raw bytes in both directions, which is the same on the
wire. Only so does gRPC leave it to the handler when a body is read, and say when a reply has left.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, cast

import grpc
from google.protobuf.message import DecodeError, Message
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from unjam import FrameError
from unjam_api.transport import ADMITTED_HEADER, MAX_ID_LENGTH, RETRY_TRAILER
from unjam_service.errors import CallError, as_call_error
from unjam_service.logs import log
from unjam_service.metrics import Metrics
from unjam_service.settings import Settings

type Context = grpc.aio.ServicerContext[Any, Any]
Handler = grpc.RpcMethodHandler

_CANCELLATION_LAG_SECONDS = 0.05
_DEADLINE_SLACK_SECONDS = 0.05  # a client's own timer cancels the call just before ours would


def parse[Request: Message](kind: type[Request], body: bytes) -> Request:
    """A request from its bytes."""
    try:
        return kind.FromString(body)
    except DecodeError:
        raise FrameError(f"request: is not a {kind.__name__}; see receiver.proto") from None


def check_id(name: str) -> None:
    """Refuse a caller's name for a frame or a pass that is too long to log."""
    if len(name) > MAX_ID_LENGTH:
        raise FrameError(f"id: is too long; give at most {MAX_ID_LENGTH} characters")


class Call:
    """One RPC. `client` names its connection."""

    def __init__(self, context: Context, settings: Settings) -> None:
        self.context = context
        self.settings = settings
        self.client = context.peer()

    async def invite(self) -> None:
        """Tell a client that is waiting to hear so that the call is admitted."""
        try:
            await self.context.send_initial_metadata([(ADMITTED_HEADER, "1")])
        except grpc.aio.BaseError:
            raise self._gone() from None

    async def read(self) -> bytes | None:
        """The next request, however long it takes, or None after the last."""
        body = await self.context.read()
        return body if isinstance(body, bytes) else None

    async def read_single(self, timeout: float) -> bytes:
        """The request of a unary call."""
        try:
            async with asyncio.timeout(timeout):
                body = await self.read()
        except TimeoutError:
            message = f"the request did not arrive within {timeout:g} s"
            raise CallError(grpc.StatusCode.DEADLINE_EXCEEDED, message) from None
        if body is None:
            # An abandoned call ends its requests too; its cancellation arrives a moment later.
            await asyncio.sleep(_CANCELLATION_LAG_SECONDS)
            raise FrameError("request: is missing; send one message")
        return body

    async def write(self, reply: bytes) -> None:
        """Send a reply, and wait until flow control has let it go."""
        try:
            async with asyncio.timeout(self.settings.transfer_timeout):
                await self.context.write(reply)
        except TimeoutError:
            message = f"a reply was left unread for {self.settings.transfer_timeout:g} s"
            raise CallError(grpc.StatusCode.UNAVAILABLE, message) from None
        except grpc.aio.BaseError:
            raise self._gone() from None

    def cancellation_code(self) -> grpc.StatusCode:
        """Why the call was cut short."""
        left = self.context.time_remaining()
        expired = left is not None and left < _DEADLINE_SLACK_SECONDS
        return grpc.StatusCode.DEADLINE_EXCEEDED if expired else grpc.StatusCode.CANCELLED

    def _gone(self) -> CallError:
        return CallError(self.cancellation_code(), "the client has gone")


class Calls:
    """Makes gRPC handlers, and knows which calls a drain must wait for."""

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings = settings
        self._metrics = metrics
        self._running: set[asyncio.Task[Any]] = set()

    def handler(
        self, method: str, serve: Callable[[Call], Awaitable[None]], *, drained: bool = True
    ) -> Handler[bytes, bytes]:
        """The handler that runs `serve`. Whatever that raises becomes the call's status."""

        async def handle(_: object, context: Context) -> None:
            if drained:
                task = cast(asyncio.Task[Any], asyncio.current_task())
                self._running.add(task)
                task.add_done_callback(self._running.discard)
            call = Call(context, self._settings)
            code = grpc.StatusCode.OK
            try:
                await serve(call)
            except asyncio.CancelledError:
                code = call.cancellation_code()
                raise
            except Exception as error:
                code = _set_status(context, as_call_error(error, method=method))
            finally:
                self._metrics.calls(method, code.name.lower()).inc()
                log("call", logging.DEBUG, method=method, peer=call.client, code=code.name.lower())

        return grpc.stream_stream_rpc_method_handler(handle)

    async def wait(self, timeout: float) -> int:
        """Wait for the running calls, and return how many were still running at the timeout."""
        if not self._running:
            return 0
        _, unfinished = await asyncio.wait(self._running, timeout=timeout)
        return len(unfinished)


def _set_status(context: Context, error: CallError) -> grpc.StatusCode:
    context.set_code(error.code)
    context.set_details(str(error))
    if error.retry_after is not None:
        milliseconds = round(1000 * error.retry_after)
        retry = error_details_pb2.RetryInfo()
        retry.retry_delay.FromMilliseconds(milliseconds)
        status = status_pb2.Status(code=error.code.value[0], message=str(error))
        status.details.add().Pack(retry)
        details = rpc_status.to_status(status).trailing_metadata
        context.set_trailing_metadata((*details, (RETRY_TRAILER, str(milliseconds))))
    return error.code
