"""Input validation: converts a caller's values to the arrays that the receiver expects."""

import operator
from collections.abc import Mapping
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from unjam.arrays import Array

CodeOrder = Literal["natural", "sequency", "ovsf"]
CODE_ORDERS: tuple[CodeOrder, ...] = get_args(CodeOrder)

ModulationName = Literal["bpsk", "qpsk"]
MODULATION_NAMES: tuple[ModulationName, ...] = get_args(ModulationName)
BITS_PER_SYMBOL: Mapping[str, int] = {"bpsk": 1, "qpsk": 2}

MAX_CHIPS_PER_BIT = 1 << 16
MAX_SAMPLES = 1 << 24
"""The maximum size of a frame, a scrambling sequence or a codebook: 128 MiB as complex64."""

MAX_CODEBOOK_USERS = 1024
MAX_HOPPING_CODEBOOK_USERS = 128
"""Multiuser detection costs K^3 operations for each distinct set of non-orthogonal codes."""

_SAFE_EXPONENT = 100  # single precision holds 2^-126 to 2^127
_MODULUS_TOLERANCE = 1e-2  # admits chips typed to two decimals, such as 0.71 + 0.71j
_MIN_PILOT_BANDWIDTH = 0.2  # as a fraction of the chip rate; a random code occupies 0.5
_BLOCK_SIZE = 1 << 16  # entries converted to double precision at a time
_FINGERPRINT_LENGTH = 4
_FINGERPRINT_TOLERANCE = 1e-6  # about ten times the rounding error of single precision
_MAX_NEIGHBOR_DISTANCE = 64  # MAX_SAMPLES / 2 random rows have about 10 within the tolerance


class FrameError(ValueError):
    """The input cannot be decoded as given. The message names the field and the correction."""


