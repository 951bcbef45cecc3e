"""How a client knows the server, and how the server knows it."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import grpc

from unjam_api.transport import Address, parse_tokens, read_tokens

type File = str | PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Credentials:
    """With no fields set, plain text and no token.

    Attributes:
        tls: Use TLS and trust the public authorities. The next four fields imply TLS.
        ca_file: Trust this PEM certificate instead.
        server_name: The name in the server's certificate, if it is not the address's host.
        cert_file: A PEM certificate to show the server, for mutual TLS.
        key_file: Its private key.
        token: A bearer token.
        token_file: A file whose first line is the token. It is read for each call, so it can be
            rotated.
    """

    tls: bool = False
    ca_file: File | None = None
    server_name: str | None = None
    cert_file: File | None = None
    key_file: File | None = None
    token: str | None = field(default=None, repr=False)
    token_file: File | None = None

    def __post_init__(self) -> None:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("cert_file and key_file: give both or neither")
        if self.token is not None and self.token_file:
            raise ValueError("token and token_file: give only one")

    def metadata(self) -> tuple[tuple[str, str], ...]:
        """The headers for one call."""
        if self.token_file:
            tokens = read_tokens(Path(self.token_file))
        elif self.token is not None:
            tokens = parse_tokens(self.token, "token")
        else:
            return ()
        return (("authorization", f"Bearer {tokens[0]}"),)

    def for_channel(self, address: Address) -> grpc.ChannelCredentials | None:
        """What secures a connection to `address`, or None for plain text."""
        has_token = bool(self.metadata())
        if self.tls or self.ca_file or self.server_name or self.cert_file:
            files = (self.ca_file, self.key_file, self.cert_file)
            return grpc.ssl_channel_credentials(*(_pem(file) if file else None for file in files))
        if has_token and not address.is_loopback:
            raise ValueError(f"the token would reach {address} in plain text; use TLS")
        return None


def _pem(file: File) -> bytes:
    contents = Path(file).read_bytes()
    if b"-----BEGIN " not in contents:
        raise ValueError(f"{file}: is not a PEM file; it should have a -----BEGIN line")
    return contents
