"""The agent contract, and stepping a model over many seeds and devices."""

from jaxmdp.runner.contract import Agent, PeriodicAgent, Transition
from jaxmdp.runner.driver import simulate
from jaxmdp.runner.online import Online
from jaxmdp.runner.rollout import Run, rollout
from jaxmdp.runner.simulator import Model, Simulator, Step, as_simulator
from jaxmdp.runner.sweeps import sweep
from jaxmdp.runner.waves import Progress

__all__ = [
    "Agent",
    "Model",
    "Online",
    "PeriodicAgent",
    "Progress",
    "Run",
    "Simulator",
    "Step",
    "Transition",
    "as_simulator",
    "rollout",
    "simulate",
    "sweep",
]
