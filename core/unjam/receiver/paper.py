"""The paper's receivers and the matched filter: one pass through its Fig. 2.

| receiver | equalizer    | suppression | ICA |
|----------|--------------|-------------|-----|
| matched  | zero forcing | none        | no  |
| type1    | zero forcing | none        | yes |
| type2    | zero forcing | robust PCA  | yes |
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from unjam.arrays import split_rows
from unjam.channel.equalizer import zero_force
from unjam.channel.filtering import filter_rows
from unjam.channel.model import Channel, rotate_carrier
from unjam.detection.ica import unmix_components
from unjam.detection.lock import MAX_LLR, MIN_LLR, compute_error_rates, limit_llrs
from unjam.detection.soft_symbols import (
    MAX_LOCKED_BER,
    CorrelatorOutputs,
    demap_symbols,
    normalize_symbols,
)
from unjam.receiver.observation import Observation
from unjam.receiver.stopwatch import Stopwatch
from unjam.result import ReceiverName, Result
from unjam.suppression.paper import separate_sparse_part

ICA_ACTION = "unmixed the users with ICA"


@dataclass(frozen=True)
class PaperOptions:
    """The receiver, and the settings of its robust PCA."""

    name: ReceiverName
    rpca_lambda: float | None
    rpca_tolerance: float | None


def decode_with_paper_receiver(
    observation: Observation,
    channel: Channel,
    reference: Result,
    options: PaperOptions,
    stopwatch: Stopwatch,
    checkpoint: Callable[[], None],
) -> Result:
    """Return `reference`, the result of `auto`, with the bits of another receiver."""
    frame, spreading, modulation = observation.frame, observation.spreading, observation.modulation
    result = replace(
        reference,
        receiver=options.name,
        iterations=0,
        converged=True,
        ica_kept=options.name != "matched",
        cleaned=None if reference.cleaned is None else frame.samples,
    )
    actions = []
    with stopwatch("channel"):
        chips = zero_force(observation.cancel_users(channel, None), channel)
    if options.name == "type2":
        with stopwatch("separation"):
            sparse = separate_sparse_part(
                chips,
                spreading,
                modulation,
                sparsity_weight=options.rpca_lambda,
                tolerance=options.rpca_tolerance,
                checkpoint=checkpoint,
            )
        chips = sparse.chips
        result = replace(result, iterations=sparse.iterations, converged=sparse.converged)
        actions.append("kept the sparse part of robust PCA")
        if result.cleaned is not None:
            cleaned = filter_rows(chips, np.arange(len(chips)), channel.taps, 0, False)
            rotate_carrier(cleaned, channel.carrier_offset)
            result = replace(result, cleaned=cleaned.T * np.float32(observation.scale))
    with stopwatch("despreading"):
        blocks = [spreading.despread(chips[rows], rows) for rows in split_rows(*chips.shape)]
        values = modulation.to_components(np.hstack(blocks))
        del blocks, chips
    if result.ica_kept:
        with stopwatch("ica"):
            unmixed = unmix_components(values, checkpoint)
        values, result = (
            unmixed.symbols,
            replace(result, converged=result.converged and unmixed.converged),
        )
        actions.append(ICA_ACTION)
    outputs = CorrelatorOutputs(values, np.ones(values.shape[1:], np.float32), values.shape[2])
    estimates = demap_symbols(outputs, is_predicted=False)

    # To these receivers a constant jammer can look like clean symbols, so `auto` checks them.
    llrs = limit_llrs(estimates, np.ones((1, 1), bool))
    disagreements = np.mean((llrs < 0) != reference.bits, axis=1)
    is_lost = reference.user_locked & (disagreements > MAX_LOCKED_BER)
    is_weak = compute_error_rates(llrs) > MAX_LOCKED_BER
    del llrs
    is_valid = ~is_lost & (np.abs(reference.llrs).max(axis=1) > 2 * MIN_LLR)
    llrs = limit_llrs(estimates, is_valid[:, None])
    if (
        frame.pilot_user is not None
        and reference.user_locked[frame.pilot_user]
        and not is_lost[frame.pilot_user]
    ):
        llrs[frame.pilot_user] = MAX_LLR
    is_failed = is_lost | (
        reference.user_locked & is_weak & (np.arange(len(llrs)) != frame.pilot_user)
    )
    hint = f"This receiver lost {np.count_nonzero(is_failed)} users that the auto receiver decodes."
    return replace(
        result,
        bits=(llrs < 0).view(np.uint8),
        llrs=llrs,
        user_locked=reference.user_locked & ~is_failed,
        hints=reference.hints + (hint,) * bool(is_failed.any()),
        sinr_db=estimates.sinr_db,
        jamming=replace(reference.jamming, actions=tuple(actions)),
        symbols=None if reference.symbols is None else normalize_symbols(estimates, modulation),
    )
