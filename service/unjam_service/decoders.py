"""Processes that decode frames, each for a worker that waits for it.

A frame is thousands of short NumPy calls. On threads they queue for the interpreter's lock, with
each other and with the event loop, so a server that has its process to itself forks decoders.
"""

import mmap
import os
import queue
import select
import signal
from collections.abc import Sequence
from multiprocessing.connection import Connection, Pipe

import grpc

from unjam_api.v1 import receiver_pb2 as pb
from unjam_service.decoding import SMALL_BYTES, FrameRequest, Order, Outcomes, decode_orders
from unjam_service.errors import CallError
from unjam_service.pool import SMALL_JOBS_A_TURN, Deliver, Job

_ALIGNMENT = 64  # shared memory has a byte for each job, set to abandon it, and then the samples
_KINDS: tuple[type[FrameRequest], ...] = (pb.ReceiveRequest, pb.ReceiveManyRequest)
_CHECK_MS = 100  # how soon a decoder hears that a frame was cancelled


class Decoders:
    """Forked processes, which share the libraries' pages. Make them before any thread or gRPC."""

    def __init__(self, count: int, most_bytes: int) -> None:
        self._all: list[_Decoder] = []
        self._free: queue.SimpleQueue[_Decoder] = queue.SimpleQueue()
        for _ in range(count):
            self._all.append(_Decoder(most_bytes, self._all))
            self._free.put(self._all[-1])
        self.pids = [decoder.pid for decoder in self._all]

    def decode(self, jobs: Sequence[Job[Order]], deliver: Deliver) -> Outcomes:
        """What `decode_here` does, in a free decoder."""
        decoder = self._free.get()
        try:
            return decoder.decode(jobs, deliver)
        except EOFError, OSError:
            raise CallError(grpc.StatusCode.UNAVAILABLE, "the server lost a decoder") from None
        finally:
            self._free.put(decoder)

    def any_lost(self) -> bool:
        """Whether one has died, as by the kernel's hand when memory ran out."""
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return any(os.waitid(os.P_PID, pid, flags) for pid in self.pids)

    def close(self) -> None:
        """End them, at work or not."""
        while self.pids:
            pid = self.pids.pop()
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


class _Decoder:
    def __init__(self, most_bytes: int, earlier: Sequence[_Decoder]) -> None:
        size = SMALL_JOBS_A_TURN * (_ALIGNMENT + SMALL_BYTES) + most_bytes
        self._shared = memoryview(mmap.mmap(-1, size))  # costs only what is used
        self._pipe, far_end = Pipe()
        server = os.getpid()
        self.pid = os.fork()
        if not self.pid:
            try:
                for decoder in (self, *earlier):
                    decoder._pipe.close()  # or the server's end would not close with the server
                _serve(far_end, self._shared.toreadonly(), server)
            finally:
                os._exit(0)
        far_end.close()
        self._answered = select.poll()
        self._answered.register(self._pipe, select.POLLIN)

    def decode(self, jobs: Sequence[Job[Order]], deliver: Deliver) -> Outcomes:
        self._send([job.item for job in jobs])
        try:
            while True:
                self._shared[: len(jobs)] = bytes(job.abandoned for job in jobs)
                if self._answered.poll(_CHECK_MS):
                    answer: tuple[Outcomes, bool] = self._pipe.recv()
                    outcomes, last = answer
                    if last:
                        return outcomes
                    deliver(outcomes)
        except BaseException:
            self._pipe.close()  # late answers must never pass for those of the next turn
            raise

    def _send(self, orders: Sequence[Order]) -> None:
        requests, end = [], _ALIGNMENT
        for order in orders:
            start = end + -end % _ALIGNMENT
            samples = order.take_samples()
            end = start + len(samples)
            self._shared[start:end] = samples
            kind = _KINDS.index(type(order.request))
            requests.append((kind, order.request.SerializeToString(), start, end))
        self._shared[: len(orders)] = bytes(len(orders))
        self._pipe.send(requests)


def _serve(pipe: Connection, shared: memoryview, server: int) -> None:
    """Answer the server until the pipe closes, which raises."""
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # they may go to the whole group, which must drain

    def checkpoint(number: int) -> None:
        if shared[number] or os.getppid() != server:
            raise CallError(grpc.StatusCode.CANCELLED, "nobody waits for the result")

    def answer(outcomes: Sequence[object], last: bool = False) -> None:
        pipe.send((outcomes, last))

    while True:
        orders = [
            Order(_KINDS[kind].FromString(body), shared[start:end])
            for kind, body, start, end in pipe.recv()
        ]
        answer(decode_orders(orders, checkpoint, answer), last=True)
