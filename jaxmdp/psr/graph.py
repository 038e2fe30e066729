"""A policy's vectors as a graph."""

import numpy as np

from jaxmdp._base import Array, pytree
from jaxmdp.psr.model import PSR
from jaxmdp.psr.points.beliefs import Beliefs
from jaxmdp.psr.points.dynamics import Dynamics, Known, Predictive
from jaxmdp.psr.policies import VectorPolicy

_STEPS = 200


@pytree
class PolicyGraph:
    """A node for each of a policy's `V` vectors, and an edge for each of its action's outcomes.

    Attributes:
        action: `[V]`.
        observation, chance, successor: `[V, O]`, each outcome's observation, its probability at
            the node's witness, and the node that is best after it.
        start: the first node.
    """

    action: Array
    observation: Array
    chance: Array
    successor: Array
    start: Array

    def shares(self) -> np.ndarray:
        """About how much of the first steps `[V]` is spent in each node."""
        share, total = np.arange(len(self.action)) == self.start, np.zeros(len(self.action))
        for _ in range(_STEPS):
            total += share / _STEPS
            share = np.bincount(
                self.successor.ravel(), (share[:, None] * self.chance).ravel(), len(total)
            )
        return total


def policy_graph(policy: VectorPolicy, dynamics: Dynamics | None = None) -> PolicyGraph:
    """The graph of one concrete `policy`. `dynamics`, if they are at hand, save building them."""
    model = policy.model
    dynamics = dynamics or (Predictive(model) if isinstance(model, PSR) else Known(model))
    states, row = len(dynamics.start), np.searchsorted(dynamics.actions, policy.action)
    vectors, beliefs = np.asarray(policy.vectors, float)[:, :states], Beliefs(dynamics)
    beliefs.add(np.asarray(policy.witness, float)[:, :states])
    own = np.arange(1, len(beliefs)), row
    chance = np.where(beliefs.chance[own] > dynamics.negligible, beliefs.chance[own], 0)
    successor = beliefs.successors.best(vectors)[0][beliefs.successor[own]]
    start = np.argmax(vectors @ dynamics.start)
    return PolicyGraph(
        np.asarray(policy.action), dynamics.observation[row], chance, successor, start
    )
