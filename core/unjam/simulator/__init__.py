"""Seeded test signals: users, a jammer on the uplink, a multipath downlink and noise."""

from unjam.simulator.channels import CHANNELS
from unjam.simulator.codebooks import CODEBOOKS
from unjam.simulator.jammers import JAMMERS, Jammer
from unjam.simulator.pass_scenario import PassScenario
from unjam.simulator.satellite_pass import SimulatedPass, simulate_pass
from unjam.simulator.scenario import SCRAMBLINGS, Scenario
from unjam.simulator.simulation import Simulation, simulate

__all__ = [
    "CHANNELS",
    "CODEBOOKS",
    "JAMMERS",
    "SCRAMBLINGS",
    "Jammer",
    "PassScenario",
    "Scenario",
    "SimulatedPass",
    "Simulation",
    "simulate",
    "simulate_pass",
]
