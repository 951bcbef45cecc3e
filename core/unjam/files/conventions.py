"""From arrays as MATLAB and NumPy users save them to a `Frame`. What is ambiguous is refused."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from unjam import validation
from unjam.arrays import Array
from unjam.frame import Frame
from unjam.validation import FrameError

_WHOLE_NUMBERS = ("pilot_user", "scrambling_offset", "chips_per_bit", "user_count")
_NAMES = ("code_order", "modulation")
_MATRICES = ("samples", "codes", "bits", "codebook")
_ONE_BASED = "--one-based (one_based=True in Python)"


def frame_from(
    stored: Mapping[str, Array],
    given: Mapping[str, Any],
    one_based: bool,
    transposed: Collection[str],
    has_vectors: bool,
) -> tuple[Frame, Array | None]:
    """The frame and its true bits, from a file's arrays and the values that override them."""
    # An empty matrix is how MATLAB leaves something out.
    fields = {
        field: _plain(field, values)
        for field, values in stored.items()
        if values.size or field in ("samples", "codes")
    }
    if "codebook" in given:  # a codebook from a second file may need transposing too
        fields["codebook"] = validation.to_numeric_array("codebook", given["codebook"])
    for field in transposed:
        if field not in _MATRICES:
            raise FrameError(f"{field!r} cannot be transposed; use one of {', '.join(_MATRICES)}")
        if field in fields:
            fields[field] = fields[field].T
    if one_based:
        fields |= {
            key: _from_zero(key, fields[key]) for key in fields.keys() & {"codes", "pilot_user"}
        }
    fields |= {field: value for field, value in given.items() if field != "codebook"}
    bits = fields.pop("bits", None)
    codebook = _to_codebook_matrix(fields.pop("codebook")) if "codebook" in fields else None
    samples, chips_per_bit = fields.pop("samples"), fields.pop("chips_per_bit", None)
    if codebook is not None:
        chips_per_bit = _get_code_length(codebook, samples, chips_per_bit)
    samples = _sample_matrix(samples, chips_per_bit, has_codebook=codebook is not None)
    codes = _code_matrix(
        fields.pop("codes"), samples.shape, fields.pop("user_count", None), has_vectors
    )
    if not one_based:
        code_count = len(samples if codebook is None else codebook)
        _check_zero_based(
            codes, code_count, None if "pilot_user" in given else fields.get("pilot_user")
        )
    frame = Frame(samples, codes, codebook=codebook, **fields)
    return frame, None if bits is None else _true_bits(np.asarray(bits), frame)


