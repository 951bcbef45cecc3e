"""Every iterative stage calls the checkpoint, and an exception from it abandons the frame."""

import traceback

import numpy as np
import pytest
from scipy.linalg import hadamard

import unjam
from unjam.result import RECEIVERS

ITERATION, SOLVER, ICA = "run_iteration", "separate_sparse_part", "unmix_users"


@pytest.fixture(scope="module")
def frame():
    """A frame under a jammer, which takes each stage several iterations."""
    return unjam.simulate(chips_per_bit=64, bit_count=100, user_count=4, rank=3, sjr_db=-10).frame


class StageCheckpoint:
    """Counts the calls from `stage`, and raises `TimeoutError` at call number `max_calls`."""

    def __init__(self, stage, max_calls=None):
        self.stage, self.max_calls, self.call_count = stage, max_calls, 0

    def __call__(self):
        callers = (caller.f_code.co_name for caller, _ in traceback.walk_stack(None))
        if next((name for name in callers if name in (ITERATION, SOLVER, ICA)), None) == self.stage:
            self.call_count += 1
            if self.call_count == self.max_calls:
                raise TimeoutError(self.stage)


def assert_stage_is_interruptible(frame, receiver, stage):
    counter = StageCheckpoint(stage)
    unjam.receive(frame, receiver, checkpoint=counter)
    assert counter.call_count >= 2
    checkpoint = StageCheckpoint(stage, max_calls=counter.call_count - 1)
    with pytest.raises(TimeoutError, match=stage):
        unjam.receive(frame, receiver, checkpoint=checkpoint)
    assert checkpoint.call_count == counter.call_count - 1


@pytest.mark.parametrize(
    ("receiver", "stage"),
    [
        *((receiver, ITERATION) for receiver in RECEIVERS),
        ("type2", SOLVER),
    ],
)
def test_checkpoint_interrupts_stage(frame, receiver, stage):
    assert_stage_is_interruptible(frame, receiver, stage)


@pytest.mark.parametrize("receiver", ["type1", "type2"])
def test_checkpoint_interrupts_ica_of_paper_receiver(frame, receiver):
    """`matched` has no ICA of its own, so its calls are those of the analysis that all share."""
    shared = StageCheckpoint(ICA)
    unjam.receive(frame, "matched", checkpoint=shared)
    with pytest.raises(TimeoutError, match=ICA):
        unjam.receive(frame, receiver, checkpoint=StageCheckpoint(ICA, shared.call_count + 1))


def test_checkpoint_interrupts_ica_of_auto():
    rng = np.random.default_rng(0)
    mixing = np.array([[1, 0.55, -0.55], [-0.55, 1, 0.55], [0.55, -0.55, 1]])
    codes = [9, 20, 77]
    chips = rng.choice([-1.0, 1.0], (400, 3)) @ mixing @ hadamard(128)[codes] / 128**0.5
    chips += 0.05 * rng.standard_normal(chips.shape)
    assert_stage_is_interruptible(unjam.Frame(chips.T, codes, [1]), "auto", ICA)


@pytest.mark.parametrize(("receiver", "stage"), [("auto", ITERATION), ("type2", SOLVER)])
def test_checkpoint_is_called_in_every_iteration(frame, receiver, stage):
    counter = StageCheckpoint(stage)
    result = unjam.receive(frame, receiver, checkpoint=counter)
    assert counter.call_count >= result.iterations >= 2
