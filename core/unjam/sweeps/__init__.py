"""Monte Carlo error rates over any of the simulator's settings."""

from unjam.sweeps.grid import Sweep, sweep
from unjam.sweeps.points import Point

__all__ = ["Point", "Sweep", "sweep"]
