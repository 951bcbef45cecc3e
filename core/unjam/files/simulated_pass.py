"""A simulated pass on disk. Its metadata says how it was made, which stands for the true bits."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import numpy as np

from unjam.arrays import Array
from unjam.files.link_file import write_link
from unjam.files.paths import PathLike, check_writable
from unjam.files.raw_recording import Recording
from unjam.files.sigmf_recording import write_sigmf
from unjam.link import Link
from unjam.simulator import PassScenario, SimulatedPass, simulate_pass

_DESCRIPTION = "A simulated DS-CDMA satellite pass"


def write_pass(path: PathLike, sent: SimulatedPass, chunks: Iterable[Array] | None = None) -> Path:
    """Write pass.sigmf-meta, say, and its link file pass.toml, whose path is returned.

    `chunks` stands in for `sent.chunks()`, for a caller that wants to watch them go by.
    """
    link_path = Path(path).with_suffix(".toml")
    check_writable(link_path)
    simulation = {"seed": int(sent.seed), "scenario": asdict(sent.scenario)}
    chunks = sent.chunks() if chunks is None else chunks
    write_sigmf(path, chunks, sent.link.sample_rate_hz, _DESCRIPTION, simulation)
    write_link(link_path, sent.link)
    return link_path


def pass_behind(recording: Recording, link: Link) -> SimulatedPass | None:
    """The pass that a recording was made from, if this version makes it again with this link."""
    if recording.simulation is None:
        return None
    try:
        seed, fields = recording.simulation["seed"], recording.simulation["scenario"]
        scenario = PassScenario.of(**fields)
        # Before anything is drawn, so that metadata cannot ask for more than the link holds.
        if (scenario.user_count, scenario.schedule_bits) != link.codes.shape:
            return None
        sent = simulate_pass(seed, **fields)
    except KeyError, TypeError, ValueError:  # an optional extension must not stop the decoding
        return None
    same = sent.sample_count == recording.sample_count
    return sent if same and np.array_equal(sent.link.codes, link.codes) else None
