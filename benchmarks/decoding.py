"""The library's receivers and its robust PCA: time, errors and memory."""

import tracemalloc
from functools import partial

import numpy as np
import peers
import stream
from inputs import SEED
from pyrpca import rpca_pcp_ialm
from tables import ber, duration, side_by_side, table

import unjam
from unjam.result import RECEIVERS

JAMMERS = {
    "none": {"jammer": "none"},
    "tones, rank 1": {"rank": 1},
    "tones, rank 100": {"rank": 100},
    "tones, a hop every bit": {"rank": 1000},
    "tones off the grid": {"jammer": "off_grid"},
    "sweep": {"jammer": "sweep"},
    "pulses": {"jammer": "pulses"},
    "band of noise": {"jammer": "band"},
    "replayed noise": {"jammer": "replay"},
    "tones and pulses": {"jammer": "tones+pulses"},
}


def _cells(inputs, sent, receivers, left_out=()):
    """The time and the error rate of some receivers, and of the peers, on one frame."""
    calls = {
        f"`{name}`": lambda name=name: unjam.receive(sent.frame, name).bits for name in receivers
    }
    for name, variants in peers.variants(sent.frame).items():
        if name in left_out:
            continue
        errors = [(call() != sent.bits).sum() for call in variants] if len(variants) > 1 else [0]
        calls[name] = variants[np.argmin(errors)]
    timings = {name: inputs.timed(call) for name, call in calls.items()}
    return {name: f"{duration(t)}, {ber(bits, sent.bits)}" for name, (t, bits) in timings.items()}


def receivers(inputs):
    columns = [_cells(inputs, inputs.frame(size), RECEIVERS) for size in inputs.frames]
    note = f"Time and bit error rate for one frame. {peers.FAIRNESS}"
    table("Receivers", note, ["receiver", *inputs.frames], side_by_side(columns))


def jammers(inputs):
    rows = {
        name: _cells(inputs, inputs.frame("paper", **changes), ["auto", "type2"], [peers.PIPELINE])
        for name, changes in JAMMERS.items()
    }
    note = (
        "Time and bit error rate for one frame of the paper's size, with the peers as above. "
        f"`type2` stands for {peers.PIPELINE}, which is the same method."
    )
    header = ["jammer", *rows["none"]]
    table("Jammers", note, header, [[name, *row.values()] for name, row in rows.items()])


def rpca(inputs):
    def row(size, corrupted):
        rng, rank = np.random.default_rng(SEED), size // 20
        truth = rng.normal(size=(size, rank)) @ rng.normal(size=(rank, size)) / size
        matrix = truth + rng.choice([-1, 1], truth.shape) * (rng.random(truth.shape) < corrupted)
        ours = inputs.timed(lambda: unjam.rpca(matrix).low_rank)
        theirs = inputs.timed(lambda: rpca_pcp_ialm(matrix, size**-0.5, verbose=False)[0])
        cells = [
            f"{duration(seconds)}, {np.linalg.norm(found - truth) / np.linalg.norm(truth):.1e}"
            for seconds, found in (ours, theirs)
        ]
        name = f"{size} x {size}, rank {rank}, {corrupted:.0%} corrupted"
        return [name, *cells, f"{theirs[0] / ours[0]:.1f}"]

    small, large = (inputs.frames[size][1] for size in ("small", "paper"))
    note = (
        "Time, and relative error of the low-rank part, on random problems like those of Candes et "
        "al.'s Table I. Both solvers have their default tolerance of 1e-7, and neither is told "
        "the rank."
    )
    rows = (row(*case) for case in ((small, 0.05), (large, 0.05), (large, 0.1)))
    table("Robust PCA", note, ["matrix", "`unjam.rpca`", "pyrpca", "times as fast"], rows)


def passes(inputs):
    def row(name, fields):
        sent = unjam.simulate_pass(SEED, seconds=seconds, **fields)
        chunks = list(sent.chunks())
        spent, blocks = inputs.timed(lambda: list(unjam.receive_stream(chunks, sent.link)))
        locked = [block for block in blocks if block.locked]
        if not locked:
            return [name, f"{seconds / spent:.1f}", "0%", ""]
        bits = np.hstack([block.bits[1:] for block in locked])
        truth = np.hstack([sent.bits_of(block)[1:] for block in locked])
        share = bits.shape[1] / (sent.bit_at(sent.sample_count) - sent.bit_at(0))
        return [name, f"{seconds / spent:.1f}", f"{share:.1%}", ber(bits, truth)]

    seconds = 2 * inputs.pass_seconds[1]
    note = f"`unjam.receive_stream` on {seconds:g} s of a pass, acquisition included."
    header = ["pass", "times real time", "bits locked", "their error rate"]
    table("Raw IQ", note, header, (row(*case) for case in stream.CASES.items()))


def _peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def memory(inputs):
    def row(receiver, jammer):
        cells = []
        for size in sizes:
            frame = inputs.frame(size, jammer=jammer).frame
            peak = _peak_bytes(partial(unjam.receive, frame, receiver))
            cells.append(f"{peak / 1e6:.0f} MB, {peak / frame.samples.nbytes:.1f} x")
        return [f"`{receiver}`, {jammer}", *cells]

    sizes = ("paper", "ten times")
    cases = [("auto", jammer) for jammer in ("none", "tones", "sweep", "tones+pulses")]
    note = (
        "The most that `unjam.receive` holds at once besides the frame, as `tracemalloc` counts "
        "it, and as a multiple of the frame's bytes."
    )
    rows = (row(*case) for case in (*cases, ("type2", "tones")))
    table("Memory", note, ["receiver and jammer", *sizes], rows)
