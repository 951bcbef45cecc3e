"""Reading files, making signals, and sweeps."""

from collections import deque
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.io import loadmat
from service_support import ServerProcess
from tables import duration, side_by_side, table

import unjam
from unjam.files.frames import write_frame
from unjam.files.recordings import open_recording
from unjam.files.sigmf_recording import write_sigmf
from unjam_client import Client

SWEPT_FRAMES = {"small": 32, "paper": 12, "ten times": 2}


def _read_recording(path):
    with open_recording(path) as recording:
        deque(recording.chunks, maxlen=0)


def _frame_files(inputs, sent, folder):
    npz, mat = folder / "frame.npz", folder / "frame.mat"
    calls = {
        "write .npz": partial(write_frame, npz, sent.frame),
        "`read_frame`, .npz": partial(unjam.read_frame, npz),
        "`numpy.load`": lambda: dict(np.load(npz)),
        "write .mat": partial(write_frame, mat, sent.frame),
        "`read_frame`, .mat": partial(unjam.read_frame, mat),
        "`scipy.io.loadmat`": partial(loadmat, mat),
    }
    return inputs.durations(calls)


def _recordings(inputs, sent, folder):
    samples = sent.samples()
    parts = samples.view(np.float32) * (127 / abs(samples).max())
    for name, dtype in (("cf32", "<f4"), ("ci16", "<i2"), ("ci8", "i1")):
        parts.astype(dtype).tofile(folder / f"pass.{name}")
    (parts + 128).astype("u1").tofile(folder / "pass.cu8")
    write_sigmf(folder / "pass.sigmf", [samples], sent.link.sample_rate_hz)
    calls = {
        f"`open_recording`, .{name}": partial(_read_recording, folder / f"pass.{name}")
        for name in ("cf32", "ci16", "ci8", "cu8", "sigmf")
    }
    calls["`numpy.fromfile`, .cf32"] = partial(np.fromfile, folder / "pass.cf32", np.complex64)
    return inputs.durations(calls)


def files(inputs):
    with TemporaryDirectory() as folder:
        frames = [_frame_files(inputs, inputs.frame(size), Path(folder)) for size in inputs.frames]
        passes = [_recordings(inputs, sent, Path(folder)) for sent in inputs.passes()]
    note = "From the page cache. `read_frame` also validates, and a write waits for the disk."
    table("Frame files", note, ["call", *inputs.frames], side_by_side(frames))
    note = "Every sample, from the page cache. SigMF's time includes checking its SHA-512."
    table("Recordings", note, ["call", *inputs.pass_names], side_by_side(passes))


def simulator(inputs):
    def cell(size, jammer):
        making, sent = inputs.timed(partial(inputs.frame, size, jammer=jammer))
        decoding, _ = inputs.timed(partial(unjam.receive, sent.frame))
        return f"{duration(making)}, {making / decoding:.2f} x"

    jammers = ("none", "tones", "off_grid", "band")
    rows = ([name, *(cell(size, name) for size in inputs.frames)] for name in jammers)
    note = "Time to make a frame, and as a multiple of `auto`'s time to decode it."
    table("Simulator", note, ["jammer", *inputs.frames], rows)


def sweep(inputs):
    def column(size):
        _, bit_count, user_count = inputs.frames[size]
        count = SWEPT_FRAMES[size]
        bits = count * bit_count * user_count
        run = partial(unjam.sweep, {}, errors=None, max_bits=bits, **inputs.settings(size))
        calls = {
            "a loop of `simulate` and `receive`": lambda: [
                unjam.receive(unjam.simulate(seed, **inputs.settings(size)).frame).locked
                for seed in range(count)
            ],
            "`sweep`, one process": partial(run, workers=1),
            "`sweep`, two processes": partial(run, workers=2),
            "`sweep`, a server with one worker": partial(run, receive_many=client.receive_many),
        }
        return inputs.durations(calls, per=count)

    unjam.sweep({}, errors=None, max_bits=20_000, workers=2, **inputs.settings("small"))
    with ServerProcess(workers=1) as server, Client(server.address) as client:
        columns = [column(size) for size in inputs.frames]
    note = "Time for each frame, made and decoded, once the processes have started."
    table("Sweeps", note, ["how", *inputs.frames], side_by_side(columns))
