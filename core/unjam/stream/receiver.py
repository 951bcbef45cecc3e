"""The stream receiver: when to follow the pilot, when to search for it, and what to hold back.

Every step reads a range of samples that depends only on the steps before it, and waits until that
range is there. So the blocks do not depend on how the input was cut into chunks.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from numpy.typing import ArrayLike

from unjam import validation
from unjam.link import Link
from unjam.stream.acquisition import Search, search_chips
from unjam.stream.assembly import Assembler
from unjam.stream.baseband import MARGIN, Baseband, decimation
from unjam.stream.block import Block
from unjam.stream.buffer import Buffer
from unjam.stream.chunks import Chunk, checked_chunk, index_and_samples
from unjam.stream.framing import framed
from unjam.stream.hearing import LEAST_RUN_BITS
from unjam.stream.pilot import Pilot
from unjam.stream.sounding import REACH
from unjam.stream.stepping import Span, Step, Stepper
from unjam.stream.track import MAX_AVERAGED_BITS, Track
from unjam.validation import FrameError

_SPARE_BITS = 4  # looked at beyond what the pilot's average needs
_LONGEST_COAST_S = 10.0  # over a longer gap a track says nothing of the carrier any more
_SLACK_BITS = 3  # a new track may start two bits late, and one more covers rounding
_CLOCK_ALLOWANCE = 1.001  # well over the largest clock error that a track can take on


def receive_stream(chunks: Iterable[Chunk], link: Link) -> Iterator[Block]:
    """Decode raw IQ as it arrives.

    Args:
        chunks: 1-D arrays of any lengths. A chunk may be a pair (index of its first sample,
            samples); a jump in the index announces lost samples.
        link: What was sent, and how it was sampled.
    """
    receiver = StreamReceiver(link)
    for index, samples in map(index_and_samples, chunks):
        yield from receiver.feed(samples, index)
    yield from receiver.finish()


class StreamReceiver:
    """The receiver behind `receive_stream`, for callers that push samples. One thread at a time.

    To carry on in a fresh receiver, give it the `resume_sample` of the last block, and feed it the
    input from `lead_in_samples` before that. It then goes on with the next bit.

    Args:
        link: What was sent, and how it was sampled.
        first_sample: The index of the first sample that will be fed.
        resume_sample: Bits that start before this sample are not delivered.

    Attributes:
        latency_samples: A bit's block is out by the time this many samples from its start are in.
        lead_in_samples: How many samples before a bit help to decode it.
    """

    def __init__(self, link: Link, first_sample: int = 0, resume_sample: int = 0) -> None:
        if not isinstance(link, Link):
            raise FrameError(f"link: is a {type(link).__name__}; give a unjam.Link")
        self._link, self._pilot = link, Pilot.of(link)
        self._origin = _checked_index("first_sample", first_sample)
        self._resume = _checked_index("resume_sample", resume_sample)
        self.latency_samples, self.lead_in_samples = latency_samples(link), lead_in_samples(link)
        self._search_bits = _search_bits(link)
        # A step delivers up to two searches' worth of bits. Two more keep the buffer's moves rare.
        longest_step = 4 * self._search_bits + MAX_AVERAGED_BITS + _SPARE_BITS
        self._buffer = Buffer(self.lead_in_samples + _samples(longest_step, link))
        self._stepper = Stepper(link, self._pilot, self._buffer)
        self._search, self._assembler = Search(link, self._pilot), Assembler(link)
        self._track = Track(0, 0.0, link.samples_per_chip)
        self._heard_bits = 0  # before the track, without a break
        self._searching, self._run_begins, self._ended = True, True, False
        self._last: Block | None = None
        self._gap = False
        self._bits_done = 0

    @property
    def next_sample(self) -> int:
        """The index of the sample that is expected next."""
        return self._origin + self._buffer.end

    def feed(
        self,
        samples: ArrayLike,
        sample_index: int | None = None,
        *,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> list[Block]:
        """Take a chunk, and return the blocks that it completes.

        A chunk that is refused with `FrameError` changes nothing.

        Args:
            samples: A 1-D array. It is not kept.
            sample_index: The index of its first sample. A jump announces lost samples.
            checkpoint: Called every few milliseconds of work. It may raise, which ends the stream.
        """
        index = self.next_sample
        if sample_index is not None:
            index = _checked_index("sample_index", sample_index)
        if index < self.next_sample:
            raise FrameError(
                f"sample_index: is {index}, but the samples before {self.next_sample} have been "
                "given; indices may only jump forward"
            )
        chunk = checked_chunk(samples, index)
        self._enter()
        if index > self.next_sample:
            self._drain(checkpoint)
            self._begin_run(index)
        while len(chunk):
            keep_from = math.floor(self._track.start) - self.lead_in_samples
            chunk = chunk[self._buffer.fill(chunk, keep_from) :]
            while self._buffer.end >= self._samples_needed():
                self._step(checkpoint)
        self._ended = False
        return self._assembler.take()

    def finish(self, *, checkpoint: Callable[[], None] = lambda: None) -> list[Block]:
        """End the stream, and return the blocks of the samples that are still held."""
        self._enter()
        self._drain(checkpoint)
        return self._assembler.take()

    def _enter(self) -> None:
        """Mark the stream as ended, so that it stays so if the work is abandoned half done."""
        if self._ended:
            raise FrameError("stream: has ended; start a new StreamReceiver")
        self._ended = True

    def _drain(self, checkpoint: Callable[[], None]) -> None:
        while self._wanted(self._track) > 0:
            self._step(checkpoint)
        self._assembler.close()

    def _begin_run(self, index: int) -> None:
        link, track, shift = self._link, self._track, index - self._origin
        if shift - track.start > _LONGEST_COAST_S * link.sample_rate_hz:
            track = Track(0, 0.0, track.samples_per_chip)
        else:
            track = track.counted_from(shift)
        self._track, self._origin = track.from_sample(0, link), index
        self._buffer.clear()
        self._stepper.suppressor.forget()
        self._heard_bits, self._searching, self._run_begins, self._gap = 0, True, True, True

    @property
    def _step_bits(self) -> int:
        """The most bits that the next step delivers: a long block is made in equal steps."""
        room = self._assembler.room
        return math.ceil(room / math.ceil(room / (2 * self._search_bits)))

    def _wanted(self, track: Track) -> int:
        """The bits of the next step. It stops where the input does, or where delivery resumes."""
        held = math.floor(track.bits_until(self._buffer.end, self._link))
        to_resume = math.ceil(track.bits_until(self._resume - self._origin - 0.5, self._link))
        return min(self._step_bits, held, to_resume if to_resume > 0 else held)

    def _span(self, track: Track, wanted: int) -> Span:
        """A step that is shorter than a good frame borrows bits from before it, or else after."""
        least = self._search_bits if self._searching else self._search_bits // 2
        # Only the bits before show that the signal has slipped just after the last block.
        behind = max(0 if self._searching else least - wanted, track.averaged_bits)
        behind = min(behind, self._heard_bits) if track is self._track else 0
        return Span(behind, wanted, max(track.averaged_bits + _SPARE_BITS, least - wanted - behind))

    def _samples_needed(self) -> int:
        track = self._track
        if self._searching:
            # A new track may start up to two bits later, and needs the longest look.
            bits = 2 + max(self._step_bits + MAX_AVERAGED_BITS + _SPARE_BITS, self._search_bits)
        else:
            span = self._span(track, self._step_bits)
            bits = span.wanted + span.ahead
        return Baseband.reach(track, bits * self._link.chips_per_bit, self._link)

    def _step(self, checkpoint: Callable[[], None]) -> None:
        checkpoint()
        step = self._decoded(self._track, checkpoint) if self._track.age else None
        if not self._has_users(step):
            if not self._searching:
                self._searching = True  # which needs more samples
                return
            found = self._acquired(checkpoint)
            step = found if self._has_users(found) or not step else step
        if step is None:
            wanted = self._wanted(self._track)
            step = self._stepper.skip(self._track, wanted, max(wanted, self._search_bits))
        for piece in step.pieces:
            self._deliver(piece)
        self._track, self._heard_bits = step.track, step.heard_bits
        self._searching, self._run_begins = not self._has_users(step), False

    def _decoded(self, track: Track, checkpoint: Callable[[], None]) -> Step | None:
        unbroken = self._run_begins or (self._heard_bits > 0 and track is self._track)
        span = self._span(track, self._wanted(track))
        return self._stepper.decode(track, span, not unbroken, checkpoint)

    def _acquired(self, checkpoint: Callable[[], None]) -> Step | None:
        link, near = self._link, self._track
        if near.bits_until(self._buffer.end, link) < LEAST_RUN_BITS:
            return None
        find = self._search.find(
            self._buffer, near, self._bits_done * link.chips_per_bit, checkpoint
        )
        track = framed(find, self._buffer, link, self._pilot, checkpoint) if find else None
        if track is None:
            return None
        self._stepper.suppressor.forget()
        return self._decoded(track, checkpoint)

    def _has_users(self, step: Step | None) -> bool:
        """Whether a step locked a user. The pilot alone can also be heard at a wrong place."""
        least = min(self._link.user_count, 2)
        return step is not None and any(p.user_locked.sum() >= least for p in step.pieces)

    def _deliver(self, piece: Block) -> None:
        link, last, bit_count = self._link, self._last, piece.bits.shape[1]
        self._bits_done += bit_count
        piece = replace(piece, first_sample=self._origin + piece.first_sample)
        if piece.first_sample < self._resume:
            return
        if last is not None:
            before = last.bits.shape[1]
            elapsed = (piece.first_sample - last.first_sample) / link.samples_per_chip
            slip = elapsed * (1 + last.clock_offset_ppm * 1e-6) - before * link.chips_per_bit
            follows = (
                abs(slip) <= REACH
                and piece.first_bit == (last.first_bit + before) % link.period_bits
            )
            relocked = bool(piece.user_locked.any() and not last.user_locked.any())
            piece = replace(piece, discontinuity=self._gap or relocked or not follows)
        self._last, self._gap = piece, False
        self._assembler.add(piece)


def latency_samples(link: Link) -> int:
    """How many samples from a bit's start on a receiver may hold before that bit's block is out."""
    look_ahead = max(MAX_AVERAGED_BITS + _SPARE_BITS, _search_bits(link))
    return _samples(link.bits_per_block + look_ahead + _SLACK_BITS, link)


def lead_in_samples(link: Link) -> int:
    """How many samples before a bit help to decode it."""
    return _samples(max(_search_bits(link) // 2, MAX_AVERAGED_BITS) + 1, link)


def resume_sample(block: Block, link: Link) -> int:
    """The sample in the middle of a block's last bit: later bits start after it."""
    chips = (len(block.bits.T) - 0.5) * link.chips_per_bit
    return block.first_sample + round(
        chips * link.samples_per_chip / (1 + block.clock_offset_ppm * 1e-6)
    )


def _search_bits(link: Link) -> int:
    return max(search_chips(link) // link.chips_per_bit, 2 * LEAST_RUN_BITS)


def _samples(bits: int, link: Link) -> int:
    """The most samples that some bits and one margin can take."""
    chips = bits * link.chips_per_bit + 3 * REACH
    return math.ceil(chips * link.samples_per_chip * _CLOCK_ALLOWANCE) + MARGIN * decimation(link)


def _checked_index(field: str, value: int) -> int:
    index = validation.to_integer(field, value)
    if index < 0:
        raise FrameError(f"{field}: is {index}; count samples from 0")
    return index