def whole(value: Any) -> Any:
    """A whole number that was stored as a double, as an int. Anything else is left as it is."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _plain(field: str, values: Array) -> Any:
    """One value where the field is one, and otherwise the array."""
    if field not in _NAMES and field not in _WHOLE_NUMBERS:
        return values
    if values.size != 1:
        raise FrameError(f"{field}: has shape {values.shape}; give one value")
    return values.astype(str).item().lower() if field in _NAMES else whole(values.item())


def _from_zero(field: str, indices: Any) -> Any:
    if (validation.to_numeric_array(field, indices).real < 1).any():
        raise FrameError(f"{field}: holds an index below 1; leave out {_ONE_BASED}")
    return indices - 1


def _is_vector(array: Array) -> bool:
    return array.ndim <= 2 and array.size == max(array.shape, default=1)


def _is_code_length(length: int) -> bool:
    return 2 <= length <= validation.MAX_CHIPS_PER_BIT and length.bit_count() == 1


def _to_codebook_matrix(values: Array) -> Array:
    """Return one row per code. A single code may be stored as a row or as a column."""
    codebook = validation.to_numeric_array("codebook", values)
    if _is_vector(codebook):
        return codebook.reshape(1, -1)
    if codebook.ndim != 2:
        raise FrameError(f"codebook: has shape {codebook.shape}; give (C, M), one code per row")
    return codebook


def _get_code_length(codebook: Array, values: Any, chips_per_bit: int | None) -> int:
    """Return the codebook's M, after checking it against `chips_per_bit` or the samples' shape."""
    samples = validation.to_numeric_array("samples", values)
    code_count, code_length = codebook.shape
    expected: int | None = None
    if chips_per_bit is not None:
        expected = validation.to_integer("chips_per_bit", chips_per_bit)
    elif samples.ndim == 2 and not _is_vector(samples):
        are_samples_transposed = samples.shape[1] == code_length and len(samples) != code_count
        expected = None if are_samples_transposed else len(samples)
    if expected in (None, code_length):
        return int(code_length)
    message = f"codebook: has shape {codebook.shape}; give (C, {expected}), one code per row"
    if code_count == expected:
        message += "; if it has one per column, use --transposed codebook (transposed= in Python)"
    raise FrameError(message)


def _sample_matrix(values: Any, chips_per_bit: int | None, *, has_codebook: bool) -> Array:
    samples = validation.to_numeric_array("samples", values)
    if chips_per_bit is not None:
        validation.check_chips_per_bit(
            "chips_per_bit",
            validation.to_integer("chips_per_bit", chips_per_bit),
            has_codebook=has_codebook,
        )
    fits = _is_code_length if chips_per_bit is None else chips_per_bit.__eq__
    if samples.ndim == 2 and fits(len(samples)):
        return samples
    if _is_vector(samples) and samples.size:
        if has_codebook and chips_per_bit and samples.size % chips_per_bit:
            raise FrameError(
                f"samples: is a vector of {samples.size}; give whole symbols of "
                f"M = {chips_per_bit} chips, the length of the codebook's rows"
            )
        if chips_per_bit is None or samples.size % chips_per_bit:
            raise FrameError(
                f"samples: is a vector of {samples.size}; for chips in time order give whole bits "
                "and their length, with --chips-per-bit (chips_per_bit= in Python)"
            )
        return samples.reshape(-1, chips_per_bit).T
    if samples.ndim == 2 and fits(samples.shape[1]):
        length = f"= {chips_per_bit}" if has_codebook else "a power of two"
        raise FrameError(_transposed("samples", samples, f"(M, N), with M {length},"))
    raise FrameError(
        f"samples: has shape {samples.shape}; give (M, N), one column a bit, where M is "
        + (f"chips_per_bit = {chips_per_bit}" if chips_per_bit else "a power of two")
        + ("" if has_codebook or chips_per_bit else ", unless there is a codebook")
    )


def _code_matrix(
    values: Any, frame_shape: tuple[int, ...], user_count: int | None, has_vectors: bool
) -> Array:
    codes = validation.to_numeric_array("codes", values)
    bit_count = frame_shape[1]
    if _is_vector(codes):
        if user_count is not None:
            one_user = user_count == 1
        else:
            one_user = codes.shape == (1, bit_count) and bit_count > 1
            if one_user and not has_vectors and len(np.unique(codes)) == bit_count:
                raise FrameError(
                    f"codes: a row of {bit_count} may be one user's code in each bit, or as many "
                    "users' fixed codes; say which with --user-count (user_count= in Python)"
                )
        codes = codes.reshape((1, -1) if one_user else (-1, 1))
    elif codes.ndim == 2 and codes.shape[1] != bit_count:
        if len(codes) == bit_count:
            raise FrameError(_transposed("codes", codes, "(K, N)"))
        if codes.shape[1] == frame_shape[0]:
            raise FrameError(
                f"codes: has shape {codes.shape}, but samples of shape {frame_shape} have "
                f"N = {bit_count} bits; give Walsh indices, (K, N), rather than the codes' chips, "
                "which go in codebook, or if samples has one row a bit use --transposed samples"
            )
    if user_count not in (None, len(codes)):
        raise FrameError(f"codes: has shape {codes.shape}, but user_count is {user_count}")
    return codes


def _transposed(field: str, array: Array, wanted: str) -> str:
    return (
        f"{field}: has shape {array.shape} where {wanted} is wanted; if it has one row a bit, "
        f"use --transposed {field} (transposed= in Python)"
    )


def _check_zero_based(codes: Array, code_count: int, pilot_user: int | None) -> None:
    if codes.size == 0 or codes.real.min() < 1:
        return
    if codes.max() == code_count:
        raise FrameError(
            f"codes: index {code_count} is out of range, as indices start at 0; "
            f"these look one-based, so use {_ONE_BASED}"
        )
    if pilot_user == len(codes):
        raise FrameError(
            f"pilot_user: {pilot_user} is not a row of codes, as rows start at 0; "
            f"it looks one-based, so use {_ONE_BASED}"
        )


def _true_bits(bits: Array, frame: Frame) -> Array | None:
    """A workspace may have other uses for the name, so what cannot be the bits is passed over."""
    shape = (frame.user_count, frame.symbol_count * frame.bits_per_symbol)
    if bits.dtype.kind not in "biuf" or bits.squeeze().shape != tuple(n for n in shape if n > 1):
        return None
    return bits.reshape(shape).astype(np.uint8) if ((bits == 0) | (bits == 1)).all() else None
