"""ReceiveStream, with requests built by hand from the .proto."""

import re
import tracemalloc

import grpc
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wire import RECEIVE_STREAM, bits_of, change, connect, link_message

import unjam
from unjam_api.v1 import receiver_pb2 as pb
from unjam_service.pass_decoder import held_bytes

OK, INVALID = grpc.StatusCode.OK, grpc.StatusCode.INVALID_ARGUMENT


@pytest.fixture(scope="module")
def channel(server):
    with connect(server) as channel:
        yield channel


def start(link, **fields):
    return pb.ReceiveStreamRequest(start=pb.Start(link=link_message(link), **fields))


def chunk(samples, **fields):
    message = pb.Samples(format=pb.SAMPLE_FORMAT_CF32, data=samples.astype("<c8").tobytes())
    return pb.ReceiveStreamRequest(chunk=pb.Chunk(samples=message, **fields))


def exchange(channel, *requests):
    """The replies, and the ended call."""
    bodies = [r if isinstance(r, bytes) else r.SerializeToString() for r in requests]
    call, replies = channel.stream_stream(RECEIVE_STREAM)(iter(bodies), timeout=60), []
    try:
        for body in call:
            replies.append(pb.ReceiveStreamResponse.FromString(body))
    except grpc.RpcError:
        pass
    return replies, call


def blocks_in(replies):
    return [block for reply in replies for block in reply.blocks]


@pytest.fixture(scope="module")
def unbroken(channel, short_pass):
    recording, samples = short_pass
    replies, call = exchange(channel, start(recording.link), chunk(samples))
    assert call.code() is OK
    return replies


def test_a_pass_gives_the_bits_that_were_sent(unbroken, short_pass):
    recording, samples = short_pass
    blocks = blocks_in(unbroken)
    bits = np.hstack([bits_of(block) for block in blocks])
    first = round(recording.bit_at(blocks[0].first_sample))
    assert bits.shape[1] > 0.99 * (recording.bit_at(len(samples)) - recording.bit_at(0))
    assert (bits == recording.bits(first, bits.shape[1])).all()
    assert all(block.locked and block.jamming.detected and not block.llrs for block in blocks)
    assert (unbroken[0].next_sample, unbroken[-1].next_sample) == (0, len(samples))


@pytest.mark.parametrize("handled", [1, 2, 4, -1, None])
def test_another_call_carries_on_from_any_reply(channel, unbroken, short_pass, handled):
    (recording, samples), before = short_pass, unbroken[:handled]
    resume = before[-1].resume
    after, _ = exchange(
        channel, start(recording.link, resume=resume), chunk(samples[resume.replay_from_sample :])
    )
    for block, expected in zip(blocks_in(before + after), blocks_in(unbroken), strict=True):
        assert abs(block.first_sample - expected.first_sample) <= 3
        assert (block.first_bit, block.bits) == (expected.first_bit, expected.bits)
        assert block.locked
        assert not block.discontinuity


@pytest.mark.parametrize("announced", [True, False])
def test_a_gap_at_the_very_place_of_a_resumption_is_flagged(
    channel, unbroken, short_pass, announced
):
    (recording, samples), resume = short_pass, unbroken[3].resume
    cut = resume.last_bit_sample
    later = cut + 100_000
    replies, _ = exchange(
        channel,
        start(recording.link, resume=resume),
        chunk(samples[resume.replay_from_sample : cut]),
        chunk(samples[later:], sample_index=later if announced else None),
    )
    assert next(block for block in blocks_in(replies) if block.locked).discontinuity


def test_what_must_be_kept_is_bounded_even_if_no_block_comes(channel, short_pass):
    recording, samples = short_pass
    scraps = [chunk(samples[:10], sample_index=index) for index in range(0, 10**7, 10**6)]
    replies, _ = exchange(channel, start(recording.link), *scraps)
    assert not blocks_in(replies)
    assert 0 < replies[-1].next_sample - replies[-1].resume.replay_from_sample < 400_000


def test_metrics_and_the_log_follow_a_pass(server, channel, short_pass):
    recording, samples = short_pass
    series = [
        ("unjam_chips_total", {}),
        ("unjam_lock_frames_total", {"state": "locked"}),
        ("unjam_jammer_sjr_db_count", {}),
    ]
    server.wait_for("unjam_admitted_requests", 0)
    before = [server.metric(name, **labels) for name, labels in series]
    replies, _ = exchange(channel, start(recording.link, id="mine"), chunk(samples[:400_000]))
    blocks = blocks_in(replies)
    after = [server.metric(name, **labels) for name, labels in series]
    chips = 256 * sum(block.bit_count for block in blocks)
    assert np.subtract(after, before).tolist() == [chips, len(blocks), len(blocks)]
    (entry,) = [entry for entry in server.events("pass") if entry["id"] == "mine"]
    assert (entry["locked_blocks"], entry["finished"]) == (len(blocks), True)


