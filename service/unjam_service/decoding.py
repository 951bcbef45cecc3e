"""A turn's requests in, their replies out."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import unjam
from unjam_api import codec
from unjam_api.v1 import receiver_pb2 as pb
from unjam_service.errors import CallError, attempt
from unjam_service.metrics import Reading
from unjam_service.pool import Checkpoint, Deliver, Job

type FrameRequest = pb.ReceiveRequest | pb.ReceiveManyRequest
type Outcomes = list[Decoded | CallError]

SMALL_BYTES = 256 << 10
_TURN_SECONDS = 0.1  # after this long no frame is started, and no result is held back


@dataclass
class Order:
    """A request, and its samples if `codec.split_lead` took them out."""

    request: FrameRequest
    lead: memoryview | None

    def take_samples(self) -> memoryview:
        """The samples, which from now on are not in the request."""
        if data := self.request.frame.samples.data:
            self.request.frame.samples.ClearField("data")
            self.lead = memoryview(data)
        return self.lead or memoryview(b"")


class Decoded(NamedTuple):
    """The response that goes with a request, and what it adds to the metrics."""

    reply: bytes
    reading: Reading


def decode_here(jobs: Sequence[Job[Order]], deliver: Deliver) -> Outcomes:
    """Take a turn on the worker's own thread."""
    return decode_orders([job.item for job in jobs], lambda n: jobs[n].checkpoint(), deliver)


def decode_orders(
    orders: Sequence[Order], checkpoint: Callable[[int], None], deliver: Deliver
) -> Outcomes:
    """A `pool.Turn`, in which `checkpoint` is given the number of an order.

    Each step is done for several frames in a row, while its code is in the processor's caches.
    """
    end = time.perf_counter() + _TURN_SECONDS
    frames = [attempt(o.request.id, codec.decode_frame, o.request.frame, o.lead) for o in orders]
    held: list[tuple[FrameRequest, unjam.Result | CallError]] = []

    def release() -> Outcomes:
        outcomes = [attempt(request.id, _encode, request, result) for request, result in held]
        held.clear()
        return outcomes

    def between_iterations(number: int) -> None:
        checkpoint(number)
        if held and time.perf_counter() > end:
            deliver(release())

    for number, (order, frame) in enumerate(zip(orders, frames, strict=True)):
        request, check = order.request, partial(between_iterations, number)
        held.append((request, attempt(request.id, _receive, request, frame, check)))
        if time.perf_counter() > end:
            break
    return release()


def _receive(
    request: FrameRequest, frame: unjam.Frame | CallError, checkpoint: Checkpoint
) -> unjam.Result | CallError:
    if isinstance(frame, CallError):
        return frame
    receiver = codec.decode_receiver(request.options)
    options = codec.decode_options(request.options)
    return unjam.receive(frame, receiver, checkpoint=checkpoint, **options)


def _encode(request: FrameRequest, result: unjam.Result | CallError) -> Decoded | CallError:
    if isinstance(result, CallError):
        return result
    modulation = codec.decode_modulation(request.frame)
    message = codec.encode_result(result, modulation, keep_llrs=request.options.keep_llrs)
    reply: pb.ReceiveResponse | pb.ReceiveManyResponse
    if isinstance(request, pb.ReceiveRequest):
        reply = pb.ReceiveResponse(id=request.id, result=message)
    else:
        reply = pb.ReceiveManyResponse()
        reply.answers.add(id=request.id, result=message)
    chip_count = request.frame.chips_per_bit * request.frame.bit_count
    return Decoded(reply.SerializeToString(), Reading.of(result, chip_count))
