"""Why a call failed, as types that a caller can catch."""

import grpc

from unjam import FrameError
from unjam_api.transport import RETRY_TRAILER

_CODES = {code.value[0]: code for code in grpc.StatusCode}
# What gRPC puts in place of a call's status if a write meets its end: grpc/grpc#36066.
_FAILED_WRITE = "Internal error from Core"


class ServiceError(OSError):
    """A call or a frame failed. `code` is its gRPC status."""

    code = grpc.StatusCode.UNKNOWN


class InvalidRequestError(ServiceError, FrameError):
    """The frame or its options are wrong. It is a `FrameError`, as in the local call."""

    code = grpc.StatusCode.INVALID_ARGUMENT


class TooLargeError(InvalidRequestError):
    """The request is over the server's size limit."""

    code = grpc.StatusCode.RESOURCE_EXHAUSTED


class AuthenticationError(ServiceError):
    """The token is missing or wrong."""

    code = grpc.StatusCode.UNAUTHENTICATED


class OverloadedError(ServiceError):
    """The server is full, and asks to be tried again in `retry_after` seconds."""

    code = grpc.StatusCode.RESOURCE_EXHAUSTED
    retry_after = 0.0


class UnavailableError(ServiceError, ConnectionError):
    """No server could be reached, or it went away. A failed TLS handshake looks like this too."""

    code = grpc.StatusCode.UNAVAILABLE


class DeadlineExceededError(ServiceError, TimeoutError):
    """There was no result within the timeout."""

    code = grpc.StatusCode.DEADLINE_EXCEEDED


_KINDS = {
    kind.code: kind for kind in (InvalidRequestError, AuthenticationError, DeadlineExceededError)
}


def from_status(number: int, message: str) -> ServiceError:
    """The error for a status code's number."""
    code = _CODES.get(number, grpc.StatusCode.UNKNOWN)
    error = _KINDS.get(code, ServiceError)(message)
    error.code = code
    return error


def from_rpc(failure: grpc.aio.AioRpcError, server: object) -> ServiceError:
    """The error for a failed call to `server`."""
    code, message = failure.code(), failure.details() or failure.code().name
    # We never see our own cancellations here: CANCELLED is a server that dropped the call.
    if code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED) or message == _FAILED_WRITE:
        return UnavailableError(f"{server} is unavailable: {message}")
    if code is not grpc.StatusCode.RESOURCE_EXHAUSTED:
        return from_status(code.value[0], message)
    delay = (failure.trailing_metadata() or grpc.aio.Metadata()).get(RETRY_TRAILER)
    if delay is None:
        return TooLargeError(f"request: {message}; split the frame, or send it as ci16")
    error = OverloadedError(message)
    error.retry_after = int(delay) / 1000
    return error
