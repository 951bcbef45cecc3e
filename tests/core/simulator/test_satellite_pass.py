"""A simulated pass has the powers, band and carrier that were asked for."""

import numpy as np
import pytest
from scipy import signal

import unjam


def power(**fields):
    return float(np.mean(np.abs(unjam.simulate_pass(seconds=0.08, **fields).samples()) ** 2))


def test_powers():
    assert power(jammer="none", snr_db=200) == pytest.approx(1, rel=0.03)
    assert power(jammer="sweep", snr_db=200, sjr_db=-20) == pytest.approx(101, rel=0.01)
    noise = power(jammer="none", snr_db=0, outages=((0, 1),))
    assert noise == pytest.approx(3e6 / 1_228_800, rel=0.02)


def test_the_signal_stays_in_its_band_across_pages():
    sent = unjam.simulate_pass(seconds=0.2, jammer="none", snr_db=200, carrier_offset_hz=2e5)
    hz, _, density = signal.spectrogram(
        sent.samples(), 3e6, "blackman", 1024, return_onesided=False
    )
    outside = np.abs(hz - 2e5) > 1.3 * 1_228_800 / 2
    assert (density[outside].sum(axis=0) < 1e-4 * density.sum(axis=0)).all()


def test_a_seed_gives_the_same_pass_at_any_length():
    short, long = (unjam.simulate_pass(4, seconds=seconds) for seconds in (0.01, 0.1))
    assert np.array_equal(short.samples(), long.samples()[:30_000])
    assert np.array_equal(short.bits(1000, 50), long.bits(0, 2000)[:, 1000:1050])
    assert not np.array_equal(short.samples(), unjam.simulate_pass(5, seconds=0.01).samples())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"second": 1}, "pass field: 'second' is unknown"),
        ({"seconds": -1}, "seconds"),
        ({"scrambling": "none"}, "nothing to acquire on"),
        ({"outages": ((2, 1),)}, "outages"),
        ({"outages": (1, 2)}, r"outages: is \(1, 2\); give \(start, end\) pairs"),
        ({"chips_per_bit": 65536, "schedule_bits": 4096}, "schedule_bits: .* from 1 to 256"),
        ({"sample_rate_hz": 1e6}, "sample_rate_hz"),
    ],
)
def test_refusals(fields, message):
    with pytest.raises(ValueError, match=message):
        unjam.simulate_pass(**fields)
