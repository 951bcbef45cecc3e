"""Detection of code indices that follow another numbering than the frame declares."""

import numpy as np

from unjam.arrays import Array, sample_excerpt, square_magnitudes
from unjam.channel.equalizer import zero_force
from unjam.frame import Frame
from unjam.statistics import SIGNIFICANCE_LEVEL, compute_chi_square_limit, compute_median
from unjam.suppression.residual import SuppressionContext
from unjam.validation import CODE_ORDERS
from unjam.waveform.walsh import to_natural_order


def find_other_numbering(
    frame: Frame, residual: Array, cancelled: Array, context: SuppressionContext
) -> str | None:
    """Return a hint if every listed code is active under another numbering, but not as declared."""
    spreading, channel, length = context.spreading, context.channel, frame.chips_per_bit
    if spreading.family.code_count > 2 * length:
        return None
    rows = sample_excerpt(*residual.shape)
    chips = residual[rows] + channel.reconstruct(spreading, cancelled, rows)
    equalized = spreading.descramble(zero_force(chips, channel.select_symbols(rows), 0.03), rows)
    all_codes = np.arange(spreading.family.code_count)[:, None]
    powers = square_magnitudes(spreading.family.correlate(equalized, all_codes))
    noise = compute_median(powers) / np.log(4)  # per real dimension
    limit = noise * compute_chi_square_limit(2, SIGNIFICANCE_LEVEL)
    # The median underestimates real-valued noise by a factor of 1.5.
    mean_limit = 1.5 * noise * compute_chi_square_limit(2 * len(rows)) / len(rows)
    codes = frame.codes if frame.codes.shape[1] == 1 else frame.codes[:, rows]

    def find_active_users(indices: Array) -> Array:
        """A hopping code must stand out in most symbols. A fixed one may do so on average."""
        cells = powers[indices, np.arange(len(rows))]
        is_active = (cells > limit).mean(axis=1) > 2 / 3
        return np.asarray(is_active | ((cells.mean(axis=1) > mean_limit) & (indices.shape[1] == 1)))

    numberings = {}
    if codes.min() > 0 or codes.shape[1] > 1:
        hint = "The codes look one-based: there is power on each index minus 1. Indices start at 0."
        numberings[hint] = to_natural_order((codes - 1) % len(all_codes), length, frame.code_order)
    for order in CODE_ORDERS if frame.codebook is None else ():
        numberings[f"The codes fit code_order={order!r} better."] = to_natural_order(
            codes, length, order
        )
    if find_active_users(spreading.get_codes(rows)).all():
        return None
    return next(
        (hint for hint, indices in numberings.items() if find_active_users(indices).all()), None
    )
