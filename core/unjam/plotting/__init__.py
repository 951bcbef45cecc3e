"""Pictures of what the receiver saw. They need matplotlib, which is the `plot` extra."""
