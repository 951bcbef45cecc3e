"""`unjam sweep` and `unjam figures`."""

import json
from pathlib import Path

import pytest
from in_process import run

import unjam
from unjam.sweeps import paper, runners
from unjam.sweeps.points import Outcome, Point
from unjam_cli.sweep_values import parse_vary

SWEEP = "sweep --vary sjr-db=-20:10:30 --receiver auto,type1 -M 64 -N 50 -K 3 --max-bits 450"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def counts(rows):
    return [row | {"seconds": 0} for row in rows]


@pytest.fixture(scope="module")
def expected():
    sizes = {"chips_per_bit": 64, "bit_count": 50, "user_count": 3}
    found = unjam.sweep({"sjr_db": [-20, 10]}, ["auto", "type1"], max_bits=450, workers=1, **sizes)
    assert any(point.errors for point in found.points)
    return counts(found.rows())


def test_table_file_and_plot(expected):
    done = run(f"{SWEEP} --workers 1 -o ber.json --plot ber.svg")
    assert counts(json.loads(Path("ber.json").read_text())) == expected
    assert sorted(path.name for path in Path().iterdir()) == ["ber.json", "ber.svg"]
    assert done.stdout.splitlines()[-1].split() == ["10", "type1", "<", "8.2e-03", "0", "3", "3"]


def test_a_server_gives_the_same_counts(server, expected):
    assert counts(json.loads(run(f"{SWEEP} --server {server.address} --json").stdout)) == expected


def test_the_same_command_goes_on_after_an_interruption(monkeypatch, expected):
    decoded = []

    def receive(frame, receiver):
        decoded.append(receiver)
        if len(decoded) == 5:
            raise KeyboardInterrupt
        return unjam.receive(frame, receiver)

    monkeypatch.setattr(runners, "receive", receive)
    assert "goes on from ber.csv.journal" in run(f"{SWEEP} --workers 1 -o ber.csv").stderr
    assert counts(json.loads(run(f"{SWEEP} --workers 1 -o ber.csv --json").stdout)) == expected
    assert len(decoded) == 12 + 1


def test_values_and_ranges():
    options = ["sjr-db=0.1:0.3:0.1, -5", "jammer=none,tones+pulses", "pilot=no,True", "rank=9:1:-4"]
    assert parse_vary(options) == {
        "sjr_db": [0.1, 0.2, 0.3, -5],
        "jammer": ["none", "tones+pulses"],
        "pilot": [False, True],
        "rank": [9, 5, 1],
    }


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--vary rank", "give FIELD=VALUES"),
        ("--vary sjr=1 -o ber.csv", "'sjr' is unknown"),
        ("--vary sjr-db=-30:5:0", "FIRST:LAST:STEP"),
        ("--vary sjr-db=0:-30:5", "FIRST:LAST:STEP"),
        ("--vary sjr-db=0:10:3", "lands on LAST"),
        ("--vary sjr-db=0:nan:1", "FIRST:LAST:STEP"),
        ("--vary rank=1:1e9:1", "over 10000 values"),
        ("--vary rank=1.5", "rank: is 1.5"),
        ("--vary rank=1,2 --rank 3", "both varied and fixed"),
        ("--receiver best", "'best' is unknown"),
        ("-o ber.xlsx", ".csv, .json"),
        ("--plot missing/ber.png", "folder does not exist"),
        ("--vary sjr-db=0 --vary rank=1:37:1 --plot ber.png", "37 panels"),
    ],
)
def test_bad_input_is_refused_before_any_work(flags, message):
    done = run(f"sweep {flags}")
    assert done.returncode == 1
    assert message in done.stderr
    assert not list(Path().iterdir())


def test_figures_writes_every_file(monkeypatch):
    def measure(cases, **options):  # stands in for minutes of decoding
        timings = {"ica": 0.1, "separation": 0.2}
        return [Point.of(case, [Outcome(case.scenario.rank - 1, True, timings)]) for case in cases]

    monkeypatch.setattr(paper, "measure", measure)
    done = run("figures --quick -o out")
    pictures = {f"fig{number}.png" for number in range(3, 12)}
    assert {path.name for path in Path("out").iterdir()} == pictures | {"points.csv", "claims.md"}
    assert Path("out/claims.md").read_text() in done.stdout
