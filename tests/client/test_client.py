import asyncio
import queue
import socket

import grpc
import numpy as np
import pytest
from server_process import wait_until
from wire import assert_same

import unjam
from unjam.result import RECEIVERS
from unjam_api.v1 import receiver_pb2 as pb
from unjam_client import AsyncClient, Client, InvalidRequestError, UnavailableError, calls
from unjam_client.requests import Request

SIZES = {"chips_per_bit": 64, "bit_count": 50, "user_count": 3, "rank": 2}


@pytest.mark.parametrize("receiver", RECEIVERS)
def test_the_result_is_the_local_one(client, small_frames, receiver):
    frame, options = small_frames[0].frame, {"keep_symbols": True, "keep_cleaned": True}
    assert_same(
        client.receive(frame, receiver, **options), unjam.receive(frame, receiver, **options)
    )


def test_robust_pca_options_reach_the_receiver(client, small_frames):
    frame, options = small_frames[0].frame, {"rpca_lambda": 0.3, "rpca_tolerance": 0.1}
    remote = client.receive(frame, "type2", **options)
    assert_same(remote, unjam.receive(frame, "type2", **options))
    assert remote.iterations < unjam.receive(frame, "type2").iterations


def test_settings_that_come_and_go_on_a_stream_stay_with_their_frames(client):
    variants = [
        {"scrambling": "complex"},
        {"scrambling": "complex"},
        {},
        {"pilot": True, "give_taps": False},
        {"code_order": "sequency"},
        {"hopping_codes": False, "jammer": "none"},
    ]
    frames = [unjam.simulate(**SIZES, **variant).frame for variant in variants]
    for remote, frame in zip(client.receive_many(frames), frames, strict=True):
        assert_same(remote, unjam.receive(frame))


def test_settings_that_a_stream_knows_are_not_sent_again(small_frames):
    request = Request.of(small_frames[0].frame, "auto", "cf32")
    again = pb.ReceiveManyRequest.FromString(request.for_stream("", None, request.settings))
    assert [field.name for field, _ in again.frame.ListFields()] == [
        "chips_per_bit",
        "bit_count",
        "samples",
    ]


@pytest.mark.parametrize(
    ("samples", "codes", "taps"),
    [
        (np.ones((8, 1)), [0], [1]),
        (np.eye(4)[:, :2], [0, 1, 2, 3], [1]),
        (np.zeros((8, 5)), [3], [1]),
        (np.eye(8), [1, 2], [1, 1]),
        (np.eye(8) * 1e-12, [1, 2], [1]),
        (np.eye(8) * 1e12, [1, 2], [1]),
    ],
)
def test_odd_but_valid_frames(client, samples, codes, taps):
    frame = unjam.Frame(samples, codes, taps)
    assert_same(client.receive(frame), unjam.receive(frame))


def test_ten_times_the_papers_frame_needs_no_setting(client):
    bits = np.random.default_rng(0).integers(2, size=10_000)
    chips = np.repeat(np.complex64(1 - 2 * bits), 1024)
    frame = unjam.Frame.from_chips(chips, 1024, codes=[0], taps=[1])
    assert (client.receive(frame, "matched").bits == bits).all()


@pytest.mark.parametrize("sample_format", ["ci16", "ci8"])
def test_smaller_formats_and_no_llrs(client, small_frames, sample_format):
    result = client.receive(small_frames[0].frame, sample_format=sample_format, keep_llrs=False)
    assert (result.bits == small_frames[0].bits).all()
    assert result.llrs.shape == (4, 0)


@pytest.mark.parametrize(
    "options", [{"receiver": "best"}, {"sample_format": "cu8"}, {"rpca_lambda": -1.0}]
)
def test_bad_options_raise_what_the_local_call_would(client, small_frames, options):
    with pytest.raises(unjam.FrameError):
        client.receive(small_frames[0].frame, **options)
    with pytest.raises(unjam.FrameError):
        next(client.receive_many([small_frames[0].frame], **options))


