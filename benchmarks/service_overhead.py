"""The server's CPU for a frame, beside the local call's and that of the barest gRPC server.

python benchmarks/service_overhead.py [--duration SECONDS] [--frame NAME] [--rpc NAME]

The three take short turns on the same frames, so that a machine's changes of pace fall on all
alike. Each figure is a median over the turns, with its quartiles.
"""

import argparse
import asyncio
import multiprocessing
import time
from functools import partial

import grpc
import numpy as np
from service_support import FRAMES, ForkedServer, cpu_seconds, simulations
from threadpoolctl import threadpool_limits

import unjam
from unjam_client import Client
from unjam_service.allocator import keep_freed_memory

FRAMES_A_TURN = {"paper": 4, "small": 32}  # enough to spread the cost of opening a stream


def decode(frame):
    """The local call. Like the server, it starts from arrays that nobody has checked."""
    return unjam.receive(unjam.Frame(frame.samples, frame.codes, frame.taps))


def serve_bare(name, ports):
    """Reads a request, decodes a frame that it already has on a thread, and replies with nothing.

    It has no messages, limits, metrics or log: the floor for any server of this shape.
    """
    frames = [simulation.frame for simulation in simulations(name)]

    async def answer(request, _=None):
        await asyncio.to_thread(decode, frames[request[0]])
        return b""

    async def answer_each(requests, _):
        async for request in requests:
            yield await answer(request)

    async def serve():
        methods = {
            "unary": grpc.unary_unary_rpc_method_handler(answer),
            "stream": grpc.stream_stream_rpc_method_handler(answer_each),
        }
        handler = grpc.method_handlers_generic_handler("Bare", methods)
        options = [("grpc.max_receive_message_length", -1)]
        server = grpc.aio.server(handlers=[handler], options=options)
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        ports.put(port)
        await server.wait_for_termination()

    keep_freed_memory()
    threadpool_limits(1)
    asyncio.run(serve())


def turn_ms(clock, run, items):
    """CPU for each item, and the part of it that the receiver's stages account for."""
    start = clock()
    outcomes = list(run(items))
    spent = clock() - start
    stages = sum(sum(o.timings.values()) for o in outcomes if isinstance(o, unjam.Result))
    return 1e3 * np.array([spent, stages]) / len(items)


def spread(values):
    low, middle, high = np.percentile(values, [25, 50, 75])
    return f"{middle:7.2f}  ({low:.2f} to {high:.2f})"


def compare(sides, seconds):
    for side in sides:
        turn_ms(*side)  # connections, caches and the heap settle
    turns, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        turns.append([turn_ms(*side) for side in sides])
    (local, local_stages), (served, stages), (bare, _) = np.transpose(turns, (1, 2, 0))
    print(f"  local call                  {spread(local)} in {len(turns)} turns")
    print(f"  server, more than that      {spread(served - local)}")
    print(f"    outside the stages        {spread(served - stages - (local - local_stages))}")
    print(f"    inside them               {spread(stages - local_stages)}")
    print(f"  bare server, more than that {spread(bare - local)}", flush=True)


def measure(name, rpcs, seconds):
    pair = [simulation.frame for simulation in simulations(name)]
    order = [number % 2 for number in range(FRAMES_A_TURN[name])]
    frames = [pair[number] for number in order]
    bodies = [bytes([number]) * pair[number].samples.nbytes for number in order]
    with ForkedServer(workers=1) as server, Client(server.address) as client:
        context = multiprocessing.get_context("forkserver")
        ports = context.Queue()
        bare = context.Process(target=serve_bare, args=(name, ports), daemon=True)
        bare.start()
        with grpc.insecure_channel(f"127.0.0.1:{ports.get()}") as channel:
            ways = {
                "unary": (
                    partial(map, client.receive),
                    partial(map, channel.unary_unary("/Bare/unary")),
                ),
                "stream": (
                    client.receive_many,
                    lambda b: channel.stream_stream("/Bare/stream")(iter(b)),
                ),
            }
            for rpc in rpcs:
                print(f"{name} frame, {rpc}: CPU in ms a frame")
                sides = [
                    (time.thread_time, partial(map, decode), frames),
                    (partial(cpu_seconds, server.process.pid), ways[rpc][0], frames),
                    (partial(cpu_seconds, bare.pid), ways[rpc][1], bodies),
                ]
                compare(sides, seconds)
        bare.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, default=30, help="seconds for each table")
    parser.add_argument("--frame", choices=FRAMES, action="append")
    parser.add_argument("--rpc", choices=["unary", "stream"], action="append")
    options = parser.parse_args()
    keep_freed_memory()  # the local call gets the server's allocator settings
    threadpool_limits(1)
    for name in options.frame or FRAMES:
        measure(name, options.rpc or ["unary", "stream"], options.duration)


if __name__ == "__main__":
    main()
