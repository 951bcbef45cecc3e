import asyncio
import dataclasses

import pytest

from unjam_client.load import LoadPlan, run_load


def run(server, simulations, **plan):
    return asyncio.run(run_load(server.address, simulations, LoadPlan(**plan)))


@pytest.mark.parametrize("stream", [False, True])
def test_its_counts_agree_with_the_servers(server, small_frames, stream):
    before = server.metric("unjam_frames_total", outcome="ok")
    report = run(server, small_frames, duration=0.3, stream=stream, connections=2)
    assert report.decoded == report.sent > 0
    assert server.metric("unjam_frames_total", outcome="ok") - before == report.decoded + 2
    assert report.ber == 0
    assert report.mchips_per_second == pytest.approx(report.frames_per_second * 128 * 100 / 1e6)


def test_it_checks_the_bits(server, small_frames):
    inverted = dataclasses.replace(small_frames[0], bits=1 - small_frames[0].bits)
    assert run(server, [inverted], duration=0.1).ber == 1


def test_it_needs_something_to_send(server):
    with pytest.raises(ValueError, match="simulations: the list is empty"):
        run(server, [])


def test_latency_counts_from_the_scheduled_time(server, small_frames):
    report = run(server, small_frames, duration=0.5, rate=100_000, concurrency=1)
    assert report.sent + report.unsent == 50_000
    assert report.unsent > report.sent
    assert report.latency_ms["p99"] > 400  # though each call is short


def test_overload_is_answered_or_cleanly_refused(server, small_frames):
    report = run(server, small_frames, duration=0.5, rate=5000)
    assert report.decoded > 0
    assert report.ber == 0
    assert list(report.errors) == ["RESOURCE_EXHAUSTED"]
    server.wait_for("unjam_admitted_bytes", 0)
