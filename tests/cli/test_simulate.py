"""`unjam simulate`, and the scenario options that it shares."""

import json
import re
from dataclasses import asdict
from typing import get_type_hints

import numpy as np
import pytest
import sigmf
from in_process import run

import unjam
from unjam.files.link_file import read_link
from unjam.simulator import CHANNELS, JAMMERS
from unjam_cli.pass_options import PassOptions
from unjam_cli.scenario_options import ScenarioOptions


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_file_holds_the_librarys_frame():
    done = run("simulate -M 64 -N 20 -K 3 --fixed-codes --sjr-db -7 --seed 5 -o f.npz --json")
    expected = unjam.simulate(
        5, chips_per_bit=64, bit_count=20, user_count=3, hopping_codes=False, sjr_db=-7
    )
    assert json.loads(done.stdout)["scenario"] == asdict(expected.scenario)
    with np.load("f.npz") as file:
        for key in ("samples", "codes", "taps"):
            np.testing.assert_array_equal(file[key], getattr(expected.frame, key))
        np.testing.assert_array_equal(file["bits"], expected.bits)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-M 100 -o f.npz", "power of two"),
        ("-N 2 -o f.txt", ".npz, .mat"),
        ("--seconds 1 -o f.npz", "--seconds is for passes"),
        ("-N 2 -o p.sigmf", "--bit-count is for frames"),
        ("--outages 1 -o p.sigmf", "START:END"),
        ("--sample-rate-hz 1e6 -o p.sigmf-meta", "sample_rate_hz"),
    ],
)
def test_a_refusal_is_one_line(tmp_path, arguments, message):
    done = run(f"simulate {arguments}")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["p.sigmf-meta", "p.sigmf"])
def test_a_pass_is_valid_sigmf_with_the_librarys_samples_and_link(name):
    done = run(f"simulate --seconds 0.01 -K 3 --outages 0:0.005 --seed 2 -o {name} --json")
    expected = unjam.simulate_pass(2, seconds=0.01, user_count=3, outages=((0, 0.005),))
    recording = sigmf.fromfile(name)
    recording.validate()
    np.testing.assert_array_equal(recording.read_samples(), expected.samples())
    np.testing.assert_equal(vars(read_link(json.loads(done.stdout)["link"])), vars(expected.link))


def helps_of(options):
    hints = get_type_hints(options, include_extras=True)
    return {name: hint.__metadata__[0].help for name, hint in hints.items()}


def value_of(shown, name):
    words = {"yes": True, "no": False, "all": None, "none": () if name == "outages" else "none"}
    return words.get(shown, shown) if shown[0].isalpha() else float(shown)


def defaults_in(helps):
    return {
        name: value_of(re.search(r"\[default: (.*)\]", text)[1], name)
        for name, text in helps.items()
    }


def test_the_help_shows_the_fields_and_defaults_of_a_pass():
    expected = asdict(unjam.PassScenario())
    shown = defaults_in(helps_of(ScenarioOptions) | helps_of(PassOptions))
    words = re.search(r"-M 256 .*", run("simulate --help").stdout)[0].split()
    for option, value in zip(words[::2], words[1::2], strict=True):
        name = {"-M": "chips_per_bit", "-K": "user_count"}.get(option, option[2:].replace("-", "_"))
        shown[name] = value_of(value, name)
    assert {name: shown[name] for name in expected} == expected


def test_the_help_shows_the_librarys_fields_defaults_and_choices():
    helps = helps_of(ScenarioOptions)
    assert defaults_in(helps) == asdict(unjam.Scenario())
    assert all(name in helps["jammer"] for name in JAMMERS)
    assert all(name in helps["channel"] for name in CHANNELS)
