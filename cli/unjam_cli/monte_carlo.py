"""What `unjam sweep` and `unjam figures` share: where frames are decoded, and the progress bar."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from unjam_cli.connection import Connection
from unjam_cli.output import progress_bar, warn

SeedOption = Annotated[int, typer.Option(help="The same seed gives the same counts.")]
WorkersOption = Annotated[
    int | None, typer.Option(help="Local processes.  [default: one a core]", show_default=False)
]


@contextmanager
def running(connection: Connection, journal: Path | None) -> Iterator[dict[str, Any]]:
    """The `receive_many`, `resume` and `progress` arguments of a sweep, valid within the block."""
    from rich.progress import MofNCompleteColumn

    bar = progress_bar(MofNCompleteColumn())
    task = bar.add_task("Decoding", total=None)
    try:
        with ExitStack() as stack, bar:
            client = stack.enter_context(connection.client()) if connection.server else None
            yield {
                "receive_many": client.receive_many if client else None,
                "resume": journal,
                "progress": lambda done, most: bar.update(task, completed=done, total=most),
            }
    except KeyboardInterrupt:
        if journal:
            warn(f"interrupted; the same command goes on from {journal}")
        raise
