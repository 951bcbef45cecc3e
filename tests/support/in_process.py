"""The `unjam` command run in the test's own process, which saves starting Python each time."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest import mock

import pytest

from unjam_cli.main import main


def run(command):
    """Run `unjam` with the words of `command` as its arguments."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["unjam", *command.split()]),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return CompletedProcess(command, stop.value.code, out.getvalue(), err.getvalue())
