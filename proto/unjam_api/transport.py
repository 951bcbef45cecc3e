"""What the two ends of a connection agree on, besides the messages."""

import ipaddress
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

SERVICE = "unjam_api.v1.ReceiverService"
MIB = 1 << 20
MAX_MESSAGE_MIB = 128
MAX_ID_LENGTH = 128
MAX_SAMPLE_INDEX = (1 << 62) - 1
ADMITTED_HEADER = "unjam-admitted"
RETRY_TRAILER = "grpc-retry-pushback-ms"
KEEPALIVE_MS = 20_000
"""How often either end pings a silent peer, to notice one that vanished without closing."""


@dataclass(frozen=True)
class Address:
    """A host and a port."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read HOST:PORT, with an IPv6 host in brackets."""
        found = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):([0-9]{1,5})", text.strip())
        if not found or int(found[3]) > 65535:
            raise ValueError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:50051 or [::1]:50051")
        return cls(found[1] or found[2], int(found[3]))

    @property
    def ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        """The host as a number, unless it is a name."""
        try:
            return ipaddress.ip_address(self.host)
        except ValueError:
            return None

    @property
    def is_loopback(self) -> bool:
        """Whether traffic to it stays on this machine."""
        return self.ip.is_loopback if self.ip else self.host.lower() == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_tokens(text: str, source: str) -> list[str]:
    """The bearer tokens in `text`, one a line. Errors name `source`, never a token."""
    tokens = [line.strip() for line in text.splitlines() if line.strip()]
    if not tokens or not all(re.fullmatch(r"[!-~]+", token) for token in tokens):
        raise ValueError(f"{source}: give one token a line, in printable ASCII with no spaces")
    return tokens


def read_tokens(path: Path) -> list[str]:
    """The bearer tokens in a file."""
    return parse_tokens(path.read_text("utf-8-sig", errors="replace"), str(path))
