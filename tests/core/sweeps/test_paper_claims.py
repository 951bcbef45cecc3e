"""The claims are judged on made-up points here, so that each rule is seen to pass and to fail."""

import pytest

from unjam.sweeps import paper
from unjam.sweeps.claims import judge, markdown_table
from unjam.sweeps.points import Outcome, Point


def as_in_the_paper(scenario, receiver):
    if scenario.jammer == "none":
        errors = 50 * (scenario.channel == "urban_nlos")
    elif receiver == "type2" and scenario.bit_count == 100:
        errors = 1024 // scenario.chips_per_bit
    else:
        errors = scenario.rank // 10 if receiver == "type2" else 100
    ica = 1e-3 * scenario.user_count * scenario.bit_count
    rpca = 1e-5 * scenario.chips_per_bit * scenario.bit_count * (receiver == "type2")
    return Outcome(errors, True, {"ica": ica, "separation": rpca})


def unlike_the_paper(scenario, receiver):
    errors = 0 if scenario.jammer == "none" else scenario.rank // 10 if receiver == "type1" else 300
    return Outcome(errors, True, {"ica": 1.0, "separation": 5.0 * (receiver == "type2")})


@pytest.fixture
def verdicts(monkeypatch):
    def run(model, frames=4):
        def measure(cases):
            return [Point.of(c, [model(c.scenario, c.receiver)] * c.max_frames) for c in cases]

        monkeypatch.setattr(paper, "measure", measure)
        study = paper.Study(frames)
        return judge(study, study.run())

    return run


def test_the_papers_behaviour_meets_every_rule(verdicts):
    claims = verdicts(as_in_the_paper)
    assert [claim.reproduced for claim in claims] == [True] * 8
    assert [claim.frames for claim in claims] == [4, 4, 4, 4, 100, 40, 40, 40]


def test_other_behaviour_meets_none(verdicts):
    assert markdown_table(verdicts(unlike_the_paper)).count("| no |") == 8


def test_too_few_bits_prove_nothing(verdicts):
    assert verdicts(as_in_the_paper, frames=1)[2].reproduced is None
