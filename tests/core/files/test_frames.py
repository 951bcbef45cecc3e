"""Frames as NumPy, MATLAB and Octave users save them."""

import struct
import subprocess
import sys
import tracemalloc
import zipfile
import zlib

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

import unjam
from unjam import FrameError, read_frame
from unjam.files.frames import read_frame_file, write_frame

RNG = np.random.default_rng(0)
Y = (RNG.normal(size=(16, 5)) + 1j * RNG.normal(size=(16, 5))).astype(np.complex64)
CODES = np.array([RNG.permutation(15)[:3] + 1 for _ in range(5)]).T
CODES[0, 0] = 15
TAPS = np.array([1, 0.5j], np.complex64)
BASE = {"Y": Y, "codes": CODES, "h": TAPS}


def save_v73(path, variables):
    """MATLAB's layout: reversed axes, a compound for complex numbers, UTF-16 for text."""

    def add(group, name, value):
        if isinstance(value, dict):
            inner = group.create_group(name)
            inner.attrs["MATLAB_class"] = np.bytes_("struct")
            for item in value.items():
                add(inner, *item)
            return
        text = isinstance(value, str)
        array = np.atleast_2d(np.frombuffer(value.encode("utf-16-le"), "<u2") if text else value)
        if np.iscomplexobj(array):
            array = np.rec.fromarrays([array.real, array.imag], names="real,imag")
        dataset = group.create_dataset(name, data=array.T if array.size else np.uint64([0, 0]))
        dataset.attrs["MATLAB_class"] = np.bytes_("char" if text else "double")
        if not array.size:
            dataset.attrs["MATLAB_empty"] = np.uint8(1)

    with h5py.File(path, "w", userblock_size=512) as file:
        for item in variables.items():
            add(file, *item)
    with path.open("rb+") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


SAVERS = {
    "npz": lambda path, variables: np.savez(path, **variables),
    "compressed.npz": lambda path, variables: np.savez_compressed(path, **variables),
    "v4.mat": lambda path, variables: savemat(path, variables, format="4"),
    "v6.mat": savemat,
    "v7.mat": lambda path, variables: savemat(path, variables, do_compression=True),
    "v73.mat": save_v73,
}


@pytest.fixture
def saved(tmp_path):
    def save(kind="v7.mat", base=BASE, **changes):
        path = tmp_path / f"frame.{kind}"
        SAVERS[kind](path, base | changes)
        return path

    return save


def assert_is_the_frame(frame, codes=CODES):
    assert_array_equal(frame.samples, Y)
    assert_array_equal(frame.codes, codes)
    assert_array_equal(frame.taps, TAPS)


@pytest.mark.parametrize("kind", SAVERS)
@pytest.mark.parametrize("vector", [(1, -1), (-1, 1)])
def test_doubles_rows_and_columns_in_every_format(saved, kind, vector):
    path = saved(
        kind,
        Y=Y.astype(complex),
        codes=CODES[:, 0].astype(float).reshape(vector),
        h=TAPS.reshape(vector),
        H=np.eye(16),
        pilot_user=2.0,
        code_order="sequency",
        scrambling=np.zeros((0, 0)),
    )
    frame = read_frame(path)
    assert_is_the_frame(frame, CODES[:, :1])
    assert (frame.pilot_user, frame.code_order, frame.scrambling) == (2, "sequency", None)


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".MAT"])
@pytest.mark.parametrize(("users", "bit_count"), [(1, 4), (4, 4), (4, 1), (1, 1)])
@pytest.mark.parametrize("hopping", [True, False])
def test_a_written_frame_reads_back(tmp_path, suffix, users, bit_count, hopping):
    sent = unjam.simulate(
        chips_per_bit=64,
        bit_count=bit_count,
        user_count=users,
        hopping_codes=hopping,
        scrambling="complex",
        code_order="ovsf",
        pilot=True,
    )
    write_frame(tmp_path / f"frame{suffix}", sent.frame, sent.bits)
    read = read_frame_file(tmp_path / f"frame{suffix}")
    np.testing.assert_equal(vars(read.frame), vars(sent.frame))
    assert_array_equal(read.bits, sent.bits)


