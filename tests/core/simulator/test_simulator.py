import numpy as np
import pytest
from scipy import fft, linalg, signal, special

import unjam
from unjam.simulator import CHANNELS, JAMMERS, Jammer

SMALL = {"chips_per_bit": 64, "bit_count": 200, "user_count": 4}
SILENT = {"jammer": "none", "snr_db": 200}


def chips(seed=0, **fields):
    return unjam.simulate(seed, **SMALL | fields).frame.chips


def jamming(**fields):
    """J alone, through a flat channel."""
    return chips(channel="flat", **fields) - chips(channel="flat", jammer="none")


def level_db(values):
    return 10 * np.log10(np.mean(abs(values) ** 2))


def sent_chips(simulation):
    """S, rebuilt from the frame's own description with SciPy's Hadamard matrix."""
    frame = simulation.frame
    codes = np.broadcast_to(frame.codes, simulation.bits.shape)
    waveforms = linalg.hadamard(frame.chips_per_bit)[codes]
    sent = np.einsum("kn,knm->nm", 1.0 - 2.0 * simulation.bits, waveforms) / np.sqrt(len(codes))
    return sent if frame.scrambling is None else sent * np.resize(frame.scrambling, sent.shape)


def test_defaults_are_the_papers_size():
    simulation = unjam.simulate()
    assert simulation.frame.samples.shape == (1024, 1000)
    assert simulation.bits.shape == simulation.frame.codes.shape == (30, 1000)


def test_the_seed_decides_the_frame():
    assert np.array_equal(chips(3), chips(3))
    assert not np.allclose(chips(3), chips(4))


@pytest.mark.parametrize("channel", CHANNELS)
@pytest.mark.parametrize("scrambling", ["none", "real", "complex"])
def test_circulant_frame_is_h_times_s(channel, scrambling):
    simulation = unjam.simulate(**SMALL, **SILENT, channel=channel, scrambling=scrambling)
    column = np.pad(simulation.frame.taps, (0, 64 - len(simulation.taps)))
    expected = linalg.circulant(column) @ sent_chips(simulation).T
    np.testing.assert_allclose(simulation.frame.samples, expected, atol=1e-5)
    assert np.linalg.norm(simulation.taps) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("channel", ["flat", "urban_nlos", "ntn_tdl_c"])
def test_linear_channel_is_a_filter_under_a_carrier(channel):
    simulation = unjam.simulate(
        **SMALL, **SILENT, channel=channel, circulant=False, carrier_offset=0.013
    )
    expected = signal.lfilter(simulation.taps, 1, sent_chips(simulation).ravel())
    expected *= np.exp(2j * np.pi * simulation.carrier_offset * np.arange(len(expected)))
    np.testing.assert_allclose(simulation.frame.chips.ravel(), expected, atol=1e-5)


def test_fading_frame_follows_its_tap_track():
    simulation = unjam.simulate(**SMALL, **SILENT, doppler=1e-4, circulant=False)
    sent = sent_chips(simulation).ravel()
    for bit in (0, 77, 199):
        expected = signal.lfilter(simulation.tap_track[bit], 1, sent).reshape(200, 64)[bit]
        np.testing.assert_allclose(simulation.frame.chips[bit], expected, atol=1e-5)


def test_fading_has_jakes_autocorrelation():
    rng, lags = np.random.default_rng(0), np.arange(60)
    gains = np.array([CHANNELS["rural_nlos"].draw(rng, 0, 0.02, 400)[:, 0] for _ in range(800)])
    correlation = np.array([np.mean(gains[:, lag:] * gains[:, : 400 - lag].conj()) for lag in lags])
    expected = special.j0(2 * np.pi * 0.02 * lags)
    np.testing.assert_allclose(correlation / correlation[0], expected, atol=0.06)


def test_paths_between_chips_have_the_right_delay():
    profile = CHANNELS["ntn_tdl_a"]
    frequencies = np.linspace(-0.25, 0.25, 21)
    taps = profile.draw(np.random.default_rng(0), spread_chips=1.4)[0]
    response = np.exp(-2j * np.pi * np.outer(frequencies, np.arange(len(taps)) - 3)) @ taps
    paths = np.exp(-2j * np.pi * np.outer(frequencies, 1.4 * np.array(profile.delays)))
    unexplained = response - paths @ np.linalg.lstsq(paths, response)[0]
    assert level_db(unexplained) < level_db(response) - 35


@pytest.mark.parametrize("jammer", [*JAMMERS, "tones+pulses"])
@pytest.mark.parametrize("start", [0, 0.4])
def test_sjr_is_exact(jammer, start):
    alone = jamming(jammer=jammer, rank=5, sjr_db=-17, jammer_start=start)
    assert level_db(alone) == pytest.approx(17, abs=0.01)
    assert abs(alone[: int(200 * start)]).max(initial=0) < 1e-4


