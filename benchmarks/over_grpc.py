"""The same frames and passes locally, through a server, and through a bare echo, on loopback."""

import subprocess
import sys
from contextlib import contextmanager

import echo
import grpc
from service_support import ServerProcess
from tables import duration, side_by_side, table

import unjam
from unjam_client import Client

FRAMES_A_STREAM = {"small": 64, "paper": 12, "ten times": 3}


@contextmanager
def _echo_channel():
    with subprocess.Popen([sys.executable, echo.__file__], stdout=subprocess.PIPE) as process:
        try:
            with grpc.insecure_channel(f"127.0.0.1:{int(process.stdout.readline())}") as channel:
                yield channel
        finally:
            process.kill()


def _frame_column(inputs, size, client, channel):
    frame, count = inputs.frame(size).frame, FRAMES_A_STREAM[size]
    body = frame.chips.tobytes()
    unary, stream = channel.unary_unary("/Echo/unary"), channel.stream_stream("/Echo/stream")
    client.receive(frame), unary(body)  # connections and buffers are made once
    ways = {
        "`unjam.receive`": (lambda: unjam.receive(frame), 1),
        "`Client.receive`": (lambda: client.receive(frame), 1),
        "`Client.receive_many`": (lambda: list(client.receive_many([frame] * count)), count),
        "bare gRPC, unary": (lambda: unary(body), 1),
        "bare gRPC, stream": (lambda: list(stream(iter([body] * count))), count),
    }
    return {name: duration(inputs.timed(call)[0] / n) for name, (call, n) in ways.items()}


def _pass_column(inputs, sent, client, channel):
    chunks, stream = list(sent.chunks()), channel.stream_stream("/Echo/stream")
    ways = {
        "`unjam.receive_stream`": lambda: list(unjam.receive_stream(chunks, sent.link)),
        "`Client.receive_stream`": lambda: list(client.receive_stream(chunks, sent.link)),
        "bare gRPC, stream": lambda: list(stream(chunk.tobytes() for chunk in chunks)),
    }
    return inputs.durations(ways)


def service(inputs):
    with (
        ServerProcess(workers=1) as server,
        Client(server.address) as client,
        _echo_channel() as channel,
    ):
        frames = [_frame_column(inputs, size, client, channel) for size in inputs.frames]
        passes = [_pass_column(inputs, sent, client, channel) for sent in inputs.passes()]
    note = (
        "Time for each frame, with one worker on loopback. Client and server are two processes. "
        "The bare server takes the same bytes and answers with none."
    )
    table("Frames over gRPC", note, ["interface", *inputs.frames], side_by_side(frames))
    note = "Time for a whole pass, sent as fast as it is taken."
    table("Passes over gRPC", note, ["interface", *inputs.pass_names], side_by_side(passes))
