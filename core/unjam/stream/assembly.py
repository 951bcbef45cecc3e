"""Joining what each frame gave into blocks of the size that the link asks for."""

from dataclasses import replace

import numpy as np

from unjam.link import Link
from unjam.stream.block import Block


class Assembler:
    """Takes pieces in order. A block ends when it is full, or where lock or continuity changes."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._pieces: list[Block] = []
        self._ready: list[Block] = []

    @property
    def room(self) -> int:
        """How many more bits the open block takes."""
        return self._link.bits_per_block - sum(piece.bits.shape[1] for piece in self._pieces)

    def add(self, piece: Block) -> None:
        """Add a piece of at most `room` bits."""
        if self._pieces and (
            piece.discontinuity or (piece.user_locked != self._pieces[0].user_locked).any()
        ):
            self.close()
        self._pieces.append(piece)
        if self.room <= 0:
            self.close()

    def close(self) -> None:
        """End the open block, however short."""
        if self._pieces:
            self._ready.append(_joined(self._pieces))
            self._pieces = []

    def take(self) -> list[Block]:
        """The blocks that have ended since the last call."""
        ready, self._ready = self._ready, []
        return ready


def _joined(pieces: list[Block]) -> Block:
    """One block, with the pieces' mean estimates and the worst of their jammers."""
    if len(pieces) == 1:
        return pieces[0]
    sizes = np.array([piece.bits.shape[1] for piece in pieces])
    shares = sizes / sizes.sum()
    jammers = [piece.jamming for piece in pieces]
    worst = min(jammers, key=lambda jammer: np.inf if jammer.sjr_db is None else jammer.sjr_db)
    hops = [
        jammer.hops + start for jammer, start in zip(jammers, sizes.cumsum() - sizes, strict=True)
    ]
    return replace(
        pieces[0],
        bits=np.hstack([piece.bits for piece in pieces]),
        llrs=np.hstack([piece.llrs for piece in pieces]),
        carrier_offset_hz=float(shares @ [piece.carrier_offset_hz for piece in pieces]),
        clock_offset_ppm=float(shares @ [piece.clock_offset_ppm for piece in pieces]),
        snr_db=float(shares @ [piece.snr_db for piece in pieces]),
        sinr_db=np.asarray(shares @ [piece.sinr_db for piece in pieces], np.float32),
        jamming=replace(worst, hops=np.concatenate(hops).astype(np.int32)),
    )
