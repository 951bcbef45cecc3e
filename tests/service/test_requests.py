"""What the server makes of good and bad requests, built by hand from the .proto."""

import json
import re
import struct

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from hypothesis import given, settings
from hypothesis import strategies as st
from wire import RECEIVE, OpenCall, bits_of, change, connect, failure, frame_message

import unjam
from unjam_api.v1 import receiver_pb2 as pb
from unjam_api.v1.receiver_pb2_grpc import ReceiverServiceStub

INVALID = grpc.StatusCode.INVALID_ARGUMENT


@pytest.fixture(scope="module")
def channel(server):
    with connect(server) as channel:
        yield channel


@pytest.fixture
def stream(channel):
    stream = OpenCall(channel)
    yield stream
    stream.call.cancel()


def tiny_request():
    frame = unjam.Frame([[1, 2], [3, 4], [5, 6], [7, 9]], codes=[1, 2], taps=[1])
    return pb.ReceiveManyRequest(id="tiny", frame=frame_message(frame))


def test_the_papers_frame_needs_no_setting(channel, paper_frame):
    request = pb.ReceiveRequest(id="mine", frame=frame_message(paper_frame.frame))
    reply = ReceiverServiceStub(channel).Receive(request)
    assert reply.id == "mine"
    assert np.mean(bits_of(reply.result) != paper_frame.bits) < 1e-3
    assert reply.result.receiver == pb.RECEIVER_AUTO
    assert reply.result.jamming.rank == paper_frame.scenario.rank
    assert reply.result.locked
    assert not reply.result.llrs


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("frame.samples.data", b"123", "samples.data: has 3 bytes.*need 64"),
        ("frame.samples.data", struct.pack("<16f", *[np.nan] * 16), "samples: .*NaN"),
        ("frame.samples.format", 0, "samples.format: is not set.*SAMPLE_FORMAT_CF32"),
        ("frame.samples.format", 9, "samples.format: 9 is unknown"),
        ("frame.samples.scale", 2, "samples.scale: .*integer formats"),
        ("frame.chips_per_bit", 6, "chips_per_bit: .*power of two"),
        ("frame.chips_per_bit", 1 << 17, "chips_per_bit: .*limit"),
        ("frame.bit_count", 0, "bit_count: "),
        ("frame.bit_count", 2**32 - 1, "samples: .*limit"),
        ("frame.codes.indices", struct.pack("<2H", 1, 4), "codes: .*start at 0"),
        ("frame.codes.indices", struct.pack("<2H", 1, 1), "codes: .*twice"),
        ("frame.codes.indices", bytes(3), "codes.indices: has 3 bytes"),
        ("frame.codes.user_count", 3, "codes.indices: .*3 users"),
        ("frame.codes.order", 7, "codes.order: 7 is unknown"),
        ("frame.channel.taps", b"", "taps: no channel is assumed"),
        ("frame.channel.taps", bytes(8), "taps: all are zero"),
        ("frame.channel.taps", bytes(40), "taps: 5 taps"),
        ("frame.channel.pilot_user", 2, "pilot_user: 2"),
        ("frame.scrambling.chips", bytes(8), "scrambling: .*modulus 1"),
        ("options.receiver", 77, "receiver: 77 is unknown"),
        ("options.rpca_lambda", -1, "rpca_lambda"),
        ("id", "x" * 129, "id: .*128"),
    ],
)
def test_a_bad_frame_is_told_why_and_the_stream_goes_on(channel, stream, path, value, message):
    request = tiny_request()
    change(request, path, value)
    refusal = failure(channel.unary_unary(RECEIVE), request.SerializeToString())
    assert refusal.code() is INVALID
    assert re.match(message, refusal.details())
    assert stream.ask(request).error == pb.Error(code=3, message=refusal.details())
    good = tiny_request()
    good.frame.scrambling.SetInParent()
    assert stream.ask(good).HasField("result")


_floats = st.floats(width=32)
_counts = st.integers(0, 9) | st.integers(0, 2**32 - 1)
_enums = st.integers(-1, 5)


def _packed(*lengths):
    values = st.sampled_from(lengths).flatmap(lambda n: st.lists(_floats, min_size=n, max_size=n))
    return values.map(lambda floats: np.float32(floats).tobytes()) | st.binary(max_size=64)


_FIELDS = {
    "frame.chips_per_bit": _counts,
    "frame.bit_count": _counts,
    "frame.samples.format": _enums,
    "frame.samples.data": _packed(4, 8, 16),
    "frame.samples.scale": _floats,
    "frame.codes.user_count": _counts,
    "frame.codes.indices": st.lists(st.integers(0, 4)).map(lambda c: np.uint16(c).tobytes()),
    "frame.codes.order": _enums,
    "frame.channel.taps": _packed(0, 2, 8),
    "frame.channel.pilot_user": _counts,
    "frame.scrambling.chips": _packed(2) | st.just(np.complex64([1, 1j, -1]).tobytes()),
    "frame.scrambling_offset": st.integers(0, 2**64 - 1),
    "options.keep_cleaned": st.booleans(),
    "options.rpca_lambda": st.floats(),
    "options.rpca_tolerance": st.floats(),
    "timeout_seconds": st.floats(),
    "id": st.text(),
}
_changes = st.one_of(st.tuples(st.just(path), values) for path, values in _FIELDS.items())


