"""A policy's vectors as a graph."""

from dataclasses import replace

import numpy as np

from jaxmdp._base import Array, pytree
from jaxmdp.psr.model import PSR
from jaxmdp.psr.points.beliefs import Beliefs
from jaxmdp.psr.points.dynamics import Dynamics, Known, Predictive, advance, by_action
from jaxmdp.psr.policies import VectorPolicy

_STEPS, _WALKERS = 100, 32


@pytree
class PolicyGraph:
    """A node for each of a policy's `V` vectors, and an edge for each of its action's outcomes.

    Attributes:
        action: `[V]`.
        observation, chance, successor: `[V, O]`, each outcome's observation, its mean probability
            in that node, and the node that follows it.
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
    graph = PolicyGraph(
        np.asarray(policy.action), dynamics.observation[row], chance, successor, start
    )
    return as_walked(graph, dynamics)


def as_walked(graph: PolicyGraph, dynamics: Dynamics) -> PolicyGraph:
    """`graph` with the mean chances that walks from its start meet, in the nodes that they reach.

    A node serves many beliefs, so the chances at any one of them would hide edges.
    """
    random, total = np.random.default_rng(0), np.zeros(graph.chance.shape)
    rows: Array = np.searchsorted(dynamics.actions, graph.action)

    def step(node: np.ndarray, belief: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chance = by_action(rows[node], lambda one, own: belief[own] @ dynamics.predictor[one].T)
        chance = np.where(chance > dynamics.negligible, chance, 0)
        np.add.at(total, node, chance)
        outcome = (chance / random.exponential(size=chance.shape)).argmax(1)
        return graph.successor[node, outcome], advance(dynamics, belief, rows[node], outcome)

    walkers = np.full(_WALKERS, graph.start), np.tile(dynamics.start, (_WALKERS, 1))
    for _ in range(_STEPS):
        walkers = step(*walkers)
    visits = total.sum(1, keepdims=True)
    return replace(graph, chance=np.divide(total, visits, graph.chance.copy(), where=visits > 0))
