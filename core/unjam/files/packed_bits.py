"""One user's bits, eight to a byte and most significant first.

Such a file cannot mark a gap or a doubt, so it holds one unbroken run of locked bits. Zeros pad
its last byte. The writers return each file that they wrote, with the number of bits in it.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from unjam.arrays import Array
from unjam.files.paths import PathLike, staged
from unjam.result import Result
from unjam.stream.block import Block
from unjam.validation import FrameError

PACKED_SUFFIX = ".bin"


def check_user(user: int, user_count: int) -> None:
    """Refuse a user that is not listed."""
    if not 0 <= user < user_count:
        raise FrameError(
            f"user: {user} is not a row of codes; rows start at 0 and end at {user_count - 1}"
        )


def pack_result(path: PathLike, result: Result, user: int) -> dict[Path, int]:
    """Write one user's bits of a frame, or nothing if that user is not locked."""
    check_user(user, len(result.bits))
    if not result.user_locked[user]:
        return {}
    with staged(Path(path)) as scratch:
        return {Path(path): _write(scratch, [result.bits[user]])}


def pack_blocks(path: PathLike, blocks: Iterable[Block], user: int) -> dict[Path, int]:
    """Write one user's locked bits of a recording.

    The first run goes to `path`, say out.bin. A run that starts after a gap, at sample 5000, goes
    to out.from-5000.bin.
    """
    path = Path(path)
    runs: dict[Path, int] = {}
    with staged(path) as scratch:
        for start, run in groupby(_by_run(blocks, user), key=lambda pair: pair[0]):
            target = path.with_stem(f"{path.stem}.from-{start}") if runs else path
            runs[target] = _write(scratch.with_name(target.name), (bits for _, bits in run))
    return runs


def _by_run(blocks: Iterable[Block], user: int) -> Iterator[tuple[int, Array]]:
    """The user's locked bits, each with the sample at which their run started."""
    start = None
    for block in blocks:
        check_user(user, len(block.bits))
        if not block.user_locked[user]:
            start = None
            continue
        if start is None or block.discontinuity:
            start = block.first_sample
        yield start, block.bits[user]


def _write(path: Path, pieces: Iterable[Array]) -> int:
    bit_count, waiting = 0, np.zeros(0, np.uint8)
    with path.open("xb") as file:
        for piece in pieces:
            bit_count += len(piece)
            bits = np.concatenate([waiting, piece])
            ready, waiting = np.split(bits, [len(bits) // 8 * 8])
            file.write(np.packbits(ready).tobytes())
        file.write(np.packbits(waiting).tobytes())
    return bit_count
