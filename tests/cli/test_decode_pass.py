"""A pass from `unjam simulate` through `unjam decode`, with the real receiver and a real server."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from in_process import run
from matplotlib.image import imread
from server_process import UNJAM

import unjam
from unjam.files.link_file import write_link
from unjam.files.sigmf_recording import write_sigmf

RAW_TYPES = {"cf32": "<f4", "ci16": "<i2", "ci8": "i1", "cu8": "u1"}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["local", "server"])
def where(request):
    """The options that choose where to decode."""
    if request.param == "local":
        return ""
    return f"--server {request.getfixturevalue('server').address}"


@pytest.fixture(scope="module")
def eight_bit():
    """A pass, its I and Q rounded so that every format holds them, and the library's blocks."""
    sent = unjam.simulate_pass(seconds=0.2, sjr_db=-20, snr_db=10)
    parts = sent.samples().view(np.float32)
    parts = np.round(parts * (127 / abs(parts).max()))
    blocks = list(unjam.receive_stream([parts.view(np.complex64)], sent.link))
    locked = [block for block in blocks if block.locked]
    assert sum(block.bits.shape[1] for block in locked) > 900
    assert all((block.bits == sent.bits_of(block)).all() for block in locked)
    return sent, parts, blocks


def raw(parts, sample_format):
    return (parts + 128 * (sample_format == "cu8")).astype(RAW_TYPES[sample_format]).tobytes()


def assert_holds(path, blocks):
    with np.load(path) as out:
        for name in ("bits", "llrs", "first_sample", "locked", "discontinuity"):
            expected = np.hstack([getattr(block, name) for block in blocks])
            np.testing.assert_array_equal(out[name], expected, name)


def test_a_simulated_pass_is_decoded_by_the_command_that_simulate_prints():
    printed = run("simulate --seconds 0.3 -o pass.sigmf-meta").stdout
    done = run(printed.partition("with: unjam ")[2] + " --plot pass.png")
    assert (done.returncode, done.stderr) == (0, "")
    assert "Errors   0 of " in done.stdout
    assert imread("pass.png").std() > 0.1


def test_errors_are_counted_against_the_bits_that_were_sent():
    run("simulate --seconds 0.2 --snr-db -11 --jammer none -o pass.sigmf")
    report = json.loads(run("decode pass.sigmf --link pass.toml --json").stdout)
    sent = unjam.simulate_pass(seconds=0.2, snr_db=-11, jammer="none")
    blocks = unjam.receive_stream(sent.chunks(), sent.link)
    errors = sum((b.bits != sent.bits_of(b))[1:][b.user_locked[1:]].sum() for b in blocks)
    assert report["bit_errors"] == errors > 0


@pytest.mark.parametrize("change", [{"seed": 1}, {"scenario": {"newer": 1}}, {"scenario": 3}])
def test_a_simulation_that_cannot_be_made_again_is_decoded_without_a_count(change):
    run("simulate --seconds 0.1 -o pass.sigmf-meta")
    metadata = json.loads(Path("pass.sigmf-meta").read_text())
    metadata["global"]["unjam:simulation"] |= change
    Path("pass.sigmf-meta").write_text(json.dumps(metadata))
    done = run("decode pass.sigmf-meta --link pass.toml --json")
    assert (done.returncode, json.loads(done.stdout)["bit_errors"]) == (0, None)


@pytest.mark.parametrize("suffix", ["sigmf-meta", "sigmf", *RAW_TYPES])
def test_every_format_gives_the_librarys_bits(eight_bit, suffix, where):
    sent, parts, blocks = eight_bit
    write_link("link.toml", sent.link)
    if suffix in RAW_TYPES:
        Path(f"pass.{suffix}").write_bytes(raw(parts, suffix))
    else:
        write_sigmf(f"pass.{suffix}", [parts.view(np.complex64)], sent.link.sample_rate_hz)
    assert run(f"decode pass.{suffix} --link link.toml -o out.npz {where}").returncode == 0
    assert_holds("out.npz", blocks)


def test_a_pipe_gives_the_librarys_bits(eight_bit, where):
    sent, parts, blocks = eight_bit
    write_link("link.toml", sent.link)
    arguments = f"decode - --format cu8 --link link.toml -o out.npz {where}".split()
    subprocess.run([UNJAM, *arguments], input=raw(parts, "cu8"), check=True)
    assert_holds("out.npz", blocks)


def test_a_gap_in_the_global_index_keeps_the_bits_in_their_place(eight_bit, where):
    sent, parts, _ = eight_bit
    samples, cut, lost, origin = parts.view(np.complex64), 250_000, 77_777, 10**12
    write_link("link.toml", sent.link)
    write_sigmf("gap.sigmf-meta", [samples[:cut], samples[cut + lost :]], sent.link.sample_rate_hz)
    metadata = json.loads(Path("gap.sigmf-meta").read_text())
    metadata["captures"] = [
        {"core:sample_start": 0, "core:global_index": origin},
        {"core:sample_start": cut, "core:global_index": origin + cut + lost},
    ]
    Path("gap.sigmf-meta").write_text(json.dumps(metadata))
    done = run(f"decode gap.sigmf-meta --link link.toml -o out.json {where}")
    assert "522,223 samples and 77,777 lost, 0.20 s" in done.stdout
    assert "in 2 runs" in done.stdout
    locked = [b for b in json.loads(Path("out.json").read_text())["blocks"] if b["locked"]]
    after = [block for block in locked if block["first_sample"] > cut]
    assert after[0]["discontinuity"]
    assert after[0]["first_sample"] >= cut + lost
    for block in locked:
        first = round(sent.bit_at(block["first_sample"]))
        np.testing.assert_array_equal(block["bits"], sent.bits(first, block["bit_count"]))
