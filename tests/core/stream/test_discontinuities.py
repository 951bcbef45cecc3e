"""Chunks, gaps, fades and restarts: the stream receiver never passes garbage for bits."""

import dataclasses
import tracemalloc

import numpy as np
import pytest

import unjam
from unjam.stream.receiver import resume_sample

BIT = 625  # samples, at the simulator's default rates


@pytest.fixture(scope="module")
def sent():
    return unjam.simulate_pass(3, seconds=0.25, jammer="pulses")


@pytest.fixture(scope="module")
def samples(sent):
    return sent.samples()


@pytest.fixture(scope="module")
def whole(sent, samples):
    return list(unjam.receive_stream([samples], sent.link))


def right_bits(sent, blocks, cut=0, lost=0):
    """How many bits came out locked, having checked them. `lost` samples went missing at `cut`."""
    count = 0
    for block in blocks:
        if block.locked:
            first = block.first_sample + lost * (block.first_sample >= cut)
            bit = sent.bit_at(first)
            assert abs(bit - round(bit)) < 0.02
            assert block.first_bit == round(bit) % sent.link.period_bits
            assert (block.bits == sent.bits(round(bit), block.bits.shape[1])).all()
            count += block.bits.shape[1]
    return count


def test_the_blocks_do_not_depend_on_the_chunks(sent, samples):
    broken = np.delete(samples, slice(300_000, 300_100))
    edges = np.sort(np.random.default_rng(0).integers(len(broken), size=300))
    chunks = np.split(broken, [0, 1, 2, *edges])
    for one, other in zip(
        unjam.receive_stream([broken], sent.link),
        unjam.receive_stream(chunks, sent.link),
        strict=True,
    ):
        assert one.first_sample == other.first_sample
        assert np.array_equal(one.llrs, other.llrs)


# A few chips, part of a bit, a whole bit, a chip short of a whole period, and many bits; at the
# middle of a block, and just inside its end.
@pytest.mark.parametrize("lost", [10, 75, BIT, 79_996, 123_456])
@pytest.mark.parametrize("bits_in", [300.5, 511.5])
def test_samples_lost_unannounced_cost_a_few_bits(sent, samples, whole, lost, bits_in):
    cut = whole[0].first_sample + round(bits_in * BIT)
    broken = np.delete(samples, slice(cut, cut + lost))
    blocks = list(unjam.receive_stream([broken], sent.link))
    assert right_bits(sent, blocks, cut, lost) > len(broken) / BIT - 25
    assert next(b for b in blocks if b.locked and b.first_sample >= cut).discontinuity


def test_a_rare_run_of_interference_is_not_taken_for_a_loss():
    # Once in these ten minutes, the other users line up beside the strongest path for five bits.
    sent, first_page = unjam.simulate_pass(seconds=600), 1620
    pages = [sent._page(first_page + page) for page in range(5)]
    start, skipped = first_page * len(pages[0]), 124_782
    chunk = start + skipped, np.concatenate(pages)[skipped:]
    assert all(block.locked for block in unjam.receive_stream([chunk], sent.link))


@pytest.mark.parametrize("lost", [1, 5000, 200_000])
def test_an_announced_gap_keeps_the_indices_absolute(sent, samples, lost):
    chunks = [samples[:250_000], (250_000 + lost, samples[250_000 + lost :])]
    blocks = list(unjam.receive_stream(chunks, sent.link))
    assert right_bits(sent, blocks) > (len(samples) - lost) / BIT - 5
    after = next(block for block in blocks if block.first_sample >= 250_000)
    assert [block for block in blocks if block.discontinuity] == [after]


@pytest.mark.parametrize("outage", [(0.0, 0.07), (0.1, 0.103), (0.06, 0.17)])
def test_a_fade_gives_unlocked_blocks_and_then_a_new_lock(outage):
    sent = unjam.simulate_pass(seconds=0.3, jammer="pulses", outages=(outage,))
    blocks = list(unjam.receive_stream(sent.chunks(), sent.link))
    assert right_bits(sent, blocks) > (0.3 - outage[1] + outage[0]) * 4800 - 150
    assert sum(block.bits.shape[1] for block in blocks) == pytest.approx(0.3 * 4800, abs=3)
    assert all(block.jamming.kind == "pulsed" for block in blocks)
    assert blocks[-1].locked
    assert not all(block.locked for block in blocks)


@pytest.mark.parametrize("jammer", ["none", "off_grid", "sweep"])
def test_no_signal_never_locks(jammer):
    sent = unjam.simulate_pass(seconds=0.16, jammer=jammer, outages=((0, 1),))
    blocks = list(unjam.receive_stream(sent.chunks(), sent.link))
    assert blocks
    assert not any(block.user_locked.any() or block.llrs.any() for block in blocks)


