"""Results in files: one frame's, or a recording's blocks in constant memory."""

import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from unjam.arrays import Array
from unjam.files import json_results
from unjam.files.fields import block_fields, result_fields
from unjam.files.formats import ARRAY_FORMATS, ArrayFormat
from unjam.files.paths import PathLike, by_suffix, staged
from unjam.files.spool import Spool
from unjam.result import JAMMER_KINDS, Result
from unjam.stream.block import Block

_NO_BLOCKS: dict[str, Array] = {
    "bits": np.zeros((0, 0), np.uint8),
    "llrs": np.zeros((0, 0), np.float32),
    "locked": np.zeros(0, bool),
}


@dataclass(frozen=True)
class ResultFormat:
    """How to write a frame's result, and how to write a recording's."""

    write_result: Callable[[Path, Result], None]
    write_blocks: Callable[[Path, Iterable[Block]], None]


def write_result(path: PathLike, result: Result) -> None:
    """Write one frame's result, in the format that the name's suffix stands for."""
    write = by_suffix(RESULT_FORMATS, Path(path)).write_result
    with staged(Path(path)) as scratch:
        write(scratch, result)


def write_blocks(path: PathLike, blocks: Iterable[Block]) -> None:
    """Write a recording's blocks as they come. The file appears when the last has been written."""
    write = by_suffix(RESULT_FORMATS, Path(path)).write_blocks
    with staged(Path(path)) as scratch:
        write(scratch, blocks)


def _write_result_arrays(file_format: ArrayFormat, path: Path, result: Result) -> None:
    fields = result_fields(result)
    file_format.write(path, {name: _as_array(value) for name, value in fields.items()})


def _write_block_arrays(file_format: ArrayFormat, path: Path, blocks: Iterable[Block]) -> None:
    spools: dict[str, Spool] = {}
    with ExitStack() as files:
        for block in blocks:
            for name, values in _columns(block).items():
                if name not in spools:
                    # Beside the output, since the system's temporary folder may be in memory.
                    file = files.enter_context(tempfile.TemporaryFile(dir=path.parent))
                    spools[name] = Spool(file, values)
                spools[name].append(values)
        file_format.write(path, spools or _NO_BLOCKS)


def _columns(block: Block) -> dict[str, Array]:
    """What a block adds to each array: its bits and LLRs, and one column of everything else."""
    fields = block_fields(block)
    fields["jamming_kind"] = np.array(block.jamming.kind, np.array(JAMMER_KINDS).dtype)
    columns = {name: _as_array(value) for name, value in fields.items()}
    return {name: array if array.ndim == 2 else array[..., None] for name, array in columns.items()}


def _as_array(value: object) -> Array:
    if isinstance(value, tuple):
        return np.array(value, str)
    return np.asarray(np.nan if value is None else value)


RESULT_FORMATS = {
    **{
        suffix: ResultFormat(
            partial(_write_result_arrays, entry), partial(_write_block_arrays, entry)
        )
        for suffix, entry in ARRAY_FORMATS.items()
    },
    ".json": ResultFormat(json_results.write_result, json_results.write_blocks),
}
