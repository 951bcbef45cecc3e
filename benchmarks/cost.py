"""The receivers' cost in a unit that carries from one machine to another."""

import timeit
from functools import partial

import numpy as np
import peers
from decoding import JAMMERS
from pyrpca import rpca_pcp_ialm
from scipy import fft
from tables import duration, table

import unjam

RUNS = 5
PILOTED = {"pilot": True, "give_taps": False, "scrambling": "real", "carrier_offset": 2e-6}
WITHOUT_TAPS = ("none", "tones, rank 1", "sweep", "band of noise", "tones and pulses")


def _least(call, runs=RUNS):
    return min(timeit.repeat(call, number=1, repeat=runs))


def cost(inputs):
    def row(name, call, runs=RUNS):
        seconds = _least(call, runs)
        return [name, duration(seconds), f"{seconds / _least(partial(fft.fft, easy.chips)):,.0f}"]

    def rows():
        for name, changes in JAMMERS.items():
            frame = inputs.frame("paper", **changes).frame
            yield row(f"`auto`, {name}", partial(unjam.receive, frame))
        for name in WITHOUT_TAPS:
            frame = inputs.frame("paper", **JAMMERS[name], **PILOTED).frame
            yield row(f"`auto`, {name}, from a pilot", partial(unjam.receive, frame))
        yield row("`type2`, tones, rank 1", partial(unjam.receive, easy, "type2"))
        for name, matrix in matrices.items():
            weight = easy.chips_per_bit**-0.5
            yield row(f"pyrpca, {name}", partial(rpca_pcp_ialm, matrix, weight, verbose=False), 1)

    easy = inputs.frame("paper", rank=1).frame
    values = peers.coefficients(easy, easy.chips).astype(np.complex128)
    matrices = {"real part": values.real.copy(), "complex": values}
    note = (
        "On a frame of the paper's size. The unit is one single-precision FFT of every bit of the "
        f"frame, timed right after each row. Each time is the least of {RUNS} runs, but pyrpca has "
        "one. It has its default settings and double precision, on the equalised Walsh "
        "coefficients of the frame with tones of rank 1, and nothing else of a receiver is counted."
    )
    table("Cost in FFTs", note, ["call", "time", "FFTs"], rows())
