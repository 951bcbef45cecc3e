"""Every frame's outcome, kept on disk as it comes, so that an interrupted sweep can go on."""

import hashlib
import json
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from unjam.simulator import Scenario
from unjam.sweeps.points import Outcome

_HEADER = b'"unjam sweep journal"\n'
_OMITTED_DEFAULTS = (("codebook", "walsh"), ("modulation", "bpsk"))  # keeps their digests stable


class Journal:
    """Outcomes by scenario, receiver and frame seed; in memory only if `path` is None.

    Entries are filed under a digest of the scenario and of unjam's version. So any sweep can share
    a journal with another, and reuses just the frames that it would have run itself.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._version = version("unjam")
        self._digests: dict[Scenario, str] = {}
        self._outcomes: dict[tuple[str, str, int], Outcome] = {}
        if path is not None:
            self._load(path)

    def get(self, scenario: Scenario, receiver: str, seed: int) -> Outcome | None:
        """The outcome, if that frame has been run."""
        return self._outcomes.get((self._digest(scenario), receiver, seed))

    def add(self, scenario: Scenario, receiver: str, seed: int, outcome: Outcome) -> None:
        """Record one outcome."""
        key = (self._digest(scenario), receiver, seed)
        self._outcomes[key] = outcome
        if self._path is not None:
            with self._path.open("a") as file:
                file.write(json.dumps([*key, *outcome]) + "\n")

    def _load(self, path: Path) -> None:
        with path.open("a+b") as file:
            file.seek(0)
            line = file.readline(len(_HEADER))
            if not line:
                file.write(_HEADER)
                return
            if line.strip() != _HEADER.strip():
                raise ValueError(f"resume: {path} is not a sweep's journal; name another file")
            for line in file:
                with suppress(ValueError, TypeError):  # cut short by a crash: run that frame again
                    digest, receiver, seed, *outcome = json.loads(line)
                    self._outcomes[digest, receiver, seed] = Outcome(*outcome)
            if not line.endswith(b"\n"):
                file.write(b"\n")

    def _digest(self, scenario: Scenario) -> str:
        if scenario not in self._digests:
            # As floats, 10, 10.0 and NumPy's 10 are one value.
            values = [
                value if isinstance(value, str | None) else float(value)
                for name, value in vars(scenario).items()
                if (name, value) not in _OMITTED_DEFAULTS
            ]
            text = json.dumps([self._version, *values])
            self._digests[scenario] = hashlib.sha256(text.encode()).hexdigest()[:16]
        return self._digests[scenario]
