"""A pass through a server, beside the local call, with long chunks and with short ones.

python benchmarks/service_pass.py [--seconds OF_SIGNAL] [--turns COUNT]
"""

import argparse
import time
from collections import deque

import numpy as np
from service_support import ForkedServer, cpu_seconds
from threadpoolctl import threadpool_limits

import unjam
from unjam_client import Client
from unjam_service.allocator import keep_freed_memory


def turn(receive_stream, chunks, link, server):
    """Seconds on the wall, of this process's CPU, and of the server's."""
    start = time.perf_counter(), time.process_time(), cpu_seconds(server.process.pid)
    deque(receive_stream(iter(chunks), link), maxlen=0)
    end = time.perf_counter(), time.process_time(), cpu_seconds(server.process.pid)
    return np.subtract(end, start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    keep_freed_memory()
    threadpool_limits(1)
    recording = unjam.simulate_pass(seconds=options.seconds)
    samples = recording.samples()
    print("chunk   where   times real time   caller's cores   server's cores, at real time")
    with ForkedServer(workers=1) as server, Client(server.address) as client:
        ways = {"local": unjam.receive_stream, "server": client.receive_stream}
        for size in (131_072, 2048):
            chunks = np.split(samples, range(size, len(samples), size))
            turns = [
                [turn(way, chunks, recording.link, server) for way in ways.values()]
                for _ in range(options.turns)
            ]
            medians = np.median(turns, axis=0) / options.seconds
            for name, (wall, own, served) in zip(ways, medians, strict=True):
                print(f"{size:<8}{name:<8}{1 / wall:15.1f}{own:17.2f}{served:17.2f}")


if __name__ == "__main__":
    main()
