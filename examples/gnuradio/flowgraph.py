"""A jammed downlink made in GNU Radio, written to standard output as cf32.

For a real radio, connect its source block to the sink in place of the rest.
"""

import sys

import downlink
import numpy as np
from gnuradio import analog, blocks, channels, gr
from gnuradio.filter import firdes, interp_fir_filter_ccf

MESSAGE = b"Hello through a 30 dB jammer ..."
SECONDS = 1


def one_period():
    """The chips of the pilot and the message, of unit power."""
    pilot, code = (
        [(-1) ** (index & chip).bit_count() for chip in range(downlink.CHIPS_PER_BIT)]
        for index in downlink.CODES
    )
    symbols = 1 - 2.0 * np.unpackbits(np.frombuffer(MESSAGE, np.uint8))
    return (pilot + np.outer(symbols, code)).ravel() * downlink.SCRAMBLING / np.sqrt(2)


def main():
    rate, step = downlink.SAMPLE_RATE_HZ, downlink.SAMPLES_PER_CHIP
    pulse = firdes.root_raised_cosine(step, step, 1, downlink.ROLLOFF, 16 * step + 1)
    chips = blocks.vector_source_c(one_period().astype(complex), repeat=True)
    shaping = interp_fir_filter_ccf(step, pulse)
    channel = channels.channel_model(
        noise_voltage=1, frequency_offset=12_000 / rate, epsilon=1 + 10e-6, taps=[1, 0, 0.3j]
    )
    jammer = analog.sig_source_c(rate, analog.GR_COS_WAVE, 137_000, 10 ** (30 / 20))
    antenna = blocks.add_cc()
    head = blocks.head(gr.sizeof_gr_complex, SECONDS * rate)
    sink = blocks.file_descriptor_sink(gr.sizeof_gr_complex, sys.stdout.fileno())

    graph = gr.top_block()
    graph.connect(chips, shaping, channel, antenna, head, sink)
    graph.connect(jammer, (antenna, 1))
    graph.run()


if __name__ == "__main__":
    main()