def test_errors_can_take_their_frames_places(client, small_frames):
    frames = [simulation.frame for simulation in small_frames]
    outcomes = list(client.receive_many(frames, "type2", rpca_lambda=-1, return_exceptions=True))
    assert [type(outcome) for outcome in outcomes] == [InvalidRequestError] * len(frames)


def test_a_result_does_not_wait_for_the_next_frame(client, small_frames):
    source = queue.SimpleQueue()
    results = client.receive_many(iter(source.get, None))
    for simulation in small_frames:
        source.put(simulation.frame)
        assert (next(results).bits == simulation.bits).all()
    source.put(None)
    assert not list(results)


def test_a_source_may_reuse_its_buffer_and_its_error_comes_last(client, small_frames):
    def source():
        chips = np.empty((100, 128), np.complex64)
        for simulation in small_frames:
            chips[:] = simulation.frame.chips
            yield unjam.Frame(chips.T, simulation.frame.codes, simulation.frame.taps)
        raise KeyError("the radio failed")

    results = client.receive_many(source())
    for simulation in small_frames:
        assert (next(results).bits == simulation.bits).all()
    with pytest.raises(KeyError, match="the radio failed"):
        next(results)


def test_an_endless_source_is_read_a_window_ahead_and_can_be_left(server, client, small_frames):
    taken = []

    def source():
        while True:
            taken.append(None)
            yield small_frames[0].frame

    results = client.receive_many(source(), window=3)
    next(results)
    wait_until(lambda: len(taken) >= 4)
    results.close()
    server.wait_for("unjam_open_streams", 0)
    assert len(taken) == 4


def test_the_async_client_mirrors_it(server, small_frames, caplog):
    async def source():
        for simulation in small_frames:
            yield simulation.frame

    async def scenario():
        async with AsyncClient(server.address.replace("127.0.0.1", "localhost")) as client:
            many = [result async for result in client.receive_many(source())]
            burst = [client.receive(simulation.frame) for simulation in 8 * small_frames]
            return many + await asyncio.gather(*burst)

    for result, simulation in zip(asyncio.run(scenario()), 9 * small_frames, strict=True):
        assert (result.bits == simulation.bits).all()
    assert not caplog.records


def test_a_dead_address_is_named_or_passed_over(server, small_frames):
    frame = small_frames[0].frame
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        dead = f"127.0.0.1:{reserved.getsockname()[1]}"
        with Client(dead) as client, pytest.raises(UnavailableError, match=dead):
            next(client.receive_many([frame]))
        with Client([dead, server.address]) as client:
            assert all(client.receive(frame).locked for _ in range(3))
            assert all(result.locked for result in client.receive_many([frame] * 3))


def test_loopback_is_not_sent_through_the_environments_proxy(server, small_frames, monkeypatch):
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for exemptions in ("no_grpc_proxy", "no_proxy"):
            monkeypatch.delenv(exemptions, raising=False)
        with Client(server.address) as client:
            assert client.receive(small_frames[0].frame).locked


def test_a_call_goes_ahead_when_a_proxy_holds_the_headers_back(monkeypatch):
    """A server that answers only after the request, as a buffering proxy makes ours look."""
    monkeypatch.setattr(calls, "_ADMISSION_SECONDS", 0.05)

    async def echo(requests, context):
        async for request in requests:
            yield request

    async def exchange():
        server = grpc.aio.server()
        handler = {"Echo": grpc.stream_stream_rpc_method_handler(echo)}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("test", handler)])
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()

        async def requests():
            yield b"frame"

        async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
            stream = channel.stream_stream("/test/Echo")(timeout=20)
            call = calls.Call(stream, requests(), None)
            reply = await call.read()
            call.cancel()
        await server.stop(0)
        return reply

    assert asyncio.run(exchange()) == b"frame"
