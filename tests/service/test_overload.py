"""Limits, fairness, timeouts and cancellation. Calls that send nothing hold places at no cost."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import numpy as np
import pytest
from google.rpc import error_details_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_status import rpc_status
from server_process import ForkedServer, wait_until
from wire import RECEIVE, OpenCall, connect, failure, frame_message

import unjam
from unjam_api.v1 import receiver_pb2 as pb
from unjam_client import Client, DeadlineExceededError, OverloadedError, TooLargeError
from unjam_client.requests import Request

SLOW = {"receiver": "type2", "rpca_tolerance": 1e-7}  # seconds of work on the paper's frame


@pytest.fixture(scope="module")
def tight_process():
    with ForkedServer(workers=1, max_frames=6, max_streams=2, max_message_mib=9) as process:
        yield process


@pytest.fixture
def tight(tight_process):
    """A small server. Each test must leave it with nothing held."""
    yield tight_process
    for gauge in ("admitted_requests", "admitted_bytes", "open_streams", "queue_depth"):
        tight_process.wait_for(f"unjam_{gauge}", 0)
    assert not tight_process.events("fault")


@pytest.fixture
def new_channel(tight):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(connect(tight))


def fill(server, new_channel):
    calls = [OpenCall(new_channel(), RECEIVE) for _ in range(6)]
    server.wait_for("unjam_admitted_requests", 6)
    return calls


def test_a_full_server_refuses_unread_and_still_answers_probes(tight, new_channel):
    fill(tight, new_channel)
    assert tight.metric("unjam_admitted_bytes") == 6 * 9 * 2**20
    refusal = failure(OpenCall(new_channel(), RECEIVE).reply)  # it has sent no body
    assert refusal.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
    retry = error_details_pb2.RetryInfo()
    assert rpc_status.from_call(refusal).details[0].Unpack(retry)
    pushback = dict(refusal.trailing_metadata())["grpc-retry-pushback-ms"]
    assert retry.retry_delay.ToMilliseconds() == int(pushback) > 0
    reply = health_pb2_grpc.HealthStub(new_channel()).Check(health_pb2.HealthCheckRequest())
    assert reply.status == reply.SERVING
    assert tight.get("/readyz")[0] == 200


def test_the_client_waits_out_overload_unless_told_not_to(tight, new_channel, small_frames):
    held = fill(tight, new_channel)
    with Client(tight.address, retry_for=0) as client, pytest.raises(OverloadedError) as caught:
        client.receive(small_frames[0].frame)
    assert caught.value.retry_after > 0

    refusals = tight.metric("unjam_frames_total", outcome="resource_exhausted")
    with Client(tight.address) as client, ThreadPoolExecutor() as threads:
        answer = threads.submit(client.receive, small_frames[0].frame)
        wait_until(
            lambda: tight.metric("unjam_frames_total", outcome="resource_exhausted") > refusals
        )
        held[0].call.cancel()
        assert answer.result().locked


def test_a_large_frame_is_not_uploaded_to_be_refused(tight, new_channel, paper_frame, monkeypatch):
    held, uploads, serialise = fill(tight, new_channel), [], Request.for_call
    monkeypatch.setattr(Request, "for_call", lambda *a: uploads.append(None) or serialise(*a))
    with Client(tight.address, retry_for=0) as client:
        with pytest.raises(OverloadedError):
            client.receive(paper_frame.frame)
        assert not uploads
        held[0].call.cancel()
        tight.wait_for("unjam_admitted_requests", 5)
        assert client.receive(paper_frame.frame).locked
        assert len(uploads) == 1


def test_a_greedy_client_gets_half_and_another_is_served(tight, new_channel, small_frames):
    greedy = new_channel()
    calls = [OpenCall(greedy, RECEIVE) for _ in range(10)]
    wait_until(lambda: sum(call.call.done() for call in calls) == 7)
    assert tight.metric("unjam_admitted_requests") == 3
    with Client(tight.address, retry_for=0) as client:
        assert client.receive(small_frames[0].frame).locked


def test_a_full_server_makes_a_stream_wait(tight, new_channel, small_frames):
    held = fill(tight, new_channel)
    stream = OpenCall(new_channel())
    for _ in range(5):
        stream.send(pb.ReceiveManyRequest(frame=frame_message(small_frames[0].frame)))
    tight.wait_for("unjam_open_streams", 1)
    assert tight.metric("unjam_admitted_requests") == 6
    held[0].call.cancel()
    assert all(stream.reply().result.locked for _ in range(5))


def test_idle_streams_hold_nothing_and_make_way(tight, new_channel, small_frames):
    idle = [OpenCall(new_channel()) for _ in range(2)]
    tight.wait_for("unjam_open_streams", 2)
    assert tight.metric("unjam_admitted_requests") == tight.metric("unjam_workers_busy") == 0
    with Client(tight.address) as client:
        (result,) = client.receive_many([small_frames[0].frame])
    assert result.locked
    (ended,) = wait_until(lambda: [stream.call for stream in idle if stream.call.done()])
    assert ended.code() is grpc.StatusCode.UNAVAILABLE


def test_a_pass_waits_for_a_slot_and_goes_on_when_it_loses_it(tight, new_channel, short_pass):
    (recording, samples), more = short_pass, threading.Event()

    def radio():
        yield samples[:400_000]
        more.wait()
        yield samples[400_000:800_000]

    ended = tight.metric("unjam_calls_total", method="ReceiveStream", code="unavailable")
    with Client(tight.address) as client:
        stream = client.receive_stream(radio(), recording.link)
        blocks = [next(stream)]

        def evicted():
            OpenCall(new_channel())
            time.sleep(0.1)
            return tight.metric("unjam_calls_total", method="ReceiveStream", code="unavailable")

        wait_until(lambda: evicted() > ended)
        more.set()
        blocks += stream
    bits = np.hstack([block.bits for block in blocks])
    assert bits.shape[1] >= 800_000 // 625 - 2
    assert (
        bits == recording.bits(round(recording.bit_at(blocks[0].first_sample)), len(bits.T))
    ).all()


def test_an_oversize_frame_fails_alone(tight, small_frames):
    small, large = small_frames[0].frame, unjam.Frame(np.ones((1024, 1200)), [1], [1])
    with Client(tight.address) as client:
        with pytest.raises(TooLargeError, match="larger than max"):
            client.receive(large)
        outcomes = list(client.receive_many([small, large, small], return_exceptions=True))
    assert [type(outcome) for outcome in outcomes] == [unjam.Result, TooLargeError, unjam.Result]


def test_cancelling_stops_running_and_queued_work(tight, new_channel, paper_frame):
    options = pb.Options(receiver=pb.RECEIVER_TYPE2, rpca_tolerance=SLOW["rpca_tolerance"])
    request = pb.ReceiveRequest(frame=frame_message(paper_frame.frame), options=options)
    decoded, started = map(tight.metric, ["unjam_chips_total", "unjam_queue_wait_seconds_count"])
    send = new_channel().unary_unary(RECEIVE).future
    running = send(request.SerializeToString())
    tight.wait_for("unjam_workers_busy", 1)
    queued = send(request.SerializeToString())
    tight.wait_for("unjam_queue_depth", 1)
    queued.cancel()
    tight.wait_for("unjam_queue_depth", 0)
    running.cancel()
    tight.wait_for("unjam_admitted_requests", 0)
    assert tight.metric("unjam_workers_busy") == 0
    assert tight.metric("unjam_queue_wait_seconds_count") == started + 1
    assert tight.metric("unjam_chips_total") == decoded


def test_a_deadline_stops_the_work(tight, new_channel, paper_frame, small_frames):
    decoded = tight.metric("unjam_chips_total")
    with Client(tight.address) as client:
        with pytest.raises(DeadlineExceededError):
            client.receive(paper_frame.frame, timeout=0.15, **SLOW)
        with pytest.raises(DeadlineExceededError):
            next(client.receive_many([paper_frame.frame], timeout=0.15, **SLOW))

    stream = OpenCall(new_channel())
    late = pb.ReceiveManyRequest(frame=frame_message(paper_frame.frame), timeout_seconds=0.05)
    late.options.receiver = pb.RECEIVER_TYPE2
    assert stream.ask(late).error.code == grpc.StatusCode.DEADLINE_EXCEEDED.value[0]
    tight.wait_for("unjam_admitted_requests", 0)
    assert tight.metric("unjam_chips_total") == decoded
    assert stream.ask(
        pb.ReceiveManyRequest(frame=frame_message(small_frames[0].frame))
    ).result.locked


def test_slow_senders_slow_readers_and_idle_streams_time_out(paper_frame):
    limits = {"UNJAM_TRANSFER_TIMEOUT": "0.5", "UNJAM_IDLE_TIMEOUT": "0.5"}
    with ForkedServer(env=limits, workers=1) as server, connect(server) as channel:
        sender, idle = OpenCall(channel, RECEIVE), OpenCall(channel)
        assert failure(sender.reply).code() is grpc.StatusCode.DEADLINE_EXCEEDED
        assert failure(idle.reply).details() == "no request arrived for 0.5 s"

        options = pb.Options(receiver=pb.RECEIVER_MATCHED, keep_cleaned=True)
        request = pb.ReceiveManyRequest(frame=frame_message(paper_frame.frame), options=options)
        with grpc.insecure_channel(server.address, [("grpc.http2.bdp_probe", 0)]) as narrow:
            deaf = OpenCall(narrow)
            deaf.send(request)
            server.wait_for("unjam_calls_total", 2, method="ReceiveMany", code="unavailable")
            server.wait_for("unjam_admitted_bytes", 0)
