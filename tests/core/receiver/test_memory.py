"""Peak working memory stays under ten times the frame, for frames of at least 2^19 samples."""

import tracemalloc

import numpy as np
import pytest
from random_frames import draw_noise

import unjam

SAMPLE_COUNT = 1 << 19
TYPICAL = {"chips_per_bit": 512, "user_count": 16, "snr_db": 5, "sjr_db": -30, "circulant": False}
MINIMAL = {"chips_per_bit": 2, "user_count": 1, "channel": "flat", "jammer": "none"}
FULL_LOAD = {"chips_per_bit": 256, "user_count": 256, "snr_db": 20, "jammer": "none"}
SCENARIOS = {
    "tones": TYPICAL | {"jammer": "tones"},
    "sweep": TYPICAL | {"jammer": "sweep"},
    "off_grid+pulses": TYPICAL | {"jammer": "off_grid+pulses"},
    "M=2 K=2 qpsk": MINIMAL | {"user_count": 2, "modulation": "qpsk"},
    "M=2 K=1 sweep": MINIMAL | {"jammer": "sweep"},
    "M=65536": TYPICAL | {"chips_per_bit": 65536, "jammer": "tones", "rank": 2},
    "full load qpsk": FULL_LOAD | {"modulation": "qpsk"},
    "full load qpsk sweep": FULL_LOAD | {"modulation": "qpsk", "jammer": "sweep"},
    "full load gold qpsk": FULL_LOAD
    | {"chips_per_bit": 127, "user_count": 127, "codebook": "gold"}
    | {"modulation": "qpsk", "hopping_codes": False},
}


def simulate_frame(scenario):
    return unjam.simulate(**scenario, bit_count=-(-SAMPLE_COUNT // scenario["chips_per_bit"])).frame


def measure_memory_ratio(frame, receiver="auto"):
    """Return the peak memory that `receive` allocates, over the bytes of the samples."""
    tracemalloc.start()
    try:
        unjam.receive(frame, receiver)
        return tracemalloc.get_traced_memory()[1] / frame.samples.nbytes
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module", autouse=True)
def load_kernels():
    """Keep the memory that loading the compiled kernels takes out of the measurements."""
    for jammer in ("tones", "off_grid+pulses"):
        frame = unjam.simulate(**TYPICAL, jammer=jammer, bit_count=100).frame
        unjam.receive(frame, "type2")


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_memory_is_under_ten_frames(scenario):
    assert measure_memory_ratio(simulate_frame(scenario)) < 10


@pytest.mark.parametrize(("jammer", "pilot_user"), [("none", 0), ("tones", None)])
def test_memory_is_under_ten_frames_at_full_load_with_256_taps(jammer, pilot_user):
    flat = simulate_frame(FULL_LOAD | {"channel": "flat", "jammer": jammer, "pilot": True})
    taps = draw_noise(np.random.default_rng(0), 256) * 0.99 ** np.arange(256)
    chips = np.fft.ifft(np.fft.fft(flat.chips) * np.fft.fft(taps)).astype(np.complex64)
    frame = unjam.Frame(chips.T, flat.codes, taps * flat.taps[0], pilot_user=pilot_user)
    assert measure_memory_ratio(frame) < 10


@pytest.mark.parametrize(("name", "max_ratio"), [("tones", 10), ("M=2 K=2 qpsk", 30)])
def test_memory_of_type2_is_under_documented_limit(name, max_ratio):
    """`type2` runs every stage of `matched` and `type1` too."""
    assert measure_memory_ratio(simulate_frame(SCENARIOS[name]), "type2") < max_ratio
