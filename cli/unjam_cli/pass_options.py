"""The options of `unjam simulate` for the fields of `PassScenario` that a frame does not have."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from unjam_cli.option_groups import given


def _option(text: str, default: str, *flags: str, metavar: str | None = None) -> Any:
    shown = f"Passes: {text}  [default: {default}]"
    return typer.Option(*flags, help=shown, metavar=metavar, show_default=False)


@dataclass(frozen=True)
class PassOptions:
    """What the user said of the pass. As in `ScenarioOptions`, None is the library's default."""

    seconds: Annotated[float | None, _option("how long it lasts.", "2")] = None
    sample_rate_hz: Annotated[float | None, _option("the radio's.", "3000000")] = None
    rolloff: Annotated[float | None, _option("of the root-raised-cosine pulse.", "0.25")] = None
    schedule_bits: Annotated[int | None, _option("bits until the codes repeat.", "1")] = None
    scrambling_chips: Annotated[int | None, _option("the scrambling's period.", "32768")] = None
    carrier_offset_hz: Annotated[float | None, _option("at the start.", "30000")] = None
    max_carrier_offset_hz: Annotated[float | None, _option("for the link file.", "50000")] = None
    drift_hz_per_s: Annotated[float | None, _option("the carrier's, at the start.", "-400")] = None
    clock_offset_ppm: Annotated[float | None, _option("the chips', at the start.", "15")] = None
    fading_hz: Annotated[float | None, _option("the echoes' largest Doppler shift.", "0")] = None
    outages: Annotated[
        list[str] | None,
        _option("seconds with no signal. Repeat for more.", "none", metavar="START:END"),
    ] = None
    inverted_spectrum: Annotated[
        bool | None, _option("the radio conjugates.", "no", "--inverted-spectrum")
    ] = None

    def fields(self) -> dict[str, Any]:
        """The keywords of `simulate_pass`."""
        return given(self) | {"outages": tuple(map(_interval, self.outages or ()))}


def _interval(text: str) -> tuple[float, float]:
    try:
        start, end = map(float, text.split(":"))
    except ValueError:
        raise ValueError(f"--outages {text}: give START:END in seconds, as in 0.5:0.7") from None
    return start, end
