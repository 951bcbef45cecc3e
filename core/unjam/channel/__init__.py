"""The channel: its model, its estimation and its equalization."""
