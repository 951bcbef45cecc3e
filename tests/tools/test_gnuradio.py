"""A signal made by GNU Radio's own blocks, through a server. Needs Debian's gnuradio package."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/gnuradio/receive.py"


def test_the_flowgraphs_messages_come_through_its_jammer(server):
    lines = subprocess.check_output([sys.executable, EXAMPLE, server.address], text=True)
    heard = [re.fullmatch(r"(\d+) Hz, jammer (\w+): (.*)", line) for line in lines.splitlines()]
    assert len(heard) >= 29  # of 30.5 sent, the first of which starts with the filters' delay
    assert {line[3] for line in heard} == {"b'Hello through a 30 dB jammer ...'"}
    assert {line[2] for line in heard} == {"tones"}
    assert all(abs(int(line[1]) - 12_000) < 20 for line in heard)
