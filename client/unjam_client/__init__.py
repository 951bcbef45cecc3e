"""Clients for the unjam service, which return what the local `unjam.receive` does."""

from unjam_client.async_client import AsyncClient
from unjam_client.client import Client
from unjam_client.credentials import Credentials
from unjam_client.errors import (
    AuthenticationError,
    DeadlineExceededError,
    InvalidRequestError,
    OverloadedError,
    ServiceError,
    TooLargeError,
    UnavailableError,
)

__all__ = [
    "AsyncClient",
    "AuthenticationError",
    "Client",
    "Credentials",
    "DeadlineExceededError",
    "InvalidRequestError",
    "OverloadedError",
    "ServiceError",
    "TooLargeError",
    "UnavailableError",
]
