"""The stream receiver decodes what radios deliver, on links of many shapes."""

import dataclasses

import numpy as np
import pytest
from scipy import linalg, signal, special

import unjam


def decoded(sent, samples=None, **link_changes):
    chunks = sent.chunks() if samples is None else [samples]
    return list(unjam.receive_stream(chunks, dataclasses.replace(sent.link, **link_changes)))


def check(sent, blocks, *, delivered=0.95, ber=1e-3):
    locked = [block for block in blocks if block.locked]
    bit_count = sum(block.bits.shape[1] for block in locked)
    assert bit_count >= delivered * (sent.bit_at(sent.sample_count) - sent.bit_at(0))
    errors = sum(np.count_nonzero(block.bits != sent.bits_of(block)) for block in locked)
    assert errors <= ber * bit_count * sent.link.user_count
    for block in locked:
        bit = sent.bit_at(block.first_sample)
        assert abs(bit - round(bit)) * sent.link.chips_per_bit < 5
        assert block.first_bit == round(bit) % sent.link.period_bits


def test_a_signal_made_without_the_simulator_is_decoded():
    sdr = pytest.importorskip("sdr")
    rng = np.random.default_rng(1)
    codes, scrambling = [0, 11, 38], rng.choice([1, -1], 4096)
    bits = rng.integers(2, size=(3, 1200))
    bits[0] = 0
    chips = ((1 - 2 * bits.T) @ linalg.hadamard(64)[codes]).ravel() * np.resize(scrambling, 76800)
    pulse = sdr.root_raised_cosine(0.35, 16, 3)
    start = 3 * 8 + 3 * 64 * 10 - 100  # the pulse's delay, and 100 samples short of bit 10
    wave = signal.upfirdn(pulse, chips, 3)[start : 3 * len(chips)]
    time = np.arange(len(wave))
    wave = wave * np.exp(-2j * np.pi * 12_345 / 3e6 * time) + 30 * np.exp(0.3j * time)
    wave += rng.normal(0, 0.3, (len(wave), 2)) @ [1, 1j]
    link = unjam.Link(
        sample_rate_hz=3e6,
        chip_rate_hz=1e6,
        rolloff=0.35,
        chips_per_bit=64,
        codes=codes,
        scrambling=scrambling,
        max_carrier_offset_hz=20e3,
    )
    block = next(unjam.receive_stream([wave], link))
    assert (block.locked, block.first_sample, block.first_bit) == (True, 100, 10)
    assert (block.bits[:, 16:] == bits[:, 26:1034]).all()  # the first lie under the filter's edge
    assert block.carrier_offset_hz == pytest.approx(-12_345, abs=2)
    assert block.jamming.kind == "tones"
    assert block.jamming.sjr_db == pytest.approx(10 * np.log10(1 / 900), abs=1)


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("tones", {"jammer": "off_grid", "rank": 3}),
        ("tones", {"jammer": "off_grid", "tone_count": 1}),
        ("sweep", {"jammer": "sweep", "period": 700}),
        ("pulsed", {"jammer": "pulses"}),
        ("band", {"jammer": "band"}),
        ("mixed", {"jammer": "off_grid+pulses"}),
    ],
)
def test_a_jammer_30_db_up_is_removed_and_described(kind, fields):
    sent = unjam.simulate_pass(seconds=0.16, **fields)
    blocks = decoded(sent)
    check(sent, blocks)
    assert [block.jamming.kind for block in blocks] == [kind] * len(blocks)
    assert np.mean([block.jamming.sjr_db for block in blocks]) == pytest.approx(-30, abs=1)


def test_a_clean_pass_reports_its_carrier_clock_and_noise():
    sent = unjam.simulate_pass(seconds=0.3, jammer="none", clock_offset_ppm=-60, drift_hz_per_s=2e3)
    blocks = decoded(sent)
    check(sent, blocks, delivered=0.99, ber=0)
    assert not any(block.discontinuity or block.jamming.detected for block in blocks)
    for block in blocks[:-1]:
        middle = block.first_sample + 128 * 256 * sent.link.samples_per_chip
        assert block.carrier_offset_hz == pytest.approx(sent.carrier_offset_hz(middle), abs=3)
        assert block.clock_offset_ppm == pytest.approx(-60, abs=2)
        assert block.snr_db == pytest.approx(5, abs=0.7)


def test_a_jammer_too_weak_to_suppress_is_still_reported():
    blocks = decoded(unjam.simulate_pass(seconds=0.16, jammer="pulses", sjr_db=3))
    assert all(block.locked and block.jamming.kind == "pulsed" for block in blocks)


