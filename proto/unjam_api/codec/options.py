"""The keyword arguments of `unjam.receive` as a message."""

from typing import Any

from unjam.result import RECEIVERS, ReceiverName
from unjam_api.codec.fields import Names
from unjam_api.v1 import receiver_pb2 as pb

RECEIVER_NAMES = Names("receiver", pb.Receiver, RECEIVERS, unspecified="auto")


def encode_options(
    receiver: str,
    *,
    keep_llrs: bool = True,
    keep_symbols: bool = False,
    keep_cleaned: bool = False,
    rpca_lambda: float | None = None,
    rpca_tolerance: float | None = None,
) -> pb.Options:
    """Options that by default give all that the local call gives."""
    return pb.Options(
        receiver=RECEIVER_NAMES.number(receiver),
        keep_llrs=keep_llrs,
        keep_symbols=keep_symbols,
        keep_cleaned=keep_cleaned,
        rpca_lambda=rpca_lambda,
        rpca_tolerance=rpca_tolerance,
    )


def decode_receiver(message: pb.Options) -> ReceiverName:
    """The receiver that was asked for."""
    return RECEIVER_NAMES.name(message.receiver)


def decode_options(message: pb.Options) -> dict[str, Any]:
    """The keyword-only arguments for `unjam.receive`."""
    return {
        "keep_symbols": message.keep_symbols,
        "keep_cleaned": message.keep_cleaned,
        "rpca_lambda": message.rpca_lambda if message.HasField("rpca_lambda") else None,
        "rpca_tolerance": message.rpca_tolerance if message.HasField("rpca_tolerance") else None,
    }
