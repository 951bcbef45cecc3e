import json
import re

import pytest
from typer.testing import CliRunner

from unjam_cli.main import app

SMALL = "--chips-per-bit 128 --bit-count 100 --user-count 4 --rank 1 --duration 0.2"


def load(server, flags):
    return CliRunner().invoke(app, f"load --server {server.address} {SMALL} {flags}")


def test_a_fixed_rate_over_streams_as_json(server):
    report = json.loads(load(server, "--rate 50 --stream --json").stdout)
    assert report["decoded"] + report["unsent"] == 10
    assert report["ber"] < 0.01
    assert list(report["latency_ms"]) == ["p50", "p95", "p99"]


def test_a_report_for_people(server):
    done = load(server, "--receiver matched --sjr-db -40")
    assert done.exit_code == 0
    assert re.search(r"frames/s, .* Mchip/s\nlatency +p50 .*\nBER +0\.[2-5]", done.stdout)


@pytest.mark.parametrize("flags", ["--duration inf", "--rate 0", "--concurrency 100000"])
def test_a_run_is_bounded(server, flags):
    error = load(server, flags).exception
    assert isinstance(error, ValueError)
    assert str(error).startswith(flags.split()[0].removeprefix("--"))
