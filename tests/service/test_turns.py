"""Small frames that share a worker's turn, and answers that share a message."""

from types import SimpleNamespace

import grpc
import numpy as np
import pytest
from server_process import ForkedServer
from wire import OpenCall, assert_same, connect, frame_message, keep_busy

import unjam
from unjam_api import codec
from unjam_api.v1 import receiver_pb2 as pb
from unjam_service import decoding
from unjam_service.errors import CallError


def request_for(frame, name="", **options):
    return pb.ReceiveManyRequest(id=name, frame=frame_message(frame), options=pb.Options(**options))


def test_frames_of_one_turn_each_get_their_own_outcome(paper_frame):
    sizes = [(64, 37), (128, 100), (32, 51), (256, 120), (16, 33), (128, 99)]
    frames = [unjam.simulate(m, chips_per_bit=m, bit_count=n, user_count=3).frame for m, n in sizes]
    requests = [request_for(frame, str(n), keep_llrs=True) for n, frame in enumerate(frames)]
    requests[2].frame.samples.data += b"odd"
    with ForkedServer(workers=1) as server, connect(server) as channel:
        blocker, stream = keep_busy(server, channel, paper_frame.frame), OpenCall(channel)
        for request in requests:
            stream.send(request)
        stream.finish()
        server.wait_for("unjam_queue_depth", len(requests))
        blocker.call.cancel()
        answers = list(stream.answers)
        server.wait_for("unjam_admitted_requests", 0)
    assert [answer.id for answer in answers] == [request.id for request in requests]
    assert answers.pop(2).error.message.startswith("samples.data: has")
    del frames[2]
    for answer, frame in zip(answers, frames, strict=True):
        assert_same(codec.decode_result(answer.result), unjam.receive(frame))


def test_a_small_request_with_large_remembered_settings_is_not_small(paper_frame, small_frames):
    bare, first = (request_for(small_frames[0].frame) for _ in range(2))
    first.frame.scrambling.chips = np.ones(1 << 16, "<c8").tobytes()
    with ForkedServer(workers=1) as server, connect(server) as channel:
        stream = OpenCall(channel)
        assert stream.ask(first).result.locked
        keep_busy(server, channel, paper_frame.frame)
        for _ in range(8):
            stream.send(bare)
        server.wait_for("unjam_admitted_requests", 3)
        assert server.metric("unjam_queue_depth") == 2


def test_ready_answers_leave_together_in_messages_of_at_most_a_mebibyte(paper_frame, small_frames):
    with ForkedServer(workers=2) as server, connect(server) as channel:
        stream = OpenCall(channel)
        late = request_for(paper_frame.frame, receiver=pb.RECEIVER_TYPE2, rpca_tolerance=1e-7)
        late.timeout_seconds = 2  # the others are decoded meanwhile, and wait behind it
        stream.send(late)
        for _ in range(15):
            stream.send(request_for(small_frames[0].frame, keep_cleaned=True))
        stream.finish()
        bodies = list(stream.call)
    counts = [len(pb.ReceiveManyResponse.FromString(body).answers) for body in bodies]
    assert sum(counts) == 16
    assert max(counts) > 8
    assert max(map(len, bodies)) <= 2**20


def test_an_abandoned_frame_spares_the_rest_of_its_turn(small_frames, monkeypatch):
    def checkpoint(number):
        if number == 1:
            raise CallError(grpc.StatusCode.CANCELLED, "")

    monkeypatch.setattr(decoding, "_TURN_SECONDS", 60)
    orders = [decoding.Order(request_for(small_frames[0].frame), None)] * 3
    outcomes = decoding.decode_orders(orders, checkpoint, pytest.fail)
    assert list(map(type, outcomes)) == [decoding.Decoded, CallError, decoding.Decoded]


def test_a_slow_frame_holds_back_no_result_and_ends_its_turn(small_frames, monkeypatch):
    numbers, early = [], []
    clock = SimpleNamespace(perf_counter=lambda: float(1 in numbers))  # a second passes in frame 1
    monkeypatch.setattr(decoding, "time", clock)
    orders = [decoding.Order(request_for(small_frames[0].frame, name), None) for name in "abc"]
    last = decoding.decode_orders(orders, numbers.append, early.extend)
    replies = [[pb.ReceiveManyResponse.FromString(o.reply) for o in part] for part in (early, last)]
    assert [[reply.answers[0].id for reply in part] for part in replies] == [["a"], ["b"]]
    assert 2 not in numbers


def test_frames_that_outlast_their_turn_are_decoded_whole_in_a_later_one(paper_frame):
    frame = unjam.simulate(chips_per_bit=128, bit_count=200, user_count=4, rank=20).frame
    options = {"receiver": pb.RECEIVER_TYPE2, "rpca_tolerance": 1e-7, "keep_llrs": True}
    with ForkedServer(workers=1) as server, connect(server) as channel:
        blocker, stream = keep_busy(server, channel, paper_frame.frame), OpenCall(channel)
        for _ in range(8):
            stream.send(request_for(frame, **options))
        stream.finish()
        server.wait_for("unjam_queue_depth", 8)
        blocker.call.cancel()
        answers = list(stream.answers)
    local = unjam.receive(frame, "type2", rpca_tolerance=1e-7)
    assert len(answers) == 8
    for answer in answers:
        assert_same(codec.decode_result(answer.result), local)
