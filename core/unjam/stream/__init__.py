"""Raw IQ in, blocks of bits out: acquisition and tracking in front of the frame receiver."""
