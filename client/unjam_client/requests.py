"""A frame made ready to send, once, however often and by whichever RPC it is then sent."""

from dataclasses import dataclass
from typing import Self, TypedDict, Unpack

from unjam import Frame
from unjam_api import codec
from unjam_api.v1 import receiver_pb2 as pb


class Options(TypedDict, total=False):
    """The options of `unjam.receive`, and `keep_llrs=False` to save their bandwidth."""

    keep_llrs: bool
    keep_symbols: bool
    keep_cleaned: bool
    rpca_lambda: float | None
    rpca_tolerance: float | None


@dataclass(frozen=True)
class Request:
    """Pieces of a serialized request. Protobuf merges pieces that are simply joined.

    Attributes:
        samples: The bytes of `frame.samples.data`.
        body: The frame's sizes and the options.
        settings: One piece for each setting that a stream remembers.
        is_walsh_bpsk: The frame has Walsh codes and BPSK, which any server decodes.
    """

    samples: bytes
    body: bytes
    settings: tuple[bytes, ...]
    is_walsh_bpsk: bool

    @classmethod
    def of(
        cls, frame: Frame, receiver: str, sample_format: str, **options: Unpack[Options]
    ) -> Self:
        """A snapshot of `frame`: its arrays may be reused afterwards."""
        message = pb.ReceiveRequest(options=codec.encode_options(receiver, **options))
        samples = codec.encode_frame(frame, sample_format, message.frame)
        settings = (pb.ReceiveRequest(frame=part) for part in codec.encode_settings(frame))
        pieces = tuple(setting.SerializeToString() for setting in settings)
        is_walsh_bpsk = frame.codebook is None and frame.modulation == "bpsk"
        return cls(samples, message.SerializeToString(), pieces, is_walsh_bpsk)

    @property
    def size(self) -> int:
        """Its length in bytes."""
        return len(self.samples) + len(self.body) + sum(map(len, self.settings))

    def for_call(self, frame_id: str) -> bytes:
        """A whole ReceiveRequest."""
        header = pb.ReceiveRequest(id=frame_id).SerializeToString()
        return self._joined(header, *self.settings)

    def for_stream(self, frame_id: str, timeout: float | None, known: tuple[bytes, ...]) -> bytes:
        """A ReceiveManyRequest, without the settings that the stream already has."""
        header = pb.ReceiveManyRequest(
            id=frame_id, timeout_seconds=timeout or 0
        ).SerializeToString()
        return self._joined(header, *(s for s in self.settings if s not in known))

    def _joined(self, *pieces: bytes) -> bytes:
        return b"".join([codec.lead_header(len(self.samples)), self.samples, self.body, *pieces])
