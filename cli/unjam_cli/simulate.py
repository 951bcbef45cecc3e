"""`unjam simulate`: write a jammed frame, or a satellite pass, to a file."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unjam_cli.frame_summary import describe_frame
from unjam_cli.option_groups import flag, given, option_group
from unjam_cli.output import JsonOption, print_json, printable, progress_bar
from unjam_cli.pass_options import PassOptions
from unjam_cli.scenario_options import ScenarioOptions, with_scenario

if TYPE_CHECKING:
    from unjam import PassScenario, Scenario
    from unjam.arrays import Array

type _Written = tuple[dict[str, Any], list[str]]
"""What to tell programs, and the lines for people."""


@option_group("pass_options", PassOptions)
@with_scenario
def simulate(
    scenario: ScenarioOptions,
    pass_options: PassOptions,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A frame: .npz or .mat. A pass: .sigmf-meta, or .sigmf for an archive.",
        ),
    ],
    seed: Annotated[int, typer.Option(help="The same seed gives the same samples.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Write a jammed frame, or a satellite pass as a radio would record it.

    A frame has the paper's size and jammer, and holds the bits that were sent. A pass is SigMF,
    with its link file beside it, and has these defaults of its own:

    \b
      -M 256 -K 8 --scrambling real --snr-db 5 --sjr-db -30 --jammer off_grid

    \b
      unjam simulate -o frame.npz
      unjam simulate --jammer sweep --sjr-db -30 -M 256 -K 8 -o frame.mat
      unjam simulate --codebook gold -M 127 -K 8 --modulation qpsk -o frame.npz
      unjam simulate --seconds 5 --outages 2:2.5 -o pass.sigmf-meta
    """
    from unjam.files.formats import ARRAY_FORMATS
    from unjam.files.paths import by_suffix
    from unjam.files.sigmf_recording import WRITTEN_SUFFIXES

    writers = dict.fromkeys(ARRAY_FORMATS, _frame) | dict.fromkeys(WRITTEN_SUFFIXES, _pass)
    document, lines = by_suffix(writers, output)(output, seed, scenario, pass_options)
    if as_json:
        print_json({"output": str(output), "seed": seed, **document})
    else:
        print(*map(printable, lines), sep="\n")


def _frame(path: Path, seed: int, scenario: ScenarioOptions, pass_options: PassOptions) -> _Written:
    import unjam
    from unjam.files.frames import write_frame

    for name in given(pass_options):
        raise ValueError(f"{flag(name)} is for passes; write one with -o pass.sigmf-meta")
    sent = unjam.simulate(seed, **given(scenario))
    frame = sent.frame
    write_frame(path, frame, sent.bits)
    line = f"Wrote {path}: {describe_frame(frame)}, {_conditions(sent.scenario)}"
    return {"scenario": asdict(sent.scenario)}, [line]


def _pass(path: Path, seed: int, scenario: ScenarioOptions, pass_options: PassOptions) -> _Written:
    import unjam
    from unjam.files.simulated_pass import write_pass

    for name in given(scenario):
        if not hasattr(unjam.PassScenario, name):
            raise ValueError(f"{flag(name)} is for frames; --help lists the options of a pass")
    sent = unjam.simulate_pass(seed, **given(scenario), **pass_options.fields())
    with progress_bar() as bar:
        task = bar.add_task("Simulating", total=sent.sample_count)

        def watched() -> Iterator[Array]:
            for chunk in sent.chunks():
                yield chunk
                bar.advance(task, len(chunk))

        link_path = write_pass(path, sent, watched())
    made = sent.scenario
    size = f"{made.seconds:g} s at {made.sample_rate_hz / 1e6:g} MS/s, {made.user_count} users"
    command = shlex.join(["unjam", "decode", str(path), "--link", str(link_path)])
    lines = [f"Wrote {path}: {size}, {_conditions(made)}", f"Decode it with: {command}"]
    return {"link": str(link_path), "scenario": asdict(made)}, lines


def _conditions(made: Scenario | PassScenario) -> str:
    jammer = "no jammer" if made.jammer == "none" else f"{made.jammer} at SJR {made.sjr_db:g} dB"
    return f"SNR {made.snr_db:g} dB, {jammer}, channel {made.channel}"