def to_numeric_array(field: str, values: ArrayLike) -> Array:
    """Return `values` as a numeric array, without a copy if it already is one."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise FrameError(f"{field}: rows differ in length; give a rectangular array") from error
    if array.dtype.kind not in "iufc":
        raise FrameError(f"{field}: holds {array.dtype} values; give an array of numbers")
    return array


def to_integer(field: str, value: Any) -> int:
    """Return `value` as an int. Booleans and floats are rejected."""
    if isinstance(value, bool):
        raise FrameError(f"{field}: is {value}; give an integer")
    try:
        return operator.index(value)
    except TypeError as error:
        raise FrameError(f"{field}: is a {type(value).__name__}; give an integer") from error


def check_chips_per_bit(field: str, chips_per_bit: int, *, has_codebook: bool = False) -> None:
    """Reject a code length that is out of range, or that is not a power of two for Walsh codes."""
    subject = f"{field}: M = {chips_per_bit} chips per symbol"
    layout = "samples are (M, N) with one symbol in each column"
    if not has_codebook and (chips_per_bit < 2 or chips_per_bit.bit_count() != 1):
        raise FrameError(
            f"{subject} is not a power of two (2 or more), which Walsh codes require; "
            f"give a codebook for other lengths; {layout}"
        )
    if chips_per_bit < 2:
        raise FrameError(f"{subject} is under the minimum of 2; {layout}")
    if chips_per_bit > MAX_CHIPS_PER_BIT:
        raise FrameError(f"{subject} is over the limit of {MAX_CHIPS_PER_BIT}; {layout}")


def validate_samples(samples: ArrayLike, *, has_codebook: bool = False) -> Array:
    """Return (M, N) samples as complex64, stored in time order."""
    array = to_numeric_array("samples", samples)
    if array.ndim != 2:
        raise FrameError(
            f"samples: has shape {array.shape}; give (M, N), M chips by N symbols, "
            "or use Frame.from_chips for chips in time order"
        )
    check_chips_per_bit("samples", array.shape[0], has_codebook=has_codebook)
    if array.shape[1] == 0:
        raise FrameError("samples: holds no symbols; give at least one column")
    if array.size > MAX_SAMPLES:
        raise FrameError(
            f"samples: {array.size} samples are over the limit of {MAX_SAMPLES}; split the frame"
        )
    return _to_complex64("samples", array.T).T


def validate_codebook(codebook: ArrayLike, chips_per_bit: int) -> Array:
    """Return (C, M) chips as complex64, in which no row is zero or a multiple of another."""
    array = to_numeric_array("codebook", codebook)
    shape = array.shape
    if array.ndim == 1:
        array = array[None]
    if array.ndim != 2 or array.size == 0 or array.shape[1] != chips_per_bit:
        is_transposed = array.ndim == 2 and array.size > 0 and len(array) == chips_per_bit
        raise FrameError(
            f"codebook: has shape {shape}; give (C, {chips_per_bit}), one code of "
            f"M = {chips_per_bit} chips per row{'; it looks transposed' if is_transposed else ''}"
        )
    if array.size > MAX_SAMPLES:
        raise FrameError(
            f"codebook: {array.size} chips are over the limit of {MAX_SAMPLES}; "
            "give only the rows that codes index"
        )
    is_finite = np.isfinite(array)
    if not is_finite.all():
        row, chip = np.unravel_index(is_finite.argmin(), array.shape)
        raise FrameError(
            f"codebook: chip {chip} of row {row} is {array[row, chip]}; "
            "NaN and infinity are not valid chips"
        )
    if _is_unmapped_binary(array):
        raise FrameError("codebook: every chip is 0 or 1; map bits 0 and 1 to +1 and -1")
    is_nonzero = array.any(axis=1)
    if not is_nonzero.all():
        raise FrameError(
            f"codebook: row {is_nonzero.argmin()} is all zero; give a code in each row"
        )
    chips = _rows_to_complex64(array)
    if repeated := _find_collinear_rows(chips):
        raise FrameError(
            f"codebook: row {repeated[1]} repeats row {repeated[0]}, up to a constant factor; "
            "give each code once"
        )
    return _to_read_only(chips)


def validate_codes(
    codes: ArrayLike, chips_per_bit: int, symbol_count: int | None, codebook: Array | None = None
) -> Array:
    """Return (K, 1) or (K, `symbol_count`) int32 indices; any period if `symbol_count` is None."""
    array = to_numeric_array("codes", codes)
    shape = array.shape
    if array.ndim < 2:
        array = array.reshape(-1, 1)
    if (
        array.ndim != 2
        or array.size == 0
        or (symbol_count and array.shape[1] not in (1, symbol_count))
    ):
        raise FrameError(
            f"codes: has shape {shape}; give (K,) for fixed codes or "
            f"(K, {symbol_count or 'period'}) with one row for each user"
        )
    code_count = chips_per_bit if codebook is None else len(codebook)
    if len(array) > min(chips_per_bit, code_count):
        limit = (
            f"the codebook has only {code_count} rows"
            if code_count < chips_per_bit
            else f"M = {chips_per_bit} chips per symbol separate at most that many"
        )
        raise FrameError(
            f"codes: lists {len(array)} users, but {limit}; give one row for each user"
        )
    if array.dtype.kind == "c" or (array.dtype.kind == "f" and (array != np.floor(array)).any()):
        raise FrameError("codes: holds values that are not integers; give code indices")
    low, high = array.min(), array.max()
    if low < 0 or high >= code_count:
        hint = "; these look one-based, so subtract 1" if low > 0 and high == code_count else ""
        raise FrameError(
            f"codes: index {low if low < 0 else high:g} is out of range; "
            f"{'indices' if codebook is None else 'codebook rows'} start at 0 "
            f"and end at {code_count - 1}{hint}"
        )
    array = array.astype(np.int32, order="C")
    ordered = np.sort(array.T)
    repeats = ordered[:, 1:] == ordered[:, :-1]
    if repeats.any():
        symbol, column = np.unravel_index(repeats.argmax(), repeats.shape)
        raise FrameError(
            f"codes: index {ordered[symbol, column]} is used twice in symbol {symbol}; "
            "give each user a different code"
        )
    is_fixed = bool((array == array[:, :1]).all())
    if codebook is not None:
        _check_codebook_user_count(len(array), is_fixed=is_fixed)
    return _to_read_only(array[:, :1].copy() if is_fixed else array)


def validate_code_order(code_order: str) -> CodeOrder:
    """Return `code_order` if it is one of `CODE_ORDERS`."""
    return _validate_choice("code_order", code_order, CODE_ORDERS)


def validate_modulation(modulation: str) -> ModulationName:
    """Return `modulation` if it is one of `MODULATION_NAMES`."""
    return _validate_choice("modulation", modulation, MODULATION_NAMES)


def validate_taps(taps: ArrayLike, chips_per_bit: int) -> Array:
    """Return an impulse response as a complex64 vector."""
    array = _to_vector("taps", taps)
    if len(array) > chips_per_bit:
        raise FrameError(
            f"taps: {len(array)} taps are more than the {chips_per_bit} chips of a symbol; "
            "give the chip-spaced impulse response"
        )
    array = _to_complex64("taps", array)
    if not array.any():
        raise FrameError("taps: all are zero; give the impulse response, or [1] for no multipath")
    return array


def validate_scrambling(scrambling: ArrayLike) -> Array:
    """Return unit-modulus chips as a complex64 vector."""
    array = _to_vector("scrambling", scrambling)
    if len(array) > MAX_SAMPLES:
        raise FrameError(
            f"scrambling: {len(array)} chips are over the limit of {MAX_SAMPLES}; "
            "give only the part that covers the frame"
        )
    is_invalid = ~(np.abs(np.abs(array) - 1.0) <= _MODULUS_TOLERANCE)
    if is_invalid.any():
        index = is_invalid.argmax()
        raise FrameError(
            f"scrambling: chip {index} is {array[index]}; every chip must have "
            "modulus 1 (map bits 0 and 1 to +1 and -1, and divide 1 + 1j by its modulus)"
        )
    return _to_complex64("scrambling", array)


def validate_pilot_user(pilot_user: int, user_count: int) -> int:
    """Return `pilot_user` if it is the index of a listed user."""
    index = to_integer("pilot_user", pilot_user)
    if not 0 <= index < user_count:
        raise FrameError(
            f"pilot_user: {index} is not a row of codes; "
            f"rows start at 0 and end at {user_count - 1}"
        )
    return index


def is_wideband_pilot(
    pilot_codes: Array, scrambling: Array | None, codebook: Array | None = None
) -> bool:
    """Return whether a pilot excites enough of the band to estimate a channel and a delay.

    A scrambled or code-hopping pilot does. A fixed row of a codebook does if the effective
    bandwidth of its power spectrum p, mean(p)^2 / mean(p^2), is at least 0.2 of the chip rate.
    """
    is_scrambled = scrambling is not None and (scrambling != scrambling[0]).any()
    if is_scrambled or (pilot_codes != pilot_codes[0]).any():
        return True
    if codebook is None:
        return False
    code = codebook[pilot_codes[0]].astype(np.complex128)
    power = np.abs(np.fft.fft(code)) ** 2
    return bool(power.mean() ** 2 >= _MIN_PILOT_BANDWIDTH * np.mean(power**2))


def _validate_choice[Name: str](field: str, value: object, choices: tuple[Name, ...]) -> Name:
    for choice in choices:
        if isinstance(value, str) and value == choice:
            return choice
    raise FrameError(f"{field}: {value!r:.60} is unknown; use one of {', '.join(choices)}")


def _check_codebook_user_count(user_count: int, *, is_fixed: bool) -> None:
    limit = MAX_CODEBOOK_USERS if is_fixed else MAX_HOPPING_CODEBOOK_USERS
    if user_count > limit:
        condition = "" if is_fixed else " and codes that change between symbols"
        raise FrameError(
            f"codes: lists {user_count} users, over the limit of {limit} with a codebook"
            f"{condition}; multiuser detection costs K^3 for each distinct set of codes"
        )


def _is_unmapped_binary(codebook: Array) -> bool:
    """Return whether the chips are bits, 0 and 1, other than pulses with disjoint supports."""
    is_one = codebook == 1
    if is_one.all() or not (is_one | (codebook == 0)).all():
        return False
    if len(codebook) == 1:
        return bool(is_one.sum() > 1)
    return bool(is_one.sum(axis=0).max() > 1)


def _find_collinear_rows(codebook: Array) -> tuple[int, int] | None:
    """Return the indices of two rows that differ only by a complex factor, if there are any.

    A row's fingerprint is the magnitude of a few random projections of the normalized row, which
    no factor changes. After sorting by the first projection, only neighbors need comparing.
    """
    row_count, row_length = codebook.shape
    directions = np.random.default_rng(0).standard_normal((row_length, 2 * _FINGERPRINT_LENGTH))
    fingerprints = np.empty((row_count, _FINGERPRINT_LENGTH))
    step = max(_BLOCK_SIZE // row_length, 1)
    for start in range(0, row_count, step):
        rows = codebook[start : start + step].astype(np.complex128)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        fingerprints[start : start + step] = np.abs(rows @ directions.view(np.complex128))
    order = np.argsort(fingerprints[:, 0])
    keys = fingerprints[order, 0]
    for distance in range(1, _MAX_NEIGHBOR_DISTANCE + 1):
        candidates = np.flatnonzero(keys[distance:] - keys[:-distance] < _FINGERPRINT_TOLERANCE)
        if not len(candidates):
            break
        for values in fingerprints.T[1:]:
            differences = values[order[candidates]] - values[order[candidates + distance]]
            candidates = candidates[np.abs(differences) < _FINGERPRINT_TOLERANCE]
        if len(candidates):
            first, second = sorted(order[[candidates[0], candidates[0] + distance]])
            return int(first), int(second)
    return None


def _to_vector(field: str, values: ArrayLike) -> Array:
    array = to_numeric_array(field, values)
    if array.size == 0:
        raise FrameError(f"{field}: is empty; give at least one value, or omit it")
    if array.size != max(array.shape, default=1):
        raise FrameError(f"{field}: has shape {array.shape}; give a vector")
    return array.ravel()


def _to_complex64(field: str, array: Array) -> Array:
    """Return finite values as C-ordered complex64, rescaled by a power of two if out of range."""
    with np.errstate(over="ignore", invalid="ignore"):
        single = np.ascontiguousarray(array, np.complex64)
    parts = single.view(np.float32)
    if not _is_in_safe_range(np.maximum(parts.max(), -parts.min())):
        if not np.isfinite(array).all():
            raise FrameError(f"{field}: holds NaN or infinity; replace those values with zeros")
        single = _normalize_exponent(array, axis=None)
    return _to_read_only(single)


def _rows_to_complex64(array: Array) -> Array:
    """Return C-ordered complex64 rows, each rescaled by a power of two if out of range."""
    with np.errstate(over="ignore"):
        single = np.ascontiguousarray(array, np.complex64)
    parts = single.view(np.float32)
    is_safe = _is_in_safe_range(np.maximum(parts.max(axis=1), -parts.min(axis=1)))[:, None]
    if is_safe.all():
        return single
    return np.where(is_safe, single, _normalize_exponent(array, axis=1))


def _is_in_safe_range(peak: Array) -> Array:
    return (peak > 2.0**-_SAFE_EXPONENT) & (peak < 2.0**_SAFE_EXPONENT)


def _normalize_exponent(array: Array, axis: int | None) -> Array:
    """Return complex64 values, scaled by a power of two to a peak in [1/2, 1) along `axis`."""
    peak = np.maximum(np.abs(array.real), np.abs(array.imag)).max(axis=axis, keepdims=True)
    exponent = np.frexp(peak)[1]
    single = np.empty(array.shape, np.complex64)
    single.real, single.imag = np.ldexp(array.real, -exponent), np.ldexp(array.imag, -exponent)
    return single


def _to_read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
