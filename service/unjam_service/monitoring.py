"""/metrics, /healthz and /readyz over plain HTTP, which is all that a kubelet's probes speak."""

import asyncio
import socket
import threading
from collections.abc import Callable
from http import HTTPStatus
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CollectorRegistry, MetricsHandler

from unjam_api.transport import Address

_PATIENCE_SECONDS = 5.0
_STOP_POLL_SECONDS = 0.1


class Monitoring(ThreadingTCPServer):
    """Answers from threads of its own, so a busy event loop does not delay a scrape."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, address: Address, registry: CollectorRegistry, ready: Callable[[], bool]):
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        self.probes = {"/healthz": self._loop_runs, "/readyz": ready}
        self._loop = asyncio.get_running_loop()
        super().__init__((address.host, address.port), _Handler.factory(registry))
        self.address = Address(address.host, self.server_address[1])
        threading.Thread(target=self.serve_forever, args=(_STOP_POLL_SECONDS,), daemon=True).start()

    def close(self) -> None:
        """Stop answering and free the port."""
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A scraper that hangs up early is no news."""

    def _loop_runs(self) -> bool:
        answered = threading.Event()
        self._loop.call_soon_threadsafe(answered.set)
        return answered.wait(_PATIENCE_SECONDS)


class _Handler(MetricsHandler):
    server: Monitoring
    timeout = _PATIENCE_SECONDS

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            super().do_GET()
            return
        status = HTTPStatus.NOT_FOUND
        if probe := self.server.probes.get(path):
            status = HTTPStatus.OK if probe() else HTTPStatus.SERVICE_UNAVAILABLE
        self.send_response(status)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(f"{status.phrase}\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass
