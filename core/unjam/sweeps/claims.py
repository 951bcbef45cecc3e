"""The paper's claims, each put as a rule that the measured points meet or do not."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from unjam.simulator import Scenario
from unjam.sweeps.grid import Sweep
from unjam.sweeps.paper import CHANNELS, Study, points_of
from unjam.sweeps.points import Point

# The paper says "comparable" and "almost the same" of curves on a plot of five decades.
_ALIKE = 2.0
_MOST = 0.9  # "in most cases"
_REMOVED_BER = 1e-4  # a decade above the lowest rate that the paper set out to resolve
_CLEARLY = 1.25  # a change in run time that a busy machine would not make by itself
_VERDICTS = {True: "yes", False: "no", None: "needs more frames"}
_ENOUGH_ERRORS = 20  # with fewer, chance alone can put two equal rates a factor of 2 apart


@dataclass(frozen=True)
class Claim:
    """One of the paper's claims.

    Attributes:
        claim: What the paper says.
        rule: What was required of our points.
        reproduced: Whether they meet the rule; None if there were too few bits to tell.
        found: Our figures.
        frames: How many frames each of those points had.
    """

    claim: str
    rule: str
    reproduced: bool | None
    found: str
    frames: int


def judge(study: Study, results: Sweep) -> list[Claim]:
    """Every claim, in the paper's order."""
    by_rank = [scenario for channel in CHANNELS for scenario in study.against_rank(channel)]
    return [
        _type2_wins(results, [s for s in by_rank if s.rank < study.rank(200)]),
        _type1_ignores_rank(points_of(results, by_rank, "type1")),
        _rank_one_removed(results, [s for s in by_rank if (s.rank, s.sjr_db) == (1, -20)]),
        _alike_at_full_rank(results, [s for s in by_rank if s.rank == study.rank(1000)]),
        _error_floor(points_of(results, [s for c in CHANNELS for s in study.unjammed(c)])),
        _time_against_users(*_both(results, study.against_size("user_count"))),
        _time_against_chips(*_both(results, study.against_size("chips_per_bit"))),
        _time_against_bits(*_both(results, study.against_size("bit_count"))),
    ]


def markdown_table(claims: Sequence[Claim]) -> str:
    """The claims as a table for a page."""
    lines = ["| claim | rule | reproduced | we found | frames a point |", "|---|---|---|---|---|"]
    lines += [
        f"| {c.claim} | {c.rule} | {_VERDICTS[c.reproduced]} | {c.found} | {c.frames} |"
        for c in claims
    ]
    return "\n".join(lines) + "\n"


def _both(results: Sweep, scenarios: list[Scenario]) -> tuple[list[Point], list[Point]]:
    return points_of(results, scenarios, "type1"), points_of(results, scenarios, "type2")


def _error_ratios(type1: list[Point], type2: list[Point]) -> list[float]:
    """Type 2's errors over Type 1's, wherever there are enough to compare."""
    return [
        second.errors / max(first.errors, 1)
        for first, second in zip(type1, type2, strict=True)
        if max(first.errors, second.errors) >= _ENOUGH_ERRORS
    ]


def _mostly(claim: str, rule: str, holds: list[bool], figures: str, frames: int) -> Claim:
    reproduced = sum(holds) >= _MOST * len(holds) if holds else None
    found = f"in {sum(holds)} of {len(holds)}; {figures}"
    return Claim(claim, f"{rule}, in {_MOST:.0%} of cases", reproduced, found, frames)


def _span(ratios: list[float]) -> str:
    return f"the ratio is {min(ratios):.2g} to {max(ratios):.2g}" if ratios else "too few errors"


def _type2_wins(results: Sweep, scenarios: list[Scenario]) -> Claim:
    type1, type2 = _both(results, scenarios)
    ratios = _error_ratios(type1, type2)
    return _mostly(
        "Type 2 beats Type 1 below rank 200",
        "Type 2's BER over Type 1's is under 1",
        [ratio < 1 for ratio in ratios],
        _span(ratios),
        type1[0].frames,
    )


def _type1_ignores_rank(points: list[Point]) -> Claim:
    curves = defaultdict(list)
    for point in points:
        curves[point.scenario.channel, point.scenario.sjr_db].append(point.errors)
    ratios = [max(c) / max(min(c), 1) for c in curves.values() if max(c) >= _ENOUGH_ERRORS]
    return _mostly(
        "Type 1 does not depend on rank",
        f"its worst BER over its best, across ranks, is at most {_ALIKE:g}",
        [ratio <= _ALIKE for ratio in ratios],
        _span(ratios),
        points[0].frames,
    )


