"""`unjam.Frame` as a message. Messages are filled in place, since nesting one copies it."""

from typing import Literal

from unjam import Frame, FrameError
from unjam.arrays import Array
from unjam.validation import (
    CODE_ORDERS,
    MODULATION_NAMES,
    CodeOrder,
    ModulationName,
    check_chips_per_bit,
)
from unjam_api.codec.fields import CF32, Names, from_bytes, to_bytes
from unjam_api.codec.samples import decode_samples, encode_samples
from unjam_api.v1 import receiver_pb2 as pb

type Setting = Literal["codes", "channel", "scrambling", "codebook", "modulation"]

SETTINGS: tuple[Setting, ...] = ("codes", "channel", "scrambling", "codebook", "modulation")
"""The fields of a frame that a stream remembers."""

MODULATIONS = Names("modulation", pb.Modulation, MODULATION_NAMES, unspecified="bpsk")

_INDEX, _WIDE_INDEX = "<u2", "<u4"
_MAX_NARROW_INDEX = 0xFFFF
_ORDERS = Names("codes.order", pb.CodeOrder, CODE_ORDERS, unspecified="natural")


def encode_frame(frame: Frame, sample_format: str, message: pb.Frame) -> bytes:
    """Fill `message` with all but the frame's settings and `samples.data`, and return that."""
    message.chips_per_bit = frame.chips_per_bit
    message.bit_count = frame.symbol_count
    if frame.scrambling is not None:
        message.scrambling_offset = frame.scrambling_offset % len(frame.scrambling)
    return encode_samples(frame.chips, sample_format, message.samples)


def encode_settings(frame: Frame) -> list[pb.Frame]:
    """One message for each of `SETTINGS`. Merged with `encode_frame`'s, they are the frame."""
    taps, chips = (b"" if x is None else to_bytes(x, CF32) for x in (frame.taps, frame.scrambling))
    return [
        pb.Frame(codes=encode_codes(frame.codes, frame.code_order)),
        pb.Frame(channel=pb.Channel(taps=taps, pilot_user=frame.pilot_user)),
        pb.Frame(scrambling=pb.Scrambling(chips=chips)),
        pb.Frame(codebook=_encode_codebook(frame.codebook)),
        pb.Frame(modulation=MODULATIONS.number(frame.modulation)),
    ]


def decode_frame(message: pb.Frame, lead: memoryview | None = None) -> Frame:
    """The validated frame. `lead` is from `split_lead`."""
    codebook = _decode_codebook(message.codebook)
    check_chips_per_bit("chips_per_bit", message.chips_per_bit, has_codebook=codebook is not None)
    if not message.bit_count:
        raise FrameError("bit_count: is 0; give the number of symbols N in the frame")
    codes, code_order = decode_codes(message.codes)
    channel = message.channel
    chips = decode_samples(message.samples, message.chips_per_bit * message.bit_count, lead)
    return Frame(
        samples=chips.reshape(message.bit_count, message.chips_per_bit).T,
        codes=codes,
        taps=_unless_empty("channel.taps", channel.taps),
        code_order=code_order,
        scrambling=decode_scrambling(message.scrambling),
        scrambling_offset=message.scrambling_offset,
        pilot_user=channel.pilot_user if channel.HasField("pilot_user") else None,
        codebook=codebook,
        modulation=decode_modulation(message),
    )


def decode_modulation(message: pb.Frame | pb.Result) -> ModulationName:
    """Return the name of `message.modulation`."""
    return MODULATIONS.name(message.modulation)


def encode_codes(codes: Array, order: CodeOrder) -> pb.Codes:
    """Validated codes, one row a user."""
    is_wide = bool(codes.max() > _MAX_NARROW_INDEX)
    return pb.Codes(
        user_count=len(codes),
        indices=to_bytes(codes, _WIDE_INDEX if is_wide else _INDEX),
        order=_ORDERS.number(order),
        wide_indices=is_wide,
    )


def decode_codes(message: pb.Codes) -> tuple[Array, CodeOrder]:
    """The indices, one row a user, and how they are numbered."""
    indices = from_bytes(
        "codes.indices", message.indices, _WIDE_INDEX if message.wide_indices else _INDEX
    )
    if not message.user_count:
        raise FrameError("codes.user_count: is 0 or missing; give the number of users K")
    rows = _reshape_rows(
        "codes.indices",
        indices,
        message.user_count,
        value_type=f"{8 * indices.itemsize}-bit",
        row_length="equal length",
        row_name="users",
    )
    return rows, _ORDERS.name(message.order)


def decode_scrambling(message: pb.Scrambling) -> Array | None:
    """The chips, or None for no scrambling."""
    return _unless_empty("scrambling.chips", message.chips)


def _encode_codebook(codebook: Array | None) -> pb.Codebook:
    if codebook is None:
        return pb.Codebook()
    return pb.Codebook(code_count=len(codebook), chips=to_bytes(codebook, CF32))


def _decode_codebook(message: pb.Codebook) -> Array | None:
    chips = from_bytes("codebook.chips", message.chips, CF32)
    if not chips.size and not message.code_count:
        return None
    if not message.code_count:
        raise FrameError("codebook.code_count: is 0 or missing; give the number of codes C")
    return _reshape_rows(
        "codebook.chips",
        chips,
        message.code_count,
        value_type="cf32",
        row_length="M chips",
        row_name="codes",
    )


def _reshape_rows(
    field: str, values: Array, row_count: int, *, value_type: str, row_length: str, row_name: str
) -> Array:
    """Return `values` as `row_count` nonempty rows. The other arguments are for the error."""
    if not values.size or values.size % row_count:
        raise FrameError(
            f"{field}: holds {values.size} {value_type} values; "
            f"give one row of {row_length} for each of the {row_count} {row_name}"
        )
    return values.reshape(row_count, -1)


def _unless_empty(field: str, data: bytes) -> Array | None:
    return from_bytes(field, data, CF32) if data else None
