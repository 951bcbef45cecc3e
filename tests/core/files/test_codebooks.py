"""Codebooks and QPSK in frame files."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat
from wire import assert_same

import unjam
from unjam import FrameError, read_frame
from unjam.files.frames import read_frame_file, write_frame

RNG = np.random.default_rng(0)
SAMPLES = RNG.standard_normal((12, 10), np.float32).view(np.complex64)
CODEBOOK = RNG.choice([-1.0, 1.0], (14, 12))
VARIABLES = {"Y": SAMPLES, "codes": [2.0, 13.0], "h": 1.0, "codebook": CODEBOOK}


@pytest.fixture
def save(tmp_path):
    """Return a function that saves `VARIABLES`, with changes, as MATLAB would."""

    def save_variables(**changes):
        savemat(tmp_path / "frame.mat", VARIABLES | changes)
        return tmp_path / "frame.mat"

    return save_variables


@pytest.mark.parametrize("name", ["frame.npz", "frame.mat"])
@pytest.mark.parametrize("codebook", ["gold", "random_complex"])
def test_round_trip_preserves_the_frame_and_its_bits(tmp_path, name, codebook):
    sizes = {"chips_per_bit": 31, "bit_count": 9, "user_count": 3}
    sent = unjam.simulate(codebook=codebook, modulation="qpsk", **sizes)
    write_frame(tmp_path / name, sent.frame, sent.bits)
    stored = read_frame_file(tmp_path / name)
    assert_same(stored.frame, sent.frame)
    assert_array_equal(stored.bits, sent.bits)


def test_default_waveform_writes_neither_variable(tmp_path):
    write_frame(tmp_path / "frame.npz", unjam.Frame(SAMPLES[:8], [1], [1]))
    with np.load(tmp_path / "frame.npz") as file:
        assert {*file} == {
            "samples",
            "codes",
            "taps",
            "code_order",
            "scrambling_offset",
            "user_count",
        }


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({}, {}),
        ({"codes": [3.0, 14.0]}, {"one_based": True}),
        ({"codebook": CODEBOOK.T}, {"transposed": ["codebook"]}),
        ({"codebook": []}, {"codebook": CODEBOOK}),
        ({"codebook": []}, {"codebook": CODEBOOK.T, "transposed": ["codebook"]}),
        ({"codebook": [], "G": CODEBOOK}, {"names": {"codebook": "G"}}),
        ({"Y": SAMPLES.T}, {"transposed": ["samples"]}),
        ({"Y": SAMPLES.T.ravel()}, {}),
    ],
)
def test_matlab_conventions_give_the_same_frame(save, changes, options):
    frame = read_frame(save(modulation="QPSK", **changes), **options)
    assert_same(frame, unjam.Frame(SAMPLES, [2, 13], [1], codebook=CODEBOOK, modulation="qpsk"))


@pytest.mark.parametrize("shape", [(1, 12), (12, 1)])
def test_single_code_may_be_a_row_or_a_column(save, shape):
    frame = read_frame(save(codebook=CODEBOOK[0].reshape(shape), codes=0))
    assert_array_equal(frame.codebook, CODEBOOK[:1])


def test_unrelated_variables_can_be_ignored(save):
    path = save(Y=SAMPLES[:8], codes=[1, 2], modulation=4)
    frame = read_frame(path, names={"codebook": "", "modulation": ""})
    assert (frame.codebook, frame.modulation) == (None, "bpsk")


def test_octave_text_holds_a_codebook_and_a_modulation(tmp_path):
    (tmp_path / "frame.mat").write_text(
        "# Created by Octave\n"
        "# name: Y\n# type: matrix\n# rows: 3\n# columns: 2\n 1 2\n 3 4\n 5 6\n\n\n"
        "# name: codebook\n# type: matrix\n# rows: 2\n# columns: 3\n 1 1 -1\n 1 -1 1\n\n\n"
        "# name: codes\n# type: scalar\n2\n\n\n"
        "# name: h\n# type: scalar\n1\n\n\n"
        "# name: modulation\n# type: sq_string\n# elements: 1\n# length: 4\nqpsk\n\n\n"
    )
    frame = read_frame(tmp_path / "frame.mat", one_based=True)
    assert_array_equal(frame.codebook, [[1, 1, -1], [1, -1, 1]])
    assert (frame.modulation, frame.codes.item()) == ("qpsk", 1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"codebook": CODEBOOK.T}, r"codebook: has shape \(12, 14\).*--transposed codebook"),
        ({"codebook": CODEBOOK[:, :11]}, r"codebook: has shape \(14, 11\); give \(C, 12\)"),
        ({"codebook": np.ones((2, 2, 12))}, r"codebook: has shape \(2, 2, 12\)"),
        ({"codebook": (1 - CODEBOOK) / 2}, "codebook: every chip is 0 or 1"),
        ({"codebook": []}, "samples: .*power of two, unless there is a codebook"),
        ({"chips_per_bit": 16}, r"codebook: has shape \(14, 12\); give \(C, 16\)"),
        ({"Y": SAMPLES.T}, r"samples: has shape \(5, 12\).*M = 12.*--transposed samples"),
        ({"Y": np.ones(25)}, "samples: is a vector of 25.*M = 12"),
        ({"codes": [3, 14]}, "codes: index 14 .*--one-based"),
        ({"code_order": "ovsf"}, "code_order: 'ovsf'"),
        ({"modulation": "16qam"}, "modulation: '16qam' is unknown"),
    ],
)
def test_invalid_file_names_the_field_and_its_value(save, changes, message):
    with pytest.raises(FrameError, match=message):
        read_frame(save(**changes))
