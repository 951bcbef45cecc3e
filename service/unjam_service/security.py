"""TLS and bearer tokens. Their files are read at each use, so rotating them needs no restart."""

import hmac
import logging
import ssl
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import grpc

from unjam_api.transport import read_tokens
from unjam_service.calls import Call, Calls
from unjam_service.errors import CallError
from unjam_service.logs import log

_OPEN_PREFIX = "/grpc.health.v1.Health/"


class Certificates:
    """The server's key pair, and the authority for clients' certificates if there is one."""

    def __init__(self, cert_file: Path, key_file: Path, client_ca_file: Path | None) -> None:
        self._cert_file, self._key_file, self._client_ca_file = cert_file, key_file, client_ca_file
        self._seen = self._read()
        self._check()

    def credentials(self) -> grpc.ServerCredentials:
        """Credentials that look for new files at each new connection."""
        return grpc.dynamic_ssl_server_credentials(
            self._configuration(),
            self._rotated,  # type: ignore[arg-type]  # the stub leaves out None, for "no change"
            require_client_authentication=self._client_ca_file is not None,
        )

    def _rotated(self) -> grpc.ServerCertificateConfiguration | None:
        try:
            contents = self._read()
            if contents == self._seen:
                return None
            self._seen = contents
            self._check()
        except (OSError, ValueError) as error:  # perhaps caught between two writes
            log("certificates kept", logging.WARNING, reason=str(error))
            return None
        log("certificates rotated")
        return self._configuration()

    def _read(self) -> tuple[bytes, bytes, bytes | None]:
        authority = self._client_ca_file.read_bytes() if self._client_ca_file else None
        return self._key_file.read_bytes(), self._cert_file.read_bytes(), authority

    def _configuration(self) -> grpc.ServerCertificateConfiguration:
        key, certificate, authority = self._seen
        return grpc.ssl_server_certificate_configuration([(key, certificate)], authority)

    def _check(self) -> None:
        """gRPC would say only that it cannot bind."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self._cert_file, self._key_file, password="")
        except ssl.SSLError:
            raise ValueError(
                f"{self._cert_file} and {self._key_file}: "
                "give a PEM certificate and its own unencrypted key"
            ) from None
        try:
            if self._client_ca_file:
                context.load_verify_locations(self._client_ca_file)
        except ssl.SSLError:
            raise ValueError(f"{self._client_ca_file}: holds no PEM certificate") from None


class TokenCheck(grpc.aio.ServerInterceptor):
    """Refuses, unread, any call but a health check that lacks one of the file's tokens."""

    def __init__(self, token_file: Path, calls: Calls) -> None:
        read_tokens(token_file)  # a bad file should stop the start
        self._token_file = token_file
        self._refusal = calls.handler("unknown", _refuse, drained=False)

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        """The method's own handler, or the one that refuses."""
        if handler_call_details.method.startswith(_OPEN_PREFIX) or self._knows(
            handler_call_details
        ):
            return await continuation(handler_call_details)
        return self._refusal

    def _knows(self, details: grpc.HandlerCallDetails) -> bool:
        header = str(dict(details.invocation_metadata).get("authorization", ""))
        scheme, _, offered = header.partition(" ")
        try:
            tokens = read_tokens(self._token_file)
        except (OSError, ValueError) as error:
            log("no token is valid", logging.ERROR, reason=str(error))
            return False
        given = offered.encode(errors="replace")
        known = any(hmac.compare_digest(given, token.encode()) for token in tokens)
        return known and scheme.lower() == "bearer"


async def _refuse(_: Call) -> None:
    message = 'the token is missing or wrong; send "authorization: Bearer TOKEN"'
    raise CallError(grpc.StatusCode.UNAUTHENTICATED, message)
