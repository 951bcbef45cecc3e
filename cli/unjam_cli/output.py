"""How commands speak: results on standard output, everything else on standard error."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from rich.progress import Progress, ProgressColumn

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def printable(text: str) -> str:
    """`text` on one line, with anything that a terminal would obey written as an escape."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def warn(message: str) -> None:
    """Write one line to standard error."""
    print(f"unjam: {printable(message)}", file=sys.stderr)


def progress_bar(*more_columns: ProgressColumn) -> Progress:
    """A bar on standard error, if that is a terminal, which is gone when its block ends."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), *more_columns)
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def print_json(document: Any) -> None:
    """Write a result for programs to read."""
    print(json.dumps(document, indent=2, allow_nan=False))
