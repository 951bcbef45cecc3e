"""Properties of `auto` on seeded random frames.

The environment variable UNJAM_PROPERTY_FRAMES sets the number of frames. `draw_frame(seed)`
reproduces a frame that a failure lists.
"""

import os

import numpy as np
import pytest
from random_frames import draw_frame, find_contradictions

import unjam

FRAME_COUNT = int(os.environ.get("UNJAM_PROPERTY_FRAMES", "50"))
REGRESSION_SEEDS = {94, 132, 983}
OVERCONFIDENT_SEED = 15
"""A known limit: 64 random codes at full load, under a jammer that takes half of the dimensions."""

pytestmark = pytest.mark.timeout(300 + 2 * FRAME_COUNT)


def evaluate_frame(seed):
    """Return the frame's parameters and results. `matched` decodes only clean frames."""
    case = draw_frame(seed)
    frame, row = unjam.Frame(**case.fields), dict(case.parameters)
    try:
        result = unjam.receive(frame)
        if row["jammer"] == "none":
            matched = unjam.receive(frame, "matched")
            row["matched_error_count"] = np.count_nonzero(matched.bits != case.bits)
    except Exception as error:  # reported with its seed, so that the other frames still count
        return row | {"exception": repr(error)}
    return row | {
        "reported_jammer": result.jamming.kind,
        "error_count": np.count_nonzero(result.bits != case.bits),
        "contradicted_users": find_contradictions(result, case.bits).tolist(),
    }


@pytest.fixture(scope="module")
def all_outcomes():
    return [evaluate_frame(seed) for seed in sorted({*range(FRAME_COUNT), *REGRESSION_SEEDS})]


@pytest.fixture(scope="module")
def outcomes(all_outcomes):
    return [row for row in all_outcomes if "exception" not in row]


@pytest.fixture(scope="module")
def clean_outcomes(outcomes):
    rows = [row for row in outcomes if row["jammer"] == "none"]
    assert rows, f"UNJAM_PROPERTY_FRAMES={FRAME_COUNT} gives no clean frame"
    return rows


def format_failures(failures, rows):
    return "\n".join([f"{len(failures)} of {len(rows)} frames fail:", *map(str, failures)])


def test_valid_frames_raise_no_exception(all_outcomes):
    failures = [row for row in all_outcomes if "exception" in row]
    assert not failures, format_failures(failures, all_outcomes)


def test_clean_frames_report_no_jammer(clean_outcomes):
    failures = [row for row in clean_outcomes if row["reported_jammer"] != "none"]
    assert not failures, format_failures(failures, clean_outcomes)


def test_clean_frames_have_no_more_errors_than_matched(clean_outcomes):
    failures = [
        row
        for row in clean_outcomes
        if row["error_count"] - row["matched_error_count"]
        > 3 * np.sqrt(row["matched_error_count"]) + 1
    ]
    assert not failures, format_failures(failures, clean_outcomes)


def test_locked_users_do_not_contradict_llrs(outcomes):
    rows = [row for row in outcomes if row["seed"] != OVERCONFIDENT_SEED]
    failures = [row for row in rows if row["contradicted_users"]]
    assert not failures, format_failures(failures, rows)


@pytest.mark.xfail(reason="LLRs are too confident at full load under a high-rank jammer")
def test_locked_users_do_not_contradict_llrs_at_full_load():
    assert not evaluate_frame(OVERCONFIDENT_SEED)["contradicted_users"]
