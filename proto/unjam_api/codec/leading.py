"""A request whose samples come first, so that neither end has protobuf copy them.

Protobuf merges pieces that are joined, and lets a length take more bytes than it needs. So this
is an ordinary encoding of `frame.samples.data`, with a header of fixed size that keeps the samples
aligned. A request in any other order means the same, and costs the server two more copies.
"""

from functools import lru_cache

_TAGS = b"\x12\x1a\x12"  # fields 2, 3 and 2, each with a length
_HEADER_BYTES = 16


def lead_header(size: int) -> bytes:
    """What goes before `size` bytes of samples at the start of a request."""
    lengths = _varint(size + 10, 5), _varint(size + 5, 4), _varint(size, 4)
    return b"".join(bytes([tag]) + length for tag, length in zip(_TAGS, lengths, strict=True))


def split_lead(request: bytes) -> tuple[memoryview | None, bytes]:
    """A request's leading samples, if it has them, and the rest of it."""
    size = _size_in(request[:_HEADER_BYTES])
    if size is None or (end := _HEADER_BYTES + size) > len(request):
        return None, request
    return memoryview(request)[_HEADER_BYTES:end], request[end:]


@lru_cache  # a caller's frames are mostly of one size
def _size_in(header: bytes) -> int | None:
    size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(header[-4:]))
    return size if header == lead_header(size) else None


def _varint(value: int, width: int) -> bytes:
    *first, last = (value >> 7 * place & 0x7F for place in range(width))
    return bytes([*(0x80 | group for group in first), last])
