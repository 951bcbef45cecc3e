"""`unjam decode`: a frame or a recording in, bits out."""

from pathlib import Path
from typing import Annotated

import typer

from unjam_cli.connection import Connection, with_connection
from unjam_cli.decode_options import FrameOptions, Outputs
from unjam_cli.option_groups import flag, given, option_group
from unjam_cli.output import JsonOption

NOTHING_LOCKED = 3
"""The exit status when no bit can be trusted. Bad input is 1, and bad usage 2."""


@with_connection
@option_group("frame_options", FrameOptions)
@option_group("outputs", Outputs)
def decode(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A frame, a recording, or - for standard input.")
    ],
    outputs: Outputs,
    frame_options: FrameOptions,
    connection: Connection,
    link: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Recordings: the TOML file that describes the link."),
    ] = None,
    sample_format: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="TYPE",
            help="Recordings: cf32, ci16, ci8 or cu8, if the file's name does not say.",
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Decode a frame or a recording, here or on a server.

    A frame is a .npz or .mat file with samples (or Y), codes, and taps (or h) or pilot_user,
    and optionally codebook and modulation. A recording is raw IQ or SigMF, and needs --link. Exits
    with status 3 if no user locks.

    \b
      unjam decode frame.mat --one-based -o result.mat --plot frame.png
      unjam decode frame.npz --codebook gold.npy --modulation qpsk
      unjam decode frame.npz --server 127.0.0.1:50051 --json
      unjam decode pass.sigmf-meta --link pass.toml -o result.npz
      radio | unjam decode - --format cu8 --link link.toml --user 1 -o bits.bin
    """
    from unjam.files.formats import ARRAY_FORMATS
    from unjam_cli.decode_frame import decode_frame
    from unjam_cli.decode_recording import decode_recording

    is_frame = file.suffix.lower() in ARRAY_FORMATS
    if is_frame and (link or sample_format):
        raise ValueError(f"{file}: is a frame file; --link and --format are for recordings")
    if is_frame:
        report = decode_frame(file, frame_options, outputs, connection)
    elif link is None:
        raise ValueError(
            f"{file}: is not a frame file ({', '.join(ARRAY_FORMATS)}); a recording needs --link"
        )
    elif unused := list(given(frame_options)):
        raise ValueError(f"{flag(unused[0])} is for frames; a recording's settings are in --link")
    else:
        report = decode_recording(file, link, sample_format, outputs, connection)
    report.show(as_json)
    if report.nothing_locked:
        raise typer.Exit(NOTHING_LOCKED)
    if outputs.user is not None and not report.written:
        raise ValueError(f"user {outputs.user} is not locked, so {outputs.output} was not written")