def test_snr_is_exact():
    assert level_db(chips(snr_db=3) - chips(snr_db=200)) == pytest.approx(-3, abs=0.01)


@pytest.mark.parametrize("jammer", ["tones", "replay"])
@pytest.mark.parametrize("rank", [1, 7, 30])
def test_jammer_has_the_rank_asked_for(jammer, rank):
    assert np.linalg.matrix_rank(jamming(jammer=jammer, rank=rank), rtol=1e-5) == rank


def test_jammers_fill_the_share_asked_for():
    def share(values):
        return np.mean(abs(values) > 1e-3 * abs(values).max())

    assert share(fft.fft(jamming(rank=200, occupancy=0.3))) == pytest.approx(0.3, abs=0.02)
    band = fft.fft(jamming(jammer="band", occupancy=0.2).ravel())
    assert share(band) == pytest.approx(0.2, abs=0.01)
    assert share(jamming(jammer="pulses", duty_cycle=0.25)) == pytest.approx(0.25, abs=0.01)


def test_sweep_climbs_through_the_band_once_a_period():
    wave = Jammer("sweep", period=500).waveform(np.random.default_rng(0), 5000, 64)
    frequency = np.angle(wave[1:] * wave[:-1].conj()) / (2 * np.pi)
    assert np.median(np.diff(frequency)) == pytest.approx(1 / 500, rel=1e-3)
    assert np.ptp(frequency) > 0.99


def test_off_grid_tones_hop_as_often_as_asked():
    jammer = Jammer("off_grid", rank=6, tone_count=1)
    wave = jammer.waveform(np.random.default_rng(0), 50_000, 64)
    turns = wave[1:] * wave[:-1].conj()
    changes = np.flatnonzero(abs(np.angle(turns[1:] / turns[:-1])) > 1e-3)
    assert len(changes) == 2 * 5  # a jump in phase, then the new frequency


@pytest.mark.parametrize("kind", JAMMERS)
@pytest.mark.parametrize("length", [1, 2, 1009])
@pytest.mark.parametrize("share", [0, 1])
def test_jammers_work_at_any_length(kind, length, share):
    jammer = Jammer(kind, rank=50, occupancy=share, duty_cycle=share)
    wave = jammer.waveform(np.random.default_rng(0), length, 32)
    assert (wave.shape, wave.dtype) == ((length,), np.complex64)
    assert level_db(wave) == pytest.approx(0, abs=1e-3)


def test_codes_are_drawn_evenly():
    codes = unjam.simulate(chips_per_bit=8, bit_count=8000, user_count=8).frame.codes
    counts = np.array([np.bincount(row) for row in codes])
    assert abs(counts - 1000).max() < 5 * np.sqrt(1000)


def test_pilot_listed_users_and_power_spread():
    fields = SMALL | SILENT | {"channel": "flat", "hopping_codes": False, "power_spread_db": 18}
    whole = unjam.simulate(**fields, pilot=True)
    part = unjam.simulate(**fields, pilot=True, give_taps=False, scrambling="real", listed_users=2)
    assert (part.frame.taps, part.frame.pilot_user) == (None, 0)
    assert np.array_equal(part.bits, whole.bits[:2])
    assert not part.bits[0].any()
    symbols = linalg.hadamard(64)[whole.frame.codes[:, 0]] @ whole.frame.samples
    np.testing.assert_allclose(np.diff([level_db(row) for row in symbols]), -6, atol=1e-3)


@pytest.mark.parametrize("order", ["natural", "sequency", "ovsf"])
def test_frames_decode_in_every_code_order(order):
    simulation = unjam.simulate(**SMALL, **SILENT, code_order=order)
    assert np.array_equal(unjam.receive(simulation.frame, "matched").bits, simulation.bits)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"chips_per_bit": 100}, "chips_per_bit: .*power of two"),
        ({"bit_count": 10**9}, "bit_count: .*1 to 16384"),
        ({"bit_count": 2.5}, "bit_count: .*whole number"),
        ({"listed_users": 31}, "listed_users"),
        ({"snr_db": float("nan")}, "snr_db"),
        ({"sjr_db": "-20"}, "sjr_db"),
        ({"pilot": "false"}, "pilot: .*true or false"),
        ({"give_taps": False}, "give_taps: .*pilot"),
        ({"jammer": "tones+laser"}, "jammer: 'laser' is unknown; use one of none, tones"),
        ({"jammer": None}, "jammer"),
        ({"rank": 0}, "rank"),
        ({"jammer_start": 1}, "jammer_start"),
        ({"chips_per_bit": 4, "user_count": 1}, "channel: .*5 taps"),
        ({"doppler": 100}, "doppler"),
        ({"snr": 5}, "'snr' is unknown; .*snr_db"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_settings_name_the_field(fields, message):
    with pytest.raises(ValueError, match=message):
        unjam.simulate(**fields)
