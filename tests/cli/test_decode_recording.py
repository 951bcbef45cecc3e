"""What `unjam decode` does around the stream receiver, which is replaced here by chosen blocks."""

import io
import json
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from in_process import run
from made_blocks import JAMMED, block
from matplotlib.image import imread

import unjam
from unjam.files.link_file import write_link
from unjam.files.raw_recording import CHUNK_SAMPLES

LINK = unjam.Link(
    sample_rate_hz=2000,
    chip_rate_hz=1000,
    rolloff=0.2,
    chips_per_bit=16,
    codes=[[0, 1], [2, 3]],
    max_carrier_offset_hz=100,
)
BITS = [[0] * 8, [1, 0, 0, 0, 0, 0, 1, 1]]
SEARCHING = block(0, BITS, locked=False)
PASS = [
    SEARCHING,
    block(256, BITS, discontinuity=True),
    block(512, BITS, jamming=JAMMED),
    block(800, BITS, discontinuity=True),
]


@pytest.fixture(autouse=True)
def blocks(tmp_path, monkeypatch):
    """A recording and its link file, and the list of blocks that the receiver will give."""
    monkeypatch.chdir(tmp_path)
    write_link("link.toml", LINK)
    Path("pass.ci8").write_bytes(bytes(2 * 1056))
    chosen = list(PASS)

    def receive_stream(chunks, link):
        np.testing.assert_equal(vars(link), vars(LINK))
        assert all(samples.dtype == np.complex64 for _, samples in chunks)
        yield from chosen

    monkeypatch.setattr(unjam, "receive_stream", receive_stream, raising=False)
    return chosen


def test_a_recording_is_summarised_written_and_drawn():
    done = run("decode pass.ci8 --link link.toml -o out.npz --plot out.png")
    assert (done.returncode, done.stderr) == (0, "")
    assert "24 of about 33 bits a user, in 2 runs" in done.stdout
    assert "128.0 to 400.0 Hz" in done.stdout
    assert "low_rank in 33% of the locked bits; SJR -30.0" in done.stdout
    with np.load("out.npz") as out:
        assert out["bits"].shape == (2, 32)
    assert imread("out.png").std() > 0.1


def test_each_run_of_packed_bits_has_a_file():
    done = run("decode pass.ci8 --link link.toml --user 1 -o out.bin --json")
    assert json.loads(done.stdout)["written"] == [
        {"path": "out.bin", "bit_count": 16},
        {"path": "out.from-800.bin", "bit_count": 8},
    ]
    assert "user 1 has gaps" in done.stderr
    assert Path("out.bin").read_bytes() == b"\x83\x83"


def test_a_user_that_never_locks_is_named(blocks):
    blocks[:] = [block(0, BITS, locked=[True, False])]
    done = run("decode pass.ci8 --link link.toml")
    assert done.returncode == 0
    assert "never locked: user 1;" in done.stderr


@pytest.mark.parametrize("count", [0, 1])
def test_when_nothing_locks_the_status_says_so_and_an_earlier_result_stays(blocks, count):
    blocks[:] = [SEARCHING] * count
    Path("out.mat").write_text("earlier")
    done = run("decode pass.ci8 --link link.toml -o out.mat --plot out.svg")
    assert done.returncode == 3
    assert "no user ever locked" in done.stderr
    assert Path("out.mat").read_text() == "earlier"
    assert "never locked" in Path("out.svg").read_text()


def test_ctrl_c_ends_a_live_input_and_keeps_its_results(monkeypatch):
    class Radio(io.BytesIO):
        def read(self, size):
            if self.tell():
                signal.raise_signal(signal.SIGINT)
            return super().read(size)

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Radio(bytes(20 * CHUNK_SAMPLES))))
    handler = signal.getsignal(signal.SIGINT)
    done = run("decode - --format cu8 --link link.toml -o out.json --json")
    assert json.loads(done.stdout)["sample_count"] == 2 * CHUNK_SAMPLES
    assert len(json.loads(Path("out.json").read_text())["blocks"]) == len(PASS)
    assert signal.getsignal(signal.SIGINT) is handler
