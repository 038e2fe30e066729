"""What the runner asks of an agent."""

import warnings
from typing import Any, Protocol, runtime_checkable

import numpy as np

from jaxmdp._base import Array, pytree


@pytree
class Transition:
    """One step as an agent sees it. In an MDP the observation is the state.

    When `done`, `next_observation` is the last of the episode, and the next `act` is given
    the first of a new one.
    """

    observation: Array
    action: Array
    cost: Array
    next_observation: Array
    done: Array = False


@runtime_checkable
class Agent(Protocol):
    """A pytree of fixed tables with three pure methods, written for one seed."""

    def init(self, key: Array) -> Any:
        """The first state: a pytree of all that changes during a run."""

    def act(self, state: Any, key: Array, observation: Array) -> Array:
        """The action to take, an integer scalar."""

    def update(self, state: Any, transition: Transition) -> Any:
        """The state after `transition`."""


@runtime_checkable
class PeriodicAgent(Agent, Protocol):
    """An agent whose policy changes only after every `period` steps, counted from `init`.

    The runner then holds its state fixed through a period and hands over the transitions
    together, which is much faster. `jaxmdp.testing.check_agent` checks that this agrees
    with calling `update` on each.
    """

    @property
    def period(self) -> int:
        """A static size."""

    def update_period(self, state: Any, transitions: Transition) -> Any:
        """The state after a whole period; each field of `transitions` is `[period]`."""


def warn_of_unexplained(agent: Agent, state: Any) -> None:
    """Say so if an agent with an `unexplained` method has seen what its model rules out."""
    if hasattr(agent, "unexplained") and (most := np.max(agent.unexplained(state))):
        warnings.warn(
            f"the agent has seen {most:,} transition(s) that are impossible under every model it "
            "considers, so the true system is not among them",
            stacklevel=3,
        )
