"""The options that describe a simulated frame, one for each field of `unjam.Scenario`.

    @with_scenario
    def command(scenario: ScenarioOptions) -> None:
        unjam.simulate(seed, **given(scenario))

An option that is left out is None, so the library's default applies. The defaults here are only
shown: importing the library to ask would slow down --help.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from unjam_cli.option_groups import option_group


def _option(text: str, default: str, *flags: str) -> Any:
    return typer.Option(*flags, help=f"{text}  [default: {default}]", show_default=False)


@dataclass(frozen=True)
class ScenarioOptions:
    """What the user said of the scenario."""

    chips_per_bit: Annotated[
        int | None,
        _option(
            "Chips per symbol: a power of two for Walsh codes.", "1024", "--chips-per-bit", "-M"
        ),
    ] = None
    bit_count: Annotated[int | None, _option("Symbols per user.", "1000", "--bit-count", "-N")] = (
        None
    )
    user_count: Annotated[int | None, _option("Users.", "30", "--user-count", "-K")] = None
    codebook: Annotated[
        str | None, _option("walsh, gold, kasami, m_sequence, random or random_complex.", "walsh")
    ] = None
    modulation: Annotated[str | None, _option("bpsk or qpsk.", "bpsk")] = None
    listed_users: Annotated[
        int | None, _option("Tell the receiver of only so many users.", "all")
    ] = None
    power_spread_db: Annotated[
        float | None, _option("The first user's power over the last's.", "0")
    ] = None
    hopping_codes: Annotated[
        bool | None,
        _option("Draw new codes for every symbol.", "yes", "--hopping-codes/--fixed-codes"),
    ] = None
    code_order: Annotated[str | None, _option("natural, sequency or ovsf.", "natural")] = None
    scrambling: Annotated[str | None, _option("none, real or complex.", "none")] = None
    pilot: Annotated[bool | None, _option("User 0 sends only zeros.", "no")] = None
    give_taps: Annotated[bool | None, _option("Tell the receiver the channel.", "yes")] = None
    snr_db: Annotated[float | None, _option("The users' energy over the noise's.", "10")] = None
    sjr_db: Annotated[float | None, _option("The users' energy over the jammer's.", "-20")] = None
    jammer: Annotated[
        str | None,
        _option(
            "none, tones, off_grid, sweep, pulses, band, replay, or a sum: tones+pulses.", "tones"
        ),
    ] = None
    rank: Annotated[
        int | None, _option("Dwells of tones and off_grid; stretches of replay.", "1")
    ] = None
    occupancy: Annotated[
        float | None, _option("Share of the band that tones and band fill.", "0.1")
    ] = None
    tone_count: Annotated[int | None, _option("Simultaneous off_grid tones.", "8")] = None
    period: Annotated[float | None, _option("Chips between sweeps or pulses.", "333.3")] = None
    duty_cycle: Annotated[float | None, _option("Share of the time that pulses are on.", "0.1")] = (
        None
    )
    jammer_start: Annotated[
        float | None, _option("Share of the frame before jamming starts.", "0")
    ] = None
    channel: Annotated[
        str | None,
        _option(
            "flat, rural_los, rural_nlos, urban_los, urban_nlos, ntn_tdl_a, ntn_tdl_b, "
            "ntn_tdl_c or ntn_tdl_d.",
            "urban_los",
        ),
    ] = None
    delay_spread_ns: Annotated[float | None, _option("Of the NTN-TDL channels.", "100")] = None
    chip_rate_hz: Annotated[
        float | None, _option("Turns the delay spread into chips.", "1228800")
    ] = None
    circulant: Annotated[
        bool | None, _option("Echoes wrap round within a bit.", "yes", "--circulant/--linear")
    ] = None
    carrier_offset: Annotated[float | None, _option("In cycles a chip.", "0")] = None
    doppler: Annotated[
        float | None, _option("The echoes' largest shift, in cycles a chip.", "0")
    ] = None


with_scenario = option_group("scenario", ScenarioOptions)
