"""The servers that a client talks to, and when to try another."""

import asyncio
import json
import random
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any

import grpc

from unjam_api.transport import KEEPALIVE_MS, SERVICE, Address
from unjam_client.calls import Call
from unjam_client.credentials import Credentials
from unjam_client.errors import OverloadedError, ServiceError, UnavailableError, from_rpc

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0
_FIRST_CONTACT_SECONDS = 1.0  # with no answer ever, the address or TLS is more likely wrong
_OPTIONS: list[tuple[str, Any]] = [
    ("grpc.service_config", json.dumps({"loadBalancingConfig": [{"round_robin": {}}]})),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.use_local_subchannel_pool", 1),  # a server shares itself out by connection
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.keepalive_time_ms", KEEPALIVE_MS),
    ("grpc.http2.max_pings_without_data", 0),
]


class Server:
    """One address. If it is a name for several hosts, gRPC takes them in turn."""

    def __init__(self, address: Address, credentials: Credentials) -> None:
        self.address = address
        self.credentials = credentials
        self._security = credentials.for_channel(address)
        self._channel: grpc.aio.Channel | None = None

    @property
    def channel(self) -> grpc.aio.Channel:
        """Opened on first use, since it belongs to the event loop that is running then."""
        if self._channel is None:
            target, options = f"dns:///{self.address}", list(_OPTIONS)
            if name := self.credentials.server_name:
                options.append(("grpc.ssl_target_name_override", name))
            if self.address.is_loopback:  # or https_proxy would send it away, in plain text
                options.append(("grpc.enable_http_proxy", 0))
            if self._security:
                self._channel = grpc.aio.secure_channel(target, self._security, options)
            else:
                self._channel = grpc.aio.insecure_channel(target, options)
        return self._channel

    @property
    def is_down(self) -> bool:
        """Whether the last try to connect failed. gRPC keeps trying."""
        state = self.channel.get_state(try_to_connect=True)
        return state is grpc.ChannelConnectivity.TRANSIENT_FAILURE

    async def call(self, method: str, request: bytes, timeout: float | None) -> bytes:
        """Make a unary call, with the request sent at once."""
        start: Any = self.channel.unary_unary(f"/{SERVICE}/{method}")
        try:
            reply: bytes = await start(
                request, timeout=timeout, metadata=self.credentials.metadata()
            )
        except grpc.aio.AioRpcError as failure:
            raise from_rpc(failure, self.address) from None
        return reply

    def open(
        self, method: str, requests: AsyncIterator[bytes], timeout: float | None = None
    ) -> Call:
        """Make a call of any kind, which sends `requests` once it is admitted."""
        start: Any = self.channel.stream_stream(f"/{SERVICE}/{method}")
        call = start(timeout=timeout, metadata=self.credentials.metadata())
        return Call(call, requests, self.address)

    async def close(self) -> None:
        """Cancel every call and disconnect."""
        if self._channel:
            await self._channel.close()


class Rotation[Value]:
    """Round robin over things that each belong to a server, skipping servers that are down."""

    def __init__(self, entries: Sequence[tuple[Server, Value]]) -> None:
        self._entries = deque(entries)

    def next(self) -> Value:
        """The next one that may work. If none may, one that will fail with the reason."""
        for _ in range(len(self._entries)):
            self._entries.rotate(-1)
            if not self._entries[-1][0].is_down:
                break
        return self._entries[-1][1]


class Retries:
    """Offers work again when a server is full or gone, for up to `seconds` after it first fails.

    gRPC's own retry policy cannot tell overload from an oversize request, move to another address
    in a list, or resend part of a stream.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._ever_answered = False
        self._random = random.Random()

    async def run[Value](self, attempt: Callable[[], Awaitable[Value]]) -> Value:
        """The first success of `attempt`, or the error that ended the tries."""
        pause, first_failure = _FIRST_PAUSE, None
        while True:
            try:
                value = await attempt()
            except (OverloadedError, UnavailableError) as error:
                first_failure = first_failure or time.monotonic()
                wait = self._pause(error, pause)
                if time.monotonic() + wait - first_failure > self._patience():
                    raise
            else:
                self._ever_answered = True
                return value
            await asyncio.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _pause(self, error: ServiceError, pause: float) -> float:
        """Jittered, so that calls that failed together do not return together."""
        if isinstance(error, OverloadedError):
            self._ever_answered = True
            pause = max(pause, error.retry_after)
        return pause * self._random.uniform(1, 1.5)

    def _patience(self) -> float:
        return self._seconds if self._ever_answered else min(self._seconds, _FIRST_CONTACT_SECONDS)
