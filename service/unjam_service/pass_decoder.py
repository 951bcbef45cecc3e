"""A `StreamReceiver` whose every reply says how another server could take over from it."""

import math
from collections.abc import Iterator
from dataclasses import replace

from unjam import Block, FrameError, Link, StreamReceiver
from unjam.arrays import Array
from unjam.stream.receiver import latency_samples, lead_in_samples, resume_sample
from unjam.stream.sounding import REACH
from unjam_api import codec
from unjam_api.transport import MAX_SAMPLE_INDEX, MIB
from unjam_api.v1 import receiver_pb2 as pb
from unjam_service.metrics import Metrics, Reading
from unjam_service.pool import Checkpoint

# A long chunk is decoded in parts, which bound both a reply and a turn on a worker.
_PART_SAMPLES, _PART_BLOCKS = 1 << 18, 16
_HELD_LOOKS = 6  # a receiver's buffer is a lead-in and its longest step: under five looks ahead


class PassDecoder:
    """One call's share of a pass. For one worker at a time."""

    def __init__(self, start: pb.Start, most_bytes: int, metrics: Metrics) -> None:
        self._link = link = codec.decode_link(start.link)
        if (size := held_bytes(link)) > most_bytes:
            raise FrameError(
                f"link: needs {math.ceil(size / MIB)} MiB, and this server allows "
                f"{most_bytes // MIB}; use fewer samples a bit, or raise its --max-message-mib"
            )
        self._keep_llrs, self._metrics = start.keep_llrs, metrics
        self._resume = resume = pb.Resume()
        resume.CopyFrom(start.resume)
        resume.DiscardUnknownFields()
        _check_index("resume", max(resume.replay_from_sample, resume.last_bit_sample))
        self._receiver = StreamReceiver(link, resume.replay_from_sample, resume.last_bit_sample)
        self._taking_over = resume.HasField("last_bit_sample")
        self.block_count = self.locked_count = 0

    def parts(self, chunk: pb.Chunk) -> Iterator[tuple[int, Array]]:
        """A chunk's samples as at least one part, each with the index of its first sample."""
        samples, link = codec.decode_samples(chunk.samples), self._link
        first = chunk.sample_index if chunk.HasField("sample_index") else self._receiver.next_sample
        _check_index("sample_index", first + len(samples))
        size = min(_PART_SAMPLES, int(_PART_BLOCKS * link.bits_per_block * _bit_samples(link)))
        return ((first + at, samples[at : at + size]) for at in range(0, len(samples) or 1, size))

    def feed(self, index: int, samples: Array, checkpoint: Checkpoint) -> bytes:
        """The reply to one of `parts`."""
        return self.reply(self._receiver.feed(samples, index, checkpoint=checkpoint))

    def finish(self, checkpoint: Checkpoint) -> bytes:
        """The last reply."""
        return self.reply(self._receiver.finish(checkpoint=checkpoint))

    def reply(self, blocks: list[Block]) -> bytes:
        """A ReceiveStreamResponse that delivers `blocks`."""
        receiver, resume = self._receiver, self._resume
        messages = [self._delivered(block) for block in blocks]
        undelivered = max(resume.last_bit_sample, receiver.next_sample - receiver.latency_samples)
        resume.replay_from_sample = max(
            resume.replay_from_sample,
            min(undelivered - receiver.lead_in_samples, receiver.next_sample),
        )
        return pb.ReceiveStreamResponse(
            blocks=messages, next_sample=receiver.next_sample, resume=resume
        ).SerializeToString()

    def _delivered(self, block: Block) -> pb.Block:
        link, resume, bit_count = self._link, self._resume, block.bits.shape[1]
        if self._taking_over:  # a fresh receiver cannot know what came before its first block
            block, self._taking_over = replace(block, discontinuity=not self._follows(block)), False
        resume.last_bit_sample = resume_sample(block, link)
        resume.next_bit = (block.first_bit + bit_count) % link.period_bits
        resume.any_locked = bool(block.user_locked.any())
        self.block_count += 1
        self.locked_count += block.locked
        self._metrics.observe(Reading.of(block, block.bits.shape[1] * link.chips_per_bit))
        return codec.encode_block(block, keep_llrs=self._keep_llrs)

    def _follows(self, block: Block) -> bool:
        link, resume = self._link, self._resume
        slip = block.first_sample - resume.last_bit_sample - _bit_samples(link) / 2
        return (
            abs(slip) <= REACH * link.samples_per_chip
            and block.first_bit == resume.next_bit
            and (resume.any_locked or not block.user_locked.any())
        )


def held_bytes(link: Link) -> int:
    """The most that a link's receiver keeps between chunks, known before it allocates any."""
    look_ahead = latency_samples(link) - _bit_samples(link) * link.bits_per_block
    samples = lead_in_samples(link) + _HELD_LOOKS * math.ceil(look_ahead)
    scrambling_and_pilot = 2 * link.period_bits * link.chips_per_bit
    open_block = 5 * link.user_count * link.bits_per_block  # a byte and a float for each bit
    return 8 * (samples + scrambling_and_pilot) + link.codes.nbytes + open_block


def _bit_samples(link: Link) -> float:
    return link.chips_per_bit * link.samples_per_chip


def _check_index(field: str, index: int) -> None:
    if index > MAX_SAMPLE_INDEX:
        raise FrameError(f"{field}: reaches sample {index}; give indices below 2^62")
