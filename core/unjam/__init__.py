"""An anti-jamming DS-CDMA receiver: arrays in, bits and jamming diagnostics out."""

from unjam.files.frames import read_frame
from unjam.frame import Frame
from unjam.link import Link
from unjam.receiver import receive
from unjam.result import Jamming, Result
from unjam.simulator import (
    PassScenario,
    Scenario,
    SimulatedPass,
    Simulation,
    simulate,
    simulate_pass,
)
from unjam.stream.block import Block
from unjam.stream.receiver import StreamReceiver, receive_stream
from unjam.suppression.robust_pca import Decomposition, rpca
from unjam.sweeps import Sweep, sweep
from unjam.validation import FrameError

__all__ = [
    "Block",
    "Decomposition",
    "Frame",
    "FrameError",
    "Jamming",
    "Link",
    "PassScenario",
    "Result",
    "Scenario",
    "SimulatedPass",
    "Simulation",
    "StreamReceiver",
    "Sweep",
    "read_frame",
    "receive",
    "receive_stream",
    "rpca",
    "simulate",
    "simulate_pass",
    "sweep",
]
