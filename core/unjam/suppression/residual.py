"""The input of every suppressor: Y - H S, and what is known of the users."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import fft

from unjam.arrays import BLOCK_SAMPLES, Array, compute_row_powers
from unjam.channel.model import Channel
from unjam.statistics import sample_by_importance
from unjam.suppression.subspace import (
    SKETCH_WIDTHS,
    Sketch,
    Subspace,
    find_subspace,
    orthonormalize_rows,
)
from unjam.waveform.modulation import Modulation
from unjam.waveform.spreading import Spreading

SEGMENT_CHIPS = 1024
"""The length of a segment on which suppressors are compared. It measures a power to 3%."""


@dataclass(frozen=True, eq=False)
class SuppressionContext:
    """What a suppressor needs to know so as not to mistake the users for a jammer.

    Attributes:
        spreading: The listed users' signatures.
        modulation: Their constellation.
        channel: The current channel estimate.
        min_noise_power: The power per sample that an imperfect model of the users may leave.
        min_excision_power: The power per sample that wrong decisions may leave, or that is too low
            to cause errors. Excising below it would hide the errors from the next iteration.
        has_uncancelled_users: Whether the residual still contains a listed user.
    """

    spreading: Spreading
    modulation: Modulation
    channel: Channel
    min_noise_power: float = 0.0
    min_excision_power: float = 0.0
    has_uncancelled_users: bool = False

    def compute_run_probabilities(self, leverages: Array) -> Array:
        """Return the probability that a projection with these `leverages` removes a user's symbol.

        On a repeating signature it removes a run of equal bits that lasts 1 / leverage symbols.
        """
        return np.asarray(
            np.exp2(-1 / np.maximum(leverages, 0.01)) * bool(len(self.blocked_subspace))
        )

    @cached_property
    def blocked_subspace(self) -> Array:
        """Orthonormal rows that span the users' signal if it is itself of low rank; else none."""
        length, symbol_count = self.spreading.family.length, self.spreading.symbol_count
        signatures = self.spreading.find_signatures(min(3 * length // 4, symbol_count, 512))
        if not len(signatures):
            return signatures
        response = self.channel.get_response(np.array([symbol_count // 2]))
        return orthonormalize_rows(fft.ifft(fft.fft(signatures) * response))


@dataclass(frozen=True, eq=False)
class Residual:
    """(N, M) complex64 `chips` of jammer and noise, with statistics that are computed once."""

    chips: Array
    context: SuppressionContext
    _sketches: dict[int, Sketch] = field(default_factory=dict, init=False)
    _subspaces: dict[Sketch, Subspace] = field(default_factory=dict, init=False)

    @cached_property
    def symbol_powers(self) -> Array:
        """The mean power per sample of each symbol."""
        return compute_row_powers(self.chips)

    def get_sketch(self, max_width: int = SKETCH_WIDTHS[-1], min_width: int = 1) -> Sketch:
        """Return the narrowest sketch that resolves the rank, or else one of `max_width` rows."""
        blocked, length = self.context.blocked_subspace, self.chips.shape[1]
        # Lost symbols are zero, and would give the sketch's rows unequal noise.
        indices = np.flatnonzero(self.symbol_powers) if self.symbol_powers.any() else np.arange(1)
        max_width = max(min(max_width, len(indices), (length - len(blocked)) * 7 // 8), 1)
        for width in sorted(
            {min(max(width, min_width), max_width) for width in (*SKETCH_WIDTHS, max_width)}
        ):
            if width not in self._sketches:
                channel = self.context.channel
                self._sketches[width] = Sketch.from_chips(
                    self.chips, indices, width, blocked, channel
                )
            if self._sketches[width].is_resolved:
                break
        return self._sketches[width]

    def get_widest_sketch(self) -> Sketch:
        """Return the widest sketch so far, or the narrowest one if there is none."""
        return self.get_sketch(max(self._sketches, default=SKETCH_WIDTHS[0]))

    def get_subspace(self, sketch: Sketch, max_passes: int = 4) -> Subspace:
        """Return the leading components, starting from one of this residual's sketches."""
        if sketch not in self._subspaces:
            context = self.context
            self._subspaces[sketch] = find_subspace(
                self.chips,
                sketch,
                context.blocked_subspace,
                context.channel,
                context.min_noise_power,
                max_passes,
            )
        return self._subspaces[sketch]

    def select_symbols(self, rows: slice) -> Self:
        """Return a contiguous part of the residual."""
        context = self.context
        spreading, channel = context.spreading, context.channel
        context = replace(
            context, spreading=spreading.select_symbols(rows), channel=channel.select_symbols(rows)
        )
        return replace(self, chips=self.chips[rows], context=context)


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Segments of consecutive symbols that stand for the whole frame.

    Attributes:
        rows: (segments, symbols per segment) indices.
        weights: The fraction of the frame that each segment stands for.
    """

    rows: Array
    weights: Array

    @classmethod
    def from_powers(
        cls, symbol_powers: Array, length: int, sample_count: int = BLOCK_SAMPLES // 2
    ) -> Self:
        """Choose about `sample_count` chips, more densely where `symbol_powers` is high."""
        symbol_count = len(symbol_powers)
        run = min(-(-SEGMENT_CHIPS // length), symbol_count)
        starts = np.minimum(np.arange(0, symbol_count, run), symbol_count - run)
        importance = np.sqrt(np.add.reduceat(symbol_powers, np.arange(0, symbol_count, run)))
        indices, weights = sample_by_importance(importance, max(sample_count // (run * length), 4))
        return cls(starts[indices, None] + np.arange(run), weights / weights.sum())
