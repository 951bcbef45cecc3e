"""The server's life: bind, warm up, serve, drain."""

import asyncio
import gc
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, closing
from functools import partial
from typing import Self

import grpc
import joblib
import prometheus_client
from grpc_health.v1 import health
from grpc_reflection.v1alpha import reflection
from threadpoolctl import threadpool_limits

import unjam
from unjam.result import RECEIVERS
from unjam_api.transport import KEEPALIVE_MS, MIB, SERVICE, Address
from unjam_service.admission import Admission
from unjam_service.allocator import keep_freed_memory
from unjam_service.calls import Call, Calls
from unjam_service.decoders import Decoders
from unjam_service.decoding import decode_here
from unjam_service.frames import FrameService
from unjam_service.health import Health
from unjam_service.logs import log
from unjam_service.metrics import Metrics
from unjam_service.monitoring import Monitoring
from unjam_service.passes import receive_stream
from unjam_service.pool import Pool
from unjam_service.security import Certificates, TokenCheck
from unjam_service.settings import Settings

_FLUSH_SECONDS = 1.0  # for the last statuses to leave, before watches and stragglers are cut


class Server:
    """`async with Server(settings) as server:` is ready inside the block, and drains after it.

    Without `decoders` it forks nothing, and so can run inside another program.

    Attributes:
        address: Where it serves gRPC, with the port that it got if it asked for port 0.
        http_address: Where it serves metrics and probes.
    """

    address: Address
    http_address: Address

    def __init__(self, settings: Settings, decoders: Decoders | None = None) -> None:
        self._settings = settings
        self._decode = decoders.decode if decoders else decode_here
        self._metrics = Metrics(decoders.pids if decoders else ())
        self._pool = Pool(len(decoders.pids) if decoders else _workers(settings), self._metrics)
        self._admission = Admission(settings, self._pool.workers, lambda: self._pool.turn_seconds)
        self._calls = Calls(settings, self._metrics)
        self._health = Health()
        self._metrics.admitted.set_function(lambda: self._admission.places.used)
        self._metrics.admitted_bytes.set_function(lambda: self._admission.memory.used)
        self._metrics.open_streams.set_function(lambda: self._admission.slots.used)
        self._metrics.ready.set_function(lambda: self._health.ready)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            server = self._grpc_server()
            self.address = self._bind(server)
            stack.push_async_callback(server.stop, None)
            monitoring = self._monitoring()
            self.http_address = monitoring.address
            stack.push_async_callback(asyncio.to_thread, monitoring.close)
            stack.enter_context(threadpool_limits(1))  # the workers are the parallelism
            self._pool.start()
            stack.callback(self._pool.close)

            await self._health.set_ready(False)
            await server.start()
            await asyncio.to_thread(_warm_up)
            await self._health.set_ready(True)
            addresses = {"listen": str(self.address), "http_listen": str(self.http_address)}
            log("ready", workers=self._pool.workers, **addresses)
            stack.push_async_callback(self._drain, server)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def _grpc_server(self) -> grpc.aio.Server:
        settings = self._settings
        frames = FrameService(self._admission, self._pool, self._metrics, self._decode)
        methods: dict[str, Callable[[Call], Awaitable[None]]] = {
            "Receive": frames.receive,
            "ReceiveMany": frames.receive_many,
            "ReceiveStream": partial(receive_stream, self._admission, self._pool, self._metrics),
        }
        handlers = {name: self._calls.handler(name, serve) for name, serve in methods.items()}
        checks = [TokenCheck(settings.token_file, self._calls)] if settings.token_file else []
        server = grpc.aio.server(
            handlers=[
                grpc.method_handlers_generic_handler(SERVICE, handlers),
                self._health.handlers(self._calls),
            ],
            interceptors=checks,
            options=[
                ("grpc.so_reuseport", 0),  # or a second server would silently share the port
                ("grpc.max_receive_message_length", settings.max_message_mib * MIB),
                ("grpc.max_connection_age_ms", round(1000 * settings.max_connection_age)),
                ("grpc.keepalive_time_ms", KEEPALIVE_MS),
                ("grpc.http2.min_ping_interval_without_data_ms", KEEPALIVE_MS // 2),
            ],
        )
        reflection.enable_server_reflection(
            [SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )
        return server

    def _bind(self, server: grpc.aio.Server) -> Address:
        settings, address = self._settings, Address.parse(self._settings.listen)
        credentials = None
        if settings.tls_cert_file and settings.tls_key_file:
            files = settings.tls_cert_file, settings.tls_key_file, settings.client_ca_file
            credentials = Certificates(*files).credentials()
        try:
            if credentials:
                return Address(address.host, server.add_secure_port(str(address), credentials))
            return Address(address.host, server.add_insecure_port(str(address)))
        except RuntimeError:
            raise _cannot_bind("--listen", address) from None

    def _monitoring(self) -> Monitoring:
        address = Address.parse(self._settings.http_listen)
        try:
            return Monitoring(address, self._metrics.registry, lambda: self._health.ready)
        except OSError:
            raise _cannot_bind("--http-listen", address) from None

    async def _drain(self, server: grpc.aio.Server) -> None:
        settings = self._settings
        await self._health.set_ready(False)
        log("unready", drain_delay=settings.drain_delay)
        await asyncio.sleep(settings.drain_delay)
        stopping = asyncio.create_task(server.stop(settings.drain_timeout + _FLUSH_SECONDS))
        self._admission.close()
        unfinished = await self._calls.wait(settings.drain_timeout)
        await asyncio.wait([stopping], timeout=0 if unfinished else _FLUSH_SECONDS)
        await asyncio.gather(server.stop(None), stopping)
        log("stopped", unfinished_calls=unfinished)


async def serve(settings: Settings) -> None:
    """Be the process's server until SIGTERM or SIGINT. A second SIGINT cuts the drain short."""
    keep_freed_memory()
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    threadpool_limits(1)
    _warm_up()
    gc.freeze()  # a full collection would stall to walk the libraries, and unshare their pages
    count = _workers(settings) if sys.platform == "linux" else 0  # elsewhere a fork is unsafe
    with closing(Decoders(count, settings.max_message_mib * MIB)) as decoders:
        stop = asyncio.Event()
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stop.set)
        loop.add_signal_handler(signal.SIGCHLD, lambda: stop.set() if decoders.any_lost() else None)
        async with Server(settings, decoders if count else None):
            await stop.wait()
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        if decoders.any_lost():  # gRPC cannot be forked again, so a supervisor must start afresh
            raise OSError(
                "a decoder process died; if memory ran out, lower --workers or the limits"
            )


def _workers(settings: Settings) -> int:
    return settings.workers or int(joblib.cpu_count())  # unlike os.cpu_count, it heeds a quota


def _warm_up() -> None:
    """Pay for lazy imports and first calls before a caller has to."""
    sizes = {"chips_per_bit": 64, "bit_count": 64, "user_count": 4, "rank": 2}
    for codebook, modulation in (("walsh", "bpsk"), ("random_complex", "qpsk")):
        frame = unjam.simulate(codebook=codebook, modulation=modulation, **sizes).frame
        for receiver in RECEIVERS:
            unjam.receive(frame, receiver)


def _cannot_bind(flag: str, address: Address) -> OSError:
    return OSError(
        f"{flag}: cannot listen on {address}; the port is in use or the host is not this machine"
    )
