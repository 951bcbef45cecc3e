"""`unjam serve`."""

import os
import signal
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from unjam_service.settings import FRAMES_PER_WORKER, Settings


class LogLevel(StrEnum):
    """`info` logs each frame, and `debug` each call as well."""

    debug = "debug"
    info = "info"
    warning = "warning"
    error = "error"


def _flag(name: str, metavar: str | None, text: str) -> Any:
    variable = "UNJAM_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", metavar=metavar, help=text, envvar=variable)


def serve(
    listen: Annotated[
        str, _flag("listen", "HOST:PORT", "Where to serve gRPC. Port 0 picks a free one.")
    ] = Settings.listen,
    http_listen: Annotated[
        str, _flag("http-listen", "HOST:PORT", "Where to serve /metrics, /healthz and /readyz.")
    ] = Settings.http_listen,
    workers: Annotated[
        int | None, _flag("workers", "N", "Frames decoded at once. By default, the CPU quota.")
    ] = None,
    max_frames: Annotated[
        int | None,
        _flag("max-frames", "N", f"Frames held at once. By default, {FRAMES_PER_WORKER} a worker."),
    ] = None,
    max_streams: Annotated[
        int, _flag("max-streams", "N", "Streams open at once.")
    ] = Settings.max_streams,
    max_message_mib: Annotated[
        int, _flag("max-message-mib", "MIB", "The largest request.")
    ] = Settings.max_message_mib,
    buffer_mib: Annotated[
        int, _flag("buffer-mib", "MIB", "Bytes of requests and replies held at once.")
    ] = Settings.buffer_mib,
    transfer_timeout: Annotated[
        float, _flag("transfer-timeout", "SECONDS", "For a request to arrive or a reply to leave.")
    ] = Settings.transfer_timeout,
    idle_timeout: Annotated[
        float, _flag("idle-timeout", "SECONDS", "For a stream with no work to send a request.")
    ] = Settings.idle_timeout,
    max_connection_age: Annotated[
        float,
        _flag("max-connection-age", "SECONDS", "Then clients reconnect and find new servers."),
    ] = Settings.max_connection_age,
    drain_delay: Annotated[
        float, _flag("drain-delay", "SECONDS", "After SIGTERM, serve this long while unready.")
    ] = Settings.drain_delay,
    drain_timeout: Annotated[
        float, _flag("drain-timeout", "SECONDS", "Then give accepted frames this long to finish.")
    ] = Settings.drain_timeout,
    tls_cert_file: Annotated[
        Path | None, _flag("tls-cert-file", "FILE", "The server's PEM certificate chain.")
    ] = None,
    tls_key_file: Annotated[Path | None, _flag("tls-key-file", "FILE", "Its private key.")] = None,
    client_ca_file: Annotated[
        Path | None, _flag("client-ca-file", "FILE", "Require client certificates signed by this.")
    ] = None,
    token_file: Annotated[
        Path | None, _flag("token-file", "FILE", "Require one of these bearer tokens, one a line.")
    ] = None,
    insecure: Annotated[
        bool, _flag("insecure", None, "Listen beyond loopback without TLS or authentication.")
    ] = False,
    log_level: Annotated[
        LogLevel, _flag("log-level", None, "JSON lines on standard error; info logs each frame.")
    ] = LogLevel.info,
) -> None:
    """Serve the receiver over gRPC, until SIGTERM or Ctrl-C.

    Beyond loopback it needs TLS, and tokens or client certificates. Those files are read again
    when they change.
    """
    settings = Settings(**{name: value for name, value in locals().items() if name != "log_level"})
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # nothing to drain while importing
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its C core does not log in JSON

    import asyncio

    from unjam_service import logs, server

    logs.log_to_stderr(log_level)
    asyncio.run(server.serve(settings))
