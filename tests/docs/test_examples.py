"""Each page's examples, run in order in an empty folder.

Python blocks share their names. Of `sh` blocks, the lines that call `unjam` are run, or where they
cannot run unattended, parsed. The default address stands for a server that the tests started.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from in_process import run
from typer.main import get_command

from unjam_cli.connection import DEFAULT_SERVER
from unjam_cli.main import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|sh|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:(.*\|) *)?(?:uv run )?unjam (.*)", re.MULTILINE)

TOO_LONG = {"serve", "figures"}
CREDENTIALS = {"--tls", "--ca-file", "--token-file", "--cert-file"}
SHORTENED = {"load": ["--duration=0.3"], "sweep": ["--max-bits=1", "--workers=1"]}


@pytest.fixture
def own_processes(monkeypatch):
    """Examples find `unjam`, and one that fails leaves no server behind."""
    started = []

    class Noted(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.append(self)

    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setattr(subprocess, "Popen", Noted)
    yield
    for process in started:
        process.terminate()
        process.wait()


def run_command(pipe, line, address):
    name, *words = shlex.split(line.rstrip("& "), comments=True)
    servers = set(re.findall(r"--server[ =](\S+)", line))
    if pipe or name in TOO_LONG or servers - {address} or CREDENTIALS & {*words}:
        get_command(app).commands[name].make_context(name, words)
        return
    if name == "load" and not servers:
        words.append(f"--server={address}")
    done = run(" ".join([name, *words, *SHORTENED.get(name, [])]))
    assert done.returncode == 0, f"unjam {line}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, server, own_processes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("UNJAM_CLIENT_SERVER", raising=False)
    text = page.read_text(encoding="utf-8").replace("Client()", f'Client("{DEFAULT_SERVER}")')
    text = text.replace(DEFAULT_SERVER, server.address).replace("localhost:50051", server.address)
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        if language == "python":
            lines_before = "\n" * text.count("\n", 0, block.start(2))  # for the traceback
            exec(compile(lines_before + code, str(page), "exec"), names)
        else:
            for pipe, line in COMMAND.findall(code.replace("\\\n", " ")):
                run_command(pipe, line, server.address)