def _rank_one_removed(results: Sweep, scenarios: list[Scenario]) -> Claim:
    points = points_of(results, scenarios, "type2")
    in_sight = [point for point in points if point.scenario.channel.endswith("_los")]
    shown = all(point.ber_high <= _REMOVED_BER for point in in_sight)
    refuted = any(point.ber_low > _REMOVED_BER for point in in_sight)
    return Claim(
        "Rank 1 is removed at SJR -20 dB and SNR 10 dB",
        f"Type 2's BER is at most {_REMOVED_BER:.0e} on both LOS channels",
        shown if shown or refuted else None,
        _by_channel(points),
        points[0].frames,
    )


def _alike_at_full_rank(results: Sweep, scenarios: list[Scenario]) -> Claim:
    type1, type2 = _both(results, scenarios)
    ratios = _error_ratios(type1, type2)
    return _mostly(
        "The two are comparable at rank 1000",
        f"Type 2's BER over Type 1's is within a factor of {_ALIKE:g}",
        [1 / _ALIKE <= ratio <= _ALIKE for ratio in ratios],
        _span(ratios),
        type1[0].frames,
    )


def _error_floor(points: list[Point]) -> Claim:
    urban = {point.scenario.channel: point for point in points}
    return Claim(
        "Urban nLOS has an error floor",
        "with no jammer, at SNR 5 dB, Type 1's BER is above the upper limit of urban LOS",
        urban["urban_nlos"].ber > urban["urban_los"].ber_high,
        _by_channel(points),
        points[0].frames,
    )


def _time_against_users(type1: list[Point], type2: list[Point]) -> Claim:
    ica, rpca = _block_times(type1, type2)
    return Claim(
        "Type 1's time grows with K, and the gap to Type 2 narrows",
        f"ICA's time grows, and robust PCA's over it falls, by a factor over {_CLEARLY:g}",
        ica[-1] > _CLEARLY * ica[0] and rpca[0] / ica[0] > _CLEARLY * rpca[-1] / ica[-1],
        _ends(type1, "user_count", ica, rpca),
        type1[0].frames,
    )


def _time_against_chips(type1: list[Point], type2: list[Point]) -> Claim:
    ica, rpca = _block_times(type1, type2)
    longer = type2[-1].scenario.chips_per_bit / type2[0].scenario.chips_per_bit
    return Claim(
        "Type 2's time grows only linearly with M, while its BER falls",
        "robust PCA's time grows by no more than M does, and errors fall",
        rpca[-1] <= longer * rpca[0] and type2[-1].errors < type2[0].errors,
        _ends(type1, "chips_per_bit", ica, rpca)
        + f"; BER {type2[0].ber_text}, then {type2[-1].ber_text}",
        type1[0].frames,
    )


def _time_against_bits(type1: list[Point], type2: list[Point]) -> Claim:
    ica, rpca = _block_times(type1, type2)
    short = [index for index, point in enumerate(type1) if point.scenario.bit_count < 400]
    return Claim(
        "Both times grow with N; below N = 400, robust PCA adds less than Type 1 takes",
        f"both grow by a factor over {_CLEARLY:g}, and robust PCA is quicker than ICA there",
        all(times[-1] > _CLEARLY * times[0] for times in (ica, rpca))
        and all(rpca[index] < ica[index] for index in short),
        _ends(type1, "bit_count", ica, rpca),
        type1[0].frames,
    )


def _block_times(type1: list[Point], type2: list[Point]) -> tuple[list[float], list[float]]:
    """Seconds in ICA and in robust PCA, without the diagnostics that the paper does not make."""
    rpca = [point.stage_seconds["separation"] for point in type2]
    return [point.stage_seconds["ica"] for point in type1], rpca


def _ends(points: list[Point], field: str, ica: list[float], rpca: list[float]) -> str:
    return "; ".join(
        f"at {getattr(points[end].scenario, field)}, ICA {1e3 * ica[end]:.1f} ms "
        f"and robust PCA {1e3 * rpca[end]:.1f} ms"
        for end in (0, -1)
    )


def _by_channel(points: list[Point]) -> str:
    return "; ".join(f"{CHANNELS[point.scenario.channel]} {point.ber_text}" for point in points)
