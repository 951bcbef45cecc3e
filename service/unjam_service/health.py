"""The standard health service. Anyone may call it, so its reads are bounded too."""

from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2

from unjam_api.transport import SERVICE
from unjam_service.calls import Call, Calls, parse
from unjam_service.errors import CallError
from unjam_service.quota import Quota

_READS_AT_ONCE = 4
_READ_SECONDS = 2.0
_MAX_REQUEST_BYTES = 1024


class Health:
    """Whether the server wants traffic, for gRPC clients and for the HTTP probe."""

    def __init__(self) -> None:
        self.ready = False
        self._servicer: Any = health.aio.HealthServicer()
        self._reads = Quota(_READS_AT_ONCE)

    async def set_ready(self, ready: bool) -> None:
        """Tell probes and watchers."""
        self.ready = ready
        statuses = health_pb2.HealthCheckResponse
        for service in ("", SERVICE):
            await self._servicer.set(service, statuses.SERVING if ready else statuses.NOT_SERVING)

    def handlers(self, calls: Calls) -> grpc.GenericRpcHandler:
        """The service's methods. A watch never ends, so a drain does not wait for it."""
        methods = {"Check": self._check, "Watch": self._watch}
        handlers = {
            name: calls.handler(name, serve, drained=False) for name, serve in methods.items()
        }
        return grpc.method_handlers_generic_handler(health.SERVICE_NAME, handlers)

    async def _check(self, call: Call) -> None:
        context = _Context(call)
        await context.write(await self._servicer.Check(await self._read(call), context))

    async def _watch(self, call: Call) -> None:
        await self._servicer.Watch(await self._read(call), _Context(call))

    async def _read(self, call: Call) -> health_pb2.HealthCheckRequest:
        await self._reads.take(call.client)
        try:
            body = await call.read_single(_READ_SECONDS)
        finally:
            self._reads.give_back(call.client)
        if len(body) > _MAX_REQUEST_BYTES:
            del body  # the traceback would keep it
            raise CallError(grpc.StatusCode.INVALID_ARGUMENT, "service: is too long")
        return parse(health_pb2.HealthCheckRequest, body)


class _Context:
    """A call, as the library's servicer expects to see it."""

    def __init__(self, call: Call) -> None:
        self._call = call

    async def write(self, reply: health_pb2.HealthCheckResponse) -> None:
        await self._call.write(reply.SerializeToString())

    async def abort(self, code: grpc.StatusCode) -> None:
        raise CallError(code, f'service: is unknown; use "" or {SERVICE}')
