"""`unjam serve` as a child process on loopback, for tests and benchmarks."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

UNJAM = str(Path(sys.executable).with_name("unjam"))
PATIENCE = 120  # seconds; long, since the first start compiles the kernels

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_until(condition, what="the condition"):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.03)  # a scrape is not cheap, and takes CPU from what is waited for
    return value


def children(pid):
    """The ids of the running processes that a process started."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return found


class ServerProcess:
    """Keywords are flags of `unjam serve`. It is ready inside a `with`, and killed after it."""

    def __init__(self, env=None, **flags):
        flags = {"listen": "127.0.0.1:0", "http_listen": "127.0.0.1:0", **flags}
        arguments = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in flags.items()
        ]
        self._folder = tempfile.TemporaryDirectory()
        self.log_file = Path(self._folder.name, "server.log")
        self.log_file.touch()
        self.process = self._start(["serve", *arguments], os.environ | (env or {}))

    def _start(self, arguments, environment):
        with self.log_file.open("wb") as log:
            return subprocess.Popen([UNJAM, *arguments], stderr=log, env=environment)

    def __enter__(self):
        try:
            wait_until(lambda: self.process.poll() is not None or self.events("ready"), "the start")
            assert self.process.poll() is None, self.log_file.read_text()
        except BaseException:
            self.__exit__()
            raise
        ready = self.events("ready")[0]
        self.address, self.http_address = ready["listen"], ready["http_listen"]
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()

    def events(self, name):
        """The log's entries for one event."""
        lines = self.log_file.read_text().split("\n")[:-1]
        entries = (json.loads(line) for line in lines if line.startswith("{"))
        return [entry for entry in entries if entry["event"] == name]

    def get(self, path):
        """The status and body of an HTTP request."""
        try:
            with _direct.open(f"http://{self.http_address}{path}", timeout=PATIENCE) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name, **labels):
        """The sum of a metric's samples that have these labels."""
        lines = [line for line in self.get("/metrics")[1].splitlines() if line.startswith(name)]
        return sum(
            sample.value
            for family in text_string_to_metric_families("\n".join(lines))
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def wait_for(self, name, value, **labels):
        """Wait until a metric has a value."""
        wait_until(lambda: self.metric(name, **labels) == value, f"{name} = {value}")


class ForkedServer(ServerProcess):
    """The same command, forked from a process that has already spent the seconds of importing.

    It skips the interpreter's own start and exit, so a test of those needs a `ServerProcess`.
    """

    def _start(self, arguments, environment):
        # Not gRPC, which does not survive a fork.
        multiprocessing.set_forkserver_preload(["unjam", "unjam_cli.main", "joblib", "pytest"])
        process = _Fork(target=_run, args=(arguments, environment, self.log_file), daemon=True)
        process.start()
        return process


class _Fork(multiprocessing.get_context("forkserver").Process):
    """With the names of `Popen`."""

    def poll(self):
        return self.exitcode

    def wait(self, timeout=None):
        self.join(timeout)
        return self.exitcode


def _run(arguments, environment, log_file):
    from unjam_cli.main import main

    os.environ.update(environment)
    with log_file.open("wb") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())
    sys.argv = ["unjam", *arguments]
    main()
