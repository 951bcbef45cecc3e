"""The search for the suppressor, or the pair of suppressors, with the lowest criterion."""

import math
from dataclasses import replace

import numpy as np

from unjam.arrays import BLOCK_SAMPLES, Array
from unjam.suppression.chain import SuppressorChain
from unjam.suppression.criterion import (
    compare_predictions,
    compute_margin,
    compute_output_energy,
    find_best,
)
from unjam.suppression.excision import FftExcisor, PulseBlanker
from unjam.suppression.interface import NoSuppression, Prediction, Suppression, Suppressor
from unjam.suppression.low_rank import SubspaceProjector
from unjam.suppression.mean import MeanCanceller
from unjam.suppression.residual import Excerpt, Residual, SuppressionContext
from unjam.suppression.stft import StftExcisor
from unjam.suppression.subspace import SKETCH_WIDTHS
from unjam.suppression.unlisted import UnlistedUserCanceller

SUPPRESSORS: tuple[Suppressor, ...] = (
    NoSuppression(),
    UnlistedUserCanceller(),
    MeanCanceller(),
    SubspaceProjector(),
    PulseBlanker(),
    FftExcisor(),
    *(StftExcisor(1 << power) for power in range(3, 15)),
)
"""The candidates, in order of preference. The STFTs come last, by increasing length."""


MIN_STAGE_GAIN = 10**0.15
"""Each suppressor of a pair must gain 1.5 dB, about what a second one costs in signal."""

MIN_SINGLE_GAIN = 0.6
"""A suppressor that loses more of the signal (2.2 dB) may be a compromise between two jammers."""


def select_suppressor(
    residual: Residual, current: Suppression, *, is_cancelled: bool
) -> Suppression:
    """Return the best of `current` and the outputs of `SUPPRESSORS`.

    Every third STFT is tried on a short excerpt, and if one wins or nearly wins, all are tried on a
    longer one. `is_cancelled` says that `residual` no longer contains the users.
    """
    context, transforms = residual.context, _list_transforms(residual.chips.size // 4)
    others = [each for each in SUPPRESSORS if not isinstance(each, StftExcisor)]
    excerpt = _choose_excerpt(current, sample_count=BLOCK_SAMPLES // 4)
    predictions = _predict_outputs(residual, excerpt, [*others, *transforms[1::3]], current)
    energies = compare_predictions(predictions, excerpt, context)
    best = find_best(energies, compute_margin(excerpt, context))

    projector = SubspaceProjector()
    if energies[projector] * MIN_STAGE_GAIN < energies[NoSuppression()]:
        # Excision also removes uncancelled users' spectral peaks, which the criterion rewards.
        is_biased = not is_cancelled and best in (FftExcisor(), *transforms)
        is_exact = (
            residual.get_sketch().is_resolved and predictions[projector].gain.mean > MIN_SINGLE_GAIN
        )
        if is_biased and is_exact and energies[projector] < 4 * energies[best]:
            best = projector
        elif predictions[best].gain.mean < MIN_SINGLE_GAIN:
            pair = _try_projection_pair(residual, current)
            limit = energies[best]
            if (
                pair
                and compute_output_energy(pair.sample_output(excerpt), excerpt, context) < limit
            ):
                return pair
    limit = min(energies[best] * MIN_STAGE_GAIN, energies[NoSuppression()] / MIN_STAGE_GAIN)
    if best in transforms or any(energies[each] < limit for each in transforms[1::3]):
        excerpt = _choose_excerpt(current)
        candidates = transforms if best in transforms else [best, *transforms]
        predictions = _predict_outputs(residual, excerpt, candidates, current)
        energies = compare_predictions(predictions, excerpt, context)
        best = find_best(energies, 1 if best in transforms else compute_margin(excerpt, context))
    if best == current.suppressor:
        return current
    return _keep_better(current, best.suppress(residual), context)


def search_suppressors(residual: Residual, current: Suppression) -> Suppression:
    """Return the best of `current`, pairs of suppressors and a projection of high rank.

    The best single suppressor for two jammers is a compromise, and seldom one of the best pair. So
    each trial starts with a model of the jammer that lasts longer, on the worst part of the frame.
    """
    context, is_excised = residual.context, current.noise_floor is not None
    if current.second_jammer is not None or not (
        current.actions or residual.get_widest_sketch().rank
    ):
        return current
    is_compromise = not is_excised or current.gain.mean < MIN_SINGLE_GAIN
    if is_compromise and (pair := _try_projection_pair(residual, current)):
        if _keep_better(current, pair, context) is pair:
            return pair
        del pair  # frees two frames
    part, excerpt, start = _select_worst_part(residual, current)
    prediction = current.sample_output(Excerpt(excerpt.rows + start, excerpt.weights))
    predictions = {current.suppressor: prediction}
    firsts = (
        [FftExcisor(), *_list_transforms(part.chips.size // 8)[-1:]]
        if is_compromise
        else [current.suppressor]
    )
    for first in firsts:
        second = _select_second(first.suppress(part), excerpt, part.context)
        # A repeated stage would take the first one's excised cells for the noise floor.
        if second is not None and second != first:
            predictions |= _predict_outputs(part, excerpt, [SuppressorChain(first, second)])
    best = find_best(
        compare_predictions(predictions, excerpt, part.context), compute_margin(excerpt, context)
    )
    if best == current.suppressor and not is_excised and not residual.get_sketch().is_resolved:
        best = SubspaceProjector(math.isqrt(residual.chips.size) // 2)
    return (
        current
        if best == current.suppressor
        else _keep_better(current, best.suppress(residual), context)
    )


def confirm_suppression(residual: Residual, current: Suppression) -> Suppression:
    """Return `current` if it is significantly better than no suppression, and else that."""
    return _keep_better(NoSuppression().suppress(residual), current, residual.context)


def _keep_better(
    current: Suppression, new: Suppression, context: SuppressionContext
) -> Suppression:
    """Compare two actual outputs. A change must be significant, unless it is to no suppression."""
    excerpt = _choose_excerpt(current, new)
    energies = [
        compute_output_energy(each.sample_output(excerpt), excerpt, context)
        for each in (current, new)
    ]
    margin = compute_margin(excerpt, context) ** (-1 if new.suppressor == NoSuppression() else 1)
    return new if energies[1] * margin < energies[0] else current


def _try_projection_pair(residual: Residual, current: Suppression) -> Suppression | None:
    """Return the output of a projection and a second suppressor, if both find something."""
    first = SubspaceProjector(2 * SKETCH_WIDTHS[0], has_second_jammer=True)
    if not residual.get_widest_sketch().rank:
        return None
    part, excerpt, _ = _select_worst_part(residual, current)
    output = first.suppress(part)
    if output.noise_power * MIN_STAGE_GAIN > part.symbol_powers.mean():
        return None
    second = _select_second(output, excerpt, part.context)
    return None if second is None else SuppressorChain(first, second).suppress(residual)


def _select_worst_part(residual: Residual, current: Suppression) -> tuple[Residual, Excerpt, int]:
    """Return the block with the most noise after `current`, an excerpt of it, and its first row."""
    symbol_count, length = residual.chips.shape
    noise_powers = _compute_noise_powers(current)
    count = min(max(BLOCK_SAMPLES // length, 2 * SKETCH_WIDTHS[0]), symbol_count)
    sums = np.sqrt(noise_powers[: symbol_count // count * count]).reshape(-1, count).sum(axis=1)
    rows = slice(int(sums.argmax()) * count, (int(sums.argmax()) + 1) * count)
    excerpt = Excerpt.from_powers(noise_powers[rows], length, BLOCK_SAMPLES // 4)
    return residual.select_symbols(rows), excerpt, rows.start


def _select_second(
    first: Suppression, excerpt: Excerpt, context: SuppressionContext
) -> Suppressor | None:
    """Return the short-time suppressor for the strongest 10 dB of what `first` left, if any helps.

    What is weaker may belong to the first jammer, and will be removed in later passes.
    """
    floor = float(first.symbol_powers.mean()) / 10
    context = replace(context, min_noise_power=floor, min_excision_power=floor / 10)
    candidates: list[Suppressor] = [
        NoSuppression(),
        PulseBlanker(),
        *_list_transforms(first.chips.size // 128),
    ]
    predictions = _predict_outputs(Residual(first.chips, context), excerpt, candidates)
    energies = compare_predictions(predictions, excerpt, context)
    preferred = find_best(energies, MIN_STAGE_GAIN)
    if preferred == NoSuppression():
        return None
    return preferred if preferred == PulseBlanker() else find_best(energies, 1)


def _predict_outputs(
    residual: Residual,
    excerpt: Excerpt,
    suppressors: list[Suppressor],
    current: Suppression | None = None,
) -> dict[Suppressor, Prediction]:
    """Return the predictions of `suppressors`, with `current` second in the order of preference."""
    predictions = {suppressors[0]: suppressors[0].predict_output(residual, excerpt)}
    if current is not None:
        predictions[current.suppressor] = current.sample_output(excerpt)
    for suppressor in suppressors:
        if suppressor not in predictions:
            predictions[suppressor] = suppressor.predict_output(residual, excerpt)
    return predictions


def _choose_excerpt(*suppressions: Suppression, sample_count: int = BLOCK_SAMPLES // 2) -> Excerpt:
    """Sample most densely where the noise is highest."""
    powers = np.sum([_compute_noise_powers(each) for each in suppressions], axis=0)
    return Excerpt.from_powers(powers, suppressions[0].chips.shape[1], sample_count)


def _compute_noise_powers(suppression: Suppression) -> Array:
    return np.asarray(
        suppression.symbol_powers / np.maximum(suppression.gain.symbol_means, 1e-6) ** 2
    )


def _list_transforms(max_length: int) -> list[Suppressor]:
    return [
        each for each in SUPPRESSORS if isinstance(each, StftExcisor) and each.length <= max_length
    ]
