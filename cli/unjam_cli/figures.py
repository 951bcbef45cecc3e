"""`unjam figures`: redraw the paper's figures, and test its claims."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from unjam_cli.connection import Connection, with_connection
from unjam_cli.monte_carlo import SeedOption, WorkersOption, running
from unjam_cli.output import JsonOption, print_json, printable

_QUICK_SHRINK = 4


@with_connection
def figures(
    connection: Connection,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="Where everything is written.")
    ] = Path("figures"),
    quick: Annotated[bool, Option("--quick", help="A quarter of the paper's M, N and K.")] = False,
    frames: Annotated[int, Option(help="Frames for each point. The paper used 1000.")] = 4,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Redraw the paper's Figs. 3 to 11 with type1, type2 and auto, and test its claims.

    Writes fig3.png to fig11.png, points.csv and claims.md. Frames that the folder's journal holds
    are not run again, so the command can be interrupted, or repeated with more --frames.
    """
    from unjam.plotting.canvas import require_matplotlib
    from unjam.sweeps.claims import judge, markdown_table
    from unjam.sweeps.paper import Study

    require_matplotlib()
    study = Study(frames, _QUICK_SHRINK if quick else 1)
    output.mkdir(parents=True, exist_ok=True)
    with running(connection, output / "frames.journal") as arguments:
        results = study.run(seed=seed, workers=workers, **arguments)
    claims = judge(study, results)
    results.save(output / "points.csv")
    (output / "claims.md").write_text(markdown_table(claims))
    study.draw(results, output)
    if as_json:
        print_json([asdict(claim) for claim in claims])
        return
    print(markdown_table(claims))
    print(f"Wrote the figures, points.csv and claims.md to {printable(str(output))}")
