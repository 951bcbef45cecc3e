"""Outside programs, run to their end or for the length of a `with`."""

import subprocess
import time
import urllib.request
from contextlib import contextmanager

PATIENCE = 120  # seconds; long, for a loaded machine

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class CommandError(Exception):
    """A program failed. The message is all that it printed."""


def run(*command, **options):
    """What a command prints on standard output."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    if done.returncode:
        raise CommandError(done.stdout + done.stderr)
    return done.stdout


@contextmanager
def running(log_file, *command, **options):
    """A process that writes to `log_file`, and is killed after the block."""
    with log_file.open("wb") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def eventually(attempt):
    """The first true value of `attempt()`, which may also fail until then."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            if outcome := attempt():
                return outcome
        except (CommandError, OSError) as error:
            outcome = error
        assert time.monotonic() < deadline, f"timed out; the last try gave {outcome!r}"
        time.sleep(0.2)


def fetch(port, path):
    """The body of a page on loopback. Any status but success is an OSError."""
    with _direct.open(f"http://127.0.0.1:{port}{path}", timeout=PATIENCE) as response:
        return response.read().decode()
