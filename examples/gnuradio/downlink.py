"""What the transmitter and the receiver agree on. Either Python can import it."""

import random

CHIP_RATE_HZ = 1_000_000
SAMPLES_PER_CHIP = 2
SAMPLE_RATE_HZ = CHIP_RATE_HZ * SAMPLES_PER_CHIP
ROLLOFF = 0.35
CHIPS_PER_BIT = 128
CODES = [0, 37]  # the pilot's and the message's
MESSAGE_BITS = 256  # a message lasts one period of the scrambling
SCRAMBLING = random.Random(1).choices([1, -1], k=CHIPS_PER_BIT * MESSAGE_BITS)
