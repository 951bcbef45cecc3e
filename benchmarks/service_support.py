"""What the service's benchmarks share: frames, a server process and the load generator."""

import asyncio
import ctypes
import sys
import time
from pathlib import Path

import unjam
from unjam_client.load import LoadPlan, run_load

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))

from server_process import ForkedServer, ServerProcess, children

__all__ = [
    "FRAMES",
    "ForkedServer",
    "ServerProcess",
    "children",
    "cpu_seconds",
    "load",
    "resident_mib",
    "simulations",
]

FRAMES = {
    "paper": {},
    "small": {"chips_per_bit": 128, "bit_count": 100, "user_count": 4, "rank": 1},
}


def simulations(name):
    return [unjam.simulate(seed, **FRAMES[name]) for seed in range(2)]


def load(server, frames, **plan):
    return asyncio.run(run_load([server.address], frames, LoadPlan(**plan)))


def resident_mib(server):
    return server.metric("unjam_process_resident_memory_bytes") / 2**20


def cpu_seconds(pid):
    """Of a process and its children. A scrape of metrics would cost as much as a small frame."""
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return time.clock_gettime(clock.value) + sum(map(cpu_seconds, children(pid)))
