"""Time every feature through every interface, beside its peers, and print Markdown tables.

python benchmarks/run.py                     everything, in about six minutes
python benchmarks/run.py receivers memory    only these sections
python benchmarks/run.py --quick             tiny inputs, to see that it all runs
"""

import argparse
import os
import platform
import sys
import time
from importlib.metadata import version
from pathlib import Path

import commands
import cost
import decoding
import files_and_simulation
import over_grpc
from inputs import FULL, QUICK
from threadpoolctl import threadpool_limits

from unjam_service.allocator import keep_freed_memory

SECTIONS = {
    "cost": cost.cost,
    "receivers": decoding.receivers,
    "jammers": decoding.jammers,
    "rpca": decoding.rpca,
    "passes": decoding.passes,
    "memory": decoding.memory,
    "service": over_grpc.service,
    "commands": commands.commands,
    "files": files_and_simulation.files,
    "simulator": files_and_simulation.simulator,
    "sweep": files_and_simulation.sweep,
}
LIBRARIES = ("numpy", "scipy", "numba", "grpcio", "pyrpca", "scikit-learn")


def hardware():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return (
        f"{models[0] if models else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{platform.system()}; Python {platform.python_version()}, {libraries}."
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--quick", action="store_true", help="its figures mean nothing")
    options = parser.parse_args()
    for name in set(options.sections) - SECTIONS.keys():
        parser.error(f"{name} is no section; use any of {', '.join(SECTIONS)}")
    inputs = QUICK if options.quick else FULL
    keep_freed_memory()  # as the server does, so that the two can be compared
    print(f"{hardware()}\n\n{inputs.describe()}\n")
    with threadpool_limits(1):
        for name in options.sections or SECTIONS:
            start = time.perf_counter()
            SECTIONS[name](inputs)
            print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
