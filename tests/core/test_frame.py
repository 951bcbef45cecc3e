import dataclasses

import numpy as np
import pytest

import unjam

VALID_FIELDS = {"samples": np.ones((8, 3)), "codes": [1, 2], "taps": [1, 0.5]}


def make_samples_with(value):
    samples = np.ones((8, 3), complex)
    samples[3, 1] = value
    return samples


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"samples": np.ones(24)}, "samples: .*from_chips"),
        ({"samples": np.ones((3, 8))}, "samples: M = 3 .*power of two.*codebook"),
        ({"samples": np.ones((8, 0))}, "samples: holds no symbols"),
        ({"samples": [[1, 2], [3]]}, "samples: rows differ"),
        ({"samples": [["a"], ["b"]]}, "samples: .*numbers"),
        ({"samples": make_samples_with(np.nan)}, "samples: holds NaN"),
        ({"samples": make_samples_with(complex(0, -np.inf))}, "samples: holds NaN or infinity"),
        ({"samples": np.broadcast_to(1.0, (1 << 17, 1))}, "samples: .*limit of 65536"),
        ({"samples": np.broadcast_to(1.0, (1024, 1 << 30))}, "samples: .*split the frame"),
        ({"codes": [1, 8]}, "codes: index 8 .*start at 0.*one-based"),
        ({"codes": [-1, 2]}, "codes: index -1 "),
        ({"codes": [1.5, 2]}, "codes: .*not integers"),
        ({"codes": [np.nan, 2]}, "codes: .*not integers"),
        ({"codes": [[1, 2, 3], [4, 2, 5]]}, "codes: index 2 is used twice in symbol 1"),
        ({"codes": [[1, 2], [3, 4]]}, r"codes: has shape \(2, 2\)"),
        ({"codes": []}, "codes: has shape"),
        ({"codes": range(9)}, "codes: lists 9 users"),
        ({"code_order": "gray"}, "code_order: 'gray' is unknown"),
        ({"taps": []}, "taps: is empty"),
        ({"taps": [0, 0]}, "taps: all are zero"),
        ({"taps": np.ones(9)}, "taps: 9 taps are more"),
        ({"taps": np.ones((2, 2))}, "taps: .*vector"),
        ({"taps": [np.inf]}, "taps: holds NaN or infinity"),
        ({"taps": None}, "taps: no channel is assumed"),
        ({"taps": None, "pilot_user": 0}, "pilot_user: a fixed, unscrambled"),
        ({"taps": None, "pilot_user": 0, "scrambling": [1]}, "pilot_user: a fixed, unscrambled"),
        ({"pilot_user": True}, "pilot_user: is True"),
        ({"pilot_user": 2}, "pilot_user: 2 is not a row"),
        ({"pilot_user": 0.5}, "pilot_user: .*an integer"),
        ({"scrambling": [0, 1]}, "scrambling: chip 0 .*modulus 1"),
        ({"scrambling": [1, np.nan]}, "scrambling: chip 1"),
        ({"scrambling_offset": 3}, "scrambling_offset: is set without"),
        ({"scrambling": [1], "scrambling_offset": -1}, "scrambling_offset: is negative"),
    ],
)
def test_bad_input_names_the_field_and_the_correction(change, message):
    with pytest.raises(unjam.FrameError, match=message):
        unjam.Frame(**VALID_FIELDS | change)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"receiver": "best"}, "receiver: 'best' is unknown"),
        ({"rpca_lambda": 0.1}, "rpca_lambda: only the type2"),
        ({"receiver": "type2", "rpca_tolerance": -1.0}, "rpca_tolerance: .*above 0"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(unjam.FrameError, match=message):
        unjam.receive(unjam.Frame(**VALID_FIELDS), **options)


def test_chips_in_time_order_make_the_same_frame():
    samples = np.arange(24.0).reshape(8, 3)
    frame = unjam.Frame.from_chips(samples.T.ravel(), 8, codes=[1], taps=[1])
    np.testing.assert_array_equal(frame.samples, samples)
    with pytest.raises(unjam.FrameError, match=r"chips: .*whole symbols"):
        unjam.Frame.from_chips(np.ones(9), 8, codes=[1], taps=[1])


def test_decoding_does_not_modify_the_input_array():
    sent = unjam.simulate(chips_per_bit=64, bit_count=40, user_count=3, jammer="sweep").frame
    samples = np.array(sent.samples, order="F")
    unjam.receive(unjam.Frame(samples, sent.codes, sent.taps))
    assert samples.flags.writeable
    np.testing.assert_array_equal(samples, sent.samples)


CODEBOOK = np.random.default_rng(1).choice([-1.0, 1.0], (40, 31))
CODEBOOK_FIELDS = {"samples": np.ones((31, 3)), "codes": [0, 39], "taps": [1], "codebook": CODEBOOK}


def replace_row(index, row):
    codebook = CODEBOOK.astype(complex)
    codebook[index] = row
    return codebook


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"codebook": CODEBOOK[:, :30]}, r"codebook: has shape \(40, 30\).*31 chips per row$"),
        ({"codebook": CODEBOOK.T}, r"codebook: has shape \(31, 40\).*transposed"),
        ({"codebook": np.ones((0, 31))}, r"codebook: has shape \(0, 31\)"),
        ({"codebook": "gold"}, "codebook: .*numbers"),
        ({"codebook": replace_row(7, 0)}, "codebook: row 7 is all zero"),
        ({"codebook": replace_row(7, CODEBOOK[2])}, "codebook: row 7 repeats row 2"),
        ({"codebook": replace_row(7, -CODEBOOK[20])}, "codebook: row 20 repeats row 7"),
        ({"codebook": replace_row(7, (3e9 - 7e9j) * CODEBOOK[2])}, "row 7 repeats row 2"),
        ({"codebook": replace_row(7, np.nan)}, "codebook: chip 0 of row 7 is .*nan"),
        ({"codebook": replace_row(7, np.inf)}, "codebook: chip 0 of row 7 is .*inf"),
        ({"codebook": (1 - CODEBOOK) / 2}, "codebook: every chip is 0 or 1"),
        ({"codebook": (1 - CODEBOOK[0]) / 2, "codes": [0]}, "codebook: every chip is 0 or 1"),
        ({"codebook": np.broadcast_to(1.0, (1 << 20, 31))}, "codebook: 32505856 chips .*limit"),
        ({"code_order": "ovsf"}, "code_order: 'ovsf' .*codebook"),
        ({"modulation": "8psk"}, "modulation: '8psk' is unknown; use one of bpsk, qpsk"),
        ({"codes": [1, 40]}, "codes: index 40 .*codebook rows .*end at 39.*one-based"),
        ({"codes": range(32)}, "codes: lists 32 users, but M = 31"),
        ({"codes": range(3), "codebook": CODEBOOK[:2]}, "codes: lists 3 users.*only 2 rows"),
        ({"samples": np.ones((1, 3))}, "samples: M = 1 .*minimum of 2"),
        (
            {"codebook": replace_row(0, 1), "taps": None, "pilot_user": 0},
            "pilot_user: a fixed, unscrambled narrowband code",
        ),
    ],
)
def test_invalid_waveform_names_the_field_and_its_value(change, message):
    with pytest.raises(unjam.FrameError, match=message):
        unjam.Frame(**CODEBOOK_FIELDS | change)