@pytest.mark.parametrize("kind", ["v6.mat", "v7.mat", "v73.mat"])
def test_a_frame_in_a_struct(saved, kind):
    assert_is_the_frame(read_frame(saved(kind, {"frame": BASE})))
    path = saved(kind, {"first": BASE | {"Y": 0 * Y}, "second": BASE})
    assert_is_the_frame(read_frame(path, names={"samples": "second.Y"}))
    with pytest.raises(FrameError, match="holds 'first', 'second'"):
        read_frame(path)


def test_variables_can_be_named_or_left_out(saved):
    path = saved(y=Y.ravel(), capture=Y, pilot_user=0)
    with pytest.raises(FrameError, match="samples: could be 'Y' or 'y'; name it"):
        read_frame(path)
    assert_is_the_frame(read_frame(path, names={"samples": "capture"}))
    assert read_frame(path, names={"samples": "Y", "taps": ""}).taps is None
    with pytest.raises(FrameError, match="no variable 'iq'; the file holds 'Y', 'codes'"):
        read_frame(path, names={"samples": "iq"})


def matlab_string(name):
    """A variable of MATLAB's opaque class, which has a name but no shape."""
    body = struct.pack("<4I", 6, 8, 17, 0)
    for text in (name, "MCOS", "string"):
        body += struct.pack("<II", 1, len(text)) + text.encode() + bytes(-len(text) % 8)
    return struct.pack("<II", 14, len(body)) + body


def test_objects_in_a_workspace_matter_only_if_they_are_wanted(saved):
    path = saved(notes=np.array([1, "a"], object), bits=np.array([1, "a"], object))
    plain = path.read_bytes()
    path.write_bytes(plain[:128] + matlab_string("title") + plain[128:])
    assert_is_the_frame(read_frame(path))
    path.write_bytes(plain + matlab_string("code_order"))
    with pytest.raises(FrameError, match=r"'code_order' is not a plain array.*single quotes"):
        read_frame(path)


def test_octave_text(tmp_path):
    path = tmp_path / "frame.mat"
    text = (
        "# Created by Octave 7.3.0\n"
        "# name: c\n# type: cell\n# rows: 1\n# columns: 1\n"
        "# name: <cell-element>\n# type: scalar\n1\n\n\n"
        "# name: other\n# type: scalar struct\n# ndims: 2\n 1 1\n# length: 1\n"
        "# name: h\n# type: scalar\n9\n\n\n"
        "# name: Y\n# type: float complex matrix\n# rows: 2\n# columns: 3\n"
        " (1,2) (3,0) (4,0)\n (5,0) (6,0) (0,-7e-1)\n\n\n"
        "# name: bits\n# type: uint8 matrix\n# ndims: 2\n 2 3\n 1\n 0\n 1\n 0\n 0\n 0\n\n\n"
        "# name: code_order\n# type: sq_string\n# elements: 1\n# length: 4\novsf\n\n\n"
        "# name: codes\n# type: double_range\n# base, limit, increment\n1 0 -1\n\n\n"
        "# name: h\n# type: complex scalar\n(0,1)\n\n\n"
    )
    for newline in ("\n", "\r\n"):
        path.write_text(text, newline=newline)
        read = read_frame_file(path)
        assert_array_equal(read.frame.samples, np.complex64([[1 + 2j, 3, 4], [5, 6, -0.7j]]))
        assert_array_equal(read.bits, [[1, 1, 0], [0, 0, 0]])
        assert read.frame.codes.tolist() == [[1], [0]]
        assert (read.frame.taps.tolist(), read.frame.code_order) == ([1j], "ovsf")
    path.write_text(text[:-5])
    with pytest.raises(FrameError, match="truncated"):
        read_frame(path)


def test_one_based_indices_have_a_hint_and_an_option(saved):
    path = saved(codes=(CODES + 1).astype(np.uint8), pilot_user=1.0)
    with pytest.raises(FrameError, match="look one-based, so use --one-based"):
        read_frame(path)
    frame = read_frame(path, one_based=True)
    assert_is_the_frame(frame)
    assert frame.pilot_user == 0
    assert read_frame(path, one_based=True, pilot_user=2).pilot_user == 2
    with pytest.raises(FrameError, match="below 1; leave out --one-based"):
        read_frame(saved(codes=np.uint8([0, 1])), one_based=True)


