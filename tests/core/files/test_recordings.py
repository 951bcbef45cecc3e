"""Recordings, checked against the sigmf package's own reader and writer, and link files."""

import io
import json
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
import sigmf
from numpy.testing import assert_array_equal
from scipy.io import savemat

from unjam import FrameError, Link
from unjam.files.link_file import read_link, write_link
from unjam.files.raw_recording import CHUNK_SAMPLES
from unjam.files.recordings import open_recording
from unjam.files.sigmf_recording import write_sigmf

PARTS = np.random.default_rng(0).integers(-128, 128, 2 * (CHUNK_SAMPLES + 77))
SAMPLES = PARTS[::2] + 1j * PARTS[1::2]
SHORT = PARTS[:200].astype("<i2").tobytes()


def read(path, *arguments):
    with open_recording(path, *arguments) as recording:
        indices, chunks = zip(*recording.chunks, strict=True)
    assert list(indices) == np.cumsum([0, *map(len, chunks[:-1])]).tolist()
    samples = np.concatenate(chunks)
    assert samples.dtype == np.complex64
    assert recording.sample_count in (None, len(samples))
    return samples


def encoded(dtype):
    return (PARTS + 128 * (dtype == "u1")).astype(dtype).tobytes()


def sigmf_pair(folder, data=SHORT, captures=({"core:sample_start": 0},), **fields):
    fields = {"datatype": "ci16_le", "version": "1.0.0", "sample_rate": 2.5e6} | fields
    metadata = {
        "global": {f"core:{key}": value for key, value in fields.items()},
        "captures": list(captures),
        "annotations": [],
    }
    (folder / fields.get("dataset", "my.pass.sigmf-data")).write_bytes(data)
    (folder / "my.pass.sigmf-meta").write_text(json.dumps(metadata))
    return folder / "my.pass.sigmf-meta"


@pytest.mark.parametrize(
    ("name", "dtype"), [("cf32", "<f4"), ("ci16", "<i2"), ("ci8", "i1"), ("cu8", "u1")]
)
def test_raw_files_and_standard_input_give_the_same_samples(tmp_path, monkeypatch, name, dtype):
    for file, given in ((f"pass.{name.upper()}", None), ("pass.bin", name)):
        (tmp_path / file).write_bytes(encoded(dtype))
        assert_array_equal(read(tmp_path / file, given), SAMPLES)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(encoded(dtype))))
    assert_array_equal(read("-", name), SAMPLES)


@pytest.mark.parametrize(
    ("datatype", "dtype"),
    [("cf32_le", "<f4"), ("cf64_be", ">f8"), ("ci16_be", ">i2"), ("ci8", "i1"), ("cu8", "u1")],
)
def test_sigmf_gives_the_same_samples(tmp_path, datatype, dtype):
    meta = sigmf_pair(tmp_path, encoded(dtype), datatype=datatype)
    assert_array_equal(read(meta), SAMPLES)
    assert_array_equal(read(meta.with_suffix(".sigmf-data")), SAMPLES)


@pytest.mark.parametrize("suffix", [".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"])
def test_archives_that_the_sigmf_package_wrote(tmp_path, suffix):
    path = tmp_path / f"pass{suffix}"
    sigmf.fromfile(sigmf_pair(tmp_path)).tofile(path)
    assert_array_equal(read(path), SAMPLES[:100])
    path.write_bytes(path.read_bytes()[: 2300 if suffix == ".sigmf" else 400])
    with pytest.raises(FrameError, match="truncated"):
        read(path)


@pytest.mark.parametrize("name", ["pass.sigmf-meta", "pass.sigmf"])
def test_the_sigmf_package_reads_what_is_written(tmp_path, name):
    write_sigmf(tmp_path / name, np.array_split(SAMPLES, 3), 2.5e6)
    theirs = sigmf.fromfile(tmp_path / name)
    theirs.validate()
    assert_array_equal(theirs.read_samples(), SAMPLES)
    with open_recording(tmp_path / name) as recording:
        assert (recording.sample_rate_hz, recording.sample_count) == (2.5e6, len(SAMPLES))


def test_headers_and_trailers_are_not_samples(tmp_path):
    captures = [
        {"core:sample_start": 0, "core:header_bytes": 3},
        {"core:sample_start": 40, "core:header_bytes": 2},
    ]
    data = b"abc" + SHORT[:160] + b"de" + SHORT[160:] + b"f"
    meta = sigmf_pair(tmp_path, data, captures, dataset="radio.dat", trailing_bytes=1)
    assert_array_equal(read(meta), SAMPLES[:100])


@pytest.mark.parametrize(
    ("indices", "expected"),
    [
        ((0, 1000, 1030), [(0, 40), (1000, 60)]),
        ((2**62, 2**62 + 45, 2**62 + 77), [(0, 40), (45, 30), (77, 30)]),
        ((None, 50.0, None), [(0, 40), (50, 60)]),
        ((7, None, 77), [(0, 100)]),
    ],
)
@pytest.mark.parametrize("offset", [0, 5])
def test_a_jump_in_the_global_index_is_a_jump_in_the_chunks(tmp_path, indices, expected, offset):
    captures = [
        {"core:sample_start": offset + start}
        | ({} if index is None else {"core:global_index": offset + index})
        for start, index in zip((0, 40, 70), indices, strict=True)
    ]
    with open_recording(sigmf_pair(tmp_path, SHORT, captures, offset=offset)) as recording:
        chunks = list(recording.chunks)
    assert [(index, len(samples)) for index, samples in chunks] == expected
    assert_array_equal(np.concatenate([samples for _, samples in chunks]), SAMPLES[:100])


