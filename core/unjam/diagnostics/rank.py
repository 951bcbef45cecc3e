"""The jammer's rank: the number of the residual's singular values above the noise edge."""

from dataclasses import dataclass

import numpy as np

from unjam.arrays import Array
from unjam.suppression.interface import Suppression
from unjam.suppression.low_rank import compute_projection_gain
from unjam.suppression.residual import Residual
from unjam.suppression.subspace import SKETCH_WIDTHS, compute_noise_edge


@dataclass(frozen=True, eq=False)
class RankEstimate:
    """The rank, with the leading singular values and the noise edge that it was counted from.

    Attributes:
        unlisted_count: The number of further components, which are unlisted users on fixed codes.
    """

    rank: int
    is_lower_bound: bool
    singular_values: Array
    edge: float
    unlisted_count: int = 0


def estimate_rank(residual: Residual, suppression: Suppression) -> RankEstimate:
    """Count on Y - H S itself. The rank of iALM's low-rank part would count the noise too."""
    context, (symbol_count, length) = residual.context, residual.chips.shape
    noise_power = max(suppression.noise_power, context.min_noise_power)
    sketch = residual.get_sketch(max(len(residual.get_widest_sketch().rows), SKETCH_WIDTHS[-1]))
    is_complete = sketch.noise_powers[sketch.rank] < 2 * noise_power
    if (
        not sketch.rank
        or not is_complete
        or not (sketch.is_resolved or sketch.rank <= len(sketch.rows) // 3)
    ):
        # A sketch is the residual projected on orthonormal rows, so its singular values are lower
        # bounds, and each one above the edge proves a component.
        values = np.sqrt(sketch.powers)
        edge = float(
            compute_noise_edge(noise_power, symbol_count, length, context.channel.power_response)
        )
        count = int(np.count_nonzero(values > edge))
        return RankEstimate(count, bool(count or sketch.rank or not is_complete), values, edge)

    subspace = residual.get_subspace(sketch)
    rank, unlisted_count = subspace.rank, 0
    if rank:
        # A code that lies in the row space is a user's, unless it is one or two pure tones.
        by_code = suppression.gain.by_code[0]
        if by_code.size == 1:
            by_code = compute_projection_gain(subspace.right[:rank], context).by_code[0]
        is_user = (by_code < (1 - rank / length) / 4) & (
            context.spreading.family.occupied_bins > 2.5
        )
        unlisted_count = min(int(np.count_nonzero(is_user)), rank)
    is_lower_bound = rank == len(subspace.values)
    return RankEstimate(
        rank - unlisted_count, is_lower_bound, subspace.values, subspace.edge, unlisted_count
    )
