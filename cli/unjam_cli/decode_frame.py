"""`unjam decode` for a frame file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import unjam
from unjam import Frame, Jamming, Result
from unjam.arrays import Array
from unjam.files.fields import result_fields
from unjam.files.frames import FrameFile, read_frame_file
from unjam.files.json_results import plain
from unjam.files.packed_bits import pack_result
from unjam.files.results import write_result
from unjam_cli.connection import Connection
from unjam_cli.decode_options import FrameOptions, Outputs
from unjam_cli.decode_report import Report, kept_warning, users
from unjam_cli.frame_summary import describe_frame

_BULKY_FIELDS = ("bits", "llrs", "tap_track", "jamming_spectrum")  # -o result.json has them


def decode_frame(
    path: Path, options: FrameOptions, outputs: Outputs, connection: Connection
) -> Report:
    """Read a frame, decode it, and write what was asked for."""
    source = read_frame_file(path, **options.for_reading())
    frame = source.frame
    outputs.check(path, frame.user_count)
    drawn = _receive(frame, options.receiver or "auto", outputs.plot is not None, connection)
    result = replace(drawn, symbols=None, cleaned=None)

    nothing_locked = not result.user_locked.any()
    warnings = [*_lock_warning(result), *(f"hint: {hint}" for hint in result.hints)]
    written = {}
    if outputs.output and outputs.user is not None:
        written = pack_result(outputs.output, result, outputs.user)
    elif outputs.output and nothing_locked and outputs.output.exists():
        warnings.append(kept_warning(outputs.output))
    elif outputs.output:
        write_result(outputs.output, result)
        written = {outputs.output: result.bits.shape[1]}
    if outputs.plot:
        from unjam.plotting.frame import draw_frame

        draw_frame(outputs.plot, frame, drawn)
    errors = None if source.bits is None else (result.bits != source.bits).sum(axis=1)
    lines, document = _lines(source, result, errors), _document(source, result, errors)
    return Report(lines, document, warnings, nothing_locked, written)


def _receive(frame: Frame, receiver: str, for_plot: bool, connection: Connection) -> Result:
    if not connection.server:
        return unjam.receive(frame, receiver, keep_symbols=for_plot, keep_cleaned=for_plot)
    with connection.client() as client:
        return client.receive(frame, receiver, keep_symbols=for_plot, keep_cleaned=for_plot)


def _lock_warning(result: Result) -> list[str]:
    if result.locked:
        return []
    if not result.user_locked.any():
        return ["no user is locked: do not trust any of the bits"]
    return [f"not locked: {users(np.flatnonzero(~result.user_locked))}; do not trust those bits"]


def _lines(source: FrameFile, result: Result, errors: Array | None) -> list[tuple[str, str]]:
    frame, sinr = source.frame, result.sinr_db
    renamed = [f"{field} from {name}" for field, name in source.sources.items() if name != field]
    synchronization = "synchronized" if result.synchronized else "not synchronized"
    lines = [
        ("Frame", "; ".join([describe_frame(frame), *renamed])),
        ("Receiver", f"{result.receiver}, {1e3 * sum(result.timings.values()):,.0f} ms"),
        ("Jammer", _jammer(result.jamming)),
        *(("Action", action) for action in result.jamming.actions),
        (
            "Signal",
            f"SNR {result.snr_db:.1f} dB; users' SINR {sinr.min():.1f} to {sinr.max():.1f} dB",
        ),
        ("Locked", f"{result.user_locked.sum()} of {frame.user_count} users; {synchronization}"),
    ]
    if errors is not None:
        count, total = errors.sum(), result.bits.size
        lines.append(
            ("Errors", f"{count:,} of the file's {total:,} bits (BER {count / total:.2g})")
        )
    return lines


def _jammer(jamming: Jamming) -> str:
    if jamming.sjr_db is None:
        return "none detected"
    rank = f"{'at least ' if jamming.rank_is_lower_bound else ''}{jamming.rank}"
    return f"{jamming.kind}, SJR {jamming.sjr_db:.1f} dB, rank {rank}"


def _document(source: FrameFile, result: Result, errors: Array | None) -> dict[str, Any]:
    frame = source.frame
    fields = {
        key: value for key, value in result_fields(result).items() if key not in _BULKY_FIELDS
    }
    return plain(
        {
            "chips_per_bit": frame.chips_per_bit,
            "bit_count": frame.bit_count,
            "user_count": frame.user_count,
            "modulation": frame.modulation,
            "codebook_rows": None if frame.codebook is None else len(frame.codebook),
            "variables": source.sources,
            **fields,
            "bit_errors": None if errors is None else errors.sum(),
            "user_bit_errors": errors,
        }
    )
