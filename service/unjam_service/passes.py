"""The RPC that decodes raw IQ: ReceiveStream."""

import time
from collections.abc import Callable
from functools import partial

from unjam import FrameError
from unjam_api.transport import MIB
from unjam_api.v1 import receiver_pb2 as pb
from unjam_service.admission import Admission
from unjam_service.calls import Call, check_id, parse
from unjam_service.errors import CallError
from unjam_service.logs import log
from unjam_service.metrics import Metrics
from unjam_service.pass_decoder import PassDecoder
from unjam_service.pool import Checkpoint, Pool
from unjam_service.streams import Stream

_START_FIRST = "start: must be the first request, and come only once"
_WIDENING = 4  # ci8 to cf32: a pass may hold as much as the largest frame does


async def receive_stream(admission: Admission, pool: Pool, metrics: Metrics, call: Call) -> None:
    """Answer a pass, or the part of one that this call carries."""
    one_pass, began = _Pass(call, pool, metrics), time.perf_counter()
    try:
        await Stream(call, admission, one_pass.answer, 1, one_pass.conclude).run()
    finally:
        decoder, one_pass.decoder = one_pass.decoder, None  # a traceback may outlive the call
        if decoder:
            log(
                "pass",
                id=one_pass.name,
                peer=call.client,
                blocks=decoder.block_count,
                locked_blocks=decoder.locked_count,
                finished=one_pass.finished,
                seconds=round(time.perf_counter() - began, 4),
            )


class _Pass:
    def __init__(self, call: Call, pool: Pool, metrics: Metrics) -> None:
        self._call, self._pool, self._metrics = call, pool, metrics
        self.name = ""
        self.decoder: PassDecoder | None = None
        self.finished = False

    async def answer(self, body: bytes) -> bytes:
        request, decoder = parse(pb.ReceiveStreamRequest, body), self.decoder
        del body
        if request.HasField("start") and not decoder:
            return await self._start(request.start)
        if request.HasField("start") or not decoder:
            raise FrameError(_START_FIRST)
        if not request.chunk.HasField("samples"):
            raise FrameError("chunk.samples: is missing; every request after start needs samples")
        for part in await self._run(lambda _: decoder.parts(request.chunk)):
            await self._call.write(await self._run(partial(decoder.feed, *part)))
        return b""

    async def conclude(self) -> bytes:
        if not self.decoder:
            raise FrameError(_START_FIRST)
        reply = await self._run(self.decoder.finish)
        self.finished = True
        return reply

    async def _start(self, start: pb.Start) -> bytes:
        check_id(start.id)
        if not start.HasField("link"):
            raise FrameError("start.link: is missing; say what was sent, and how it was sampled")
        self.name, most_bytes = start.id, _WIDENING * self._call.settings.max_message_mib * MIB
        self.decoder = await self._run(lambda _: PassDecoder(start, most_bytes, self._metrics))
        return self.decoder.reply([])

    async def _run[Value](self, work: Callable[[Checkpoint], Value]) -> Value:
        outcome = await self._pool.call(self._call.client, self.name, work)
        if isinstance(outcome, CallError):
            raise outcome
        return outcome
