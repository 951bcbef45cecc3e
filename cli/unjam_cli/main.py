"""The `unjam` command. Subcommands import the receiver when they run, so that --help is quick."""

import typer

from unjam_cli import decode, demo, figures, load, output, serve, simulate, sweep
from unjam_cli.start_up import with_library

app = typer.Typer(
    name="unjam",
    help="An anti-jamming DS-CDMA receiver for land mobile satellite links. Try: unjam demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(with_library(demo.demo))
app.command()(with_library(decode.decode))
app.command()(with_library(simulate.simulate))
app.command()(serve.serve)
app.command()(load.load)
app.command()(with_library(sweep.sweep))
app.command()(with_library(figures.figures))


def main() -> None:
    """Run a subcommand. Bad input (ValueError) and failed I/O or calls (OSError) get one line."""
    try:
        app()
    except (ValueError, OSError) as error:
        output.warn(f"error: {error}")
        raise SystemExit(1) from None
