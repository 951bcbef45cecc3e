"""The experiments behind Figs. 3 to 11 of Jung et al., with `auto` beside the paper's receivers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unjam.simulator import Scenario
from unjam.simulator.checks import check_count
from unjam.sweeps.grid import Sweep, scenario_grid
from unjam.sweeps.measure import measure
from unjam.sweeps.points import Case, Point, data_bits

COMPARED = ("type1", "type2", "auto")
CHANNELS = {
    "urban_los": "urban LOS",
    "urban_nlos": "urban nLOS",
    "rural_los": "rural LOS",
    "rural_nlos": "rural nLOS",
}
SNRS_DB = (5, 10)

# The paper's text gives Fig. 11's fixed sizes but not its axes, so those are this project's own.
_SIZE_AXES = {
    "user_count": (2, 4, 8, 12, 16, 20),
    "chips_per_bit": (32, 64, 128, 256, 512, 1024),
    "bit_count": (100, 200, 400, 600, 800, 1000),
}
_SIZE_USERS = {"chips_per_bit": 3, "bit_count": 6}

_SMALL_FRAME_FACTOR = 10  # Fig. 11's frames are cheap and hold few bits, so it gets more of them
_FLOOR_FACTOR = 25  # an error floor comes from rare channels, so it takes many frames to see


@dataclass(frozen=True)
class Study:
    """The scenarios of every figure.

    Attributes:
        frames: How many each point of Figs. 3 to 10 gets. All points get the same ones, so that
            their curves share the luck of the channel.
        shrink: Divides M, N, K and the ranks of those figures. 1 is the paper's size.
    """

    frames: int
    shrink: int = 1

    def __post_init__(self) -> None:
        check_count("frames", self.frames, 1)

    @property
    def size(self) -> dict[str, int]:
        """M, N and K of Figs. 3 to 10."""
        paper = {"chips_per_bit": 1024, "bit_count": 1000, "user_count": 30}
        return {name: round(value / self.shrink) for name, value in paper.items()}

    def rank(self, paper_rank: int) -> int:
        """The rank that is the same share of the frame."""
        return max(1, paper_rank // self.shrink)

    def against_sjr(self, channel: str) -> list[Scenario]:
        """One of Figs. 3 to 6."""
        ranks = map(self.rank, (1, 100, 1000))
        vary = {"sjr_db": range(-30, 1, 5), "rank": ranks, "snr_db": SNRS_DB}
        return self._grid(vary, channel=channel)

    def against_rank(self, channel: str) -> list[Scenario]:
        """One of Figs. 7 to 10."""
        ranks = map(self.rank, (1, 100, 200, 400, 700, 1000))
        vary = {"rank": ranks, "sjr_db": (-25, -20, -15, -10)}
        return self._grid(vary, channel=channel, snr_db=10)

    def against_size(self, field: str) -> list[Scenario]:
        """One panel of Fig. 11."""
        fixed = {"chips_per_bit": 128, "bit_count": 100, "user_count": _SIZE_USERS.get(field)}
        sizes: list[dict[str, Any]] = [fixed | {field: value} for value in _SIZE_AXES[field]]
        return [
            Scenario(
                **size, rank=size["bit_count"] // 10, channel="rural_nlos", snr_db=5, sjr_db=-10
            )
            for size in sizes
        ]

    def unjammed(self, channel: str) -> list[Scenario]:
        """Where the curves of Figs. 3 to 6 would end as the jammer fades away, at SNR 5 dB."""
        return self._grid({}, channel=channel, jammer="none", snr_db=5)

    def run(self, **options: Any) -> Sweep:
        """Measure every point once. The options are those of `measure`."""
        cases: list[Case] = []
        for channel in CHANNELS:
            scenarios = self.against_sjr(channel) + self.against_rank(channel)
            cases += _cases(scenarios, COMPARED, self.frames)
            cases += _cases(self.unjammed(channel), ["type1"], self.frames * _FLOOR_FACTOR)
        for field in _SIZE_AXES:
            cases += _cases(self.against_size(field), COMPARED, self.frames * _SMALL_FRAME_FACTOR)
        points = measure(list(dict.fromkeys(cases)), **options)
        return Sweep(("channel", "jammer", "snr_db", "sjr_db", "rank", *_SIZE_AXES), tuple(points))

    def draw(self, results: Sweep, folder: Path) -> None:
        """Write fig3.png to fig11.png."""
        from unjam.sweeps.plots import plot_error_rates, plot_run_times  # the `plot` extra

        size = "M = {chips_per_bit}, N = {bit_count}, K = {user_count}".format(**self.size)
        for index, (channel, name) in enumerate(CHANNELS.items()):
            for number, scenarios, varied, note in (
                (3 + index, self.against_sjr(channel), ("sjr_db", "rank", "snr_db"), ""),
                (7 + index, self.against_rank(channel), ("rank", "sjr_db"), ", SNR 10 dB"),
            ):
                title = f"Fig. {number}: {name}{note}; {size}; frames: {self.frames}"
                points = points_of(results, scenarios)
                plot_error_rates(folder / f"fig{number}.png", points, varied, title)
        columns = {field: points_of(results, self.against_size(field)) for field in _SIZE_AXES}
        title = (
            "Fig. 11: rural nLOS, SNR 5 dB, SJR -10 dB, jammer rank N/10; "
            f"frames: {self.frames * _SMALL_FRAME_FACTOR}; times leave out diagnostics"
        )
        plot_run_times(folder / "fig11.png", columns, title)

    def _grid(self, vary: dict[str, Any], **fixed: Any) -> list[Scenario]:
        return scenario_grid(vary, self.size | fixed)


def points_of(
    results: Sweep, scenarios: Iterable[Scenario], receiver: str | None = None
) -> list[Point]:
    """The points of these scenarios, in their order."""
    points = results.where(receiver)
    return [point for scenario in scenarios for point in points if point.scenario == scenario]


def _cases(scenarios: list[Scenario], receivers: Iterable[str], frames: int) -> Iterator[Case]:
    for receiver in receivers:
        for scenario in scenarios:
            yield Case(scenario, receiver, max_bits=frames * data_bits(scenario))
