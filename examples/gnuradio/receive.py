"""Feed a GNU Radio flowgraph to a server, and print the messages that it carries.

    unjam serve &
    python examples/gnuradio/receive.py [HOST:PORT ...]

Debian's GNU Radio works only with the system's Python, so the flowgraph is a process of its own.
"""

import subprocess
import sys
from pathlib import Path

import downlink
import numpy as np

import unjam
from unjam_client import Client

FLOWGRAPH = ["/usr/bin/python3", Path(__file__).with_name("flowgraph.py")]
CHUNK_BYTES = 8 * 65_536

LINK = unjam.Link(
    sample_rate_hz=downlink.SAMPLE_RATE_HZ,
    chip_rate_hz=downlink.CHIP_RATE_HZ,
    rolloff=downlink.ROLLOFF,
    chips_per_bit=downlink.CHIPS_PER_BIT,
    codes=downlink.CODES,
    scrambling=downlink.SCRAMBLING,
    max_carrier_offset_hz=50e3,
)


def chunks(pipe):
    while data := pipe.read(CHUNK_BYTES):
        yield np.frombuffer(data, np.complex64)


def messages(blocks):
    """Each whole message, with the block that it ends in. None is joined across a gap."""
    bits = []
    for block in blocks:
        if block.discontinuity or not block.locked:
            bits = []
        for place, bit in enumerate(block.bits[1] if block.locked else [], block.first_bit):
            bits.append(bit)
            if (place + 1) % downlink.MESSAGE_BITS == 0:
                if len(bits) == downlink.MESSAGE_BITS:
                    yield np.packbits(bits).tobytes(), block
                bits = []


def main():
    with (
        Client(sys.argv[1:] or "127.0.0.1:50051") as client,
        subprocess.Popen(FLOWGRAPH, stdout=subprocess.PIPE) as radio,
    ):
        for message, block in messages(client.receive_stream(chunks(radio.stdout), LINK)):
            print(f"{block.carrier_offset_hz:.0f} Hz, jammer {block.jamming.kind}: {message!r}")
    sys.exit(radio.returncode)


if __name__ == "__main__":
    main()
