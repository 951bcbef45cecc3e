"""Files that real Octave saves and loads. Needs octave-cli, from Debian's octave package."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from unjam import FrameError, read_frame
from unjam.files.mat73 import write_mat73

EXAMPLE = Path(__file__).parents[2] / "examples/octave/round_trip.m"
WORKSPACE = """
    Y = single([1+2i 3 4; 5 6 7i]); codes = 1:2; h = [1; 0.5i]; pilot_user = uint8(2);
    code_order = 'sequency'; scrambling = [];
    notes = {1, "two"}; others(2).h = 9; options.h = 8; H = eye(2); mask = sparse([1 0]);
"""


def octave(folder, *arguments):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["octave-cli", "--norc", "--no-history", *arguments]
    return subprocess.check_output(command, cwd=folder, env=os.environ | {"PATH": path}, text=True)


def test_the_round_trip_example(tmp_path):
    last_line = octave(tmp_path, EXAMPLE).splitlines()[-1]
    assert last_line == "0 errors in 3200 bits, under tones at SJR -30 dB"


@pytest.mark.parametrize(
    "save",
    [
        "f = @(x) x + h; save frame.mat",
        "save -v6 frame.mat",
        "save -v7 frame.mat",
        "codes = [1 2]; pilot_user = 2; save -v4 frame.mat Y codes h pilot_user code_order",
        "s = struct('Y', Y, 'codes', codes, 'h', h, 'pilot_user', 2, 'code_order', code_order);"
        "save frame.mat s",
    ],
)
def test_a_workspace_however_it_is_saved(tmp_path, save):
    octave(tmp_path, "--eval", WORKSPACE + save)
    frame = read_frame(tmp_path / "frame.mat", one_based=True)
    assert frame.samples.tolist() == [[1 + 2j, 3, 4], [5, 6, 7j]]
    assert (frame.codes.tolist(), frame.taps.tolist()) == ([[0], [1]], [1, 0.5j])
    assert (frame.pilot_user, frame.code_order) == (1, "sequency")


@pytest.mark.parametrize("flag", ["-binary", "-hdf5", "-zip"])
def test_octaves_other_formats_are_refused_with_the_cure(tmp_path, flag):
    octave(tmp_path, "--eval", f"Y = [1 2; 3 4]; save {flag} frame.mat")
    with pytest.raises(FrameError, match="save it with -v7"):
        read_frame(tmp_path / "frame.mat")


def test_octave_loads_the_results_of_a_long_recording(tmp_path):
    arrays = {
        "bits": np.uint8([[0, 1, 1], [1, 0, 0]]),
        "llrs": np.float32([[2, -2, -2], [-2, 2, 2]]),
        "locked": np.array([False, True]),
        "jamming_kind": np.array(["none", "sweep"]),
    }
    write_mat73(tmp_path / "result.mat", arrays)
    script = """load result.mat; disp(mat2str([double(bits); llrs])); disp(mat2str(double(locked)));
        disp(char(jamming_kind(2, :)))"""
    printed = octave(tmp_path, "--eval", script).split("\n")
    assert printed[:3] == ["[0 1 1;1 0 0;2 -2 -2;-2 2 2]", "[0;1]", "sweep"]