def test_what_is_left_of_a_jammer_counts_as_noise():
    sent = unjam.simulate_pass(
        seconds=0.3, jammer="off_grid+pulses", channel="urban_nlos", fading_hz=5
    )
    figures = [block.snr_db for block in decoded(sent) if block.locked]
    assert len(figures) > 3
    assert max(figures) < sent.scenario.snr_db + 1


def test_a_weak_link_comes_close_to_the_error_rate_of_bpsk():
    sent = unjam.simulate_pass(seconds=0.3, jammer="none", channel="flat", snr_db=-11)
    blocks = decoded(sent)
    eb_n0 = 10 ** (-11 / 10) * 256 / 8
    check(sent, blocks, ber=special.erfc(np.sqrt(eb_n0 * 10 ** (-0.5 / 10))) / 2)
    errors = sum(np.count_nonzero(block.bits != sent.bits_of(block)) for block in blocks)
    expected = sum(special.expit(-np.abs(block.llrs)).sum() for block in blocks)
    assert errors == pytest.approx(expected, rel=0.3)


LINKS = {
    "lowest sample rate": {"sample_rate_hz": 1.25 * 1_228_800},
    "20 samples a chip": {"chip_rate_hz": 2e5, "sample_rate_hz": 4e6, "seconds": 0.35},
    "slow chips": {"chip_rate_hz": 5e4, "sample_rate_hz": 2.5e5, "seconds": 1.5},
    "short codes": {"chips_per_bit": 16, "user_count": 3, "snr_db": 12},
    "long codes, low SNR": {"chips_per_bit": 1024, "user_count": 30, "snr_db": -5},
    "sharp pulse": {"rolloff": 0.05},
    "soft pulse": {"rolloff": 1.0},
    "complex scrambling": {"scrambling": "complex", "schedule_bits": 3},
    "no scrambling": {"scrambling": "none", "schedule_bits": 50, "jammer": "pulses"},
    "scrambling of one bit": {"scrambling_chips": 256},
    "scrambling of no whole bits": {"scrambling_chips": 1023},
    "long scrambling": {"scrambling_chips": 1 << 18},
    "inverted spectrum": {"inverted_spectrum": True},
    "high SNR": {"snr_db": 30},
    "no line of sight": {"channel": "urban_nlos", "fading_hz": 10},
}


@pytest.mark.parametrize("name", LINKS)
def test_links(name):
    sent = unjam.simulate_pass(**{"seconds": 0.085} | LINKS[name])
    check(sent, decoded(sent))


RADIOS = {
    "DC offset": lambda samples: samples + (400 - 300j),
    "clipping": lambda samples: samples.view(np.float32).clip(-90, 90).view(np.complex64),
    "tiny": lambda samples: samples * 1e-30,
    "huge": lambda samples: samples.astype(complex) * 1e30,
}


@pytest.mark.parametrize("name", RADIOS)
def test_radios(name):
    sent = unjam.simulate_pass(seconds=0.085, jammer="pulses")
    check(sent, decoded(sent, RADIOS[name](sent.samples())))


def test_real_integers_at_an_intermediate_frequency():
    sent = unjam.simulate_pass(
        seconds=0.4,
        chip_rate_hz=2e5,
        sample_rate_hz=8e5,
        carrier_offset_hz=2e5,
        max_carrier_offset_hz=2.1e5,
        scrambling="complex",
        jammer="none",
    )
    check(sent, decoded(sent, (sent.samples().real * 1000).astype(np.int16)))


def test_the_users_show_the_place_in_a_schedule_that_the_pilot_does_not_follow():
    sent = unjam.simulate_pass(seconds=0.085, schedule_bits=7, scrambling_chips=1024)
    codes = np.where(sent.link.codes == 5, sent.link.codes[0], sent.link.codes)
    codes[0] = 5
    sent = dataclasses.replace(sent, link=dataclasses.replace(sent.link, codes=codes))
    check(sent, decoded(sent))


@pytest.mark.parametrize("seed", [1, 2, 5])
def test_tones_on_unscrambled_codes_cause_no_confident_errors(seed):
    sent = unjam.simulate_pass(seed, seconds=0.11, scrambling="none", schedule_bits=64)
    blocks = decoded(sent)
    check(sent, blocks, ber=5e-3)
    for block in blocks:
        assert (np.abs(block.llrs[block.bits != sent.bits_of(block)]) < 15).all()


@pytest.mark.parametrize("bits_per_block", [10, 700])
def test_blocks_have_the_size_asked_for(bits_per_block):
    sent = unjam.simulate_pass(seconds=0.04 if bits_per_block < 256 else 0.3, jammer="pulses")
    blocks = decoded(sent, bits_per_block=bits_per_block)
    check(sent, blocks)
    assert {block.bits.shape for block in blocks[:-1]} == {(8, bits_per_block)}
