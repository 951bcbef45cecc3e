import re
import subprocess

from server_process import UNJAM


def test_the_demo_shows_the_jammer_beaten(tmp_path):
    done = subprocess.run([UNJAM, "demo"], cwd=tmp_path, capture_output=True, text=True, check=True)
    errors = dict(re.findall(r"^(\w+) .* (\d+) of 30000", done.stdout, re.MULTILINE))
    assert int(errors["auto"]) < 30 < 3000 < int(errors["matched"])
    assert re.search(r"Found .* of rank 100, at SJR -(29|30)\.\d dB", done.stdout)
    assert not done.stderr
