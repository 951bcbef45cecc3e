"""What `unjam decode` tells of a frame or a recording."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from unjam_cli.output import print_json, printable, warn


@dataclass(frozen=True)
class Report:
    """The same findings for people and for programs.

    Attributes:
        lines: Pairs of a label and a text, for people.
        document: What --json prints.
        warnings: What goes to standard error either way.
        nothing_locked: No bit of any user can be trusted.
        written: The files of results, each with the bits that it holds of one user.
    """

    lines: Sequence[tuple[str, str]]
    document: Mapping[str, Any]
    warnings: Sequence[str]
    nothing_locked: bool
    written: Mapping[Path, int]

    def show(self, as_json: bool) -> None:
        """Print the findings."""
        if as_json:
            written = [{"path": str(path), "bit_count": n} for path, n in self.written.items()]
            print_json({**self.document, "written": written})
        else:
            wrote = [("Wrote", f"{path} ({n:,} bits a user)") for path, n in self.written.items()]
            for label, text in (*self.lines, *wrote):
                print(f"{label:<9}{printable(text)}", flush=True)
        for warning in self.warnings:
            warn(warning)


def kept_warning(path: Path) -> str:
    """Why an output was not written."""
    return f"{path} is left as it was, since this run has no bits to replace it with"


def users(rows: Iterable[int]) -> str:
    """Rising user numbers, in words such as "users 0-2, 5"."""
    rows = list(rows)
    steps = groupby(enumerate(rows), key=lambda pair: pair[1] - pair[0])
    runs = [[row for _, row in run] for _, run in steps]
    spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return f"user{'s' if len(rows) > 1 else ''} {', '.join(spans)}"
