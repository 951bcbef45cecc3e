"""Results in files, read back by NumPy, SciPy, h5py and json."""

import json
import stat
import tracemalloc
from dataclasses import replace

import h5py
import numpy as np
import pytest
from made_blocks import JAMMED, QUIET, block
from numpy.testing import assert_array_equal
from scipy.io import loadmat

import unjam
from unjam import FrameError
from unjam.files import mat
from unjam.files.packed_bits import pack_blocks, pack_result
from unjam.files.results import write_blocks, write_result

BLOCKS = [
    block(0, [[0, 0, 0], [1, 0, 1]], locked=[True, False]),
    block(5 << 32, [[0, 0], [1, 1]], jamming=JAMMED, discontinuity=True),
]
READERS = {
    ".npz": lambda path: dict(np.load(path)),
    ".mat": lambda path: loadmat(path, squeeze_me=True),
    ".json": lambda path: json.loads(path.read_text()),
}


@pytest.fixture(scope="module")
def result():
    frame = unjam.simulate(chips_per_bit=64, bit_count=50, user_count=3, jammer="none").frame
    return replace(unjam.receive(frame, "matched"), jamming=QUIET, hints=("one", "and two"))


@pytest.mark.parametrize("suffix", READERS)
def test_a_frames_result(tmp_path, result, suffix):
    write_result(tmp_path / f"out{suffix}", result)
    read = READERS[suffix](tmp_path / f"out{suffix}")
    for name in ("bits", "llrs", "user_locked", "locked", "sinr_db", "snr_db"):
        assert_array_equal(read[name], getattr(result, name))
    assert read["jamming_kind"] == "none"
    assert np.isnan(np.float64(read["jamming_sjr_db"]))
    assert [hint.strip() for hint in read["hints"]] == ["one", "and two"]


def read_v73(path):
    with h5py.File(path) as file:
        read = {name: file[name][()].T.squeeze() for name in file}
    return read | {"jamming_kind": ["".join(map(chr, row)) for row in read["jamming_kind"]]}


@pytest.mark.parametrize("kind", ["npz", "v5.mat", "v73.mat"])
def test_a_recordings_blocks_are_joined_and_described(tmp_path, monkeypatch, kind):
    path = tmp_path / f"out.{kind}"
    if kind == "v73.mat":
        monkeypatch.setattr(mat, "MAX_SPOOLED_V5_BYTES", 0)
    write_blocks(path, iter(BLOCKS))
    read = (read_v73 if kind == "v73.mat" else READERS[path.suffix])(path)
    assert read["bits"].tolist() == [[0, 0, 0, 0, 0], [1, 0, 1, 1, 1]]
    assert_array_equal(read["llrs"], 1 - 2.0 * read["bits"])
    assert read["bit_count"].tolist() == [3, 2]
    assert read["first_sample"].tolist() == [0, 5 << 32]
    assert read["user_locked"].tolist() == [[True, True], [False, True]]
    assert read["discontinuity"].tolist() == read["locked"].tolist() == [False, True]
    assert [text.strip() for text in read["jamming_kind"]] == ["none", "low_rank"]
    assert_array_equal(read["jamming_sjr_db"], [np.nan, -30])


def test_blocks_as_json(tmp_path):
    write_blocks(tmp_path / "out.json", iter(BLOCKS))
    first, second = READERS[".json"](tmp_path / "out.json")["blocks"]
    assert (first["bits"], first["jamming_sjr_db"]) == ([[0, 0, 0], [1, 0, 1]], None)
    assert (second["first_sample"], second["discontinuity"]) == (5 << 32, True)


@pytest.mark.parametrize("suffix", READERS)
def test_a_recording_too_short_for_one_block_still_gives_a_file(tmp_path, suffix):
    write_blocks(tmp_path / f"out{suffix}", [])
    read = READERS[suffix](tmp_path / f"out{suffix}")
    assert len(read["blocks" if suffix == ".json" else "bits"]) == 0


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_long_results_are_written_in_little_memory(tmp_path, suffix):
    bits = np.random.default_rng(0).integers(2, size=(8, 5000))
    tracemalloc.start()
    write_blocks(tmp_path / f"out{suffix}", (block(index, bits) for index in range(200)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20 < (tmp_path / f"out{suffix}").stat().st_size / 4
    read = (read_v73 if suffix == ".mat" else READERS[suffix])(tmp_path / f"out{suffix}")
    assert_array_equal(read["bits"], np.tile(bits, 200))


def test_packed_bits_are_never_joined_across_a_gap(tmp_path):
    blocks = [
        block(0, [[1, 1, 1]], locked=False),
        block(10, [[1, 0, 0, 0, 0]], discontinuity=True),
        block(20, [[0, 1, 0, 1, 1]]),
        block(30, [[0, 1]], discontinuity=True),
        block(40, [[1, 1]], locked=False),
        block(50, [[1]]),
    ]
    written = pack_blocks(tmp_path / "out.bin", blocks, 0)
    assert {path.name: (count, path.read_bytes()) for path, count in written.items()} == {
        "out.bin": (10, b"\x82\xc0"),
        "out.from-30.bin": (2, b"\x40"),
        "out.from-50.bin": (1, b"\x80"),
    }
    assert set(tmp_path.iterdir()) == set(written)


def test_only_a_locked_user_is_packed(tmp_path, result):
    result = replace(result, user_locked=np.array([False, True, True]))
    assert pack_result(tmp_path / "out.bin", result, 0) == {}
    assert not list(tmp_path.iterdir())
    pack_result(tmp_path / "out.bin", result, 2)
    assert_array_equal(np.unpackbits(np.fromfile(tmp_path / "out.bin", "u1"))[:50], result.bits[2])
    with pytest.raises(FrameError, match="user: -1 is not a row"):
        pack_result(tmp_path / "out.bin", result, -1)


@pytest.mark.parametrize("suffix", [*READERS, ".bin"])
def test_a_failed_run_leaves_the_earlier_output_and_nothing_else(tmp_path, suffix):
    def failing():
        yield from BLOCKS
        raise KeyboardInterrupt

    path = tmp_path / f"out{suffix}"
    path.write_bytes(b"earlier")
    with pytest.raises(KeyboardInterrupt):
        pack_blocks(path, failing(), 0) if suffix == ".bin" else write_blocks(path, failing())
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"earlier"


def test_replacing_an_output_keeps_its_link_and_its_privacy(tmp_path, result):
    target, link = tmp_path / "private", tmp_path / "out.json"
    target.touch(0o600)
    link.symlink_to(target)
    write_result(link, result)
    assert link.is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    assert READERS[".json"](target)["receiver"] == "matched"
