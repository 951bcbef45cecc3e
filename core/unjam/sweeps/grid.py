"""A sweep over a grid of simulator settings, and its results as a table."""

import csv
import itertools
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from unjam.files.paths import PathLike, by_suffix, staged
from unjam.simulator import Scenario
from unjam.sweeps.measure import Progress, measure
from unjam.sweeps.points import Case, Point
from unjam.sweeps.runners import ReceiveMany

MAX_SCENARIOS = 100_000
_COLUMNS = ("frames", "bits", "errors", "ber", "ber_low", "ber_high", "locked_frames", "seconds")


def _write_csv(rows: list[dict[str, Any]], file: TextIO) -> None:
    writer = csv.DictWriter(file, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)


def _write_json(rows: list[dict[str, Any]], file: TextIO) -> None:
    json.dump(rows, file, indent=2)


TABLE_FORMATS = {".csv": _write_csv, ".json": _write_json}


@dataclass(frozen=True)
class Sweep:
    """What `sweep` measured.

    Attributes:
        varied: The scenario fields that differ between points.
        points: One for each scenario and receiver, in the order of the grid.
    """

    varied: tuple[str, ...]
    points: tuple[Point, ...]

    def where(self, receiver: str | None = None, **scenario_fields: Any) -> list[Point]:
        """The points of that receiver whose scenarios have these values."""
        return [
            point
            for point in self.points
            if receiver in (None, point.receiver)
            and all(getattr(point.scenario, name) == v for name, v in scenario_fields.items())
        ]

    def rows(self) -> list[dict[str, Any]]:
        """Plain values for each point: the varied fields, the results, then the fixed fields."""
        return [
            {name: getattr(point.scenario, name) for name in self.varied}
            | {name: getattr(point, name) for name in ("receiver", *_COLUMNS)}
            | vars(point.scenario)
            for point in self.points
        ]

    def save(self, path: PathLike) -> None:
        """Write the rows as .csv or .json."""
        write = by_suffix(TABLE_FORMATS, Path(path))
        with staged(Path(path)) as scratch, scratch.open("w", newline="") as file:
            write(self.rows(), file)

    def plot(self, path: PathLike) -> None:
        """Draw error rate against the first varied field, a panel for each value of the others."""
        from unjam.sweeps.plots import plot_error_rates  # needs the `plot` extra

        plot_error_rates(path, self.points, self.varied)


def sweep(
    vary: Mapping[str, Iterable[Any]],
    receivers: Iterable[str] = ("auto",),
    *,
    errors: int | None = 100,
    error_frames: int = 10,
    max_bits: float = 1e6,
    seed: int = 0,
    workers: int | None = None,
    receive_many: ReceiveMany | None = None,
    resume: PathLike | None = None,
    progress: Progress = lambda done, most: None,
    **scenario_fields: Any,
) -> Sweep:
    """Measure error rates at every combination of the values in `vary`.

    All receivers decode the same frames. The counts depend on `seed` alone: not on the number of
    workers, on where the frames are decoded, or on interruptions.

    Args:
        vary: Fields of `Scenario`, each with the values to try.
        receivers: The receivers to compare.
        errors: A point stops once it has this many errors. None always runs to `max_bits`.
        error_frames: It does not stop on errors until they fall in this many frames.
        max_bits: A point stops here in any case, at the end of a frame.
        seed: Selects the frames.
        workers: Local processes. The default is one for each core.
        receive_many: A client's `receive_many`, to decode on servers instead.
        resume: A file that records each frame's outcome. What it holds is not run again.
        progress: Called with the decodings done, and the most that there can be.
        scenario_fields: The fields of `Scenario` that stay fixed.

    >>> small = {"chips_per_bit": 64, "bit_count": 50, "user_count": 4}
    >>> found = sweep({"sjr_db": [-30, 20]}, ["matched"], max_bits=1000, workers=1, **small)
    >>> [(point.scenario.sjr_db, point.errors > 0) for point in found.points]
    [(-30, True), (20, False)]
    """
    names = _distinct("receivers", receivers)
    cases = [
        Case(scenario, receiver, max_bits, errors, error_frames)
        for scenario in scenario_grid(vary, scenario_fields)
        for receiver in names
    ]
    points = measure(
        cases,
        seed=seed,
        workers=workers,
        receive_many=receive_many,
        resume=resume,
        progress=progress,
    )
    return Sweep(tuple(vary), tuple(points))


def scenario_grid(vary: Mapping[str, Iterable[Any]], fixed: Mapping[str, Any]) -> list[Scenario]:
    """A scenario for every combination of the values in `vary`, with the first field fastest."""
    if not isinstance(vary, Mapping):
        raise ValueError(f"vary: is {vary!r}; give fields and values, as in {{'rank': [1, 10]}}")
    for name in vary.keys() & fixed.keys():
        raise ValueError(f"{name}: is both varied and fixed; give it once")
    axes = {name: _distinct(name, vary[name]) for name in reversed(list(vary))}
    if (count := math.prod(map(len, axes.values()))) > MAX_SCENARIOS:
        raise ValueError(f"vary: {count} scenarios are over the limit of {MAX_SCENARIOS}")
    plain = {name: _plain(value) for name, value in fixed.items()}
    return [
        Scenario.of(**plain, **dict(zip(axes, values, strict=True)))
        for values in itertools.product(*axes.values())
    ]


def _distinct(field: str, values: Any) -> list[Any]:
    """The values without repeats. One alone, such as a name, need not be in a list."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    distinct = list(dict.fromkeys(map(_plain, values)))
    if not distinct:
        raise ValueError(f"{field}: has no values; give at least one")
    return distinct


def _plain(value: Any) -> Any:
    """Python's own number for NumPy's, which JSON refuses."""
    return value.item() if isinstance(value, np.generic) else value