def test_codebook_limits_the_user_count():
    fields = {"samples": np.ones((1100, 2)), "taps": [1], "codebook": np.eye(1100)}
    hopping_codes = np.arange(258).reshape(129, 2)
    assert unjam.Frame(codes=range(1024), **fields).user_count == 1024
    assert unjam.Frame(codes=hopping_codes[:128], **fields).user_count == 128
    with pytest.raises(unjam.FrameError, match="codes: lists 1025 users, over the limit of 1024"):
        unjam.Frame(codes=range(1025), **fields)
    with pytest.raises(unjam.FrameError, match="codes: lists 129 users, over the limit of 128"):
        unjam.Frame(codes=hopping_codes, **fields)


def test_repeated_row_is_found_in_a_large_codebook():
    codebook = np.random.default_rng(2).standard_normal((200_000, 10)).view(complex)
    fields = {"samples": np.ones((5, 2)), "codes": [0], "taps": [1]}
    assert unjam.Frame(codebook=codebook, **fields).codebook.shape == (200_000, 5)
    codebook[150_000] = (0.3 + 0.1j) * codebook[17]
    with pytest.raises(unjam.FrameError, match="row 150000 repeats row 17"):
        unjam.Frame(codebook=codebook, **fields)


def test_codebook_keeps_its_values_unless_a_row_is_out_of_range():
    scales = np.r_[1e-200, 1e200, np.arange(1.0, 39)][:, None]
    codebook = np.asfortranarray(CODEBOOK * scales)
    stored = unjam.Frame(**CODEBOOK_FIELDS | {"codebook": codebook}).codebook
    assert (stored.dtype, stored.flags.c_contiguous) == (np.complex64, True)
    assert not stored.flags.writeable
    np.testing.assert_array_equal(stored[2:], codebook[2:])
    np.testing.assert_allclose(stored[:2] / np.abs(stored[:2]), CODEBOOK[:2], rtol=1e-6)


def test_single_wideband_code_is_a_pilot_without_taps():
    frame = unjam.Frame.from_chips(np.ones(62), 31, codes=[0], pilot_user=0, codebook=CODEBOOK[0])
    assert frame.has_wideband_pilot
    assert frame.codebook.shape == (1, 31)


def test_replace_keeps_the_codebook_and_the_modulation():
    frame = unjam.Frame(**CODEBOOK_FIELDS, modulation="qpsk")
    frame = dataclasses.replace(frame, samples=np.ones((31, 5)))
    assert (frame.symbol_count, frame.bit_count, frame.bits_per_symbol) == (5, 5, 2)
    np.testing.assert_array_equal(frame.codebook, CODEBOOK)