def test_silence_gives_finite_unlocked_blocks(sent, samples):
    silent = np.r_[np.zeros(170_000), samples[:200_000], np.zeros(250_000)]
    blocks = list(unjam.receive_stream([silent], sent.link))
    assert (blocks[0].locked, blocks[-1].locked) == (False, False)
    assert any(block.locked for block in blocks)
    for block in blocks:
        assert np.isfinite([block.snr_db, block.carrier_offset_hz, *block.llrs.flat]).all()


@pytest.mark.parametrize("wrong", ["scrambling", "codes", "inverted_spectrum"])
def test_a_wrong_link_does_not_lock(wrong):
    sent = unjam.simulate_pass(seconds=0.06, jammer="none", scrambling="complex")
    unused = np.setdiff1d(np.arange(256), sent.link.codes)[:7]
    changes = {
        "scrambling": sent.link.scrambling[::-1],
        "codes": [sent.link.codes[0, 0], *unused],
        "inverted_spectrum": True,
    }
    link = dataclasses.replace(sent.link, **{wrong: changes[wrong]})
    assert not any(block.locked for block in unjam.receive_stream(sent.chunks(), link))


@pytest.mark.parametrize("length", [0, 1, 700, 5000, 6000, 20_000])
def test_a_very_short_input_is_no_error(sent, samples, length):
    blocks = list(unjam.receive_stream([samples[:length]], sent.link))
    assert right_bits(sent, blocks) >= (30 if length == 20_000 else 0)
    assert sum(block.bits.shape[1] for block in blocks) <= length / BIT


@pytest.mark.parametrize("bits_per_block", [32, 256, 600])
def test_no_bit_waits_longer_than_the_stated_latency(sent, samples, bits_per_block):
    receiver = unjam.StreamReceiver(dataclasses.replace(sent.link, bits_per_block=bits_per_block))
    broken, waits = np.delete(samples, slice(200_000, 200_100))[:600_000], []
    for chunk in np.split(broken, 600):
        before = receiver.next_sample
        waits += [before - block.first_sample for block in receiver.feed(chunk)]
    assert receiver.latency_samples / 2 < max(waits) < receiver.latency_samples


def test_a_fresh_receiver_carries_on_with_the_next_bit(sent, samples, whole):
    resume, far = resume_sample(whole[1], sent.link), 1 << 60
    start = resume - unjam.StreamReceiver(sent.link).lead_in_samples
    receiver = unjam.StreamReceiver(sent.link, far + start, far + resume)
    rest = receiver.feed(samples[start:]) + receiver.finish()
    assert all(block.locked and not block.discontinuity for block in rest)
    assert rest[0].first_sample - far == pytest.approx(whole[2].first_sample, abs=1)
    assert np.array_equal(np.hstack([b.bits for b in rest]), np.hstack([b.bits for b in whole[2:]]))


def test_memory_does_not_grow():
    sent = unjam.simulate_pass(seconds=1.3, jammer="pulses")
    held = []
    tracemalloc.start()
    try:
        for block in unjam.receive_stream(sent.chunks(), sent.link):
            assert block.locked
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert max(held[12:]) < max(held[:12]) + 200_000


def test_a_checkpoint_can_end_the_stream(sent, samples):
    def cancel():
        raise TimeoutError

    receiver = unjam.StreamReceiver(sent.link)
    with pytest.raises(TimeoutError):
        receiver.feed(samples, checkpoint=cancel)
    with pytest.raises(unjam.FrameError, match="has ended"):
        receiver.feed(samples)


@pytest.mark.parametrize(
    ("chunk", "index", "message"),
    [
        ([1, np.nan, 2], None, "sample 1001 is NaN"),
        ([1e300], None, "sample 1000 is NaN, infinite or beyond single"),
        (np.zeros((5, 2)), None, r"shape \(5, 2\)"),
        (1j, None, r"shape \(\)"),
        ([0, [1j, 1j]], None, "samples: rows differ in length"),
        (b"abcd", None, "array of numbers"),
        ([1j], 999, "only jump forward"),
        ([1j], 1000.0, "an integer"),
    ],
)
def test_a_refused_chunk_changes_nothing(sent, samples, chunk, index, message):
    receiver = unjam.StreamReceiver(sent.link)
    receiver.feed(samples[:1000])
    with pytest.raises(unjam.FrameError, match=message):
        receiver.feed(chunk, index)
    assert right_bits(sent, receiver.feed(samples[1000:20_000]) + receiver.finish()) >= 30
