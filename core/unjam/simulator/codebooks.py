"""The families of spreading codes that `Scenario.codebook` names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from numpy.random import Generator

from unjam.arrays import Array
from unjam.validation import (
    MAX_CHIPS_PER_BIT,
    MAX_CODEBOOK_USERS,
    MAX_HOPPING_CODEBOOK_USERS,
    MAX_SAMPLES,
)
from unjam.waveform import sequences

_TARGET_CODEBOOK_CHIPS = 1 << 21  # 16 MiB as complex64; it holds all Gold codes of 1023 chips


@dataclass(frozen=True)
class CodebookModel:
    """A family of codes.

    Attributes:
        lengths: The values of M for which it exists.
        count_codes: Returns the family's size for a length.
        generate: Returns the first codes, given a random generator, the length and their number.
            None for Walsh codes, which need no table.
    """

    lengths: Sequence[int]
    count_codes: Callable[[int], int]
    generate: Callable[[Generator, int, int], Array] | None


def _build_shift_register_model(
    degrees: Sequence[int], count_codes: Callable[[int], int], generate: Callable[[int, int], Array]
) -> CodebookModel:
    return CodebookModel(
        [(1 << degree) - 1 for degree in degrees],
        count_codes,
        lambda _, length, code_count: generate(length.bit_length(), code_count),
    )


_ALL_LENGTHS = range(2, MAX_CHIPS_PER_BIT + 1)

CODEBOOKS = {
    "walsh": CodebookModel(
        [1 << n for n in range(1, MAX_CHIPS_PER_BIT.bit_length())], lambda m: m, None
    ),
    "gold": _build_shift_register_model(
        sequences.GOLD_DEGREES, lambda m: m + 2, sequences.generate_gold_codes
    ),
    "kasami": _build_shift_register_model(
        sequences.KASAMI_DEGREES,
        lambda m: 1 << m.bit_length() // 2,
        sequences.generate_kasami_codes,
    ),
    "m_sequence": _build_shift_register_model(
        sequences.M_SEQUENCE_DEGREES, lambda m: m, sequences.generate_m_sequences
    ),
    "random": CodebookModel(_ALL_LENGTHS, lambda m: m, sequences.generate_random_codes),
    "random_complex": CodebookModel(
        _ALL_LENGTHS, lambda m: m, sequences.generate_random_complex_codes
    ),
}


def check_codebook(name: str, chips_per_bit: int, user_count: int, *, is_hopping: bool) -> None:
    """Reject a length that the family does not have, or more users than it can carry."""
    model, length = CODEBOOKS[name], int(chips_per_bit)
    if length not in model.lengths:
        expected = (
            "a power of two, or another codebook"
            if model.generate is None
            else f"a length of codebook {name!r}: {', '.join(map(str, model.lengths))}"
        )
        raise ValueError(f"chips_per_bit: is {length}; give {expected}")
    if model.generate is None:
        return
    limit, reason = min(
        (model.count_codes(length), "the number of codes"),
        (MAX_SAMPLES // length, f"the most that fit in {MAX_SAMPLES} chips"),
        (MAX_HOPPING_CODEBOOK_USERS, "the receiver's limit with hopping_codes")
        if is_hopping
        else (MAX_CODEBOOK_USERS, "the receiver's limit"),
    )
    if user_count > limit:
        raise ValueError(
            f"user_count: is {user_count}; give at most {limit}, {reason}, "
            f"for codebook {name!r} of {length} chips"
        )


def generate_codebook(
    name: str, chips_per_bit: int, user_count: int, rng: Generator
) -> Array | None:
    """Return the family's codes, or None for Walsh codes. A large family is truncated."""
    model, length = CODEBOOKS[name], int(chips_per_bit)
    if model.generate is None:
        return None
    max_code_count = max(_TARGET_CODEBOOK_CHIPS // length, user_count)
    return model.generate(rng, length, min(model.count_codes(length), max_code_count))
