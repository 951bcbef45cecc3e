"""Detection: despreading, multiuser detection, soft symbols and LLRs, ICA and lock tests."""
