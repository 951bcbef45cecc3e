import csv
import json

import numpy as np
import pytest
from scipy import special, stats

import unjam
from unjam.sweeps.points import confidence_interval

SMALL = {"chips_per_bit": 32, "bit_count": 100, "user_count": 4}
GRID = {"sjr_db": [-15, 10], "rank": [1, 20]}
PNG = b"\x89PNG"


def run(vary=GRID, receivers=("matched", "type1"), **options):
    defaults = {"max_bits": 2400, "error_frames": 3, "workers": 1}
    return unjam.sweep(vary, receivers, **defaults | SMALL | options)


def counts(found):
    return [row | {"seconds": 0} for row in found.rows()]


class Decoder:
    """A `receive_many` that reads ahead as a client does, and counts its frames."""

    def __init__(self):
        self.frames = 0

    def __call__(self, frames, receiver):
        for frame in list(frames):
            self.frames += 1
            yield unjam.receive(frame, receiver)


@pytest.fixture(scope="module")
def reference():
    return run()


def test_matched_receiver_follows_the_bpsk_curve():
    found = run(
        {"snr_db": np.array([-10, -7, -4])},
        "matched",
        jammer="none",
        channel="flat",
        errors=200,
        max_bits=1e5,
    )
    for point in found.points:
        theory = special.erfc(np.sqrt(10 ** (point.scenario.snr_db / 10) * 32 / 4)) / 2
        assert stats.binomtest(point.errors, point.bits, theory).pvalue > 1e-4
        assert point.ber_low < point.ber < point.ber_high


def test_points_stop_at_the_first_frame_that_meets_the_rule(reference):
    for point in reference.points:
        errors = []
        while len(errors) < 6 and (sum(errors) < 100 or np.count_nonzero(errors) < 3):
            simulation = unjam.simulate(len(errors), **vars(point.scenario))
            bits = unjam.receive(simulation.frame, point.receiver).bits
            errors.append(np.count_nonzero(bits != simulation.bits))
        assert (point.frames, point.errors) == (len(errors), sum(errors))
    assert {3, 6} <= {point.frames for point in reference.points}


def test_no_errors_is_an_upper_bound_and_the_pilot_does_not_count():
    (point,) = run({}, "matched", jammer="none", snr_db=30, pilot=True).points
    assert (point.frames, point.bits, point.errors, point.ber_low) == (8, 2400, 0, 0)
    assert point.ber_high == pytest.approx(stats.binomtest(0, 2400).proportion_ci().high)
    assert point.ber_text == "< 1.5e-03"


def test_intervals_cover_the_truth_when_errors_come_in_bursts():
    rng = np.random.default_rng(0)
    runs = rng.binomial(1000, 0.1 * (rng.random((300, 60)) < 0.15))
    ours = [confidence_interval(errors.tolist(), 1000) for errors in runs]
    naive = [stats.binomtest(errors.sum(), 60_000).proportion_ci() for errors in runs[:50]]
    assert np.mean([low < 0.015 < high for low, high in ours]) > 0.93
    assert np.mean([low < 0.015 < high for low, high in naive]) < 0.5


@pytest.mark.parametrize("errors", [[7], [10], [10, 10], [0, 10], [3, 3, 3]])
def test_intervals_hold_the_estimate_with_few_frames(errors):
    low, high = confidence_interval(errors, 10)
    assert 0 <= low <= np.mean(errors) / 10 <= high <= 1


def test_counts_do_not_depend_on_who_decodes(reference):
    assert counts(run(workers=2)) == counts(reference)
    assert counts(run(workers=None, receive_many=Decoder())) == counts(reference)
    assert counts(run(seed=1)) != counts(reference)


def test_an_interrupted_sweep_resumes_without_repeating_work(reference, tmp_path):
    def interrupt(done, most):
        if done == 10:
            raise KeyboardInterrupt

    whole, rest, journal = Decoder(), Decoder(), tmp_path / "journal"
    run(workers=None, receive_many=whole)
    with pytest.raises(KeyboardInterrupt):
        run(resume=journal, progress=interrupt)
    journal.write_bytes(journal.read_bytes()[:-9])  # as after a crash in mid-write
    assert counts(run(resume=journal, workers=None, receive_many=rest)) == counts(reference)
    assert rest.frames <= whole.frames - 9
    again = Decoder()
    run(GRID | {"sjr_db": [10.0]}, resume=journal, workers=None, receive_many=again)
    assert again.frames == 0
    assert counts(run(resume=journal, snr_db=0)) == counts(run(snr_db=0))


def test_resume_leaves_another_file_alone(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    with pytest.raises(ValueError, match="not a sweep's journal"):
        run(resume=notes)
    assert notes.read_text() == "mine"


def test_progress_ends_complete():
    calls = []
    found = run(progress=lambda *call: calls.append(call))
    assert calls[0] == (0, 8 * 6)
    assert calls[-1] == (sum(point.frames for point in found.points),) * 2


def test_tables_and_plots(reference, tmp_path):
    reference.save(tmp_path / "out.csv")
    reference.save(tmp_path / "out.json")
    reference.plot(tmp_path / "out.png")
    run({"jammer": ["none", "sweep"]}).plot(tmp_path / "names.png")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert list(rows[0])[:3] == ["sjr_db", "rank", "receiver"]
    assert [float(row["ber"]) for row in rows] == [point.ber for point in reference.points]
    assert json.loads((tmp_path / "out.json").read_text()) == reference.rows()
    assert all(path.read_bytes().startswith(PNG) for path in tmp_path.glob("*.png"))
    assert [p.scenario.sjr_db for p in reference.where("type1", rank=20)] == GRID["sjr_db"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": {"sjr": [1]}}, "'sjr' is unknown"),
        ({"vary": {"rank": []}}, "rank: has no values"),
        ({"vary": {"rank": [1, 0]}}, "rank: is 0"),
        ({"vary": "rank"}, "vary"),
        ({"vary": {"rank": range(1, 999), "sjr_db": range(999)}}, "over the limit"),
        ({"rank": 3}, "both varied and fixed"),
        ({"receivers": ["type3"]}, "receivers: 'type3' is unknown"),
        ({"max_bits": 0}, "max_bits"),
        ({"workers": 0}, "workers"),
        ({"receive_many": Decoder()}, "workers: .*server"),
        ({"pilot": True, "listed_users": 1}, "pilot"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        run(**options)


def test_journal_entry_of_a_default_scenario_is_reused(tmp_path, monkeypatch):
    monkeypatch.setattr("unjam.sweeps.journal.version", lambda _: "0.1.0")
    journal = tmp_path / "sweep.journal"
    journal.write_text('"unjam sweep journal"\n["733881c378c4051a", "auto", 0, 1234, true, {}]\n')
    (point,) = unjam.sweep({}, max_bits=1, workers=1, resume=journal).points
    assert (point.frames, point.errors) == (1, 1234)
