"""What the users transmit: spreading codes, scrambling and modulation."""
