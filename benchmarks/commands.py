"""The `unjam` command as a user meets it: a new process each time, start-up included."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from inputs import SEED
from service_support import ServerProcess
from tables import duration, side_by_side, table

from unjam_cli.main import app
from unjam_cli.option_groups import flag

UNJAM = Path(sys.executable).with_name("unjam")


def commands(inputs):
    # An installed copy has its bytecode, so a checkout must be allowed to write its own.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "OPENBLAS_NUM_THREADS": "1"}

    def timed(*words):
        run = partial(subprocess.run, words, cwd=folder, env=environment, check=True)
        return duration(inputs.timed(partial(run, stdout=subprocess.DEVNULL))[0])

    def column(settings, file, reading):
        options = [f"{flag(name)}={value}" for name, value in settings.items()]
        decode = (UNJAM, "decode", file, *reading, "-o", "result.npz")
        return {
            "`unjam simulate`": timed(UNJAM, "simulate", f"--seed={SEED}", *options, "-o", file),
            "`unjam decode`": timed(*decode),
            "`unjam decode --server`": timed(*decode, "--server", server.address),
        }

    with TemporaryDirectory() as folder, ServerProcess(workers=1) as server:
        names = [command.callback.__name__ for command in app.registered_commands]
        starts = {
            "`unjam --help`": (UNJAM, "--help"),
            **{f"`unjam {name} --help`": (UNJAM, name, "--help") for name in names},
            "`import unjam`": (sys.executable, "-c", "import unjam"),
            "`import numba, scipy.fft`": (sys.executable, "-c", "import numba, scipy.fft"),
            "`unjam demo`": (UNJAM, "demo"),
        }
        rows = ([name, timed(*words)] for name, words in starts.items())
        table("Start-up", "From a process's start to its exit.", ["command", "time"], rows)

        frames = [column(inputs.settings(size), "frame.npz", []) for size in inputs.frames]
        note = "Start-up, reading and writing included."
        table("Commands on a frame", note, ["command", *inputs.frames], side_by_side(frames))

        link = ["--link", "pass.toml"]
        passes = [column({"seconds": s}, "pass.sigmf-meta", link) for s in inputs.pass_seconds]
        table("Commands on a pass", note, ["command", *inputs.pass_names], side_by_side(passes))