@pytest.mark.parametrize(
    ("field", "change"), [("samples", {"Y": Y.T}), ("codes", {"codes": CODES.T})]
)
def test_nothing_is_transposed_unless_asked(saved, field, change):
    with pytest.raises(FrameError, match=f"use --transposed {field}"):
        read_frame(saved(**change))
    assert_is_the_frame(read_frame(saved(**change), transposed=[field]))


@pytest.mark.parametrize("shape", [(-1,), (1, -1), (-1, 1)])
def test_samples_in_time_order_need_the_code_length(saved, shape):
    path = saved("npz", Y=Y.T.reshape(shape))
    with pytest.raises(FrameError, match="--chips-per-bit"):
        read_frame(path)
    assert_is_the_frame(read_frame(path, chips_per_bit=16))


def test_a_row_of_as_many_codes_as_bits_is_ambiguous(saved):
    row = np.array([[0, 1, 2, 3, 4]])
    with pytest.raises(FrameError, match="say which with --user-count"):
        read_frame(saved(codes=row))
    assert read_frame(saved(codes=row), user_count=1).codes.shape == (1, 5)
    assert read_frame(saved(codes=row), user_count=5).codes.shape == (5, 1)
    assert read_frame(saved(codes=row // 2)).codes.shape == (1, 5)
    assert read_frame(saved("npz", codes=row)).codes.shape == (1, 5)


@pytest.mark.parametrize("bits", [1000, np.full((3, 5), -1), np.zeros((5, 3)), "none"])
def test_what_cannot_be_the_true_bits_is_passed_over(saved, bits):
    assert read_frame_file(saved(bits=bits)).bits is None


@pytest.mark.parametrize("kind", SAVERS)
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.99])
def test_a_truncated_file_says_so(saved, kind, share):
    path = saved(kind)
    data = path.read_bytes()
    path.write_bytes(data[: int(share * len(data))])
    with pytest.raises(FrameError, match=f"{path.name}: is truncated"):
        read_frame(path)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


def test_nothing_is_unpickled(saved):
    assert_is_the_frame(read_frame(saved("npz", notes=Trap())))
    with pytest.raises(FrameError, match="'h' is a pickled Python object"):
        read_frame(saved("npz", h=Trap()))


def oversize_npz(path):
    with zipfile.ZipFile(path, "a") as archive, archive.open("Y.npy", "w") as member:
        header = {"descr": "<c8", "fortran_order": False, "shape": (1024, 1 << 15)}
        np.lib.format.write_array_header_1_0(member, header)


def oversize_v7(path):
    head = struct.pack("<12I", 14, 1 << 28, 6, 8, 6, 0, 5, 8, 1024, 1 << 15, 0x10001, ord("Y"))
    packed = zlib.compress(head + struct.pack("<II", 9, 1 << 28))
    path.write_bytes(path.read_bytes() + struct.pack("<II", 15, len(packed)) + packed)


def oversize_v73(path):
    with h5py.File(path, "a") as file:
        file.create_dataset("Y", (1 << 15, 1024), "f8", compression="gzip")


@pytest.mark.parametrize(
    ("kind", "add"), [("npz", oversize_npz), ("v7.mat", oversize_v7), ("v73.mat", oversize_v73)]
)
def test_an_oversize_frame_is_refused_by_its_header(saved, kind, add):
    path = saved(kind, {"codes": CODES, "h": TAPS})
    add(path)
    tracemalloc.start()
    with pytest.raises(FrameError, match="over the limit"):
        read_frame(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20


def test_importing_unjam_loads_no_library_that_a_frame_can_do_without():
    heavy = {"h5py", "sigmf", "scipy.io", "scipy.optimize", "scipy.sparse", "matplotlib", "joblib"}
    script = f"import sys, unjam; print({heavy} & {{*sys.modules}})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
