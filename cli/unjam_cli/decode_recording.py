"""`unjam decode` for a recording."""

import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import unjam
from unjam import Block
from unjam.files.link_file import read_link
from unjam.files.packed_bits import pack_blocks
from unjam.files.raw_recording import Chunks, Recording
from unjam.files.recordings import open_recording
from unjam.files.results import write_blocks
from unjam.files.simulated_pass import pass_behind
from unjam.plotting.recording import Timeline, draw_recording
from unjam_cli.connection import Connection
from unjam_cli.decode_options import Outputs
from unjam_cli.decode_report import Report, kept_warning
from unjam_cli.decode_tally import Tally
from unjam_cli.output import progress_bar, warn


class _NothingLockedError(Exception):
    """Abandons an output, so that it does not replace an earlier one."""


def decode_recording(
    path: Path, link_path: Path, sample_format: str | None, outputs: Outputs, connection: Connection
) -> Report:
    """Decode a recording a chunk at a time, and write what was asked for."""
    with ExitStack() as stack:
        recording = stack.enter_context(open_recording(path, sample_format, warn))
        link = read_link(link_path, recording.sample_rate_hz)
        outputs.check(path, link.user_count)
        tally, timeline = Tally(link, pass_behind(recording, link)), Timeline()
        chunks = stack.enter_context(_watched(recording, tally))
        blocks: Iterator[Block]
        if connection.server:
            blocks = stack.enter_context(connection.client()).receive_stream(chunks, link)
        else:
            blocks = unjam.receive_stream(chunks, link)
        blocks = tally.counting(timeline.noting(blocks) if outputs.plot else blocks)
        written, warnings = _write(blocks, outputs, tally)
    if outputs.plot:
        draw_recording(outputs.plot, timeline, link)
    warnings = [*tally.warnings(), *warnings]
    return Report(tally.lines(), tally.document(), warnings, tally.nothing_locked, written)


def _write(
    blocks: Iterable[Block], outputs: Outputs, tally: Tally
) -> tuple[dict[Path, int], list[str]]:
    """Consume the blocks. Gives the files that were written, and warnings."""
    path = outputs.output
    if path is None:
        deque(blocks, maxlen=0)
        return {}, []
    if outputs.user is not None:
        written = pack_blocks(path, blocks, outputs.user)
        split = f"user {outputs.user} has gaps, so each unbroken run of bits has a file of its own"
        return written, [split] if len(written) > 1 else []

    def unless_worthless() -> Iterator[Block]:
        yield from blocks
        if tally.nothing_locked and path.exists():
            raise _NothingLockedError

    try:
        write_blocks(path, unless_worthless())
    except _NothingLockedError:
        return {}, [kept_warning(path)]
    return {path: tally.bit_count}, []


@contextmanager
def _watched(recording: Recording, tally: Tally) -> Iterator[Chunks]:
    """The recording's chunks, counted and with a progress bar on a terminal."""
    progress = progress_bar()
    task = progress.add_task("Decoding", total=recording.sample_count)
    stop = threading.Event()

    def chunks() -> Chunks:
        for index, samples in recording.chunks:
            tally.read(index, len(samples))
            state = "locked" if tally.is_locked else "searching"
            description = f"{tally.seconds:,.1f} s, {state}"
            progress.update(task, advance=len(samples), description=description)
            yield index, samples
            if stop.is_set():
                return

    with ExitStack() as stack:
        if recording.sample_count is None:
            stack.enter_context(_signals_set(stop))
        with progress:
            yield chunks()


@contextmanager
def _signals_set(stop: threading.Event) -> Iterator[None]:
    """Ctrl-C is how a live input ends, so the first one keeps the results. A second aborts."""
    earlier = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in earlier.items():
            signal.signal(number, handler)

    def on_signal(*_: object) -> None:
        stop.set()
        restore()

    for number in earlier:
        signal.signal(number, on_signal)
    try:
        yield
    finally:
        restore()
