"""The server under load, on loopback.

python benchmarks/service_load.py overload   ten times its capacity: goodput, health and memory
python benchmarks/service_load.py memory     resident memory over 5,000 frames
python benchmarks/service_load.py scaling    two workers against one
"""

import argparse
import asyncio
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import grpc
import numpy as np
from grpc_health.v1 import health_pb2, health_pb2_grpc
from service_support import (
    FRAMES,
    ForkedServer,
    ServerProcess,
    children,
    load,
    resident_mib,
    simulations,
)

from unjam_client.load import LoadPlan, run_load
from unjam_service.allocator import keep_freed_memory

TURN_SECONDS = 1.5
MEMORY_TURNS = 16


def probe_health(address, seconds):
    """The milliseconds that each health check took."""
    times, end = [], time.monotonic() + seconds
    with grpc.insecure_channel(address) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check
        while (start := time.monotonic()) < end:
            check(health_pb2.HealthCheckRequest(), timeout=10)
            times.append(1e3 * (time.monotonic() - start))
            time.sleep(0.1)
    return times


def peak_mib(server):
    """Now, plus how far each process is below its own peak: never less than the true peak."""
    pid = server.process.pid
    statuses = [Path(f"/proc/{each}/status").read_text() for each in (pid, *children(pid))]
    peak, now = (
        sum(int(status.partition(name)[2].split()[0]) for status in statuses)
        for name in ("VmHWM:", "VmRSS:")
    )
    return resident_mib(server) + (peak - now) / 1024


def overload(frames, options):
    """Capacity is measured both before and after, in case the machine changes pace."""
    seconds = options.duration or 60
    # The probe has a process of its own, so that it does not wait for the generator's GIL.
    prober = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with prober, ServerProcess(workers=1) as server:
        prober.submit(probe_health, server.address, 0.1).result()
        idle = resident_mib(server)
        before = load(server, frames, duration=seconds / 4).frames_per_second
        probes = prober.submit(probe_health, server.address, seconds)
        decoding, generator = server.metric("unjam_stage_seconds_sum"), time.process_time()
        report = load(
            server, frames, duration=seconds, rate=10 * before, connections=options.connections
        )
        decoding = (server.metric("unjam_stage_seconds_sum") - decoding) / report.seconds
        generator = (time.process_time() - generator) / report.seconds
        health = probes.result()
        after = load(server, frames, duration=seconds / 4).frames_per_second
        capacity = (before + after) / 2
        print(f"capacity   {before:.1f} frames/s on one worker before, and {after:.1f} after")
        print(f"offered    {report.sent / seconds:.1f} frames/s, with {report.unsent} not sent")
        print(f"goodput    {report.frames_per_second / capacity:.1%} of capacity")
        print(f"worker     decoding {decoding:.1%} of the time; generator {generator:.2f} CPU")
        print(f"outcomes   {report.decoded} decoded at BER {report.ber:.2g}, and {report.errors}")
        print(f"latency    p99 {report.latency_ms['p99']:.0f} ms")
        print(f"health     median {np.median(health):.1f} ms, worst {max(health):.1f} ms")
        print(f"memory     {idle:.0f} MiB idle, {peak_mib(server):.0f} MiB at the peak")


def memory(frames, options):
    """Unary calls and streams by turns. Each turn is a connection, and gRPC frees those late."""
    seconds, count = (options.duration or 600) / MEMORY_TURNS, 0
    with ServerProcess(workers=2) as server:
        for turn in range(MEMORY_TURNS):
            count += load(server, frames, duration=seconds, stream=bool(turn % 2)).decoded
            print(f"{count:6} frames  {resident_mib(server):7.1f} MiB", flush=True)
            if count >= options.count:
                break


def scaling(frames, options):
    """Short turns, compared by their medians. Two servers show what the machine allows.

    Where the generator shares the workers' cores, its CPU is given back in the second figure.
    """
    cores, turns = len(os.sched_getaffinity(0)), []

    def rates(workers, *servers):
        start, plan = time.process_time(), LoadPlan(duration=TURN_SECONDS, stream=True)
        report = asyncio.run(run_load([server.address for server in servers], frames, plan))
        generator = (time.process_time() - start) / report.seconds
        share = min(1, (cores - generator) / workers)
        return report.frames_per_second, report.frames_per_second / share

    with ExitStack() as stack:
        one, other, both = (stack.enter_context(ForkedServer(workers=n)) for n in (1, 1, 2))
        for server in (one, other, both):
            load(server, frames, duration=0.1)
        end = time.monotonic() + (options.duration or 60)
        while time.monotonic() < end:
            turns.append([rates(1, one), rates(2, both), rates(2, one, other)])
    single, threads, processes = np.transpose(turns, (1, 0, 2))
    print(f"one worker   {np.median(single[:, 0]):.1f} frames/s, over {len(turns)} turns")
    for name, double in (("two workers", threads), ("two servers", processes)):
        raw, allowed = np.median(double / single, axis=0)
        print(f"{name}  {raw:.2f} times that, or {allowed:.2f} allowing for the generator")


def main():
    benchmarks = {run.__name__: run for run in (overload, memory, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--frame", choices=FRAMES, default="paper")
    parser.add_argument("--duration", type=float, help="seconds; for memory, at the most")
    parser.add_argument("--count", type=int, default=5000, help="frames, for memory")
    parser.add_argument("--connections", type=int, default=1, help="clients, for overload")
    options = parser.parse_args()
    keep_freed_memory()
    benchmarks[options.benchmark](simulations(options.frame), options)


if __name__ == "__main__":
    main()
