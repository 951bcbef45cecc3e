"""What an operator can set. This module is quick to import, so that the CLI can show defaults."""

import math
from dataclasses import dataclass
from pathlib import Path

from unjam_api.transport import MAX_MESSAGE_MIB, Address

FRAMES_PER_WORKER = 16
"""The default `max_frames` for each worker. One client gets half: enough to ride out a burst."""

_MAX_SECONDS = 7 * 24 * 3600  # gRPC counts milliseconds in 32 bits


@dataclass(frozen=True)
class Settings:
    """One field for each flag of `unjam serve`. Times are in seconds. Faults raise ValueError."""

    listen: str = "127.0.0.1:50051"
    http_listen: str = "127.0.0.1:9464"
    workers: int | None = None
    max_frames: int | None = None
    max_streams: int = 64
    max_message_mib: int = MAX_MESSAGE_MIB
    buffer_mib: int = 1024
    transfer_timeout: float = 30.0
    idle_timeout: float = 120.0
    max_connection_age: float = 300.0
    drain_delay: float = 0.0
    drain_timeout: float = 25.0
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    client_ca_file: Path | None = None
    token_file: Path | None = None
    insecure: bool = False

    def __post_init__(self) -> None:
        Address.parse(self.http_listen)
        self._check_range(1, math.inf, "workers", "max_frames", "max_streams")
        self._check_range(1, 2047, "max_message_mib")
        self._check_range(self.max_message_mib, math.inf, "buffer_mib")
        self._check_range(0.01, _MAX_SECONDS, "transfer_timeout", "idle_timeout")
        self._check_range(1, _MAX_SECONDS, "max_connection_age")
        self._check_range(0, _MAX_SECONDS, "drain_delay", "drain_timeout")
        self._check_security()

    def _check_range(self, low: float, high: float, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                allowed = f"at least {low}" if high == math.inf else f"{low} to {high}"
                raise ValueError(f"--{name.replace('_', '-')}: is {value}; give {allowed}")

    def _check_security(self) -> None:
        if bool(self.tls_cert_file) != bool(self.tls_key_file):
            raise ValueError("--tls-cert-file and --tls-key-file: give both or neither")
        if self.client_ca_file and not self.tls_cert_file:
            raise ValueError("--client-ca-file: needs TLS; give --tls-cert-file and --tls-key-file")
        guarded = self.tls_cert_file and (self.token_file or self.client_ca_file)
        if not (Address.parse(self.listen).is_loopback or guarded or self.insecure):
            raise ValueError(
                f"--listen: {self.listen} is open to other machines; give --tls-cert-file and "
                "--tls-key-file with --token-file or --client-ca-file, or else --insecure"
            )
