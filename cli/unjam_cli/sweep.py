"""`unjam sweep`: error rates over any of the simulator's settings."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from unjam_cli.connection import Connection, with_connection
from unjam_cli.monte_carlo import SeedOption, WorkersOption, running
from unjam_cli.option_groups import given
from unjam_cli.output import JsonOption, print_json
from unjam_cli.scenario_options import ScenarioOptions, with_scenario
from unjam_cli.sweep_values import parse_vary

if TYPE_CHECKING:
    from unjam import Sweep


@with_connection
@with_scenario
def sweep(
    scenario: ScenarioOptions,
    connection: Connection,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="FIELD=VALUES",
            help="A scenario option and its values: A,B,C or FIRST:LAST:STEP. Repeat for a grid.",
        ),
    ] = None,
    receiver: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="Any of auto, type2, type1, matched.  [default: auto]"),
    ] = None,
    errors: Annotated[int, Option(help="A point stops at this many errors...")] = 100,
    error_frames: Annotated[int, Option(help="...once they fall in this many frames.")] = 10,
    max_bits: Annotated[float, Option(help="A point stops here in any case.")] = 1e6,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A .csv or .json file.")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="A .png, .svg or .pdf file.")] = None,
    resume: Annotated[
        Path | None,
        Option(metavar="FILE", help="Keep each frame's outcome here, and reuse what it holds."),
    ] = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure bit error rates by Monte Carlo, on all cores or on servers.

    All receivers decode the same frames. With --output, --plot or --resume, running an interrupted
    command again goes on where it stopped.

    \b
      unjam sweep --vary sjr-db=-40:0:10 --receiver auto,type1 --plot ber.png
      unjam sweep --vary jammer=sweep,pulses --vary snr-db=0,5 -M 256 -K 8 -o ber.csv
    """
    import unjam

    grid = parse_vary(vary or [])
    _check_outputs(output, plot, grid)
    target = output or plot
    scratch = target.with_name(f"{target.name}.journal") if target and not resume else None
    with running(connection, resume or scratch) as arguments:
        results = unjam.sweep(
            grid,
            [name.strip() for names in receiver or ["auto"] for name in names.split(",")],
            errors=errors,
            error_frames=error_frames,
            max_bits=max_bits,
            seed=seed,
            workers=workers,
            **arguments,
            **given(scenario),
        )
    if as_json:
        print_json(results.rows())
    else:
        _show(results)
    if output:
        results.save(output)
    if plot:
        results.plot(plot)
    if scratch:
        scratch.unlink()


def _check_outputs(output: Path | None, plot: Path | None, grid: dict[str, list[Any]]) -> None:
    from unjam.files.paths import by_suffix, check_writable
    from unjam.plotting.canvas import PICTURE_FORMATS, require_matplotlib
    from unjam.sweeps.grid import TABLE_FORMATS

    if output:
        by_suffix(TABLE_FORMATS, output)
        check_writable(output)
    if plot:
        by_suffix(PICTURE_FORMATS, plot)
        check_writable(plot)
        require_matplotlib()
        from unjam.sweeps.plots import check_panels

        check_panels(math.prod(len(set(values)) for values in list(grid.values())[1:]))


def _show(results: Sweep) -> None:
    """A plain table, never cut to the terminal's width."""
    rows = [[*results.varied, "receiver", "BER", "95% interval", "errors", "frames", "locked"]]
    for point in results.points:
        settings = [getattr(point.scenario, name) for name in results.varied]
        interval = f"{point.ber_low:.1e} to {point.ber_high:.1e}" if point.errors else ""
        counts = (point.errors, point.frames, point.locked_frames)
        rows.append(list(map(str, [*settings, point.receiver, point.ber_text, interval, *counts])))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.rjust, row, widths, strict=True)))
