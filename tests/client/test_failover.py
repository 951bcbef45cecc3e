"""Two servers under load, one of which is stopped, killed and brought back."""

import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from signal import SIGKILL, SIGTERM

from server_process import PATIENCE, ForkedServer, wait_until

import unjam
from unjam_client import Client


def decoded(server):
    return server.metric("unjam_frames_total", outcome="ok")


def test_no_frame_is_lost_or_repeated_and_the_load_evens_out(server, small_frames):
    stop, flowing = threading.Event(), threading.Event()

    def supply(sent):
        for simulation in itertools.cycle(small_frames):
            flowing.wait()
            if stop.is_set():
                return
            sent.append(simulation.bits.tobytes())
            yield simulation.frame

    def load(receive_all):
        sent = []
        return sent, [result.bits.tobytes() for result in receive_all(supply(sent))]

    def share_of(other):
        """Its part of 80 frames, counted from when it has its first."""
        flowing.set()
        wait_until(lambda: decoded(other) >= 10)
        before = decoded(other), decoded(server)
        wait_until(lambda: decoded(other) + decoded(server) >= sum(before) + 80)
        own, rest = decoded(other) - before[0], decoded(server) - before[1]
        return own / (own + rest)

    with ExitStack() as stack:
        other = stack.enter_context(ForkedServer(workers=1))
        client = stack.enter_context(Client([server.address, other.address]))
        threads = stack.enter_context(ThreadPoolExecutor())
        stack.callback(flowing.set)
        stack.callback(stop.set)
        loads = [
            threads.submit(load, client.receive_many),
            threads.submit(load, lambda frames: map(client.receive, frames)),
        ]
        for end, status in ((SIGTERM, 0), (SIGKILL, -SIGKILL)):
            assert 0.3 < share_of(other) < 0.7
            os.kill(other.process.pid, end)
            assert other.process.wait(PATIENCE) == status
            flowing.clear()  # spare the CPU for the restart
            other = stack.enter_context(ForkedServer(workers=1, listen=other.address))
        assert 0.3 < share_of(other) < 0.7
        stop.set()
        for sent, received in (future.result() for future in loads):
            assert sent
            assert received == sent


def test_a_pass_outlives_a_rollout_and_a_crash(server, short_pass):
    (recording, samples), allowed = short_pass, threading.Semaphore(0)

    def radio():
        for piece in samples.reshape(15, -1):
            allowed.acquire()
            yield piece

    with ExitStack() as stack:
        starting = [ForkedServer(workers=1) for _ in range(2)]
        stopped, killed = (stack.enter_context(process) for process in starting)
        client = stack.enter_context(Client([stopped.address, killed.address, server.address]))
        stream, blocks = client.receive_stream(radio(), recording.link), []
        for current, end, status in ((stopped, SIGTERM, 0), (killed, SIGKILL, -SIGKILL)):
            allowed.release(5)
            blocks.append(next(stream))
            while current.metric("unjam_chips_total") == 0:
                blocks.append(next(stream))
            os.kill(current.process.pid, end)
            assert current.process.wait(PATIENCE) == status
        allowed.release(5)
        blocks += stream

    local = unjam.receive_stream([samples], recording.link)
    for block, expected in zip(blocks, local, strict=True):
        assert abs(block.first_sample - expected.first_sample) <= 3
        assert (block.bits == recording.bits_of(expected)).all()
        assert block.locked
        assert not block.discontinuity
