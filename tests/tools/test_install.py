"""The package as users install it, away from the checkout. Needs uv, git and a package index."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def wheel(folder):
    subprocess.run(["uv", "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
    return str(next(folder.glob("*.whl")))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs_from(source, tmp_path):
    environment = tmp_path / "environment"
    subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, environment], check=True)
    install = ["uv", "pip", "install", "--quiet", "--python", environment, source(tmp_path)]
    subprocess.run(install, check=True, cwd=tmp_path)
    demo = [environment / "bin/unjam", "demo", "--json"]
    report = json.loads(subprocess.check_output(demo, cwd=tmp_path))
    assert report["receivers"]["auto"]["bit_errors"] == 0
    assert report["receivers"]["matched"]["bit_errors"] > 1000
    assert report["jamming"]["rank"] == 100