@settings(max_examples=300)
@given(st.integers(0, 4), st.lists(_changes, max_size=3), st.none() | st.integers(0, 200))
def test_generated_requests_are_answered_or_refused(server, channel, receiver, changes, flip):
    request = tiny_request()
    request.options.receiver = receiver
    for path, value in changes:
        change(request, path, value)
    body = bytearray(request.SerializeToString())
    if flip is not None:
        body[flip % len(body)] ^= 0x80 >> flip % 8
    stream = OpenCall(channel, timeout=60)
    assert stream.ask(bytes(body)).error.code in (0, 3, 4), server.events("fault")[-1:]
    stream.finish()
    code = channel.unary_unary(RECEIVE).future(bytes(body), timeout=60).code()
    assert code in (grpc.StatusCode.OK, INVALID)


def test_a_call_with_no_request_is_refused(channel):
    assert failure(channel.stream_unary(RECEIVE), iter([])).code() is INVALID


def test_a_stream_answers_in_order_with_the_callers_ids(stream, small_frames, paper_frame):
    simulations = [paper_frame, *small_frames]
    for number, simulation in enumerate(simulations):
        stream.send(pb.ReceiveManyRequest(id=str(number), frame=frame_message(simulation.frame)))
    stream.finish()
    replies = list(stream.answers)
    assert [reply.id for reply in replies] == [str(n) for n in range(len(simulations))]
    for reply, simulation in zip(replies[1:], small_frames, strict=True):
        assert (bits_of(reply.result) == simulation.bits).all()


def test_a_stream_remembers_settings_until_it_cannot_be_sure(stream, small_frames):
    first = pb.ReceiveManyRequest(frame=frame_message(small_frames[0].frame))
    bare = pb.ReceiveManyRequest(frame=first.frame)
    bare.frame.ClearField("codes")
    bare.frame.ClearField("channel")
    assert stream.ask(bare).error.message.startswith("codes")
    stream.ask(first)
    assert (bits_of(stream.ask(bare).result) == small_frames[0].bits).all()
    assert stream.ask(b"\xff").error.message.startswith("request")
    assert stream.ask(bare).error.message.startswith("codes")


def test_a_channel_with_only_a_pilot_forgets_the_taps(stream):
    sizes = {"chips_per_bit": 128, "bit_count": 100, "user_count": 4}
    frame = unjam.simulate(pilot=True, jammer="none", hopping_codes=False, **sizes).frame
    request = pb.ReceiveManyRequest(frame=frame_message(frame))
    assert stream.ask(request).result.locked
    request.frame.channel.CopyFrom(pb.Channel(pilot_user=0))
    assert stream.ask(request).error.message.startswith("pilot_user: a fixed, unscrambled")


def test_health_over_grpc_and_http(server, channel):
    health = health_pb2_grpc.HealthStub(channel)
    for name in ("", "unjam_api.v1.ReceiverService"):
        reply = health.Check(health_pb2.HealthCheckRequest(service=name))
        assert reply.status == reply.SERVING
    unknown = failure(health.Check, health_pb2.HealthCheckRequest(service="other"))
    assert unknown.code() is grpc.StatusCode.NOT_FOUND
    assert [server.get(path)[0] for path in ("/healthz", "/readyz", "/other")] == [200, 200, 404]


def test_metrics_follow_a_frame(server, client, small_frames):
    local = unjam.receive(small_frames[0].frame)
    rises = [
        ("unjam_frames_total", {"receiver": "auto", "outcome": "ok"}, 1),
        ("unjam_chips_total", {}, 12800),
        ("unjam_frame_seconds_count", {"receiver": "auto"}, 1),
        ("unjam_stage_seconds_count", {"stage": "despreading"}, 1),
        ("unjam_queue_wait_seconds_count", {}, 1),
        ("unjam_lock_frames_total", {"state": "locked"}, 1),
        ("unjam_jammer_frames_total", {"kind": local.jamming.kind}, 1),
        ("unjam_jammer_rank_sum", {}, 1),
        ("unjam_jammer_sjr_db_bucket", {"le": "0.0"}, 1),
        ("unjam_jammer_sjr_db_bucket", {"le": "-20.0"}, 0),
    ]
    server.wait_for("unjam_admitted_requests", 0)
    before = [server.metric(name, **labels) for name, labels, _ in rises]
    client.receive(small_frames[0].frame)
    for (name, labels, rise), earlier in zip(rises, before, strict=True):
        assert server.metric(name, **labels) - earlier == rise, name


def test_logs_are_json_that_names_the_frame_and_quotes_no_data(server, stream):
    request = tiny_request()
    request.id = 'line\n{"event": "forged"}\x1b[2J'
    request.frame.codes.indices = struct.pack("<2H", 1, 54321)
    assert "54321" in stream.ask(request).error.message
    entries = [json.loads(line) for line in server.log_file.read_text().splitlines()]
    (entry,) = [entry for entry in entries if entry.get("id") == request.id]
    assert (entry["outcome"], entry["field"]) == ("invalid_argument", "codes")
    del entry["peer"]
    assert "54321" not in str(entry)
