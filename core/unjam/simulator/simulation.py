"""One simulated frame: Y = H (S + J) + V."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from unjam.arrays import Array
from unjam.frame import Frame
from unjam.simulator.channels import CHANNELS, through_channel
from unjam.simulator.checks import check_count
from unjam.simulator.codebooks import generate_codebook
from unjam.simulator.scenario import Scenario
from unjam.simulator.signals import complex_noise, mean_power, phasors, random_scrambling
from unjam.validation import validate_code_order, validate_modulation
from unjam.waveform.codebook import Codebook
from unjam.waveform.modulation import MODULATIONS
from unjam.waveform.spreading import Spreading
from unjam.waveform.walsh import WalshCodes, to_natural_order

SCRAMBLING_PERIOD = 1 << 15  # chips, as in the short code of IS-95


@dataclass(frozen=True, eq=False)
class Simulation:
    """A frame, and the truth behind it.

    Attributes:
        scenario: What was asked for.
        frame: What the receiver is given.
        bits: The listed users' bits as uint8: (K, N), or (K, 2N) for QPSK, I before Q.
        tap_track: The true taps: (N, L) if the channel fades, else (1, L).
    """

    scenario: Scenario
    frame: Frame
    bits: Array
    tap_track: Array

    @property
    def taps(self) -> Array:
        """The true taps at mid-frame, without the carrier's phase."""
        return np.asarray(self.tap_track[len(self.tap_track) // 2])

    @property
    def carrier_offset(self) -> float:
        """The true carrier offset in cycles a chip. Its phase is zero at the first chip."""
        return self.scenario.carrier_offset


def simulate(seed: int = 0, **scenario_fields: Any) -> Simulation:
    """Make one frame. The keywords are the fields of `Scenario`.

    Users, jammer, channel, noise and codebook each draw from their own generator, so that frames of
    one seed differ only in what their scenarios change.

    >>> simulation = simulate(seed=1, chips_per_bit=64, bit_count=20, user_count=3, rank=2)
    >>> simulation.frame.samples.shape, simulation.bits.shape
    ((64, 20), (3, 20))
    """
    check_count("seed", seed, 0)
    scenario = Scenario.of(**scenario_fields)
    user_rng, jammer_rng, channel_rng, noise_rng, code_rng = np.random.default_rng(seed).spawn(5)

    bits = _draw_bits(scenario, user_rng)
    codebook = generate_codebook(
        scenario.codebook, scenario.chips_per_bit, scenario.user_count, code_rng
    )
    code_count = scenario.chips_per_bit if codebook is None else len(codebook)
    codes = _draw_codes(scenario, code_count, user_rng)
    scrambling = random_scrambling(user_rng, scenario.scrambling, SCRAMBLING_PERIOD)
    chips = _jamming(scenario, jammer_rng)
    chips += _transmit(scenario, bits, codes, codebook, scrambling)
    taps = _draw_taps(scenario, channel_rng)
    chips = through_channel(chips, taps, circulant=scenario.circulant)
    if scenario.carrier_offset:
        chips *= _carrier(scenario)
    chips += _noise(scenario, noise_rng)

    listed = slice(scenario.listed_users)
    frame = Frame(
        samples=chips.T,
        codes=codes[listed],
        taps=taps[len(taps) // 2] if scenario.give_taps else None,
        code_order=scenario.code_order,
        scrambling=scrambling,
        pilot_user=0 if scenario.pilot else None,
        codebook=codebook,
        modulation=scenario.modulation,
    )
    return Simulation(scenario, frame, bits[listed], taps)


def _draw_bits(scenario: Scenario, rng: Generator) -> Array:
    shape = (scenario.user_count, scenario.bit_count * scenario.bits_per_symbol)
    bits = rng.integers(2, size=shape, dtype=np.uint8)
    if scenario.pilot:
        bits[0] = 0
    return bits


def _draw_codes(scenario: Scenario, code_count: int, rng: Generator) -> Array:
    """Return (K, N) or (K, 1) distinct codes: K steps of a Fisher-Yates shuffle for each symbol."""
    rows = np.arange(scenario.bit_count if scenario.hopping_codes else 1)
    deck = np.tile(np.arange(code_count, dtype=np.uint16), (len(rows), 1))
    codes = np.empty((scenario.user_count, len(rows)), np.int32)
    for user in range(scenario.user_count):
        picks = rng.integers(user, code_count, len(rows))
        codes[user] = deck[rows, picks]
        deck[rows, picks] = deck[:, user]
    return codes


def _transmit(
    scenario: Scenario, bits: Array, codes: Array, codebook: Array | None, scrambling: Array | None
) -> Array:
    """S as (N, M) chips of unit mean power."""
    chips_per_bit = int(scenario.chips_per_bit)
    powers = 10 ** (np.linspace(0, -scenario.power_spread_db, scenario.user_count) / 10)
    amplitudes = np.sqrt(powers * chips_per_bit / powers.sum()).astype(np.float32)
    family = WalshCodes(chips_per_bit) if codebook is None else Codebook(codebook)
    codes = to_natural_order(codes, chips_per_bit, validate_code_order(scenario.code_order))
    symbols = MODULATIONS[validate_modulation(scenario.modulation)].modulate(bits)
    spreading = Spreading(family, codes, scenario.bit_count, scrambling)
    return spreading.spread(symbols * amplitudes[:, None])


def _jamming(scenario: Scenario, rng: Generator) -> Array:
    """J as (N, M) chips."""
    chips = np.zeros((scenario.bit_count, scenario.chips_per_bit), np.complex64)
    jammed = chips[int(scenario.jammer_start * scenario.bit_count) :]
    waveform = scenario.jammer_model().waveform(rng, jammed.size, scenario.chips_per_bit)
    gain = 10 ** (-scenario.sjr_db / 20) * math.sqrt(chips.size / jammed.size)
    np.multiply(waveform.reshape(jammed.shape), np.float32(gain), out=jammed)
    return chips


def _draw_taps(scenario: Scenario, rng: Generator) -> Array:
    return CHANNELS[scenario.channel].draw(
        rng,
        scenario.spread_chips,
        doppler=scenario.doppler * scenario.chips_per_bit,
        steps=scenario.bit_count if scenario.doppler else 1,
    )


def _carrier(scenario: Scenario) -> Array:
    turns_per_bit = scenario.carrier_offset * scenario.chips_per_bit
    return np.outer(
        phasors(turns_per_bit * np.arange(scenario.bit_count)),
        phasors(scenario.carrier_offset * np.arange(scenario.chips_per_bit)),
    )


def _noise(scenario: Scenario, rng: Generator) -> Array:
    """V, at exactly the energy that the SNR asks for."""
    noise = complex_noise(rng, scenario.bit_count, scenario.chips_per_bit)
    noise *= np.float32(10 ** (-scenario.snr_db / 20) / math.sqrt(mean_power(noise)))
    return noise
