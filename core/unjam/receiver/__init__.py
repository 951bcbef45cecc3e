"""The four receivers, as sequences of the stages."""

from unjam.receiver.pipeline import receive

__all__ = ["receive"]
