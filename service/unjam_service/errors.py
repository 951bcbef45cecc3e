"""The one way that a call or a frame fails."""

from collections.abc import Callable
from typing import Any

import grpc

from unjam import FrameError
from unjam_service.logs import log_fault


class CallError(Exception):
    """A status to send. With `retry_after`, in seconds, the client is told to try again."""

    def __init__(self, code: grpc.StatusCode, message: str, retry_after: float | None = None):
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after

    def __reduce__(self) -> tuple[Any, ...]:
        return CallError, (self.code, str(self), self.retry_after)


def attempt[*Arguments, Value](
    name: str, work: Callable[[*Arguments], Value], *arguments: *Arguments
) -> Value | CallError:
    """What `work` returns, or its failure, without the traceback that would keep its arrays."""
    try:
        return work(*arguments)
    except Exception as error:
        return as_call_error(error, id=name).with_traceback(None)


def as_call_error(error: Exception, **log_fields: object) -> CallError:
    """The status for an exception. One that nobody meant to raise is logged as a fault."""
    if isinstance(error, CallError):
        return error
    if isinstance(error, FrameError):
        return CallError(grpc.StatusCode.INVALID_ARGUMENT, str(error))
    log_fault(error, **log_fields)
    return CallError(grpc.StatusCode.INTERNAL, f"{type(error).__name__} in the server; see its log")