def tiny_requests():
    link = unjam.simulate_pass(chips_per_bit=16, user_count=2, scrambling_chips=64).link
    return [start(link), chunk(np.exp(1j * np.arange(3000) ** 2))]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("start.id", "x" * 129, "id: .*128"),
        ("start.link", None, "start.link: is missing"),
        ("start.link.codes", None, "codes.user_count: "),
        ("start.link.pilot_user", None, "pilot_user: .*nothing to acquire on"),
        ("start.link.scrambling", None, "pilot_user: .*nothing to acquire on"),
        ("start.link.max_carrier_offset_hz", None, "max_carrier_offset_hz: is not set"),
        ("start.link.sample_rate_hz", 1e6, "sample_rate_hz: .*sample at least"),
        ("start.link.chips_per_bit", 1 << 16, "link: needs .*allows 512.*--max-message-mib"),
        ("start.resume.replay_from_sample", 2**63, "resume: .*2\\^62"),
        ("start.resume.last_bit_sample", 2**63, "resume: .*2\\^62"),
        ("chunk.samples", None, "chunk.samples: is missing"),
        ("chunk.samples.data", bytes(9), "samples.data: has 9 bytes"),
        ("chunk.samples.data", np.complex64([0, np.nan]).tobytes(), "samples: sample 1 is NaN"),
        ("chunk.sample_index", 2**64 - 1, "sample_index: .*2\\^62"),
    ],
)
def test_a_bad_request_is_told_why(channel, path, value, message):
    requests = tiny_requests()
    change(requests[path.startswith("chunk")], path, value)
    _, call = exchange(channel, *requests)
    assert call.code() is INVALID
    assert re.match(message, call.details())


def test_requests_out_of_order_are_told_why(channel):
    opening, samples = tiny_requests()
    for requests in ([], [samples], [opening, opening]):
        assert exchange(channel, *requests)[1].details().startswith("start: must be the first")
    samples.chunk.sample_index = 0
    assert "only jump forward" in exchange(channel, opening, samples, samples)[1].details()


_counts = st.integers(0, 9) | st.integers(0, 2**32 - 1)
_indices = st.integers(0, 5000) | st.integers(0, 2**64 - 1) | st.just(2**62 - 4000)
_levels = st.floats(width=32).map(lambda level: np.full(6000, level, "<f4").tobytes())
_FIELDS = {
    "start.link.sample_rate_hz": st.floats() | st.floats(1.6e6, 8e7),
    "start.link.chip_rate_hz": st.floats() | st.floats(5e4, 2.4e6),
    "start.link.rolloff": st.floats() | st.floats(0, 1),
    "start.link.chips_per_bit": _counts | st.sampled_from([32, 256]),
    "start.link.codes.user_count": _counts,
    "start.link.codes.indices": st.lists(st.integers(0, 16)).map(lambda c: np.uint16(c).tobytes()),
    "start.link.codes.order": st.integers(-1, 5),
    "start.link.scrambling.chips": st.binary(max_size=32)
    | st.lists(st.sampled_from([1, -1, 1j])).map(lambda chips: np.complex64(chips).tobytes()),
    "start.link.pilot_user": _counts | st.none(),
    "start.link.max_carrier_offset_hz": st.floats() | st.floats(0, 1.5e6),
    "start.link.inverted_spectrum": st.booleans(),
    "start.link.bits_per_block": _counts,
    "start.resume.replay_from_sample": _indices,
    "start.resume.last_bit_sample": _indices,
    "start.resume.next_bit": _counts,
    "chunk.samples.format": st.integers(-1, 5),
    "chunk.samples.data": _levels | st.binary(max_size=64),
    "chunk.samples.scale": st.floats(width=32),
    "chunk.sample_index": _indices,
}
_changes = st.one_of(st.tuples(st.just(path), values) for path, values in _FIELDS.items())


@settings(max_examples=150)
@given(st.lists(_changes, max_size=3), st.none() | st.integers(0, 2000))
def test_generated_requests_are_answered_or_refused(server, channel, changes, flip):
    requests = tiny_requests()
    for path, value in changes:
        change(requests[path.startswith("chunk")], path, value)
    bodies = [bytearray(request.SerializeToString()) for request in requests]
    if flip is not None:
        body = bodies[flip % 2]
        body[flip // 16 % len(body)] ^= 1 << flip // 2 % 8
    _, call = exchange(channel, *map(bytes, bodies))
    assert call.code() in (OK, INVALID), server.events("fault")[-1:]


@pytest.mark.parametrize("sizes", [{}, {"chips_per_bit": 32}, {"chips_per_bit": 2048}])
def test_a_receiver_holds_no_more_than_is_allowed_for(sizes):
    recording = unjam.simulate_pass(seconds=0.1, jammer="none", **sizes)
    samples = recording.samples()
    tracemalloc.start()
    try:
        receiver = unjam.StreamReceiver(recording.link)
        receiver.feed(samples)
        with_it = tracemalloc.get_traced_memory()[0]
        del receiver
        held = with_it - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < held_bytes(recording.link) < 3 * held
