import dataclasses

import numpy as np
import pytest
from wire import assert_same

import unjam
from unjam.result import JAMMER_KINDS
from unjam_api import codec
from unjam_api.transport import Address, read_tokens
from unjam_api.v1 import receiver_pb2 as pb


def through_the_wire(frame, sample_format="cf32"):
    message = pb.Frame()
    message.samples.data = codec.encode_frame(frame, sample_format, message)
    for setting in codec.encode_settings(frame):
        message.MergeFromString(setting.SerializeToString())
    return codec.decode_frame(message)


@pytest.mark.parametrize(
    "fields",
    [
        {"codes": [[0, 1, 2], [3, 2, 1]], "taps": [1, 0.5j]},
        {"codes": [3, 1], "taps": [1], "code_order": "ovsf", "pilot_user": 0},
        {"codes": [2], "pilot_user": 0, "scrambling": [1, 1j, -1], "scrambling_offset": 2},
        {"codes": [1, 2], "taps": [1], "modulation": "qpsk"},
        {"codes": [4, 0], "taps": [1], "codebook": np.vander([1, 2, 3j, 4, -5], 4)},
    ],
)
def test_a_frame_survives_the_wire(fields):
    frame = unjam.Frame(np.arange(12).reshape(4, 3) * (1 - 2j), **fields)
    assert_same(through_the_wire(frame), frame)


def test_the_highest_code_fits():
    frame = unjam.Frame(np.ones((65536, 1)), codes=[65535], taps=[1])
    assert through_the_wire(frame).codes.item() == 65535


def test_code_index_over_16_bits_is_preserved():
    codebook = np.random.default_rng(0).standard_normal((70_000, 6)).view(complex)
    frame = unjam.Frame(np.ones((3, 1)), codes=[69_999, 2], taps=[1], codebook=codebook)
    assert_same(through_the_wire(frame), frame)


@pytest.mark.parametrize(("sample_format", "steps"), [("ci16", 32767), ("ci8", 127)])
@pytest.mark.parametrize("scale", [0, 1e-29, 1, 1e27])
def test_integer_formats_round_to_half_a_step(small_frames, sample_format, steps, scale):
    frame = unjam.Frame(small_frames[0].frame.samples * scale, codes=[1], taps=[1])
    sent = frame.chips.view(np.float32)
    arrived = through_the_wire(frame, sample_format).chips.view(np.float32)
    assert abs(arrived - sent).max() <= 0.51 * abs(sent).max() / steps


def test_samples_are_little_endian_with_i_first():
    message = pb.Samples(format=pb.SAMPLE_FORMAT_CI16, data=bytes([1, 1, 254, 255]), scale=0.5)
    assert codec.decode_samples(message).tolist() == [128.5 - 1j]


@pytest.mark.parametrize("kind", JAMMER_KINDS)
@pytest.mark.parametrize(("modulation", "symbol_count"), [("bpsk", 22), ("qpsk", 11)])
def test_every_field_of_a_result_survives_the_wire(kind, modulation, symbol_count):
    jamming = unjam.Jamming(
        kind=kind,
        sjr_db=None if kind == "none" else 0.0,
        rank=3,
        rank_is_lower_bound=True,
        singular_values=np.array([np.pi, 1e-60]),
        noise_edge=0.1,
        spectrum=np.float32([0.1, 2]),
        hops=np.int32([4, 7]),
        actions=("one", "two"),
    )
    llrs = np.random.default_rng(0).standard_normal((2, 22), np.float32)
    result = unjam.Result(
        receiver="type1",
        bits=np.uint8(llrs < 0),
        llrs=llrs,
        user_locked=np.array([True, False]),
        synchronized=kind == "none",
        hints=("a hint",),
        snr_db=1.1,
        sinr_db=np.float32([2.2, 3.3]),
        taps=np.complex64([1, 1j]),
        tap_track=np.complex64([[1, 2j], [3, 4j], [5, 6j]]),
        carrier_offset=1e-7,
        jamming=jamming,
        iterations=9,
        converged=True,
        ica_kept=True,
        timings={"ica": 0.25, "channel": 0.5},
        symbols=llrs.view(np.complex64) if modulation == "qpsk" else 2 * llrs,
        cleaned=np.arange(44, dtype=np.complex64).reshape(-1, symbol_count),
    )
    assert all(getattr(result, field.name) is not None for field in dataclasses.fields(result))
    arrived = codec.decode_result(codec.encode_result(result, modulation))
    assert_same(arrived, result)
    assert arrived.timings == result.timings


@pytest.mark.parametrize(
    ("text", "loopback"),
    [
        ("127.0.0.1:1", True),
        ("[::1]:1", True),
        ("localhost:1", True),
        ("0.0.0.0:1", False),
        ("[::]:1", False),
        ("localhost.example:1", False),
    ],
)
def test_loopback_addresses(text, loopback):
    assert Address.parse(text).is_loopback is loopback
    assert str(Address.parse(text)) == text


@pytest.mark.parametrize("text", ["50051", ":50051", "host", "host:65536", "http://host:1"])
def test_an_address_needs_a_host_and_a_port(text):
    with pytest.raises(ValueError, match="HOST:PORT"):
        Address.parse(text)


def test_a_token_file_reads_the_same_from_any_editor(tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfnew \r\n\r\nold")
    assert read_tokens(tmp_path / "token") == ["new", "old"]


@pytest.mark.parametrize("size", [0, 1, 118, 127, 128, 16_380, 1 << 21])
def test_leading_samples_are_plain_protobuf_and_are_read_in_place(size):
    data, rest = bytes([7]) * size, pb.ReceiveRequest(id="mine", frame={"bit_count": 3})
    request = codec.lead_header(size) + data + rest.SerializeToString()
    parsed = pb.ReceiveRequest.FromString(request)
    assert (parsed.id, parsed.frame.bit_count, parsed.frame.samples.data) == ("mine", 3, data)
    lead, tail = codec.split_lead(request)
    assert (lead, tail) == (data, rest.SerializeToString())
    assert lead.obj is request
    assert np.frombuffer(lead, np.uint8).ctypes.data % 8 == 0


def test_any_other_request_is_left_to_protobuf():
    ordinary = pb.ReceiveRequest(frame={"samples": {"data": bytes(64)}}).SerializeToString()
    for request in (b"", ordinary, codec.lead_header(64) + bytes(63), b"\xff" * 20):
        assert codec.split_lead(request) == (None, request)
