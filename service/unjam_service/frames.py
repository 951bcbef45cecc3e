"""The RPCs that decode frames: Receive and ReceiveMany."""

import asyncio
import logging
import time
from functools import partial

import grpc

from unjam import FrameError
from unjam_api import codec
from unjam_api.transport import MAX_ID_LENGTH
from unjam_api.v1 import receiver_pb2 as pb
from unjam_service.admission import Admission
from unjam_service.calls import Call, check_id, parse
from unjam_service.decoding import SMALL_BYTES, Decoded, FrameRequest, Order
from unjam_service.errors import CallError, as_call_error
from unjam_service.logs import log
from unjam_service.metrics import UNKNOWN_RECEIVER, Metrics
from unjam_service.pool import SMALL_JOBS_A_TURN, Job, Pool, Turn
from unjam_service.streams import Stream

_DEPTH_PER_WORKER = 2  # one turn being taken, and one ready for when that is done
_URGENT_SECONDS = 1.0  # a frame with a shorter timeout is not held back for the rest of a turn


class FrameService:
    """Takes frames from calls to workers, and results back."""

    def __init__(
        self, admission: Admission, pool: Pool, metrics: Metrics, decoder: Turn[Order]
    ) -> None:
        self._decoder = decoder
        self._admission = admission
        self._pool = pool
        self._metrics = metrics

    async def receive(self, call: Call) -> None:
        """Answer one frame, which is admitted before it is read."""
        try:
            ticket = await self._admission.admit_unread(call.client)
        except CallError as refusal:
            self._metrics.count_frame(UNKNOWN_RECEIVER, refusal.code)
            raise
        try:
            await call.invite()
            body = await call.read_single(call.settings.transfer_timeout)
            ticket.resize(len(body))
            order = Order(*self._parse(pb.ReceiveRequest, body))
            del body  # the request may have its own copy
            reply = await self._decode(call, order)
            del order
            if isinstance(reply, CallError):
                raise reply
            ticket.resize(len(reply))
            await call.write(reply)
        finally:
            ticket.release()

    async def receive_many(self, call: Call) -> None:
        """Answer a stream of frames."""
        kept: dict[str, bytes] = {}
        answer, depth = partial(self._answer, call, kept), _DEPTH_PER_WORKER * self._pool.workers
        await Stream(
            call,
            self._admission,
            answer,
            depth,
            places=partial(_places, kept),
            get_added_bytes=partial(_count_bytes, kept),
        ).run()

    async def _answer(self, call: Call, kept: dict[str, bytes], body: bytes) -> bytes:
        try:
            request, lead = self._parse(pb.ReceiveManyRequest, body)
        except FrameError as error:
            kept.clear()  # it may have changed them, and stale settings would give wrong bits
            return _error_reply("", as_call_error(error))
        timeout = request.timeout_seconds
        small = _is_small(kept, len(body)) and not 0 < timeout < _URGENT_SECONDS
        del body
        _share_settings(request.frame, kept)
        reply = await self._decode(call, Order(request, lead), timeout, small=small)
        return _error_reply(request.id, reply) if isinstance(reply, CallError) else reply

    def _parse[Request: FrameRequest](
        self, kind: type[Request], body: bytes
    ) -> tuple[Request, memoryview | None]:
        lead, rest = codec.split_lead(body)
        try:
            return parse(kind, rest), lead
        except FrameError:
            self._metrics.count_frame(UNKNOWN_RECEIVER, grpc.StatusCode.INVALID_ARGUMENT)
            raise

    async def _decode(
        self, call: Call, order: Order, timeout: float = 0, *, small: bool = False
    ) -> bytes | CallError:
        start, request = time.perf_counter(), order.request
        receiver: str = UNKNOWN_RECEIVER
        outcome: Decoded | CallError
        try:
            receiver = codec.decode_receiver(request.options)
            _check_envelope(order, timeout)
            async with asyncio.timeout(timeout or None):
                job = Job(request.id, order, self._decoder, small)
                outcome = await self._pool.run(call.client, job)
        except FrameError as error:
            outcome = as_call_error(error)
        except TimeoutError:
            outcome = CallError(grpc.StatusCode.DEADLINE_EXCEEDED, f"no result in {timeout:g} s")
        except asyncio.CancelledError:
            self._record(call, request.id, receiver, CallError(call.cancellation_code(), ""), start)
            raise
        self._record(call, request.id, receiver, outcome, start)
        return outcome if isinstance(outcome, CallError) else outcome.reply

    def _record(
        self, call: Call, frame_id: str, receiver: str, outcome: Decoded | CallError, start: float
    ) -> None:
        seconds = time.perf_counter() - start
        details: dict[str, object]
        if isinstance(outcome, CallError):
            code, level, details = outcome.code, logging.WARNING, {}
            if code is grpc.StatusCode.INVALID_ARGUMENT:
                details["field"] = str(outcome).partition(":")[0]  # the rest may quote codes
        else:
            code, level = grpc.StatusCode.OK, logging.INFO
            details = {"locked": outcome.reading.locked, "jammed": outcome.reading.jammed}
            self._metrics.frame_time(receiver).observe(seconds)
            self._metrics.observe(outcome.reading)
        self._metrics.count_frame(receiver, code)
        log(
            "frame",
            level,
            id=frame_id[:MAX_ID_LENGTH],
            peer=call.client,
            receiver=receiver,
            outcome=code.name.lower(),
            seconds=round(seconds, 4),
            **details,
        )


def _check_envelope(order: Order, timeout: float) -> None:
    check_id(order.request.id)
    if not timeout >= 0:
        raise FrameError(f"timeout_seconds: is {timeout}; give a positive number, or 0 for none")
    if order.lead is None and not order.request.frame.HasField("samples"):
        raise FrameError("frame.samples: is missing; every request needs a frame with samples")


def _share_settings(frame: pb.Frame, kept: dict[str, bytes]) -> None:
    """Remember the settings that a frame has, and give it those that it lacks.

    They are kept as bytes, since a part of a message keeps the whole of it in memory.
    """
    for name in codec.SETTINGS:
        if frame.HasField(name):
            kept[name] = pb.Frame(**{name: getattr(frame, name)}).SerializeToString()
        elif name in kept:
            frame.MergeFromString(kept[name])


def _count_bytes(kept: dict[str, bytes]) -> int:
    return sum(map(len, kept.values()))


def _is_small(kept: dict[str, bytes], size: int) -> bool:
    """The stream's settings count too, since each request gets a copy of them."""
    return size + _count_bytes(kept) <= SMALL_BYTES


def _places(kept: dict[str, bytes], size: int) -> float:
    return 1 / SMALL_JOBS_A_TURN if _is_small(kept, size) else 1


def _error_reply(frame_id: str, failure: CallError) -> bytes:
    if failure.code is grpc.StatusCode.UNAVAILABLE:
        raise failure  # the server's trouble, not the frame's: the client must resend
    error = pb.Error(code=failure.code.value[0], message=str(failure))
    answer = pb.Answer(id=frame_id[:MAX_ID_LENGTH], error=error)
    return pb.ReceiveManyResponse(answers=[answer]).SerializeToString()