def test_a_global_index_that_starts_again_loses_no_samples(tmp_path):
    captures = [{"core:sample_start": start, "core:global_index": 0} for start in (0, 40)]
    with pytest.warns(UserWarning, match="goes back at sample 40"):
        assert_array_equal(read(sigmf_pair(tmp_path, SHORT, captures)), SAMPLES[:100])


def test_a_compressed_archive_is_not_unpacked_into_memory(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.sigmf.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(sigmf_pair(tmp_path, datatype="cf32_le"), "a/a.sigmf-meta")
        archive.writestr("a/a.sigmf-data", bytes(32 << 20))
    tracemalloc.start()
    with open_recording(tmp_path / "a.sigmf.zip") as recording:
        assert sum(len(samples) for _, samples in recording.chunks) == 4 << 20
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"num_channels": 2}, "has 2 channels"),
        ({"datatype": "rf32_le"}, "give complex"),
        ({"data": SHORT[:-1]}, "truncated"),
        ({"captures": [{"core:sample_start": 0, "core:global_index": -1}]}, "global_index is -1"),
        ({"data": b""}, "holds no samples"),
        ({"sha512": "0" * 128}, "do not match core:sha512"),
    ],
)
def test_sigmf_refusals(tmp_path, fields, message):
    with pytest.raises(FrameError, match=f"my.pass.sigmf-meta: .*{message}"):
        read(sigmf_pair(tmp_path, **fields))


def test_half_of_a_sigmf_pair_is_refused(tmp_path):
    meta = sigmf_pair(tmp_path)
    data = meta.with_suffix(".sigmf-data").rename(tmp_path / "other.sigmf-data")
    with pytest.raises(FrameError, match="are not with it"):
        read(meta)
    with pytest.raises(FrameError, match=r"has no \.sigmf-meta"):
        read(data)


def test_a_truncated_file_is_refused_but_a_pipe_keeps_what_came(tmp_path, monkeypatch):
    (tmp_path / "pass.ci16").write_bytes(SHORT[:-1])
    with pytest.raises(FrameError, match=r"pass\.ci16: is truncated .* 399 bytes"):
        read(tmp_path / "pass.ci16")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SHORT[:-1])))
    with pytest.warns(UserWarning, match="truncated"):
        assert_array_equal(read("-", "ci16"), SAMPLES[:99])


@pytest.mark.parametrize("path", ["-", "pass.iq"])
def test_a_sample_format_is_never_guessed(path):
    with pytest.raises(FrameError, match="--format"):
        read(path)


LINK = """\
# Télémétrie
sample_rate_hz = 2.5e6
chip_rate_hz = 1_228_800
rolloff = 0.22
chips_per_bit = 256.0
max_carrier_offset_hz = 50e3
codes = [0, 7, 9]
scrambling = [[0, 1], [-1, 0], [1, 0]]
"""


@pytest.fixture
def link_file(tmp_path):
    def write(old="", new="", **how):
        (tmp_path / "link.toml").write_text(LINK.replace(old, new), **{"encoding": "utf-8"} | how)
        return tmp_path / "link.toml"

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_link_file_reads_the_same_however_it_was_saved(link_file, encoding, newline):
    link = read_link(link_file(encoding=encoding, newline=newline))
    assert (link.sample_rate_hz, link.chip_rate_hz, link.chips_per_bit) == (2.5e6, 1228800, 256)
    assert link.codes.tolist() == [[0], [7], [9]]
    assert link.scrambling.tolist() == [1j, -1, 1]


@pytest.mark.parametrize("codes", [[0, 3], [[0, 1, 2]], np.arange(200).reshape(2, 100)])
@pytest.mark.parametrize("scrambling", [[1, -1, -1, -1], [1j, 1], np.resize([1, 1, -1], 512)])
def test_a_written_link_reads_back(tmp_path, link_file, codes, scrambling):
    changes = {"codes": codes, "scrambling": scrambling, "inverted_spectrum": True}
    link = Link(**vars(read_link(link_file())) | changes)
    write_link(tmp_path / "copy.toml", link)
    np.testing.assert_equal(vars(read_link(tmp_path / "copy.toml")), vars(link))


def test_pasted_spaces_and_capitals_are_understood(link_file):
    typed = link_file("# Télémétrie", "code_order\N{NO-BREAK SPACE}= 'OVSF'")
    assert read_link(typed).code_order == "ovsf"


def test_sequences_may_come_from_matlab(tmp_path, link_file):
    savemat(tmp_path / "link.mat", {"codes": [[0.0, 5.0]], "other": 1})
    assert read_link(link_file("[0, 7, 9]", "'link.mat'")).codes.tolist() == [[0], [5]]


def test_the_sample_rate_may_come_from_the_recording_but_not_contradict_it(link_file):
    assert read_link(link_file("sample_rate_hz = 2.5e6"), 2e6).sample_rate_hz == 2e6
    with pytest.raises(FrameError, match="is 2500000, but the recording states 2000000"):
        read_link(link_file(), 2e6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rolloff", "roll_off", "'roll_off' is unknown; did you mean rolloff"),
        ("rolloff = 0.22", "", "lacks rolloff"),
        ("0.22", "0,22", "not valid TOML: .*line 4"),
        ("0.22", "'0.22'", "rolloff: is '0.22'"),
        ("[0, 7, 9]", "'absent.npy'", "codes: there is no file"),
        ("[0, 7, 9]", "[[0, 1], [2]]", "codes: rows differ"),
    ],
)
def test_link_file_refusals(link_file, old, new, message):
    with pytest.raises(FrameError, match=f"link.toml: .*{message}"):
        read_link(link_file(old, new))
