"""The options of every command that can call a server.

@with_connection
def command(file: Path, connection: Connection) -> None:
    if connection.server:
        with connection.client() as client: ...
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unjam_cli.option_groups import option_group

if TYPE_CHECKING:
    from unjam_client import Client, Credentials

DEFAULT_SERVER = "127.0.0.1:50051"


def _option(name: str, text: str, metavar: str | None = None) -> Any:
    variable = "UNJAM_CLIENT_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", help=text, metavar=metavar, envvar=variable)


@dataclass(frozen=True)
class Connection:
    """Where the servers are, and how to prove who is who."""

    server: Annotated[
        list[str] | None,
        _option("server", "A server, or a DNS name for several. Repeat for more.", "HOST:PORT"),
    ] = None
    tls: Annotated[bool, _option("tls", "Use TLS, trusting the public authorities.")] = False
    ca_file: Annotated[
        Path | None, _option("ca-file", "Use TLS, trusting this PEM certificate.", "FILE")
    ] = None
    server_name: Annotated[
        str | None,
        _option("server-name", "The name in the server's certificate, if not its host.", "NAME"),
    ] = None
    token_file: Annotated[Path | None, _option("token-file", "A bearer token.", "FILE")] = None
    cert_file: Annotated[
        Path | None, _option("cert-file", "A PEM certificate for mutual TLS.", "FILE")
    ] = None
    key_file: Annotated[Path | None, _option("key-file", "Its PEM private key.", "FILE")] = None

    @property
    def addresses(self) -> list[str]:
        """The servers that were named, or the one that `unjam serve` starts by default."""
        return self.server or [DEFAULT_SERVER]

    def credentials(self) -> Credentials:
        """The same choices, as the client takes them."""
        from unjam_client import Credentials

        return Credentials(**{key: value for key, value in vars(self).items() if key != "server"})

    def client(self) -> Client:
        """A client for `addresses`, to use in a `with` statement."""
        from unjam_client import Client

        return Client(self.addresses, self.credentials())


with_connection = option_group("connection", Connection)
