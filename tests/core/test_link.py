"""A link is checked once, and refused with the field and the reason."""

import dataclasses

import numpy as np
import pytest

from unjam import FrameError, Link

FIELDS = {
    "sample_rate_hz": 2_500_000,
    "chip_rate_hz": 1_228_800,
    "rolloff": 0.22,
    "chips_per_bit": 256,
    "codes": [0, 7, 9],
    "scrambling": np.random.default_rng(0).choice([1, -1], 32768),
    "max_carrier_offset_hz": 50_000,
}


def link(**changes):
    return Link(**FIELDS | changes)


@pytest.mark.parametrize(("chips_per_bit", "bits"), [(16, 4096), (256, 256), (65536, 16)])
def test_a_block_lasts_about_as_long_at_any_code_length(chips_per_bit, bits):
    assert link(chips_per_bit=chips_per_bit).bits_per_block == bits


def test_the_period_ends_when_scrambling_and_codes_start_together_again():
    assert link().period_bits == 128
    assert link(codes=[[0, 1, 2], [3, 4, 5]]).period_bits == 384
    assert link(scrambling=[1, 1, -1]).period_bits == 3


def test_a_sample_rate_of_exactly_the_bandwidth_is_enough():
    assert link(chip_rate_hz=3e6, rolloff=0.1, sample_rate_hz=3.3e6).samples_per_chip == 1.1


def test_a_link_is_frozen_but_can_be_copied_with_a_change():
    with pytest.raises(dataclasses.FrozenInstanceError):
        link().rolloff = 0.5
    assert dataclasses.replace(link(), bits_per_block=32).bits_per_block == 32


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sample_rate_hz": 1_400_000}, "sample_rate_hz: .* 1499136 Hz wide"),
        ({"chip_rate_hz": 1.2288}, "sample_rate_hz: .* give both rates in Hz"),
        ({"chip_rate_hz": 0}, "chip_rate_hz: .* positive"),
        ({"chip_rate_hz": "1.2288e6"}, "chip_rate_hz: .* finite number"),
        ({"sample_rate_hz": float("nan")}, "sample_rate_hz: .* finite number"),
        ({"rolloff": 22}, "rolloff: .* fraction"),
        ({"max_carrier_offset_hz": -1}, "max_carrier_offset_hz"),
        ({"max_carrier_offset_hz": 2e6}, "max_carrier_offset_hz"),
        ({"chips_per_bit": 100}, "chips_per_bit: .* power of two"),
        ({"codes": [0, 256]}, "codes: .* start at 0"),
        ({"pilot_user": None}, "nothing to acquire on"),
        ({"scrambling": None}, "nothing to acquire on"),
        ({"scrambling": np.ones(512)}, "nothing to acquire on"),
        ({"scrambling": None, "codes": [[0, 0], [1, 2]]}, "nothing to acquire on"),
        ({"scrambling": np.resize([1, -1], 65537)}, "start together only every"),
        ({"chips_per_bit": 65536, "sample_rate_hz": 1e7}, "a bit lasts 533333 samples"),
        ({"bits_per_block": 0}, "bits_per_block"),
        ({"bits_per_block": 10**9}, "bits_per_block"),
        ({"inverted_spectrum": "no"}, "inverted_spectrum"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(FrameError, match=message):
        link(**changes)
