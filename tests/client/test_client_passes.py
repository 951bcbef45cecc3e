import asyncio
import itertools
import queue

import numpy as np
import pytest
from server_process import wait_until
from wire import assert_same

import unjam
from unjam_client import AsyncClient
from unjam_client.backlog import Backlog


@pytest.fixture(scope="module")
def local(short_pass):
    recording, samples = short_pass
    return list(unjam.receive_stream([samples], recording.link))


def assert_all_same(remote, local):
    for one, other in zip(remote, local, strict=True):
        assert_same(one, other)


def test_blocks_are_the_local_ones_and_a_source_may_reuse_its_buffer(client, short_pass, local):
    recording, samples = short_pass

    def source():
        buffer = np.empty(3000, np.complex128)
        for piece in samples.reshape(-1, 3000):
            buffer[:] = piece
            yield buffer

    assert_all_same(client.receive_stream(source(), recording.link), local)


def test_the_async_client_passes_on_gaps(server, short_pass):
    (recording, samples), origin = short_pass, 10**12
    chunks = [
        (origin, samples[:400_000]),
        samples[:0],
        (origin + 450_000, samples[:0]),
        (origin + 500_000, samples[500_000:700_000]),
        samples[700_000:900_000],
    ]

    async def source():
        for chunk in chunks:
            yield chunk

    async def scenario():
        async with AsyncClient(server.address) as client:
            return [block async for block in client.receive_stream(source(), recording.link)]

    remote = asyncio.run(scenario())
    assert_all_same(remote, unjam.receive_stream(chunks, recording.link))
    assert any(block.discontinuity for block in remote)


def test_smaller_samples_and_no_llrs(client, short_pass, local):
    recording, samples = short_pass
    block = next(
        client.receive_stream([samples], recording.link, sample_format="ci16", keep_llrs=False)
    )
    assert (block.bits == local[0].bits).all()
    assert block.llrs.shape == (8, 0)


def test_a_block_does_not_wait_for_more_than_the_latency(client, short_pass, local):
    (recording, samples), source = short_pass, queue.SimpleQueue()
    blocks = client.receive_stream(iter(lambda: source.get()(), ()), recording.link)
    latency = unjam.StreamReceiver(recording.link).latency_samples
    source.put(lambda: samples[: local[0].first_sample + latency].tolist())
    assert_same(next(blocks), local[0])
    source.put(tuple)
    assert list(blocks)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.array([1, np.nan]), "sample 300001 is NaN"),
        ((5, np.ones(3)), "only jump forward"),
        (np.ones((2, 2)), "one channel"),
    ],
)
def test_a_bad_chunk_is_raised_after_the_blocks_before_it(client, short_pass, local, bad, message):
    recording, samples = short_pass
    blocks = client.receive_stream([samples[:300_000], bad], recording.link)
    assert_same(next(blocks), local[0])
    with pytest.raises(unjam.FrameError, match=message):
        list(blocks)


def test_no_samples_and_bad_arguments(client, short_pass):
    link = short_pass[0].link
    assert not list(client.receive_stream([], link))
    with pytest.raises(unjam.FrameError, match="link: is a str"):
        client.receive_stream([], "link.toml")
    with pytest.raises(unjam.FrameError, match="cu8"):
        next(client.receive_stream([np.ones(9)], link, sample_format="cu8"))


def test_an_endless_source_is_read_only_so_far_ahead_and_can_be_left(server, client, short_pass):
    (recording, samples), taken = short_pass, []

    def source():
        for piece in itertools.cycle(samples.reshape(-1, 100_000)):
            taken.append(len(piece))
            yield piece

    blocks = client.receive_stream(source(), recording.link, read_ahead=2_000_000)
    next(blocks)
    wait_until(lambda: sum(taken) >= 2_000_000)
    server.wait_for("unjam_admitted_requests", 0)
    blocks.close()
    server.wait_for("unjam_open_streams", 0)
    assert sum(taken) <= 3_000_000


def test_the_backlog_replays_exactly_what_it_was_not_told_to_forget():
    backlog = Backlog(1000)
    asyncio.run(backlog.fill([np.arange(4), np.arange(4, 8), (20, np.arange(20, 23))]))
    assert backlog.take().end == 8
    backlog.forget(6)
    backlog.rewind()
    pieces = [backlog.take(), backlog.take()]
    assert [(p.first, p.samples.tolist()) for p in pieces] == [(6, [6, 7]), (20, [20, 21, 22])]
    backlog.forget(23)
    backlog.rewind()
    assert not backlog.has_unsent
