"""`unjam decode` on frame files."""

import json
from pathlib import Path

import numpy as np
import pytest
from in_process import run
from matplotlib.image import imread
from scipy.io import loadmat, savemat

import unjam
from unjam.files.frames import write_frame


@pytest.fixture(autouse=True)
def sent(tmp_path, monkeypatch, small_frames):
    """frame.npz in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    write_frame("frame.npz", small_frames[0].frame, small_frames[0].bits)
    return small_frames[0]


def rewrite(name, **changes):
    with np.load("frame.npz") as file:
        np.savez(name, **dict(file) | changes)


def test_a_frame_is_decoded_and_reported(sent):
    done = run("decode frame.npz -o out.npz")
    assert (done.returncode, done.stderr) == (0, "")
    assert "4 of 4 users" in done.stdout
    assert "0 of the file's 400 bits" in done.stdout
    with np.load("out.npz") as out:
        np.testing.assert_array_equal(out["bits"], sent.bits)


def test_a_server_gives_the_same_file(server):
    run("decode frame.npz -o here.npz")
    served = server.metric("unjam_frames_total")
    assert run(f"decode frame.npz -o there.npz --server {server.address}").returncode == 0
    assert server.metric("unjam_frames_total") == served + 1
    with np.load("here.npz") as here, np.load("there.npz") as there:
        np.testing.assert_array_equal(here["llrs"], there["llrs"])


def test_the_true_bits_are_only_compared_with(sent):
    rewrite("flipped.npz", bits=1 - sent.bits)
    report = json.loads(run("decode flipped.npz --json").stdout)
    assert (report["bit_errors"], report["locked"], report["written"]) == (400, True, [])


def test_a_matlab_users_file(sent):
    frame = sent.frame
    savemat("m.mat", {"iq": frame.chips, "codes": frame.codes + 1.0, "h": frame.taps})
    done = run("decode m.mat --var samples=iq --transposed samples --one-based -o out.mat")
    assert "samples from iq; taps from h" in done.stdout
    np.testing.assert_array_equal(loadmat("out.mat")["bits"], sent.bits)


def test_packed_bits(sent):
    assert run("decode frame.npz --user 2 -o out.bin").returncode == 0
    assert Path("out.bin").read_bytes() == np.packbits(sent.bits[2]).tobytes()


def test_users_that_are_not_locked_are_named_and_not_packed():
    made = unjam.simulate(chips_per_bit=64, user_count=2, hopping_codes=False, jammer="none")
    used = made.frame.codes[:, 0]
    codes = [*used, *np.setdiff1d(np.arange(64), used)[:2]]
    np.savez("extra.npz", samples=made.frame.samples, codes=codes, taps=made.frame.taps)
    done = run("decode extra.npz")
    assert done.returncode == 0
    assert "not locked: users 2-3" in done.stderr
    assert run("decode extra.npz --user 3 -o out.bin").returncode == 1
    assert not Path("out.bin").exists()


def test_when_nothing_locks_the_status_says_so_and_an_earlier_result_stays(sent):
    rewrite("noise.npz", samples=np.random.default_rng(0).normal(size=(128, 100)))
    done = run("decode noise.npz -o out.json")
    assert done.returncode == 3
    assert "no user is locked" in done.stderr
    hints = json.loads(Path("out.json").read_text())["hints"]
    assert hints
    assert all(hint in done.stderr for hint in hints)
    Path("out.json").write_text("earlier")
    assert "out.json is left as it was" in run("decode noise.npz -o out.json").stderr
    assert Path("out.json").read_text() == "earlier"


@pytest.mark.parametrize(
    "samples",
    [lambda y: y, lambda y: 0 * y, lambda y: 1e25 * y[:2, :1]],
    ids=["jammed", "silent", "tiny"],
)
def test_a_picture_is_drawn(sent, samples):
    values = samples(sent.frame.samples)
    np.savez("in.npz", samples=values, codes=sent.frame.codes if len(values) > 2 else [1], taps=[1])
    assert run("decode in.npz --plot out.png -o out.npz").returncode in (0, 3)
    assert imread("out.png").std() > 0.1
    with np.load("out.npz") as out:
        assert "cleaned" not in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.npz", "No such file"),
        ("frame.npz -o frame.npz", "is the input"),
        ("frame.npz -o absent/out.npz", "folder does not exist"),
        ("frame.npz -o out.csv", "must end in one of .npz, .mat, .json, .bin"),
        ("frame.npz -o out.bin", "--user"),
        ("frame.npz --user 4 -o out.bin", "rows start at 0 and end at 3"),
        ("frame.npz --plot out.doc", ".png"),
        ("frame.npz --receiver best", "'best' is unknown"),
        ("frame.npz --var Y", "FIELD=NAME"),
        ("frame.npz --var sample=Y", "'sample' is not a field"),
        ("frame.npz --link link.toml", "are for recordings"),
        ("pass.cf32", "needs --link"),
        ("pass.cf32 --link link.toml --pilot-user 0", "--pilot-user is for frames"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(tmp_path, arguments, message):
    done = run(f"decode {arguments}")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["frame.npz"]
