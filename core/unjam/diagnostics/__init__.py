"""The jammer's kind, rank, power, spectrum and hops."""
